"""How far one node group is from what the record asks of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from magnum_capi_driver.model import placement
from magnum_capi_driver.model.observed import Cluster, Machine, Observed, Pool, Topology
from magnum_capi_driver.model.record import Group, Leaving, Record

_MAX_NAME = 48


@dataclass(frozen=True, kw_only=True, slots=True)
class GroupProgress:
    complete: bool
    reason: str  # once complete, empty unless the group is held
    tally: str = ""  # "workers 2/3"; empty for a group that has nothing to do
    obstacle: str = ""
    stuck: bool = False  # the cloud has refused something, which waiting seldom cures
    advanced_at: float = 0


def assess(
    record: Record, group: Group, pool: Pool | None, machines: Sequence[Machine], observed: Observed
) -> GroupProgress:
    operation = record.operation
    # A dead node in a group that the operation leaves alone is a matter of health.
    changing = operation is None or operation.creating or group.uuid in operation.groups
    done: list[Machine] = []
    old: list[Machine] = []
    unready: list[Machine] = []
    for machine in machines:
        if pool is None or _is_old(machine, group.version, pool, observed):
            old.append(machine)
        elif machine.ready and machine.up_to_date and machine.kubelet_version:
            done.append(machine)
        else:
            unready.append(machine)

    fewest = most = group.count
    if group.bounds and pool and pool.replicas is not None and pool.sized_at >= group.sized_at:
        # What the autoscaler has added or removed since is not ours to wait for.
        fewest, most = sorted((group.bounds.clamp(group.count), pool.replicas))
    name = "control plane" if group.is_control_plane else group.name[:_MAX_NAME]

    missized = changing and (len(done) < fewest or len(machines) > most)
    obstacle = _spec_obstacle(group, name, pool, observed.cluster)
    if not obstacle and pool and pool.in_place_upgrade:
        obstacle = f"waiting for {name}: {pool.in_place_upgrade}"
    if not obstacle and pool and (old or pool.rolling_out or missized):
        obstacle = _machine_obstacle(group, name, old, unready, observed)
    if not obstacle and group.is_control_plane and operation and operation.replaces_control_plane:
        for machine in placement.misplaced(record, observed)[:1]:
            obstacle = f"waiting for machine {machine.name}: it is in a zone that is not wanted"

    if not changing and not obstacle:
        return GroupProgress(complete=True, reason=_held(record, group))
    # Only a machine that works is progress, so replacing failed ones over and over is none.
    moments = [machine.ready_at for machine in done[:fewest]]
    surplus = machines if len(machines) > most else old
    moments += [machine.deleted_at for machine in surplus if machine.node_name]
    # Until Cluster API has seen the request, machines look up to date by the previous one.
    counted = len(done) if _has_reached(pool, observed.cluster) else 0
    tally = f"{name} {min(counted, fewest) if group.bounds else counted}/{fewest}"
    return GroupProgress(
        complete=not obstacle,
        reason=f"{tally}; {obstacle}" if obstacle else _held(record, group),
        tally=tally,
        obstacle=obstacle,
        stuck=any(machine.server_name in observed.faults for machine in unready),
        advanced_at=max(moments, default=0),
    )


def assess_leaving(
    leaving: Leaving, pool: Pool | None, machines: Sequence[Machine], observed: Observed
) -> GroupProgress:
    cluster, name = observed.cluster, leaving.name[:_MAX_NAME]
    if deleting := [machine for machine in machines if machine.deleting]:
        obstacle = waiting_for(deleting, observed)
    elif pool or machines:
        obstacle = f"waiting for Cluster API to remove {name}"
    elif cluster is None or cluster.topology is Topology.UNSEEN:
        # It may yet create the pool, from the spec that it last read.
        obstacle = waiting_for_topology(cluster)
    else:
        return GroupProgress(complete=True, reason="")
    tally = f"{name} {len(machines)} left"
    return GroupProgress(
        complete=False, reason=f"{tally}; {obstacle}", tally=tally, obstacle=obstacle
    )


def waiting_for_topology(cluster: Cluster | None) -> str:
    if cluster and cluster.topology_obstacle:
        return f"waiting for Cluster API: {cluster.topology_obstacle}"
    return "waiting for Cluster API to take up the change"


def waiting_for(machines: Sequence[Machine], observed: Observed) -> str:
    """Name one machine: the first that the cloud complains of, or else the first."""
    machine = next((each for each in machines if each.server_name in observed.faults), machines[0])
    obstacle = observed.obstacle(machine)
    return f"waiting for machine {machine.name}{f': {obstacle}' if obstacle else ''}"


def _is_old(machine: Machine, version: str, pool: Pool, observed: Observed) -> bool:
    """Do not trust `up_to_date` alone: a pool can show a new generation before it is reset."""
    if machine.outdated or (machine.version and machine.version != version):
        return True
    if not _runs(machine, version) or (pool.zone and machine.zone != pool.zone):
        return True
    for part in machine.parts:
        template = observed.origins.get(part)
        if template and template not in pool.templates:
            return True
    return False


def _runs(machine: Machine, version: str) -> bool:
    """A distribution's kubelet may add a build to the version that was asked for."""
    running = machine.kubelet_version
    return running is None or running == version or running.partition("+")[0] == version


def _has_reached(pool: Pool | None, cluster: Cluster | None) -> bool:
    """Whether the pool's spec, and its status, come from the Cluster as it is now."""
    if pool is None or cluster is None:
        return False
    return pool.seen and cluster.topology in (Topology.APPLIED, Topology.UPGRADING)


def _spec_obstacle(group: Group, name: str, pool: Pool | None, cluster: Cluster | None) -> str:
    if pool is None and cluster and cluster.topology is Topology.UPGRADING:
        return f"{name} waits for its turn"
    if pool is None or not _has_reached(pool, cluster):
        return waiting_for_topology(cluster)
    if pool.version != group.version:
        return f"{name} waits for its turn"
    if group.bounds is None:
        sized = pool.replicas == group.count
    else:
        within = pool.replicas == group.bounds.clamp(pool.replicas or 0)
        sized = within and pool.sized_at >= group.sized_at
    return "" if sized else f"waiting for {name} to take its new size"


def _machine_obstacle(
    group: Group, name: str, old: list[Machine], unready: list[Machine], observed: Observed
) -> str:
    for machine in old:
        if machine.version == group.version and not _runs(machine, group.version):
            return (
                f"waiting for machine {machine.name}: its kubelet is {machine.kubelet_version}, "
                f"so its image does not hold {group.version}"
            )
    if blockers := unready + [machine for machine in old if not machine.ready]:
        return waiting_for(blockers, observed)
    return f"waiting for Cluster API to {'replace machines of' if old else 'update'} {name}"


def _held(record: Record, group: Group) -> str:
    return f"Held at {group.version} by an image of its own" if record.holds(group) else ""
