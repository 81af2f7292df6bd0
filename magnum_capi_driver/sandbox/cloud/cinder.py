"""Cinder: volume types, limits and volumes."""

import json

from . import errors, quotas, zones
from .api import Api, Call, Microversions
from .errors import Refusal
from .paging import listing
from .store import Item

api = Api("/volume", ("/v3",), errors.nova, Microversions("volume", (3, 0), (3, 71)))
api.publish_version("v3.0", root_status=300)
api.route("GET", "/os-availability-zone")(zones.index)


@api.route("GET", "/types")
def types(call: Call) -> Item:
    return listing(call, "volume_types", call.visible("volume_types"))


@api.route("GET", "/types/<id>")
def show_type(call: Call, id: str) -> Item:
    default = call.visible("volume_types")[0]
    return {"volume_type": default if id == "default" else call.get("volume_types", id)}


@api.route("GET", "/limits")
def limits(call: Call) -> Item:
    named = call.query.get("project_id") if call.version >= (3, 39) else None
    project_id = named if named and call.caller.is_admin else call.caller.project_id
    absolute = {
        "maxTotalVolumes": quotas.limit(call.cloud, project_id, "volumes"),
        "totalVolumesUsed": quotas.used(call.cloud, project_id, "volumes"),
        "maxTotalVolumeGigabytes": quotas.limit(call.cloud, project_id, "gigabytes"),
        "totalGigabytesUsed": quotas.used(call.cloud, project_id, "gigabytes"),
    }
    return {"limits": {"rate": [], "absolute": absolute}}


def _view(call: Call, volume: Item) -> Item:
    shown = {key: value for key, value in volume.items() if key != "project_id"}
    times = {key: volume[key].replace("Z", ".000000") for key in ("created_at", "updated_at")}
    owner = {"os-vol-tenant-attr:tenant_id": volume["project_id"]} if call.caller.is_admin else {}
    return shown | times | owner


@api.route("GET", "/volumes")
@api.route("GET", "/volumes/detail")
def volumes(call: Call) -> Item:
    # Clients send the filter as JSON or as a Python literal.
    metadata = json.loads(call.query.get("metadata", "{}").replace("'", '"'))
    found = [
        volume
        for volume in reversed(call.scoped("volumes"))
        if all(call.query.get(key, volume[key]) == volume[key] for key in ("name", "status"))
        and metadata.items() <= volume["metadata"].items()
    ]
    if call.path.endswith("/detail"):
        return listing(call, "volumes", [_view(call, volume) for volume in found])
    return listing(call, "volumes", [{"id": v["id"], "name": v["name"]} for v in found])


@api.route("GET", "/volumes/<id>")
def show(call: Call, id: str) -> Item:
    return {"volume": _view(call, call.get("volumes", id))}


@api.route("POST", "/volumes", 202)
def create(call: Call) -> Item:
    return {"volume": _view(call, add_volume(call, call.body["volume"]))}


@api.route("DELETE", "/volumes/<id>", 202)
def delete(call: Call, id: str) -> None:
    if call.get("volumes", id)["attachments"]:
        raise Refusal(400, "Invalid volume: Volume status must be available or error.")
    del call.cloud["volumes"][id]


def add_volume(call: Call, asked: Item) -> Item:
    size, zone = int(asked["size"]), asked.get("availability_zone") or zones.ZONES[0]
    if zone not in zones.ZONES:
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    if over := quotas.exceeded(call.cloud, call.caller.project_id, volumes=1, gigabytes=size):
        raise Refusal(413, f"Requested volume exceeds allowed {over[0]} quota.")
    volume: Item = {
        "name": asked.get("name"),
        "description": asked.get("description"),
        "metadata": asked.get("metadata") or {},
        "size": size,
        "availability_zone": zone,
        "volume_type": _type_name(call, asked.get("volume_type")),
        "status": "available",
        "bootable": "false",
        "multiattach": False,
        "attachments": [],
        "project_id": call.caller.project_id,
    }
    if asked.get("imageRef"):
        image = call.get("images", asked["imageRef"], missing=400)
        if image["status"] != "active":
            raise Refusal(400, f"Invalid input received: Image {image['id']} is not active.")
        if size < max(image["min_disk"], (image["virtual_size"] or 0) / 2**30):
            raise Refusal(400, f"Invalid input received: Volume size {size}GB is too small.")
        volume |= {"bootable": "true", "volume_image_metadata": {"image_id": image["id"]}}
    return call.cloud["volumes"].add(volume)


def _type_name(call: Call, asked: str | None) -> str:
    for each in call.visible("volume_types"):
        if not asked or asked in (each["id"], each["name"]):
            return str(each["name"])
    raise Refusal(404, f"Volume type with name {asked} could not be found.")
