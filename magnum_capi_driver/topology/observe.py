"""From the management cluster's objects to what they show.

All that decides completion and health is a field of the Cluster API contract. The OpenStack
provider's objects add only the text of an obstacle.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from magnum_capi_driver.model import kinds, names, observed, record
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json, Kind
from magnum_capi_driver.model.observed import Topology
from magnum_capi_driver.topology.addons import observe as addons
from magnum_capi_driver.topology.conditions import Conditions, seconds, tidy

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

_POOL_LABEL = "topology.cluster.x-k8s.io/deployment-name"
_CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
_CLONED_FROM = "cluster.x-k8s.io/cloned-from-name"
_DELETE_FIRST = "cluster.x-k8s.io/delete-machine"
# A node that changes state later than this after its server came up is no longer booting.
_BOOT_SECONDS = 1800


def owner(kind: Kind, obj: Json) -> str | None:
    """Return the name of the Cluster that the object belongs to."""
    if kind in addons.KINDS:
        return addons.owner(kind, obj)
    metadata = obj["metadata"]
    name: str | None = _at(metadata, "labels", names.CLUSTER_NAME_LABEL)
    return metadata["name"] if kind == kinds.CLUSTER else name


def reduce(kind: Kind, obj: Json) -> Part:
    if kind in addons.KINDS:
        return addons.reduce(kind, obj)
    if kind in METADATA_ONLY:
        metadata = obj["metadata"]
        template = _at(metadata, "annotations", _CLONED_FROM)
        return observed.Origin((kind.name, metadata["name"]), template)
    return _REDUCERS[kind](obj)


def assemble(parts: Iterable[Part]) -> observed.Observed:
    found = None
    pools, machines, addon_objects, origins, faults = [], [], [], {}, {}
    for part in parts:
        if isinstance(part, observed.Origin):
            if part.template:
                origins[part.part] = part.template
        elif isinstance(part, observed.Machine):
            machines.append(part)
        elif isinstance(part, observed.Server):
            if part.fault:
                faults[part.name] = part.fault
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
    )


def cluster(obj: Json) -> observed.Cluster:
    metadata, conditions = obj["metadata"], Conditions(obj)
    stored, unreadable = _record(_at(metadata, "annotations", names.RECORD_ANNOTATION) or "")
    topology = _topology(conditions, metadata["generation"])
    if paused := bool(_at(obj, "spec", "paused")) or conditions.true("Paused"):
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
        endpoint=_url(_at(obj, "spec", "controlPlaneEndpoint") or {}),
        topology=topology,
        initialized=bool(_at(obj, "status", "initialization", "controlPlaneInitialized")),
        topology_obstacle=blocked,
        reachable=conditions.true("RemoteConnectionProbe"),
        paused=paused,
        infrastructure_ready=conditions.true("InfrastructureReady"),
        infrastructure_fault=_provisioning(conditions, "InfrastructureReady", ""),
        control_plane_obstacle=_provisioning(conditions, "ControlPlaneAvailable", "not available"),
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


def _provisioning(conditions: Conditions, type_: str, waiting: str) -> str:
    if conditions.true(type_):
        return ""
    message = conditions.message(type_)
    # This is Cluster API's filler for a provider that has nothing to say.
    return waiting if not message or "status.initialization." in message else message


def _control_plane(obj: Json) -> observed.Pool:
    return _pool(
        obj,
        names.CONTROL_PLANE,
        # A provider that is driven by a version of its own has only the status field.
        _at(obj, "spec", "version") or _at(obj, "status", "version"),
        _at(obj, "spec", "machineTemplate", "spec") or {},
    )


def _deployment(obj: Json) -> observed.Pool:
    machine = _at(obj, "spec", "template", "spec") or {}
    topology_name = _at(obj, "metadata", "labels", _POOL_LABEL) or ""
    return _pool(obj, topology_name, machine.get("version"), machine)


def _pool(obj: Json, topology_name: str, version: str | None, machine: Json) -> observed.Pool:
    metadata, status, conditions = obj["metadata"], obj.get("status", {}), Conditions(obj)
    generation, rollout = metadata["generation"], ""
    # A provider that upgrades in place shows it in neither its counters nor its readiness.
    if conditions.false("UpgradeCompleted"):
        rollout = conditions.message("UpgradeCompleted") or "upgrading in place"
    elif conditions.true("RollingOut"):
        rollout = "replacing machines"
    sized_at = _at(metadata, "annotations", names.SIZED_AT_ANNOTATION) or ""
    return observed.Pool(
        name=metadata["name"],
        topology_name=topology_name,
        version=version or "",
        replicas=_at(obj, "spec", "replicas"),
        sized_at=int(sized_at) if sized_at.isdecimal() else 0,
        seen=bool(status) and status.get("observedGeneration", generation) == generation,
        rollout=rollout,
        zone=machine.get("failureDomain"),
        templates=tuple(name for _, name in _references(machine)),
    )


def _references(machine_spec: Json) -> tuple[tuple[str, str], ...]:
    found = (machine_spec.get("infrastructureRef"), _at(machine_spec, "bootstrap", "configRef"))
    return tuple((reference["kind"], reference["name"]) for reference in found if reference)


def _machine(obj: Json) -> observed.Machine:
    metadata, spec, status = obj["metadata"], obj["spec"], obj.get("status", {})
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    conditions, deleting = Conditions(obj), "deletionTimestamp" in metadata
    node_name = _at(status, "nodeRef", "name")
    ready = bool(node_name) and not deleting and conditions.true("Ready")
    booted_by = conditions.changed_at("InfrastructureReady") + _BOOT_SECONDS
    # A node that is starting reports that it is not ready. One that is lost reports nothing.
    starting = (
        conditions.reason("NodeReady") in ("NodeReady", "NodeNotReady")
        and conditions.changed_at("NodeHealthy") < booted_by
    )
    kubelet_version = _at(status, "nodeInfo", "kubeletVersion")
    return observed.Machine(
        name=metadata["name"],
        topology_name=(
            names.CONTROL_PLANE if _CONTROL_PLANE_LABEL in labels else labels.get(_POOL_LABEL, "")
        ),
        version=spec.get("version", ""),
        created_at=seconds(metadata["creationTimestamp"]),
        node_name=node_name,
        server_id=spec.get("providerID", "").rpartition("/")[2] or None,
        addresses=tuple(
            each["address"]
            for type_ in ("InternalIP", "ExternalIP")
            for each in status.get("addresses", ())
            if each["type"] == type_
        ),
        ready=ready,
        up_to_date=conditions.true("UpToDate"),
        outdated=conditions.false("UpToDate"),
        failed=bool(node_name) and not (deleting or starting or conditions.true("NodeHealthy")),
        deleting=deleting,
        marked_for_deletion=_DELETE_FIRST in annotations,
        waits_for_address_handover=deleting and names.ADDRESS_HOOK in annotations,
        kubelet_version=tidy(kubelet_version[:64]) if kubelet_version else None,
        zone=spec.get("failureDomain"),
        parts=_references(spec),
        server_name=_at(spec, "infrastructureRef", "name") or "",
        ready_at=min(conditions.changed_at("Ready"), booted_by) if ready else 0,
        deleted_at=seconds(metadata.get("deletionTimestamp")),
        obstacle="" if ready else _machine_obstacle(conditions, deleting, bool(node_name)),
    )


def _machine_obstacle(conditions: Conditions, deleting: bool, joined: bool) -> str:
    if deleting:
        draining = conditions.reason("Deleting") in ("DrainingNode", "WaitingForVolumeDetach")
        hooked = conditions.reason("Deleting").endswith("Hook")
        return conditions.message("Deleting") if draining or hooked else "it is being deleted"
    if joined:
        return conditions.message("Ready") or "its node is not ready"
    return (
        _provisioning(conditions, "BootstrapConfigReady", "it has no bootstrap data yet")
        or _provisioning(conditions, "InfrastructureReady", "its server is not running yet")
        or "its node has not joined yet"
    )


def _server(obj: Json) -> observed.Server:
    conditions, fault = Conditions(obj), ""
    reason = conditions.reason("InstanceReady")
    if reason == "InstanceStateError":
        fault = "its server is in the ERROR state"  # the provider does not copy Nova's fault
    # The provider leaves this condition standing while a later attempt boots.
    elif reason != "InstanceCreateFailed" or not _at(obj, "status", "instanceID"):
        fault = conditions.message("InstanceReady")
    return observed.Server(obj["metadata"]["name"], fault)


def _at(obj: Any, *path: str) -> Any:
    for key in path:
        if (obj := obj.get(key)) is None:
            break
    return obj


_REDUCERS: dict[Kind, Callable[[Json], Part]] = {
    kinds.CLUSTER: cluster,
    kinds.CONTROL_PLANE: _control_plane,
    kinds.MACHINE_DEPLOYMENT: _deployment,
    kinds.MACHINE: _machine,
    kinds.OPENSTACK_SERVER: _server,
}
