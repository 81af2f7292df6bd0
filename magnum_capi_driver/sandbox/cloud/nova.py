"""Nova: flavors, keypairs, limits, server groups and the routes to servers."""

from . import errors, quotas, servers, zones
from .api import Api, Call, Microversions
from .errors import Refusal
from .paging import listing
from .store import Item

api = Api(
    "/compute",
    ("/v2.1",),
    errors.nova,
    Microversions("compute", (2, 1), (2, 96), "X-OpenStack-Nova-API-Version"),
)
api.publish_version("v2.1")
api.route("GET", "/os-availability-zone")(zones.index)
api.route("GET", "/os-availability-zone/detail")(zones.detail)
api.route("GET", "/servers")(servers.index)
api.route("GET", "/servers/detail")(servers.detail)
api.route("POST", "/servers", 202)(servers.create)
api.route("GET", "/servers/<id>")(servers.show)
api.route("DELETE", "/servers/<id>", 204)(servers.delete)
api.route("GET", "/servers/<id>/os-interface")(servers.interfaces)

LIMITS = {
    "instances": ("maxTotalInstances", "totalInstancesUsed"),
    "cores": ("maxTotalCores", "totalCoresUsed"),
    "ram": ("maxTotalRAMSize", "totalRAMUsed"),
    "server_groups": ("maxServerGroups", "totalServerGroupsUsed"),
}


def _flavor(call: Call, flavor: Item) -> Item:
    return {
        **{key: flavor[key] for key in ("id", "name", "vcpus", "ram", "disk")},
        "swap": 0 if call.version >= (2, 75) else "",
        "rxtx_factor": 1.0,
        "OS-FLV-EXT-DATA:ephemeral": 0,
        "OS-FLV-DISABLED:disabled": False,
        "os-flavor-access:is_public": flavor["is_public"],
        "links": [],
        **({"description": None} if call.version >= (2, 55) else {}),
        **({"extra_specs": flavor["extra_specs"]} if call.version >= (2, 61) else {}),
    }


@api.route("GET", "/flavors")
@api.route("GET", "/flavors/detail")
def flavors(call: Call) -> Item:
    everything = call.query.get("is_public", "true").lower() != "true"
    found = [
        each
        for each in call.visible("flavors")
        if everything or each["is_public"] or call.was_granted(each)
    ]
    if call.path.endswith("/detail"):
        return listing(call, "flavors", [_flavor(call, each) for each in found])
    return listing(
        call, "flavors", [{"id": f["id"], "name": f["name"], "links": []} for f in found]
    )


@api.route("GET", "/flavors/<id>")
def show_flavor(call: Call, id: str) -> Item:
    return {"flavor": _flavor(call, call.get("flavors", id))}


@api.route("POST", "/flavors")
def create_flavor(call: Call) -> Item:
    call.require_admin("os-flavor-manage:create")
    asked = call.body["flavor"]
    if call.cloud["flavors"].where(name=asked["name"]) or asked.get("id") in call.cloud["flavors"]:
        raise Refusal(409, f"Flavor with name {asked['name']} already exists.")
    flavor = {
        **{key: int(asked[key]) for key in ("vcpus", "ram", "disk")},
        "id": asked.get("id"),
        "name": asked["name"],
        "is_public": asked.get("os-flavor-access:is_public", True),
        "extra_specs": {},
        "project_id": call.caller.project_id,
    }
    return {"flavor": _flavor(call, call.cloud["flavors"].add(flavor))}


@api.route("POST", "/flavors/<id>/action")
def grant_flavor(call: Call, id: str) -> Item:
    projects = call.get_own("flavors", id).setdefault("granted_to", [])
    projects.append(call.body["addTenantAccess"]["tenant"])
    return {"flavor_access": [{"flavor_id": id, "tenant_id": each} for each in projects]}


@api.route("DELETE", "/flavors/<id>", 202)
def delete_flavor(call: Call, id: str) -> None:
    del call.cloud["flavors"][call.get_own("flavors", id)["id"]]


@api.route("GET", "/flavors/<id>/os-extra_specs")
def extra_specs(call: Call, id: str) -> Item:
    return {"extra_specs": call.get("flavors", id)["extra_specs"]}


@api.route("POST", "/flavors/<id>/os-extra_specs")
def set_extra_specs(call: Call, id: str) -> Item:
    call.get_own("flavors", id)["extra_specs"].update(call.body["extra_specs"])
    return extra_specs(call, id)


def _keypair(call: Call, name: str) -> Item:
    if name not in (found := servers.keypairs(call)):
        raise Refusal(404, f"Keypair {name} not found for user {call.caller.user_id}")
    return found[name]


@api.route("GET", "/os-keypairs")
def keypairs(call: Call) -> Item:
    found = [] if "marker" in call.query else servers.keypairs(call).values()
    return {"keypairs": [{"keypair": each} for each in found]}


@api.route("GET", "/os-keypairs/<name>")
def show_keypair(call: Call, name: str) -> Item:
    return {"keypair": _keypair(call, name)}


@api.route("POST", "/os-keypairs", 201)
def create_keypair(call: Call) -> Item:
    asked = call.body["keypair"]
    if asked["name"] in servers.keypairs(call):
        raise Refusal(409, f"Key pair '{asked['name']}' already exists.")
    return {"keypair": servers.add_keypair(call, asked["name"], asked["public_key"])}


@api.route("DELETE", "/os-keypairs/<name>", 204)
def delete_keypair(call: Call, name: str) -> None:
    del call.cloud["keypairs"][_keypair(call, name)["id"]]


@api.route("GET", "/limits")
def limits(call: Call) -> Item:
    project_id = call.project(call.query.get("tenant_id"))
    members = quotas.limit(call.cloud, project_id, "server_group_members")
    absolute = {"maxServerGroupMembers": members}
    for name, (maximum, used) in LIMITS.items():
        absolute[maximum] = quotas.limit(call.cloud, project_id, name)
        absolute[used] = quotas.used(call.cloud, project_id, name)
    return {"limits": {"rate": [], "absolute": absolute}}


def _group(call: Call, group: Item) -> Item:
    members = [server["id"] for server in call.cloud["servers"].where(group_id=group["id"])]
    shown = {"id": group["id"], "name": group["name"], "members": members}
    if call.version >= (2, 13):
        shown |= {"project_id": group["project_id"], "user_id": group["user_id"]}
    if call.version >= (2, 64):
        return shown | {"policy": group["policy"], "rules": {}}
    return shown | {"policies": [group["policy"]], "metadata": {}}


@api.route("GET", "/os-server-groups")
def groups(call: Call) -> Item:
    # Unlike the other lists, this one pages by offset and has no link to the next page.
    offset, limit = int(call.query.get("offset", 0)), int(call.query.get("limit", 1000))
    found = call.scoped("server_groups", "all_projects")[offset : offset + limit]
    return {"server_groups": [_group(call, each) for each in found]}


@api.route("GET", "/os-server-groups/<id>")
def show_group(call: Call, id: str) -> Item:
    return {"server_group": _group(call, call.get("server_groups", id))}


@api.route("POST", "/os-server-groups")
def create_group(call: Call) -> Item:
    asked, project_id = call.body["server_group"], call.caller.project_id
    policy = asked["policy"] if call.version >= (2, 64) else asked["policies"][0]
    allowed = ["anti-affinity", "affinity"]
    if call.version >= (2, 15):
        allowed += ["soft-anti-affinity", "soft-affinity"]
    if policy not in allowed:
        raise Refusal(
            400, f"Invalid input for field/attribute 0. '{policy}' is not one of {allowed}"
        )
    if len(asked["name"]) > 255:
        raise Refusal(400, "Invalid input for field/attribute name. It is too long")
    if quotas.exceeded(call.cloud, project_id, server_groups=1):
        raise Refusal(403, "Quota exceeded, too many server groups.")
    owner = {"project_id": project_id, "user_id": call.caller.user_id}
    group = call.cloud["server_groups"].add({"name": asked["name"], "policy": policy, **owner})
    return {"server_group": _group(call, group)}


@api.route("DELETE", "/os-server-groups/<id>", 204)
def delete_group(call: Call, id: str) -> None:
    del call.cloud["server_groups"][call.get("server_groups", id)["id"]]
