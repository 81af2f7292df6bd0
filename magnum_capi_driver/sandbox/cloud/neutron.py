"""Neutron: networks, subnets, routers, security groups and quotas."""

import ipaddress

from . import errors, ports, quotas
from .api import Api, Call
from .errors import Refusal
from .ports import ROUTER_INTERFACE
from .resource import Resource
from .store import Item

api = Api("/network", ("/v2.0",), errors.neutron)
api.publish_version("v2.0")

EXTENSIONS = ("external-net", "quota_details", "router", "security-group", "standard-attr-tag")
QUOTAS = (
    "floatingip",
    "network",
    "port",
    "router",
    "security_group",
    "security_group_rule",
    "subnet",
)


class Networks(Resource):
    name = "network"
    defaults = {
        "status": "ACTIVE",
        "shared": False,
        "router:external": False,
        "is_default": False,
        "mtu": 1450,
        "port_security_enabled": True,
    }

    def prepare(self, call: Call, item: Item) -> None:
        if item["shared"] or item["router:external"]:
            call.require_admin("create_network:shared or create_network:router:external")

    def derived(self, call: Call, item: Item) -> Item:
        return {"subnets": [s["id"] for s in call.cloud["subnets"].where(network_id=item["id"])]}

    def release(self, call: Call, item: Item) -> None:
        if call.cloud["ports"].where(network_id=item["id"]):
            message = f"There are one or more ports still in use on network {item['id']}."
            raise Refusal(409, message, "NetworkInUse")
        call.cloud["subnets"].remove(network_id=item["id"])


class Subnets(Resource):
    name = "subnet"
    defaults = {"enable_dhcp": True, "dns_nameservers": [], "host_routes": []}

    def prepare(self, call: Call, item: Item) -> None:
        item["shared"] = call.get_own("networks", item["network_id"])["shared"]
        cidr = ipaddress.ip_network(item["cidr"])
        item["ip_version"] = cidr.version
        item.setdefault("gateway_ip", str(cidr[1]))
        item.setdefault("allocation_pools", [{"start": str(cidr[2]), "end": str(cidr[-2])}])

    def release(self, call: Call, item: Item) -> None:
        if _on_subnet(call.cloud["ports"].where(network_id=item["network_id"]), item["id"]):
            message = f"One or more ports have an IP allocation from subnet {item['id']}."
            raise Refusal(409, message, "SubnetInUse")


class Routers(Resource):
    name = "router"
    defaults = {"status": "ACTIVE", "external_gateway_info": None, "routes": []}

    def prepare(self, call: Call, item: Item) -> None:
        gateway = item["external_gateway_info"]
        if gateway and "external_fixed_ips" not in gateway:
            network = call.get("networks", gateway["network_id"])
            if not network["router:external"]:
                raise Refusal(400, f"Network {network['id']} is not an external network")
            gateway["external_fixed_ips"] = [ports.external_ip(call.cloud, network["id"])]

    def change(self, call: Call, item: Item, asked: Item) -> None:
        self.prepare(call, item | asked)
        item.update(asked)

    def release(self, call: Call, item: Item) -> None:
        if call.cloud["ports"].where(device_id=item["id"]):
            raise Refusal(409, f"Router {item['id']} still has ports", "RouterInUse")


class SecurityGroupRules(Resource):
    name = "security_group_rule"
    defaults = {
        "ethertype": "IPv4",
        "protocol": None,
        "port_range_min": None,
        "port_range_max": None,
        "remote_group_id": None,
        "remote_ip_prefix": None,
    }

    def prepare(self, call: Call, item: Item) -> None:
        call.get_own("security_groups", item["security_group_id"])
        identity = {key: item[key] for key in (*self.defaults, "direction", "security_group_id")}
        if same := call.cloud[self.kind].where(**identity):
            message = f"Security group rule already exists. Rule id is {same[0]['id']}."
            raise Refusal(409, message, "SecurityGroupRuleExists")


class SecurityGroups(Resource):
    name = "security_group"
    defaults = {"stateful": True, "shared": False}

    def added(self, call: Call, item: Item) -> None:
        rule = {"security_group_id": item["id"], "project_id": item["project_id"]}
        for ethertype in ("IPv4", "IPv6"):
            SecurityGroupRules().add(call, {**rule, "direction": "egress", "ethertype": ethertype})

    def derived(self, call: Call, item: Item) -> Item:
        rules = call.cloud["security_group_rules"].where(security_group_id=item["id"])
        return {"security_group_rules": rules}

    def release(self, call: Call, item: Item) -> None:
        if any(item["id"] in port["security_groups"] for port in call.cloud["ports"].values()):
            raise Refusal(409, f"Security Group {item['id']} in use.", "SecurityGroupInUse")
        call.cloud["security_group_rules"].remove(security_group_id=item["id"])
        call.cloud["security_group_rules"].remove(remote_group_id=item["id"])


Networks().serve(api, "/networks")
Subnets().serve(api, "/subnets")
Routers().serve(api, "/routers")
SecurityGroups().serve(api, "/security-groups")
SecurityGroupRules().serve(api, "/security-group-rules")
ports.Ports().serve(api, "/ports")
ports.FloatingIps().serve(api, "/floatingips")


def _on_subnet(found: list[Item], subnet_id: str) -> list[Item]:
    return [p for p in found if any(ip["subnet_id"] == subnet_id for ip in p["fixed_ips"])]


@api.route("PUT", "/routers/<id>/add_router_interface")
def add_interface(call: Call, id: str) -> Item:
    router, subnet = call.get_own("routers", id), call.get_own("subnets", call.body["subnet_id"])
    port = {
        "network_id": subnet["network_id"],
        "project_id": router["project_id"],
        "device_id": id,
        "device_owner": ROUTER_INTERFACE,
        "status": "ACTIVE",
        "fixed_ips": [{"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}],
    }
    return {"id": id, "subnet_id": subnet["id"], "port_id": ports.add(call, port)["id"]}


@api.route("PUT", "/routers/<id>/remove_router_interface")
def remove_interface(call: Call, id: str) -> Item:
    subnet_id = call.body["subnet_id"]
    found = _on_subnet(
        call.cloud["ports"].where(device_id=call.get("routers", id)["id"]), subnet_id
    )
    if not found:
        message = f"Router {id} has no interface on subnet {subnet_id}"
        raise Refusal(404, message, "RouterInterfaceNotFoundForSubnet")
    served = [
        call.cloud["ports"][f["port_id"]] for f in call.cloud["floatingips"].where(router_id=id)
    ]
    if _on_subnet(served, subnet_id):
        message = f"Router interface for subnet {subnet_id} is required by floating IPs."
        raise Refusal(409, message, "RouterInterfaceInUseByFloatingIP")
    ports.remove(call.cloud, found[0]["id"])
    return {"id": id, "subnet_id": subnet_id, "port_id": found[0]["id"]}


@api.route("GET", "/extensions")
def extensions(call: Call) -> Item:
    return {"extensions": [{"alias": alias, "name": alias} for alias in EXTENSIONS]}


@api.route("GET", "/quotas/<project_id>")
def quota(call: Call, project_id: str) -> Item:
    return {"quota": {n: quotas.limit(call.cloud, call.project(project_id), n) for n in QUOTAS}}


@api.route("GET", "/quotas/<project_id>/details")
def quota_details(call: Call, project_id: str) -> Item:
    return {
        "quota": {
            name: {"limit": limit, "used": quotas.used(call.cloud, project_id, name), "reserved": 0}
            for name, limit in quota(call, project_id)["quota"].items()
        }
    }
