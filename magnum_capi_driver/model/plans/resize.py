"""Changing the size of a node group."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from magnum_capi_driver.model import progress
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.observed import Machine, Observed
from magnum_capi_driver.model.plans import readiness, rules
from magnum_capi_driver.model.record import Group, Record


def needs_machines(record: Record, group: Group, nodes_to_remove: Collection[str]) -> bool:
    rolling = record.operation and record.operation.replaces_control_plane
    return bool(nodes_to_remove or group.bounds or (group.is_control_plane and rolling))


def plan(record: Record, group: Group, count: int, observed: Observed) -> Record:
    if count == current_size(group, observed) == group.count:
        return record
    readiness.check_not_held(record, group)
    if group.is_control_plane:
        _check_control_plane_is_still(record, observed)
    elif group.bounds and count < group.bounds.minimum:
        raise Refusal(
            f"The node count ({count}) is below the autoscaler's minimum "
            f"({group.bounds.minimum}): ask for more, or lower min_node_count"
        )
    return record.with_group(rules.sized(record, group, count, record.revision + 1))


def current_size(group: Group, observed: Observed) -> int:
    """The autoscaler changes a group's size without us, once the group has taken its last one."""
    pool = observed.pool(group.topology_name)
    if group.bounds and pool and pool.replicas is not None and pool.sized_at >= group.sized_at:
        return pool.replicas
    return group.count


def keeping_sizes(before: Record, after: Record, observed: Observed) -> Record:
    """Give each group that leaves the autoscaler the size that it has now."""
    for old in before.workers:
        new = after.group(old.uuid)
        if new and old.bounds and not new.bounds:
            after = after.with_group(replace(new, count=current_size(old, observed)))
    return after


def chosen(group: Group, count: int, refs: Sequence[str], observed: Observed) -> set[str]:
    """Return the names of the machines that `--nodes-to-remove` means."""
    machines = observed.machines_of(group.topology_name)
    names = {_find(ref, machines).name for ref in refs}
    size = current_size(group, observed)
    if size - len(names) != count:
        raise Refusal(
            f"Removing the named nodes leaves {size - len(names)} of {size}, not {count}: "
            "name one node for each that should go"
        )
    # Cluster API ranks machines within one MachineSet, and would pick others in a rollout.
    if len(machines) != size or any(m.deleting or not m.up_to_date for m in machines):
        raise Refusal("The node group is still changing: name nodes to remove once it is complete")
    return names


def _find(ref: str, machines: Sequence[Machine]) -> Machine:
    wanted = ref.strip().lower()
    found = [
        machine
        for machine in machines
        if wanted in (machine.name, machine.node_name, machine.server_id, *machine.addresses)
    ]
    if not found:
        raise Refusal(
            "A node to remove is not in this node group: "
            "give its server's id, name or address, and its group with --nodegroup",
            f"It is {ref!r}.",
        )
    if len(found) > 1:
        raise Refusal(
            "A node to remove matches several machines: give its server's id",
            f"{ref!r} matches {', '.join(machine.name for machine in found)}.",
        )
    return found[0]


def _check_control_plane_is_still(record: Record, observed: Observed) -> None:
    if record.operation and record.operation.replaces_control_plane:
        groups = progress.assess(record, observed, ()).groups
        if not groups[record.control_plane.uuid].complete:
            raise Refusal("The control plane is being replaced: resize it once that has finished")
