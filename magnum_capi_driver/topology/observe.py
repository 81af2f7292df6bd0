"""From the management cluster's objects to what they show.

All that decides completion and health is a field of the Cluster API contract. The OpenStack
provider's objects add only the text of an obstacle.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache

from magnum_capi_driver.model import kinds, names, observed, record
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json, Kind
from magnum_capi_driver.model.observed import Topology
from magnum_capi_driver.topology import observe_machine
from magnum_capi_driver.topology.addons import observe as addons
from magnum_capi_driver.topology.conditions import Conditions, at

Part = (
    observed.Cluster
    | observed.Pool
    | observed.Machine
    | observed.Origin
    | observed.Server
    | observed.AddonObject
)

# Owners come first: read in this order, nothing is older than what it belongs to.
KINDS: tuple[Kind, ...] = (
    kinds.CLUSTER,
    kinds.CONTROL_PLANE,
    kinds.MACHINE_DEPLOYMENT,
    kinds.MACHINE,
    kinds.OPENSTACK_MACHINE,
    kinds.KUBEADM_CONFIG,
    kinds.OPENSTACK_SERVER,
    *addons.KINDS,
)
METADATA_ONLY = frozenset({kinds.OPENSTACK_MACHINE, kinds.KUBEADM_CONFIG})

_CLONED_FROM = "cluster.x-k8s.io/cloned-from-name"


def owner(kind: Kind, obj: Json) -> str | None:
    """Return the name of the Cluster that the object belongs to."""
    if kind in addons.KINDS:
        return addons.owner(kind, obj)
    metadata = obj["metadata"]
    name: str | None = at(metadata, "labels", names.CLUSTER_NAME_LABEL)
    return metadata["name"] if kind == kinds.CLUSTER else name


def reduce(kind: Kind, obj: Json) -> Part:
    if kind in addons.KINDS:
        return addons.reduce(kind, obj)
    if kind in METADATA_ONLY:
        metadata = obj["metadata"]
        template = at(metadata, "annotations", _CLONED_FROM)
        return observed.Origin((kind.name, metadata["name"]), template)
    return _REDUCERS[kind](obj)


def assemble(parts: Iterable[Part]) -> observed.Observed:
    found = None
    pools, machines, addon_objects, origins, faults = [], [], [], {}, {}
    given_up = set()
    for part in parts:
        if isinstance(part, observed.Origin):
            if part.template:
                origins[part.part] = part.template
        elif isinstance(part, observed.Machine):
            machines.append(part)
        elif isinstance(part, observed.Server):
            if part.fault:
                faults[part.name] = part.fault
            if part.given_up:
                given_up.add(part.name)
        elif isinstance(part, observed.Pool):
            pools.append(part)
        elif isinstance(part, observed.Cluster):
            found = part
        else:
            addon_objects.append(part)
    # A watch and a list give different orders, which must not give different reasons.
    return observed.Observed(
        cluster=found,
        pools=tuple(sorted(pools, key=lambda pool: pool.name)),
        machines=tuple(sorted(machines, key=lambda each: (each.created_at, each.name))),
        addons=tuple(sorted(addon_objects, key=lambda each: (each.kind, each.name))),
        origins=origins,
        faults=faults,
        given_up=frozenset(given_up),
    )


def cluster(obj: Json) -> observed.Cluster:
    metadata, conditions = obj["metadata"], Conditions(obj)
    stored, unreadable = _record(at(metadata, "annotations", names.RECORD_ANNOTATION) or "")
    topology = _topology(conditions, metadata["generation"])
    if paused := bool(at(obj, "spec", "paused")) or conditions.true("Paused"):
        topology, blocked = Topology.BLOCKED, "the Cluster is paused"
    else:
        blocked = conditions.message("TopologyReconciled") if topology is Topology.BLOCKED else ""
    return observed.Cluster(
        name=metadata["name"],
        resource_version=metadata["resourceVersion"],
        generation=metadata["generation"],
        record=stored,
        unreadable=unreadable,
        deleting="deletionTimestamp" in metadata,
        endpoint=_url(at(obj, "spec", "controlPlaneEndpoint") or {}),
        topology=topology,
        initialized=bool(at(obj, "status", "initialization", "controlPlaneInitialized")),
        topology_obstacle=blocked,
        reachable=conditions.true("RemoteConnectionProbe"),
        paused=paused,
        infrastructure_ready=conditions.true("InfrastructureReady"),
        infrastructure_fault=conditions.complaint("InfrastructureReady", ""),
        control_plane_obstacle=conditions.complaint("ControlPlaneAvailable", "not available"),
    )


@lru_cache(maxsize=128)
def _record(text: str) -> tuple[record.Record | None, str]:
    """Cached, since most changes to a Cluster are to its status."""
    try:
        return record.decode(text), ""
    except Refusal as refusal:
        return None, str(refusal)


def _topology(conditions: Conditions, generation: int) -> Topology:
    # The Cluster's own observedGeneration comes from another controller.
    if conditions.get("TopologyReconciled", "observedGeneration") != generation:
        return Topology.UNSEEN
    reason = conditions.reason("TopologyReconciled")
    if conditions.true("TopologyReconciled") or reason == "MachineDeploymentsUpgradeDeferred":
        return Topology.APPLIED
    return Topology.UPGRADING if reason == "ClusterUpgrading" else Topology.BLOCKED


def _url(endpoint: Json) -> str | None:
    if not (host := endpoint.get("host")):
        return None
    return f"https://{f'[{host}]' if ':' in host else host}:{endpoint.get('port', 6443)}"


def _control_plane(obj: Json) -> observed.Pool:
    return _pool(
        obj,
        names.CONTROL_PLANE,
        # A provider that is driven by a version of its own has only the status field.
        at(obj, "spec", "version") or at(obj, "status", "version"),
        at(obj, "spec", "machineTemplate", "spec") or {},
    )


def _deployment(obj: Json) -> observed.Pool:
    machine = at(obj, "spec", "template", "spec") or {}
    topology_name = at(obj, "metadata", "labels", observe_machine.POOL_LABEL) or ""
    return _pool(obj, topology_name, machine.get("version"), machine)


def _pool(obj: Json, topology_name: str, version: str | None, machine: Json) -> observed.Pool:
    metadata, status, conditions = obj["metadata"], obj.get("status", {}), Conditions(obj)
    generation, in_place = metadata["generation"], ""
    # A provider that upgrades in place shows it in neither its counters nor its readiness.
    if conditions.false("UpgradeCompleted"):
        in_place = conditions.message("UpgradeCompleted") or "upgrading in place"
    sized_at = at(metadata, "annotations", names.SIZED_AT_ANNOTATION) or ""
    return observed.Pool(
        name=metadata["name"],
        topology_name=topology_name,
        version=version or "",
        replicas=at(obj, "spec", "replicas"),
        sized_at=int(sized_at) if sized_at.isdecimal() else 0,
        seen=bool(status) and status.get("observedGeneration", generation) == generation,
        rolling_out=conditions.true("RollingOut"),
        in_place_upgrade=in_place,
        zone=machine.get("failureDomain"),
        templates=tuple(name for _, name in observe_machine.references(machine)),
    )


_REDUCERS: dict[Kind, Callable[[Json], Part]] = {
    kinds.CLUSTER: cluster,
    kinds.CONTROL_PLANE: _control_plane,
    kinds.MACHINE_DEPLOYMENT: _deployment,
    kinds.MACHINE: observe_machine.machine,
    kinds.OPENSTACK_SERVER: observe_machine.server,
}
