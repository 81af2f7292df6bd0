"""Glance: image records. Their data is thrown away."""

import jsonpatch

from . import errors
from .api import Api, Call, truthy
from .errors import Refusal
from .paging import page
from .store import Item

api = Api("/image", ("/v2",), errors.glance)
api.publish_version("v2.16", root_status=300)

DEFAULTS: Item = {
    "name": None,
    # Glance would say "queued" until data arrives. Here an image needs none.
    "status": "active",
    "visibility": "shared",
    "protected": False,
    "os_hidden": False,
    "container_format": "bare",
    "disk_format": "qcow2",
    "min_disk": 0,
    "min_ram": 0,
    "size": None,
    "virtual_size": None,
    "checksum": None,
    "tags": [],
    "schema": "/v2/schemas/image",
}
NOT_PROPERTIES = {"limit", "marker", "sort", "sort_key", "sort_dir", "os_hidden", "member_status"}


def _view(image: Item) -> Item:
    shown = {key: value for key, value in image.items() if key != "project_id"}
    url = f"/v2/images/{image['id']}"
    return {**shown, "owner": image["project_id"], "self": url, "file": f"{url}/file"}


def _matches(image: Item, key: str, wanted: str) -> bool:
    if key == "tag":
        return wanted in image["tags"]
    if key == "visibility" and wanted == "all":
        return True
    choices = wanted[3:].split(",") if wanted.startswith("in:") else [wanted]
    return str(image.get(key)) in choices


@api.route("GET", "/images")
def index(call: Call) -> Item:
    filters = [pair for pair in call.query.items(multi=True) if pair[0] not in NOT_PROPERTIES]
    images = [
        image
        for image in map(_view, reversed(call.visible("images")))
        if image["os_hidden"] == truthy(call.query.get("os_hidden"))
        and all(_matches(image, key, wanted) for key, wanted in filters)
    ]
    found, following = page(call, images, default_limit=25)
    links = {"next": f"/v2/images?{following}"} if following else {}
    return {"images": found, "first": "/v2/images", "schema": "/v2/schemas/images", **links}


@api.route("POST", "/images", 201)
def create(call: Call) -> Item:
    if call.body.get("visibility") == "public":
        call.require_admin("publicize_image")
    project_id = call.project(call.body.pop("owner", None))
    return _view(call.cloud["images"].add({**DEFAULTS, **call.body, "project_id": project_id}))


@api.route("GET", "/images/<id>")
def show(call: Call, id: str) -> Item:
    return _view(call.get("images", id))


@api.route("PATCH", "/images/<id>")
def patch(call: Call, id: str) -> Item:
    try:
        call.cloud["images"][id] = jsonpatch.apply_patch(call.get_own("images", id), call.body)
    except jsonpatch.JsonPatchException as error:
        raise Refusal(409, str(error)) from error
    return show(call, id)


@api.route("POST", "/images/<id>/actions/<any(deactivate, reactivate):action>", 204)
def act(call: Call, id: str, action: str) -> None:
    call.get_own("images", id)["status"] = "deactivated" if action == "deactivate" else "active"


@api.route("PUT", "/images/<id>/file", 204)
def upload(call: Call, id: str) -> None:
    call.get_own("images", id)["size"] = len(call.body)


@api.route("DELETE", "/images/<id>", 204)
def delete(call: Call, id: str) -> None:
    del call.cloud["images"][call.get_own("images", id)["id"]]


@api.route("GET", "/schemas/image")
def schema(call: Call) -> Item:
    """python-glanceclient builds its model from this."""
    fields = [*DEFAULTS, "id", "owner", "self", "file", "created_at", "updated_at"]
    properties: Item = {name: {} for name in fields}
    return {"name": "image", "properties": properties, "additionalProperties": {"type": "string"}}
