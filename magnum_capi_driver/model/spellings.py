"""Matching the zones and types that labels name to the cloud's. Horizon lower-cases labels."""

from collections.abc import Sequence
from dataclasses import replace

from magnum_capi_driver.model import disks
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.labels import Label, addons, machines, settings
from magnum_capi_driver.model.record import Record


def resolve(record: Record, inventory: Inventory) -> Record:
    """Note in the record what the labels mean in this cloud. They themselves stay as typed."""
    record = replace(record, spellings=_spellings(record, inventory))
    if inventory.volume_zones is None:
        return record
    zones = {zone for group in record.groups for zone in disks.node_zones(record, group)}
    return replace(record, zones_without_volumes=tuple(sorted(zones - {*inventory.volume_zones})))


def _spellings(record: Record, inventory: Inventory) -> dict[str, str]:
    choices: dict[Label[str | tuple[str, ...] | None], Sequence[str] | None] = {
        machines.AVAILABILITY_ZONE: inventory.compute_zones,
        machines.CONTROL_PLANE_AVAILABILITY_ZONES: inventory.compute_zones,
        machines.BOOT_VOLUME_AVAILABILITY_ZONE: inventory.volume_zones,
        machines.ETCD_VOLUME_AVAILABILITY_ZONE: inventory.volume_zones,
        addons.CSI_CINDER_AVAILABILITY_ZONE: inventory.volume_zones,
        machines.BOOT_VOLUME_TYPE: inventory.volume_types,
        machines.DOCKER_VOLUME_TYPE: inventory.volume_types,
        machines.ETCD_VOLUME_TYPE: inventory.volume_types,
        machines.API_SERVER_LB_FLAVOR: inventory.load_balancer_flavors,
    }
    as_typed, spellings = replace(record, spellings={}), {}
    for chosen in (settings(as_typed), *(settings(as_typed, group) for group in record.groups)):
        for label, names in choices.items():
            if not (value := chosen[label]):
                continue
            key = f"{label.name}={chosen.given[label.name]}"
            typed = (value,) if isinstance(value, str) else value
            spelled = tuple(_spell(name, names or ()) for name in typed)
            # Resolved once and then kept, as ids are.
            if key in record.spellings or spelled != typed:
                spellings[key] = record.spellings.get(key, ",".join(spelled))
    return spellings


def _spell(name: str, names: Sequence[str]) -> str:
    alike = [each for each in names if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name
