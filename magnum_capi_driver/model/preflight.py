"""Refusing what the cloud cannot build. Only what a request changes is judged."""

from collections.abc import Collection, Sequence

from magnum_capi_driver.model import disks, quota
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.labels import machines as labels
from magnum_capi_driver.model.labels import settings
from magnum_capi_driver.model.labels.addons import OCTAVIA_PROVIDER
from magnum_capi_driver.model.quota import Needs, needs
from magnum_capi_driver.model.record import Group, Record

__all__ = ["Needs", "check", "needs"]

# kubeadm's own checks stop a control plane below these.
CONTROL_PLANE_VCPUS = 2
CONTROL_PLANE_RAM_MIB = 1700
# It checks no worker, but one below this has no room for the kubelet and the add-ons.
WORKER_RAM_MIB = 1024


def check(
    before: Record | None, after: Record, replaced: Collection[str], inventory: Inventory
) -> None:
    for group in after.groups:
        if before is None or not before.group(group.uuid) or group.topology_name in replaced:
            _check_flavor(group)
            _check_disks(after, group)
            _check_placement(after, group, inventory)
    _check_load_balancers(before, after, inventory)
    quota.check(before, after, replaced, inventory)


def _check_flavor(group: Group) -> None:
    flavor = group.flavor
    has = f"{flavor.ref} of {group.name} has {flavor.vcpus} vCPUs and {flavor.ram_mib} MiB."
    if group.is_control_plane and (
        flavor.vcpus < CONTROL_PLANE_VCPUS or flavor.ram_mib < CONTROL_PLANE_RAM_MIB
    ):
        raise Refusal(
            "The master flavor is too small for kubeadm: choose one with at least "
            f"{CONTROL_PLANE_VCPUS} vCPUs and {CONTROL_PLANE_RAM_MIB} MiB of RAM",
            has,
        )
    if flavor.ram_mib < (least := max(group.image.min_ram_mib, WORKER_RAM_MIB)):
        cause = "the image" if least > WORKER_RAM_MIB else "a Kubernetes node"
        raise Refusal(
            f"The flavor is too small for {cause}: choose one with at least {least} MiB of RAM", has
        )


def _check_disks(record: Record, group: Group) -> None:
    flavor, least, chosen = group.flavor, group.image.min_disk_gib, settings(record, group)
    which = f"{group.name} has the flavor {flavor.ref} and the image {group.image.ref}."
    root = disks.volumes(record, group).get("root")
    if root and root.size_gib < least:
        raise Refusal(
            f"The boot volume of {root.size_gib} GiB is too small for the image: "
            f"set the label boot_volume_size to at least {least}",
            which,
        )
    if not root and not flavor.disk_gib:
        raise Refusal(
            "The flavor has no root disk: set the label boot_volume_size, or choose another", which
        )
    if not root and flavor.disk_gib < least:
        raise Refusal(
            f"The flavor's disk of {flavor.disk_gib} GiB is too small for the image: "
            f"choose a flavor with at least {least} GiB, or set the label boot_volume_size",
            which,
        )
    local_etcd = group.is_control_plane and chosen[labels.ETCD_BLOCKDEVICE_TYPE] == "local"
    if local_etcd and flavor.ephemeral_gib < chosen[labels.ETCD_VOLUME_SIZE]:
        raise Refusal(
            f"The master flavor's ephemeral disk of {flavor.ephemeral_gib} GiB is too small for "
            "etcd: choose another flavor, or set the label etcd_blockdevice_type to volume",
            which,
        )


def _check_placement(record: Record, group: Group, inventory: Inventory) -> None:
    chosen = settings(record, group)
    for zone in disks.node_zones(record, group):
        _known("availability zone", zone, inventory.compute_zones)
    named = (
        chosen[labels.BOOT_VOLUME_AVAILABILITY_ZONE],
        chosen[labels.ETCD_VOLUME_AVAILABILITY_ZONE],
    )
    for volume in disks.volumes(record, group).values():
        if not inventory.has_volumes:
            raise Refusal(
                "This cloud has no volume service: "
                "set the sizes of the boot, docker and etcd volumes to 0"
            )
        if volume.type not in inventory.volume_type_ids:
            _known("volume type", volume.type, inventory.volume_types)
        if volume.zone in named:
            _known("volume availability zone", volume.zone, inventory.volume_zones)


def _check_load_balancers(before: Record | None, after: Record, inventory: Inventory) -> None:
    """The provider would silently take the default in place of an unknown one."""
    chosen = settings(after)
    provider = chosen[OCTAVIA_PROVIDER]
    if before is None or provider != settings(before)[OCTAVIA_PROVIDER]:
        _known("Octavia provider", provider, inventory.load_balancer_providers)
    if before is None and after.network.load_balancer:
        flavor = chosen[labels.API_SERVER_LB_FLAVOR]
        _known("load balancer flavor", flavor, inventory.load_balancer_flavors)


def _known(noun: str, name: str | None, choices: Sequence[str] | None) -> None:
    if name is not None and choices is not None and name not in choices:
        way_out = f"choose one of {', '.join(choices[:20])}" if choices else "leave it unset"
        raise Refusal(f"The {noun} {name!r} is unknown to the cloud: {way_out}")
