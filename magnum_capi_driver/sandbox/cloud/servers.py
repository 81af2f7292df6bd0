"""Nova's servers: what a boot checks, what it takes, and what a delete gives back."""

import re

from . import cinder, ports, quotas
from .api import Call
from .errors import Refusal
from .paging import listing
from .store import Item
from .zones import ZONES

MAX_USER_DATA = 65535
VM_STATES = {"BUILD": "building", "ACTIVE": "active", "ERROR": "error", "SHUTOFF": "stopped"}


def keypairs(call: Call) -> dict[str, Item]:
    """The caller's keypairs by name. Each user starts with one."""
    user_id = call.caller.user_id
    if user_id not in call.cloud.known_users:
        call.cloud.known_users.add(user_id)
        add_keypair(call, "svc-account", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 svc-account")
    return {each["name"]: each for each in call.cloud["keypairs"].where(user_id=user_id)}


def add_keypair(call: Call, name: str, public_key: str) -> Item:
    fields = {"name": name, "public_key": public_key, "type": "ssh", "fingerprint": ""}
    return call.cloud["keypairs"].add({**fields, "user_id": call.caller.user_id})


def _listed(call: Call) -> list[Item]:
    return [
        server
        for server in reversed(call.scoped("servers"))
        if re.search(call.query.get("name", ""), server["name"])
        and call.query.get("status", server["status"]).upper() == server["status"]
    ]


def index(call: Call) -> Item:
    return listing(call, "servers", [{"id": s["id"], "name": s["name"]} for s in _listed(call)])


def detail(call: Call) -> Item:
    return listing(call, "servers", [_view(call, server) for server in _listed(call)])


def show(call: Call, id: str) -> Item:
    return {"server": _view(call, call.get("servers", id))}


def interfaces(call: Call, id: str) -> Item:
    found = call.cloud["ports"].where(device_id=call.get("servers", id)["id"])
    return {
        "interfaceAttachments": [
            {"port_id": port["id"], "net_id": port["network_id"], "fixed_ips": port["fixed_ips"]}
            for port in found
        ]
    }


def create(call: Call) -> Item:
    asked = call.body["server"]
    flavor = call.get("flavors", asked["flavorRef"], missing=400)
    group_id = call.body.get("os:scheduler_hints", {}).get("group")
    devices = asked.get("block_device_mapping_v2", [])
    _check_request(call, asked)
    _check_quota(call, flavor, group_id)
    image_id = _boot_image(call, asked.get("imageRef"), devices, flavor)
    networks = asked.get("networks", [])
    networks = networks if isinstance(networks, list) else []
    given_ports = [_free_port(call, each["port"]) for each in networks if "port" in each]
    wanted = [call.get("networks", each["uuid"], 400) for each in networks if "port" not in each]
    volumes = [(_volume(call, d), d) for d in devices if d.get("destination_type") == "volume"]
    own_ports = [ports.add(call, {"network_id": network["id"]}) for network in wanted]
    server = call.cloud["servers"].add(
        {
            **{key: flavor[key] for key in ("vcpus", "ram", "disk")},
            **_first_state(call, asked["name"]),
            "name": asked["name"],
            "project_id": call.caller.project_id,
            "user_id": call.caller.user_id,
            "flavor": {"id": flavor["id"]},
            "flavor_name": flavor["name"],
            "image": {"id": image_id} if asked.get("imageRef") else "",
            "booted_image": image_id,
            "key_name": asked.get("key_name") or None,
            "zone": asked.get("availability_zone") or ZONES[0],
            "metadata": asked.get("metadata", {}),
            "tags": asked.get("tags", []),
            "user_data": asked.get("user_data"),
            "group_id": group_id,
            "own_ports": [port["id"] for port in own_ports],
            "volumes": [
                {"id": volume["id"], "delete_on_termination": bool(d.get("delete_on_termination"))}
                for volume, d in volumes
            ],
        }
    )
    for port in given_ports + own_ports:
        port.update(device_id=server["id"], device_owner=f"compute:{server['zone']}")
        port["status"] = "ACTIVE"
    for volume, _ in volumes:
        volume.update(status="in-use", attachments=[{"server_id": server["id"], "device": ""}])
    return {"server": {"id": server["id"], "links": [], "adminPass": ""}}


def delete(call: Call, id: str) -> None:
    server = call.get("servers", id)
    for port in call.cloud["ports"].where(device_id=id):
        port.update(device_id="", device_owner="", status="DOWN")
        if port["id"] in server["own_ports"]:
            ports.remove(call.cloud, port["id"])
    for attached in server["volumes"]:
        call.cloud["volumes"][attached["id"]].update(status="available", attachments=[])
        if attached["delete_on_termination"]:
            del call.cloud["volumes"][attached["id"]]
    del call.cloud["servers"][id]
    call.cloud.record_outage(id)


def _check_request(call: Call, asked: Item) -> None:
    if asked.get("key_name") and asked["key_name"] not in keypairs(call):
        raise Refusal(400, "Invalid key_name provided.")
    if (asked.get("availability_zone") or ZONES[0]) not in ZONES:
        raise Refusal(400, "The requested availability zone is not available")
    if len(asked.get("user_data") or "") > MAX_USER_DATA:
        raise Refusal(400, "Invalid input for field/attribute user_data. It is too long")
    if "tags" in asked and call.version < (2, 52):
        raise Refusal(400, "Additional properties are not allowed ('tags' was unexpected)")
    if not all(re.fullmatch(r"[^,/]{1,60}", tag) for tag in asked.get("tags", [])):
        raise Refusal(400, f"Invalid input for field/attribute tags. Value: {asked['tags']}")


def _check_quota(call: Call, flavor: Item, group_id: str | None) -> None:
    cloud, project_id = call.cloud, call.caller.project_id
    wanted = {"instances": 1, "cores": flavor["vcpus"], "ram": flavor["ram"]}
    if over := quotas.exceeded(cloud, project_id, **wanted):
        amounts = ", ".join(str(wanted[name]) for name in over)
        used = ", ".join(str(quotas.used(cloud, project_id, name)) for name in over)
        limits = ", ".join(str(quotas.limit(cloud, project_id, name)) for name in over)
        names = ", ".join(over)
        raise Refusal(
            403,
            f"Quota exceeded for {names}: Requested {amounts}, "
            f"but already used {used} of {limits} {names}",
        )
    if group_id:
        members = cloud["servers"].where(group_id=call.get("server_groups", group_id, 400)["id"])
        if 0 <= quotas.limit(cloud, project_id, "server_group_members") <= len(members):
            raise Refusal(403, "Quota exceeded, too many servers in group")


def _boot_image(call: Call, image_id: str | None, devices: list[Item], flavor: Item) -> str:
    root = next((each for each in devices if str(each.get("boot_index")) == "0"), {})
    if root.get("source_type") == "volume":
        return str(call.get("volumes", root["uuid"], 400)["volume_image_metadata"]["image_id"])
    image = call.get("images", image_id or root["uuid"], missing=400)
    if image["status"] != "active":
        raise Refusal(400, f"Image {image['id']} is not active.")
    if flavor["ram"] < image["min_ram"]:
        raise Refusal(400, "Flavor's memory is too small for requested image.")
    if root.get("destination_type") != "volume":
        if flavor["disk"] == 0:
            raise Refusal(403, "Only volume-backed servers are allowed for flavors with zero disk.")
        if flavor["disk"] < image["min_disk"]:
            raise Refusal(400, "Flavor's disk is smaller than the minimum size of the image.")
    return str(image["id"])


def _free_port(call: Call, id: str) -> Item:
    port = call.get("ports", id, missing=400)
    if port["device_id"]:
        raise Refusal(409, f"Port {id} is still in use.")
    return port


def _volume(call: Call, device: Item) -> Item:
    if device["source_type"] != "volume":
        asked = {"size": device["volume_size"], "volume_type": device.get("volume_type")}
        return cinder.add_volume(call, {**asked, "imageRef": device.get("uuid")})
    volume = call.get("volumes", device["uuid"], missing=400)
    if volume["status"] != "available":
        raise Refusal(400, f"Invalid volume: volume {volume['id']} is already attached")
    return volume


def _first_state(call: Call, name: str) -> Item:
    for rule in call.cloud.rules.values():
        if rule["action"] == "hold" and name.startswith(rule["prefix"]):
            return {"status": "BUILD", "held_by": rule["id"]}
        if rule["action"] == "fail" and name.startswith(rule["prefix"]):
            fault = {"code": 500, "message": rule["message"], "created": rule["created_at"]}
            return {"status": "ERROR", "held_by": None, "fault": fault}
    return {"status": "ACTIVE", "held_by": None}


def _addresses(call: Call, server: Item) -> dict[str, list[Item]]:
    found: dict[str, list[Item]] = {}
    for port in call.cloud["ports"].where(device_id=server["id"]):
        floating = call.cloud["floatingips"].where(port_id=port["id"])
        addresses = [("fixed", each["ip_address"]) for each in port["fixed_ips"]]
        addresses += [("floating", each["floating_ip_address"]) for each in floating]
        found.setdefault(call.cloud["networks"][port["network_id"]]["name"], []).extend(
            {"addr": address, "version": 6 if ":" in address else 4, "OS-EXT-IPS:type": kind}
            for kind, address in addresses
        )
    return found


def _view(call: Call, server: Item) -> Item:
    copied = ("id", "name", "status", "user_id", "flavor", "image", "key_name", "metadata", "fault")
    shown = {
        **{key: server[key] for key in copied if key in server},
        "tenant_id": server["project_id"],
        "created": server["created_at"],
        "updated": server["updated_at"],
        "addresses": _addresses(call, server) if server["status"] in ("ACTIVE", "SHUTOFF") else {},
        "links": [],
        "OS-EXT-AZ:availability_zone": server["zone"],
        "OS-EXT-STS:vm_state": VM_STATES[server["status"]],
        "OS-EXT-STS:power_state": {"ACTIVE": 1, "SHUTOFF": 4}.get(server["status"], 0),
        "os-extended-volumes:volumes_attached": server["volumes"],
    }
    if call.version >= (2, 26):
        shown["tags"] = server["tags"]
    if call.version >= (2, 47):
        sizes = {key: server[key] for key in ("vcpus", "ram", "disk")}
        shown["flavor"] = {"original_name": server["flavor_name"], **sizes}
    if call.version >= (2, 71):
        shown["server_groups"] = [server["group_id"]] if server["group_id"] else []
    return shown
