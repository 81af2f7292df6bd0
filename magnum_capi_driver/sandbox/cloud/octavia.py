"""Octavia: load balancers and their parts, providers and flavors."""

from . import errors, ports
from .api import Api, Call, truthy
from .errors import Refusal
from .resource import Resource
from .store import Cloud, Item

api = Api("/load-balancer", ("/v2", "/v2.0"), errors.octavia)
api.publish_version("v2.27")

PROVIDERS = ("amphora", "amphorav2", "ovn")
ONLINE = {"provisioning_status": "ACTIVE", "operating_status": "ONLINE"}
PARTS = ("listeners", "pools", "members", "healthmonitors")


def _references(call: Call, kind: str, **wanted: str) -> list[Item]:
    return [{"id": each["id"]} for each in call.cloud[kind].where(**wanted)]


class OctaviaResource(Resource):
    over_quota_status = 403

    def view(self, call: Call, item: Item) -> Item:
        times = {key: item[key].removesuffix("Z") for key in ("created_at", "updated_at")}
        return super().view(call, item) | times


class LoadBalancers(OctaviaResource):
    name = "loadbalancer"
    defaults = {**ONLINE, "provider": "amphora", "flavor_id": None, "availability_zone": None}

    def prepare(self, call: Call, item: Item) -> None:
        if item["provider"] not in PROVIDERS:
            raise Refusal(400, f"Provider '{item['provider']}' is not enabled.")
        if item["flavor_id"]:
            call.get("loadbalancer_flavors", item["flavor_id"], missing=400)
        if subnet_id := item.get("vip_subnet_id"):
            item["vip_network_id"] = call.get("subnets", subnet_id, missing=400)["network_id"]
        wanted = {
            "network_id": item["vip_network_id"],
            "project_id": item["project_id"],
            "device_owner": "Octavia",
            "fixed_ips": [{"subnet_id": subnet_id, "ip_address": item.get("vip_address")}],
        }
        port = ports.add(call, wanted)
        item["vip_port_id"] = port["id"]
        item["vip_subnet_id"] = port["fixed_ips"][0]["subnet_id"]
        item["vip_address"] = port["fixed_ips"][0]["ip_address"]

    def added(self, call: Call, item: Item) -> None:
        port = call.cloud["ports"][item["vip_port_id"]]
        port.update(name=f"octavia-lb-{item['id']}", device_id=f"lb-{item['id']}")

    def derived(self, call: Call, item: Item) -> Item:
        return {kind: _references(call, kind, loadbalancer_id=item["id"]) for kind in PARTS[:2]}

    def _delete(self, call: Call, id: str, **parent: str) -> None:
        item = call.get_own(self.kind, id)
        if item["provisioning_status"] == "PENDING_DELETE":
            raise Refusal(409, f"Invalid state PENDING_DELETE of loadbalancer resource {id}")
        if any(self.derived(call, item).values()) and not truthy(call.query.get("cascade")):
            raise Refusal(400, f"Cannot delete Load Balancer {id} with children")
        for rule in call.cloud.rules.where(action="linger"):
            if item["name"].startswith(rule["prefix"]):
                item.update(provisioning_status="PENDING_DELETE", held_by=rule["id"])
                return
        remove(call.cloud, item)


def remove(cloud: Cloud, balancer: Item) -> None:
    for kind in PARTS:
        cloud[kind].remove(loadbalancer_id=balancer["id"])
    ports.remove(cloud, balancer["vip_port_id"])
    del cloud["loadbalancers"][balancer["id"]]


class Listeners(OctaviaResource):
    name = "listener"
    defaults = {**ONLINE, "allowed_cidrs": None}

    def prepare(self, call: Call, item: Item) -> None:
        call.get("loadbalancers", item["loadbalancer_id"])
        item["loadbalancers"] = [{"id": item["loadbalancer_id"]}]


class Pools(OctaviaResource):
    name = "pool"
    defaults = {**ONLINE, "listener_id": None}

    def prepare(self, call: Call, item: Item) -> None:
        if item["listener_id"]:
            item["loadbalancer_id"] = call.get("listeners", item["listener_id"])["loadbalancer_id"]
        balancer = call.get("loadbalancers", item["loadbalancer_id"])
        if balancer["provider"] == "ovn" and item["lb_algorithm"] != "SOURCE_IP_PORT":
            raise Refusal(501, f"OVN provider does not support {item['lb_algorithm']} algorithm")

    def derived(self, call: Call, item: Item) -> Item:
        return {"members": _references(call, "members", pool_id=item["id"])}

    def release(self, call: Call, item: Item) -> None:
        for kind in PARTS[2:]:
            call.cloud[kind].remove(pool_id=item["id"])


class PoolPart(OctaviaResource):
    defaults = ONLINE

    def prepare(self, call: Call, item: Item) -> None:
        item["loadbalancer_id"] = call.get("pools", item["pool_id"])["loadbalancer_id"]


class Members(PoolPart):
    name = "member"


class HealthMonitors(PoolPart):
    name = "healthmonitor"


LoadBalancers().serve(api, "/lbaas/loadbalancers")
Listeners().serve(api, "/lbaas/listeners")
Pools().serve(api, "/lbaas/pools")
Members().serve(api, "/lbaas/pools/<pool_id>/members")
HealthMonitors().serve(api, "/lbaas/healthmonitors")


@api.route("GET", "/lbaas/providers")
def providers(call: Call) -> Item:
    return {"providers": [{"name": name, "description": name} for name in PROVIDERS]}


@api.route("GET", "/lbaas/flavors")
def flavors(call: Call) -> Item:
    found = call.visible("loadbalancer_flavors")
    return {"flavors": [f for f in found if call.query.get("name", f["name"]) == f["name"]]}


@api.route("GET", "/lbaas/flavors/<id>")
def show_flavor(call: Call, id: str) -> Item:
    return {"flavor": call.get("loadbalancer_flavors", id)}
