"""Manila: share types."""

from . import errors
from .api import Api, Call, Microversions
from .store import Item

api = Api(
    "/share",
    ("/v2",),
    errors.nova,
    Microversions("shared-file-system", (2, 0), (2, 85), "X-OpenStack-Manila-API-Version"),
)
api.publish_version("v2.0", root_status=300)


@api.route("GET", "/types")
def types(call: Call) -> Item:
    return {"share_types": call.visible("share_types")}


@api.route("GET", "/types/<id>")
def show_type(call: Call, id: str) -> Item:
    default = call.visible("share_types")[0]
    return {"share_type": default if id == "default" else call.get("share_types", id)}
