"""The OpenStackMachine: the server that each machine of a group gets."""

import hashlib

from magnum_capi_driver.model import placement
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Settings, machines
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.topology import disks
from magnum_capi_driver.topology.shapes import present

_HINT = {"name": "different_failure_domain", "value": {"type": "Bool", "bool": True}}


def spec(record: Record, group: Group, chosen: Settings) -> Json:
    extra_ports = [{"network": {"id": network}} for network in group.extra_network_ids]
    return present(
        flavorID=group.flavor.id,
        image={"id": group.image.id},
        sshKeyName=record.keypair and record.keypair.name,
        rootVolume=disks.root_volume(record, group, chosen),
        additionalBlockDevices=[disk.block_device() for disk in disks.extra(record, group, chosen)],
        serverGroup=present(id=group.server_group_id),
        schedulerHintAdditionalProperties=chosen[machines.DIFFERENT_FAILURE_DOMAIN] and [_HINT],
        # A port that names no network is the one on the cluster's own.
        ports=extra_ports and not group.is_control_plane and [{}, *extra_ports],
        serverMetadata=group.is_control_plane and _placement(record),
    )


def _placement(record: Record) -> list[Json]:
    """The control plane's zones are the cluster's setting, whose change alone moves no machine."""
    zones = placement.control_plane_zones(record)
    digest = hashlib.sha256(",".join(zones).encode()).hexdigest()[:16]
    return [{"key": "magnum-zones", "value": digest}] if zones else []
