"""Neutron's ports and floating IPs, and the addresses that they take."""

import ipaddress
import random
from collections.abc import Container

from .api import Call
from .errors import Refusal
from .resource import Resource
from .store import Cloud, Item

ROUTER_INTERFACE = "network:router_interface"


class Ports(Resource):
    name = "port"
    defaults = {
        "device_id": "",
        "device_owner": "",
        "status": "DOWN",
        "security_groups": [],
        "allowed_address_pairs": [],
        "port_security_enabled": True,
        "binding:vnic_type": "normal",
    }

    def prepare(self, call: Call, item: Item) -> None:
        network = call.get("networks", item["network_id"])
        if not (network["shared"] or call.owns(network)):
            call.require_admin("create_port on this network")
        for group_id in item["security_groups"]:
            call.get("security_groups", group_id)
        subnets = call.cloud["subnets"].where(network_id=network["id"])
        wanted = item.get("fixed_ips") or [{} for _ in subnets[:1]]
        item["fixed_ips"] = [_fixed_ip(call.cloud, subnets, each) for each in wanted]
        item["mac_address"] = "fa:16:3e:" + random.randbytes(3).hex(":")

    def release(self, call: Call, item: Item) -> None:
        if item["device_owner"] == ROUTER_INTERFACE:
            message = f"Port {item['id']} cannot be deleted directly via the port API."
            raise Refusal(409, message, "ServicePortInUse")
        _free_floating_ips(call.cloud, item["id"])


class FloatingIps(Resource):
    name = "floatingip"
    defaults = {"port_id": None}

    def prepare(self, call: Call, item: Item) -> None:
        network = call.get("networks", item["floating_network_id"])
        if not network["router:external"]:
            raise Refusal(400, f"Network {network['id']} is not a valid external network")
        if address := item.get("floating_ip_address"):
            call.require_admin("create_floatingip:floating_ip_address")
            if call.cloud["floatingips"].where(floating_ip_address=address):
                message = f"IP address {address} already allocated"
                raise Refusal(409, message, "IpAddressAlreadyAllocated")
        else:
            item["floating_ip_address"] = external_ip(call.cloud, network["id"])["ip_address"]
        self._point(call, item, item["port_id"])

    def change(self, call: Call, item: Item, asked: Item) -> None:
        if "port_id" in asked or not asked:
            self._point(call, item, asked.get("port_id"))
        item["description"] = asked.get("description", item["description"])

    def release(self, call: Call, item: Item) -> None:
        if item["port_id"]:
            _attach(call.cloud, item, None)

    def _point(self, call: Call, item: Item, port_id: str | None) -> None:
        if not port_id:
            _attach(call.cloud, item, None)
            return
        port = call.get("ports", port_id)
        if any(other is not item for other in call.cloud["floatingips"].where(port_id=port_id)):
            message = f"Port {port_id} already has a floating IP on this external network."
            raise Refusal(409, message, "FloatingIPPortAlreadyAssociated")
        item["router_id"] = _router_between(call.cloud, port, item["floating_network_id"])
        _attach(call.cloud, item, port)


add = Ports().add


def remove(cloud: Cloud, port_id: str) -> None:
    """Delete a port on behalf of the service that made it."""
    _free_floating_ips(cloud, port_id)
    cloud["ports"].remove(id=port_id)


def external_ip(cloud: Cloud, network_id: str) -> Item:
    """Take an address that was never used before, so that each has one history."""
    subnet = cloud["subnets"].where(network_id=network_id)[0]
    address = _unused(subnet, cloud.attachments)
    cloud.attachments[address] = []
    return {"subnet_id": subnet["id"], "ip_address": address}


def _free_floating_ips(cloud: Cloud, port_id: str) -> None:
    for floating_ip in cloud["floatingips"].where(port_id=port_id):
        _attach(cloud, floating_ip, None)


def _attach(cloud: Cloud, floating_ip: Item, port: Item | None) -> None:
    if port:
        address = port["fixed_ips"][0]["ip_address"]
        floating_ip.update(port_id=port["id"], fixed_ip_address=address, status="ACTIVE")
    else:
        floating_ip.update(port_id=None, fixed_ip_address=None, router_id=None, status="DOWN")
    server = cloud["servers"].get(port["device_id"], {}) if port else {}
    entry = {"port_id": floating_ip["port_id"], "server": server.get("name")}
    cloud.attachments[floating_ip["floating_ip_address"]].append(entry)


def _router_between(cloud: Cloud, port: Item, external_id: str) -> str:
    for link in cloud["ports"].where(network_id=port["network_id"], device_owner=ROUTER_INTERFACE):
        gateway = cloud["routers"][link["device_id"]]["external_gateway_info"] or {}
        if gateway.get("network_id") == external_id:
            return str(link["device_id"])
    message = f"External network {external_id} is not reachable from port {port['id']}."
    raise Refusal(404, message, "ExternalGatewayForFloatingIPNotFound")


def _fixed_ip(cloud: Cloud, subnets: list[Item], wanted: Item) -> Item:
    subnet = next((s for s in subnets if wanted.get("subnet_id") in (None, s["id"])), None)
    if subnet is None:
        raise Refusal(400, f"Invalid input for operation: {wanted} is not on the port's network.")
    taken = [ip for port in cloud["ports"].values() for ip in port["fixed_ips"]]
    here = {ip["ip_address"] for ip in taken if ip["subnet_id"] == subnet["id"]}
    if wanted.get("ip_address") in here:
        message = f"IP address {wanted['ip_address']} already allocated in subnet {subnet['id']}"
        raise Refusal(409, message, "IpAddressAlreadyAllocated")
    anywhere = {ip["ip_address"] for ip in taken}
    address = wanted.get("ip_address") or _unused(subnet, anywhere, here)
    return {"subnet_id": subnet["id"], "ip_address": address}


def _unused(subnet: Item, *taken: Container[str]) -> str:
    """An address outside the first set that leaves one.

    Subnets may overlap. Keeping their addresses apart for as long as possible lets one
    machine answer for the API addresses of many clusters.
    """
    for avoided in taken:
        for address in map(str, ipaddress.ip_network(subnet["cidr"]).hosts()):
            if address not in avoided and address != subnet["gateway_ip"]:
                return address
    message = f"No more IP addresses available on network {subnet['network_id']}."
    raise Refusal(409, message, "IpAddressGenerationFailure")
