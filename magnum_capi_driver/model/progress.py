"""Whether the machines show what the record asks for, and what stands in the way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from magnum_capi_driver.model import group_progress, names, versions
from magnum_capi_driver.model.group_progress import GroupProgress
from magnum_capi_driver.model.observed import Cluster, Machine, Observed, Topology
from magnum_capi_driver.model.record import Record

MAX_REASON = 900
MAX_LISTED = 6


@dataclass(frozen=True, kw_only=True, slots=True)
class Progress:
    complete: bool
    reason: str  # once complete, empty unless groups are held
    groups: Mapping[str, GroupProgress]  # by uuid, the leaving ones too
    gone: frozenset[str]  # the leaving groups of which nothing is left
    version: str | None  # the oldest that a control-plane node runs
    advanced_at: float


def assess(record: Record, observed: Observed, addon_obstacles: Sequence[str] = ()) -> Progress:
    operation, machines = record.operation, observed.machines_by_pool()
    pools = {pool.topology_name: pool for pool in observed.pools}
    groups = {
        group.uuid: group_progress.assess(
            record,
            group,
            pools.get(group.topology_name),
            machines.get(group.topology_name, ()),
            observed,
        )
        # The order in which Cluster API works, so that the first obstacle is the cause.
        for group in (record.control_plane, *record.workers)
    }
    gone = set()
    for leaving in operation.leaving if operation else ():
        name = leaving.topology_name
        groups[leaving.uuid] = group_progress.assess_leaving(
            leaving, pools.get(name), machines.get(name, ()), observed
        )
        if groups[leaving.uuid].complete:
            gone.add(leaving.uuid)

    obstacles = _obstacles(observed.cluster, groups.values(), addon_obstacles)
    if obstacles:
        tallies = _listed([group.tally for group in groups.values() if group.tally])
        reason = "; ".join([tallies, *obstacles] if tallies else obstacles)
    else:
        reason = _held(record)
    return Progress(
        complete=not obstacles,
        reason=reason[:MAX_REASON],
        groups=groups,
        gone=frozenset(gone),
        version=_oldest_version(machines.get(names.CONTROL_PLANE, ())),
        advanced_at=max(
            operation.started_at if operation else 0,
            *(group.advanced_at for group in groups.values()),
        ),
    )


def overdue(record: Record, progress: Progress, now: float, progress_timeout: float) -> str | None:
    """Return why the operation counts as failed, if it does. It may still complete."""
    operation = record.operation
    if operation is None or progress.complete:
        return None
    if operation.creating and (minutes := operation.timeout_minutes):
        late = now - operation.started_at > minutes * 60
        return f"Timed out after {_count(minutes, 'minute')}: {progress.reason}" if late else None
    if now - progress.advanced_at > progress_timeout:
        waited = _count(round(progress_timeout), "second")
        return f"Timed out after {waited} without progress: {progress.reason}"
    return None


def deletion(observed: Observed) -> str:
    """Return what the deletion of the Cluster waits for."""
    cluster, machines = observed.cluster, observed.machines
    if cluster and cluster.paused:
        return "waiting for Cluster API: the Cluster is paused"
    if machines:
        leaving = [machine for machine in machines if machine.deleting]
        left = f"{_count(len(machines), 'machine')} left"
        return f"{left}; {group_progress.waiting_for(leaving, observed)}" if leaving else left
    if cluster is None:
        return "removing what is left in the cloud"
    if cluster.infrastructure_fault:
        return f"waiting for the network and load balancer: {cluster.infrastructure_fault}"
    return "waiting for the network and load balancer to be deleted"


def _obstacles(
    cluster: Cluster | None, groups: Iterable[GroupProgress], addon_obstacles: Sequence[str]
) -> list[str]:
    if cluster is None:
        return ["the Cluster object is missing from the management cluster"]
    if cluster.topology is Topology.BLOCKED or cluster.topology is Topology.UNSEEN:
        return [group_progress.waiting_for_topology(cluster)]
    if not cluster.infrastructure_ready:
        fault = cluster.infrastructure_fault
        return [f"waiting for the network and load balancer{f': {fault}' if fault else ''}"]

    waiting = [group for group in groups if not group.complete]
    found = [max(waiting, key=lambda group: group.stuck).obstacle] if waiting else []
    if not cluster.reachable:
        if cluster.initialized or not found:
            found.append("the Kubernetes API does not answer the management cluster")
    elif addon_obstacles:
        # Shown beside a machine, since no node is ready without the network add-on.
        found.append(addon_obstacles[0])
    if not found and cluster.control_plane_obstacle:
        found.append(f"waiting for the control plane: {cluster.control_plane_obstacle}")
    if not found and cluster.topology is Topology.UPGRADING:
        found.append("waiting for Cluster API to end the upgrade")
    return found


def _held(record: Record) -> str:
    held = [f"{group.name} at {group.version}" for group in record.groups if record.holds(group)]
    if not held:
        return ""
    return (
        f"Held back by an image of their own: {_listed(held)}. "
        "Move each with: openstack coe cluster upgrade --nodegroup NAME CLUSTER TEMPLATE"
    )


def _oldest_version(control_plane: Iterable[Machine]) -> str | None:
    running = {machine.kubelet_version for machine in control_plane if machine.kubelet_version}
    try:
        return min(sorted(running), key=versions.parse, default=None)
    except ValueError:  # a node can report anything
        return None


def _listed(items: list[str]) -> str:
    more = len(items) - MAX_LISTED
    return ", ".join(items[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
