"""Single look-ups, each turning a service's answer into part of an Inventory."""

import math
from collections.abc import Callable, Mapping

from oslo_utils import uuidutils

from magnum_capi_driver.cloud.access import CINDER, GLANCE, NEUTRON, NOVA, Access, Api
from magnum_capi_driver.model.inventory import Entry, Quota, Subnet, T, matches
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.resources import Flavor, Image

_ROUTER_PORTS = [
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
]
_LIMITS = {
    "instances": ("maxTotalInstances", "totalInstancesUsed"),
    "cores": ("maxTotalCores", "totalCoresUsed"),
    "ram": ("maxTotalRAMSize", "totalRAMUsed"),
    "server_groups": ("maxServerGroups", "totalServerGroupsUsed"),
    "server_group_members": ("maxServerGroupMembers", ""),
    "volumes": ("maxTotalVolumes", "totalVolumesUsed"),
    "gigabytes": ("maxTotalVolumeGigabytes", "totalGigabytesUsed"),
}


def images(access: Access, ref: str) -> list[Entry[Image]]:
    glance, text = access.service(GLANCE), ref.strip()
    if uuidutils.is_uuid_like(text) and (by_id := glance.find(f"images/{text.lower()}")):
        return [_image(by_id)]
    # The last, which finds community images and names in another case, is slow.
    queries: tuple[Json, ...] = (
        {"name": text},
        {"name": text, "os_hidden": "true"},
        {"visibility": "all", "limit": 1000},
    )
    for query in queries:
        if found := matches(
            ref, [_image(each) for each in glance.list("images", "images", **query)]
        ):
            return found
    return []


def _image(found: Json) -> Entry[Image]:
    unpacked_gib = math.ceil((found.get("virtual_size") or 0) / 2**30)
    image = Image(
        ref=found["id"],
        id=found["id"],
        distro=(found.get("os_distro") or "").strip().lower(),
        version=(found.get("kube_version") or "").strip() or None,
        disk_bus=found.get("hw_disk_bus"),
        min_disk_gib=max(found["min_disk"] or 0, unpacked_gib),
        min_ram_mib=found["min_ram"] or 0,
    )
    return Entry(found["id"], found["name"] or "", image, found["status"] == "active")


def flavors(access: Access) -> list[Entry[Flavor]]:
    return [
        Entry(
            each["id"],
            each["name"],
            Flavor(
                ref=each["id"],
                id=each["id"],
                vcpus=each["vcpus"],
                ram_mib=each["ram"],
                disk_gib=each["disk"],
                ephemeral_gib=each["OS-FLV-EXT-DATA:ephemeral"] or 0,
                swap_mib=each["swap"] or 0,
                gpus=gpus(each.get("extra_specs", {})),
            ),
            not each["OS-FLV-DISABLED:disabled"],
        )
        for each in access.service(NOVA).list("flavors/detail", "flavors")
    ]


def gpus(extra_specs: Mapping[str, str]) -> int:
    aliases = extra_specs.get("pci_passthrough:alias", "").split(",")
    counts = [alias.rpartition(":")[2] for alias in aliases]
    counts += [extra_specs.get(f"resources:{kind}", "") for kind in ("VGPU", "PGPU")]
    return sum(int(count) for count in counts if count.strip().isdecimal())


def networks(access: Access, ref: str) -> list[Entry[str]]:
    def read(network: Json) -> Entry[str]:
        # Everyone also sees the external networks, and an admin those of other projects.
        usable = network["project_id"] == access.project_id or network["shared"]
        return Entry(network["id"], network["name"], network["project_id"], usable)

    return _named(access, "networks", ref, read)


def external_networks(access: Access) -> list[Entry[bool]]:
    found = access.service(NEUTRON).list("networks", "networks", **{"router:external": "True"})
    return [Entry(each["id"], each["name"], bool(each.get("is_default"))) for each in found]


def subnets(access: Access, network_ref: str | None, subnet_ref: str | None) -> Json:
    """Find an existing network, its subnets, and whether a router serves them."""
    neutron = access.service(NEUTRON)
    named = networks(access, network_ref) if network_ref else []
    network = named[0] if len(named) == 1 else None
    routed = None
    # Only a network's owner sees the ports of every router on it.
    if network and network.value == access.project_id:
        ports = neutron.list("ports", "ports", network_id=network.id, device_owner=_ROUTER_PORTS)
        routed = {address["subnet_id"] for port in ports for address in port["fixed_ips"]}

    def read(found: Json) -> Entry[Subnet]:
        subnet = Subnet(
            id=found["id"],
            network_id=found["network_id"],
            cidr=found["cidr"],
            routed=None if routed is None else found["id"] in routed,
        )
        return Entry(found["id"], found["name"], subnet, found["ip_version"] == 4)

    listed = neutron.list("subnets", "subnets", network_id=network.id) if network else []
    found = [read(each) for each in listed]
    if subnet_ref:
        found = matches(subnet_ref, found) or _named(access, "subnets", subnet_ref, read)
    return {"networks": named, "subnets": found}


def _named(access: Access, kind: str, ref: str, read: Callable[[Json], Entry[T]]) -> list[Entry[T]]:
    """Neutron's filter is exact, so a name in another case takes the whole list."""
    text = ref.strip()
    for query in ({"id": text.lower()} if uuidutils.is_uuid_like(text) else {"name": text}, {}):
        listed = access.service(NEUTRON).list(kind, kind, **query)
        if found := matches(ref, [read(each) for each in listed]):
            return found
    return []


def quotas(access: Access, api: Api) -> dict[str, Quota]:
    limits = access.service(api).get("limits")["limits"]["absolute"]
    return {
        name: Quota(limits[maximum], limits.get(used, 0))
        for name, (maximum, used) in _LIMITS.items()
        if limits.get(maximum, -1) >= 0
    }


def zones(access: Access, api: Api) -> tuple[str, ...]:
    found = access.service(api).get("os-availability-zone")["availabilityZoneInfo"]
    return tuple(sorted(zone["zoneName"] for zone in found))


def default_volume_type(access: Access) -> str | None:
    found = access.service(CINDER).find("types/default")
    return found["volume_type"]["name"] if found else None


def names(access: Access, api: Api, path: str, key: str) -> tuple[str, ...]:
    return tuple(sorted(each["name"] for each in access.service(api).list(path, key)))
