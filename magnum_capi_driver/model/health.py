"""Whether a cluster works, which is apart from whether a change to it is over."""

from dataclasses import dataclass

from magnum_capi_driver.model.observed import Machine, Observed, Pool
from magnum_capi_driver.model.record import Record

HEALTHY, UNHEALTHY, UNKNOWN = "HEALTHY", "UNHEALTHY", "UNKNOWN"
# Magnum keeps the reasons in one column of 64 KiB.
MAX_NODES = 50


@dataclass(frozen=True, slots=True)
class Health:
    status: str
    reasons: dict[str, str]


def assess(observed: Observed) -> Health:
    cluster = observed.cluster
    if cluster is None:
        return Health(UNKNOWN, {"api": "the Cluster object is missing"})
    if cluster.paused:
        return Health(UNKNOWN, {"api": "the Cluster is paused, so nothing checks it"})
    if not cluster.initialized:
        return Health(UNKNOWN, {"api": "the control plane has not started yet"})
    # Not the control plane's `Available`, which is False whenever etcd changes members.
    if not cluster.reachable:
        # What was last heard of the nodes came through that API, and is left out.
        return Health(UNHEALTHY, {"api": "it does not answer the management cluster"})

    reasons, healthy = {"api": "ok"}, True
    machines = observed.machines_by_pool()
    for pool in observed.pools:
        # An old master begins to leave a moment before its successor is summed up as ready.
        ready = sum(machine.serving for machine in machines.get(pool.topology_name, ()))
        name, needed = _needs(pool, cluster.record)
        if ready < needed:
            healthy = False
            reasons[f"{name}.nodes"] = f"{ready} of {needed} are ready"

    nodes = [each for each in observed.machines if each.node_name and not each.deleting]
    nodes.sort(key=lambda machine: (not machine.failed, machine.ready))
    for machine in nodes[:MAX_NODES]:
        reasons[f"{machine.node_name}.Ready"] = _readiness(machine, observed)
    if rest := nodes[MAX_NODES:]:
        reasons["other nodes"] = f"{sum(each.ready for each in rest)} of {len(rest)} are ready"
    return Health(HEALTHY if healthy and not (nodes and nodes[0].failed) else UNHEALTHY, reasons)


def _needs(pool: Pool, record: Record | None) -> tuple[str, int]:
    """Return the pool's name as the user knows it, and how many ready nodes it must have."""
    for group in record.groups if record else ():
        if record and group.topology_name == pool.topology_name:
            operation = record.operation
            if operation and (operation.creating or group.uuid in operation.groups):
                # The status tells of the nodes that are still to come.
                return group.name, int(group.is_control_plane)
            return group.name, group.bounds.minimum if group.bounds else group.count
    return pool.name, 0


def _readiness(machine: Machine, observed: Observed) -> str:
    return "True" if machine.ready else f"False: {observed.obstacle(machine)}"
