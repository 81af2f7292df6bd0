"""A Machine's conditions and phase."""

from magnum_capi_driver.sandbox.controllers import conditions, kubelet
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition, flag, mirror
from magnum_capi_driver.sandbox.controllers.core import workload
from magnum_capi_driver.sandbox.controllers.core.machine_group import ETCD_HOOK, MachineGroup
from magnum_capi_driver.sandbox.controllers.objects import (
    age,
    annotations,
    compact,
    deleting,
    dig,
    is_control_plane,
)
from magnum_capi_driver.sandbox.controllers.scope import Scope

STATIC_PODS = ("APIServer", "ControllerManager", "Scheduler", "Etcd")
SILENT = "Kubelet stopped posting node status."


def report(scope: Scope, machine: Json) -> None:
    cluster = scope.cluster()
    config = scope.follow(machine, "spec.bootstrap.configRef")
    server = scope.follow(machine, "spec.infrastructureRef")
    bootstrapped = bool(dig(machine, "spec.bootstrap.dataSecretName"))
    provisioned = bool(dig(machine, "spec.providerID"))
    unprovisioned = flag(
        "Ready", False, "OpenStackMachine status.initialization.provisioned is false"
    )
    node_ready, *health = _node(scope, cluster, machine)
    parts = [
        mirror("BootstrapConfigReady", config, "Ready", flag("Ready", bootstrapped)),
        mirror("InfrastructureReady", server, "Ready", unprovisioned),
        *health,
    ]
    gates = list(parts)
    if conditions.stored(machine, "HealthCheckSucceeded"):
        gates.append(conditions.read(machine, "HealthCheckSucceeded"))
    removal = conditions.read(machine, "Deleting")
    if not deleting(machine):
        removal = flag("Deleting", False)
    else:
        removal = removal if removal.status else flag("Deleting", True, "Deletion started")
        message = f"Machine deletion in progress, stage: {removal.reason}"
        gates.insert(0, Condition("Deleting", False, removal.reason, message))
    ready = conditions.summary("Ready", gates)

    phase = "Provisioned" if provisioned else "Provisioning" if bootstrapped else "Pending"
    phase = "Deleting" if deleting(machine) else "Running" if workload.has_node(machine) else phase
    initialization = {
        "bootstrapDataSecretCreated": bootstrapped or None,
        "infrastructureProvisioned": provisioned or None,
    }
    scope.report(
        machine,
        [
            _available(scope, machine, ready),
            ready,
            _up_to_date(scope, machine),
            *parts,
            node_ready,
            flag("Updating", False),
            conditions.NOT_PAUSED,
            removal,
        ],
        addresses=dig(server or machine, "status.addresses"),
        initialization=compact(initialization) or None,
        observedGeneration=machine["metadata"]["generation"],
        phase=phase,
    )


def _node(scope: Scope, cluster: Json, machine: Json) -> list[Condition]:
    """What is learnt from the workload cluster. While it is away, the last answers stand."""
    types = ["NodeReady", "NodeHealthy"]
    if is_control_plane(machine):
        types += [*(f"{pod}PodHealthy" for pod in STATIC_PODS), "EtcdMemberHealthy"]
    if not workload.has_node(machine):
        message = "Waiting for OpenStackMachine to report spec.providerID"
        if not workload.initialized(cluster):
            message = "Waiting for Cluster control plane to be initialized"
        elif provider_id := dig(machine, "spec.providerID"):
            message = f"Waiting for a Node with spec.providerID {provider_id} to exist"
        return [Condition(type_, None, "InspectionFailed", message) for type_ in types]
    if not workload.reachable(scope):
        return [conditions.read(machine, type_) for type_ in types]
    if not kubelet.running_version(scope, machine):
        message = f"* Node.Ready: {SILENT}"
        return [
            *(flag(type_, None, message) for type_ in types[:2]),
            *(
                Condition(type_, None, "InspectionFailed", "Node is unreachable")
                for type_ in types[2:]
            ),
        ]
    found = [flag(t, True, word="Running" if "Pod" in t else t) for t in types]
    if is_control_plane(machine):
        found[-1] = flag(types[-1], True, word="Healthy")
        if ETCD_HOOK not in annotations(machine):
            found[-1] = Condition(types[-1], False, "Deleting", "Machine is deleting")
    return found


def _available(scope: Scope, machine: Json, ready: Condition) -> Condition:
    if not ready.status:
        return Condition("Available", False, "NotReady")
    if wait := dig(machine, "spec.minReadySeconds", 0):
        if conditions.is_true(machine, "Ready"):
            wait -= age(conditions.stored(machine, "Ready")["lastTransitionTime"])
        if wait > 0:
            scope.again_in(wait)
            return Condition("Available", False, "WaitingForMinReadySeconds")
    return flag("Available", True)


def _up_to_date(scope: Scope, machine: Json) -> Condition:
    owner = scope.owner(machine, "KubeadmControlPlane", "MachineDeployment")
    # Upstream judges a worker by its MachineSet, which outlasts its server. A master is judged by
    # its parts, and so looks up to date again once they are gone.
    outdated = conditions.read(machine, "UpToDate").status is False
    if owner is None or (deleting(machine) and outdated and not is_control_plane(machine)):
        return conditions.read(machine, "UpToDate")
    if reasons := MachineGroup(scope, owner).outdated(machine):
        return flag("UpToDate", False, "\n".join(f"* {reason}" for reason in reasons))
    version = machine["spec"]["version"]
    if (running := dig(machine, "status.nodeInfo.kubeletVersion", version)) != version:
        message = f"* Node.status.nodeInfo.kubeletVersion {running}, {version} required"
        return Condition("UpToDate", False, "Updating", message)
    return flag("UpToDate", True)
