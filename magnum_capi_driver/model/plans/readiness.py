"""Changes that the machines, as they are now, would not survive or allow."""

from collections.abc import Collection

from magnum_capi_driver.model import names
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.record import Group, Record


def check_version_can_change(record: Record, observed: Observed) -> None:
    if held := [group.name for group in record.workers if record.holds(group)]:
        raise Refusal(
            "A node group is still held at an older version: upgrade it with --nodegroup first",
            f"Held: {', '.join(held)}.",
        )
    running = {pool.version for pool in observed.pools}
    running |= {machine.version for machine in observed.machines}
    if running - {record.version}:
        raise Refusal(
            "The last version change has not reached every machine: wait for it, "
            "or repair it with a template of the same version",
            f"The cluster is on its way to {record.version}.",
        )


def check_control_plane_can_roll(record: Record, observed: Observed) -> None:
    """An unfinished rollout is exempt, or no upgrade could repair it."""
    if record.operation and record.operation.replaces_control_plane:
        return
    machines = observed.machines_of(names.CONTROL_PLANE)
    unwell = [machine.name for machine in machines if machine.deleting or not machine.ready]
    if unwell or len(machines) < record.control_plane.count:
        raise Refusal(
            "The control plane is degraded, and replacing a node could cost its quorum: "
            "repair it and upgrade then",
            f"{len(machines) - len(unwell)} of {record.control_plane.count} nodes are ready."
            + (f" Not ready: {', '.join(unwell)}." if unwell else ""),
        )


def check_not_held(record: Record, group: Group) -> None:
    if record.holds(group):
        raise Refusal(
            "The node group is held at an older version, where Cluster API changes nothing: "
            "upgrade it with --nodegroup first",
            f"{group.name} runs {group.version}, and the cluster {record.version}.",
        )


def abandoned(record: Record, observed: Observed, replaced: Collection[str]) -> tuple[str, ...]:
    """Return the machines of an unfinished rollout that never joined, and now are outdated.

    The control plane's controller replaces nothing while it waits for such a machine.
    """
    if not record.operation:
        return ()
    return tuple(
        machine.name
        for machine in observed.machines
        if machine.topology_name in replaced and not machine.node_name
    )
