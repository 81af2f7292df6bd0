"""A machine's disks: what the provider attaches, and how the machine formats and mounts it."""

from dataclasses import dataclass

from magnum_capi_driver.model.disks import Volume, volumes
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Settings, machines
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.topology.shapes import present


@dataclass(frozen=True)
class Disk:
    name: str
    size_gib: int
    volume: Json | None  # None for a part of the flavor's ephemeral disk

    @property
    def label(self) -> str:
        return f"{self.name}_disk"

    @property
    def mount_point(self) -> str:
        return f"/var/lib/{self.name}"

    def block_device(self) -> Json:
        storage = present(type="Local" if self.volume is None else "Volume", volume=self.volume)
        return {"name": self.name, "sizeGiB": self.size_gib, "storage": storage}


def root_volume(record: Record, group: Group, chosen: Settings) -> Json | None:
    root = volumes(record, group).get("root")
    return {"sizeGiB": root.size_gib, **_options("root", root, group, chosen)} if root else None


def extra(record: Record, group: Group, chosen: Settings) -> list[Disk]:
    disks = [
        Disk(name, volume.size_gib, _options(name, volume, group, chosen))
        for name, volume in volumes(record, group).items()
        if name != "root"
    ]
    size, kind = chosen[machines.ETCD_VOLUME_SIZE], chosen[machines.ETCD_BLOCKDEVICE_TYPE]
    if group.is_control_plane and size and kind == "local":
        disks.append(Disk("etcd", size, None))
    return disks


def filesystems(group: Group, disks: list[Disk]) -> list[Json]:
    """Nova attaches the root disk, the ephemeral disk, swap and then volumes, in that order."""
    prefix = "/dev/sd" if group.image.disk_bus in ("scsi", "sata") else "/dev/vd"
    has_ephemeral = group.flavor.ephemeral_gib or any(disk.volume is None for disk in disks)
    for_volumes = iter("bcdef"[bool(has_ephemeral) + bool(group.flavor.swap_mib) :])
    # Nova has put a file system of its own choice on an ephemeral disk. cloud-init looks for an
    # empty place unless told to take the whole disk, and Ignition refuses to be told.
    local = present(
        device=f"{prefix}b", overwrite=True, partition=not group.image.uses_ignition and "none"
    )
    return [
        {"label": disk.label, "filesystem": "ext4"}
        | (
            local
            if disk.volume is None
            else {"device": prefix + next(for_volumes), "overwrite": False}
        )
        for disk in disks
    ]


def _options(name: str, volume: Volume, group: Group, chosen: Settings) -> Json:
    is_named = chosen[machines.BOOT_VOLUME_AVAILABILITY_ZONE] or (
        name == "etcd" and chosen[machines.ETCD_VOLUME_AVAILABILITY_ZONE]
    )
    spread = group.is_control_plane and chosen[machines.CONTROL_PLANE_AVAILABILITY_ZONES]
    if not volume.zone:
        return present(type=volume.type)
    # The provider takes no zone name with a space, unless it is the machine's.
    follows_machine = not is_named and (spread or " " in volume.zone)
    zone = {"from": "Machine"} if follows_machine else {"name": volume.zone}
    return present(type=volume.type, availabilityZone=zone)
