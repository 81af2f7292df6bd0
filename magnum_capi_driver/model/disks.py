"""The Cinder volumes that each machine of a node group gets."""

from dataclasses import dataclass

from magnum_capi_driver.model.labels import machines as labels
from magnum_capi_driver.model.labels import settings
from magnum_capi_driver.model.record import Group, Record


@dataclass(frozen=True)
class Volume:
    size_gib: int
    type: str | None
    zone: str | None


def node_zones(record: Record, group: Group) -> tuple[str, ...]:
    chosen = settings(record, group)
    spread = chosen[labels.CONTROL_PLANE_AVAILABILITY_ZONES] if group.is_control_plane else ()
    zone = chosen[labels.AVAILABILITY_ZONE]
    return spread or ((zone,) if zone else ())


def volumes(record: Record, group: Group) -> dict[str, Volume]:
    """By purpose: root, containerd and etcd."""
    chosen = settings(record, group)
    zone = chosen[labels.BOOT_VOLUME_AVAILABILITY_ZONE]
    # Many clouds have several zones for servers and one for volumes. Cinder then chooses.
    if not zone and set(node_zones(record, group)).isdisjoint(record.zones_without_volumes):
        zone = chosen[labels.AVAILABILITY_ZONE]
    found = {
        "root": Volume(chosen[labels.BOOT_VOLUME_SIZE], chosen[labels.BOOT_VOLUME_TYPE], zone),
        "containerd": Volume(
            group.docker_volume_size or 0, chosen[labels.DOCKER_VOLUME_TYPE], zone
        ),
    }
    if group.is_control_plane and chosen[labels.ETCD_BLOCKDEVICE_TYPE] == "volume":
        found["etcd"] = Volume(
            chosen[labels.ETCD_VOLUME_SIZE],
            chosen[labels.ETCD_VOLUME_TYPE],
            chosen[labels.ETCD_VOLUME_AVAILABILITY_ZONE] or zone,
        )
    return {purpose: volume for purpose, volume in found.items() if volume.size_gib}
