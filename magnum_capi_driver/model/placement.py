"""The zones of the control plane."""

from magnum_capi_driver.model import names
from magnum_capi_driver.model.labels import machines, settings
from magnum_capi_driver.model.observed import Machine, Observed
from magnum_capi_driver.model.record import Record


def control_plane_zones(record: Record) -> tuple[str, ...]:
    chosen = settings(record, record.control_plane)
    zone = chosen[machines.AVAILABILITY_ZONE]
    return chosen[machines.CONTROL_PLANE_AVAILABILITY_ZONES] or ((zone,) if zone else ())


def misplaced(record: Record, observed: Observed) -> list[Machine]:
    """Return the control plane machines that count as up to date, in a zone that is not wanted.

    New zones reach the control plane's controller through the provider's status, and so a moment
    after the new template. The first machine of a rollout can land in an old zone.
    """
    zones = control_plane_zones(record)
    return [
        machine
        for machine in observed.machines_of(names.CONTROL_PLANE)
        if zones and machine.zone not in zones and machine.up_to_date and not machine.deleting
    ]
