"""The Cluster controller: the endpoint, the summary of all parts, and the order of deletion."""

from magnum_capi_driver.sandbox.controllers import conditions
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition, aggregate, flag, mirror
from magnum_capi_driver.sandbox.controllers.core import workload
from magnum_capi_driver.sandbox.controllers.core.machine_group import counters
from magnum_capi_driver.sandbox.controllers.objects import (
    compact,
    deleting,
    dig,
    is_control_plane,
)
from magnum_capi_driver.sandbox.controllers.scope import Scope

FINALIZER = "cluster.cluster.x-k8s.io"
DELETION_ORDER = {
    "MachineDeployment": "WaitingForWorkersDeletion",
    "KubeadmControlPlane": "WaitingForControlPlaneDeletion",
    "OpenStackCluster": "WaitingForInfrastructureDeletion",
}


def reconcile(scope: Scope, cluster: Json) -> None:
    cluster = scope.hold(scope.cluster(), FINALIZER)
    if not deleting(cluster):
        infrastructure = scope.follow(cluster, "spec.infrastructureRef")
        if dig(infrastructure, "status.ready") and not dig(
            cluster, "spec.controlPlaneEndpoint.host"
        ):
            endpoint = dig(infrastructure, "spec.controlPlaneEndpoint")
            scope.update(cluster, {"spec": {"controlPlaneEndpoint": endpoint}})
    elif parts := _deleted_next(scope):
        for part in parts:
            scope.delete(part)
    elif FINALIZER in cluster["metadata"]["finalizers"]:
        with scope.transition("removed", cluster):
            scope.release(cluster, FINALIZER)


def _deleted_next(scope: Scope) -> list[Json]:
    return next((parts for kind in DELETION_ORDER if (parts := scope.members(kind))), [])


def report(scope: Scope, cluster: Json) -> None:
    cluster = scope.cluster()
    infrastructure = scope.follow(cluster, "spec.infrastructureRef")
    control_plane = scope.follow(cluster, "spec.controlPlaneRef")
    deployments = scope.members("MachineDeployment")
    groups = ([control_plane] if control_plane else []) + deployments
    masters = [machine for machine in scope.members("Machine") if is_control_plane(machine)]
    workers = [machine for machine in scope.members("Machine") if not is_control_plane(machine)]
    provisioned = bool(dig(cluster, "spec.controlPlaneEndpoint.host")) and (
        dig(cluster, "status.initialization.infrastructureProvisioned")
        or dig(infrastructure, "status.ready", False)
    )
    initialized = workload.initialized(cluster) or conditions.is_true(control_plane, "Initialized")

    probe = Condition("RemoteConnectionProbe", True, "ProbeSucceeded")
    if not workload.reachable(scope):
        state = "probe failed" if initialized else "not established yet"
        probe = Condition(probe.type, False, "ProbeFailed", f"Remote connection {state}")
    unprovisioned = flag(
        "Ready", False, "OpenStackCluster status.initialization.provisioned is false"
    )
    absent = Condition("Available", False, "ObjectDoesNotExist", "Waiting for the control plane")
    parts = [
        probe,
        mirror("InfrastructureReady", infrastructure, "Ready", unprovisioned),
        mirror("ControlPlaneAvailable", control_plane, "Available", absent),
        aggregate("WorkersAvailable", deployments, "Available"),
    ]
    removal = _removal(scope, cluster)
    gates = [removal._replace(status=not removal.status), *parts]
    # A topology that waits for an upgrade does not count. One that cannot be applied does.
    if (topology := conditions.read(cluster, "TopologyReconciled")).reason == "ReconcileFailed":
        gates.append(topology)

    zones = dig(infrastructure, "status.failureDomains", {})
    initialization = {
        "infrastructureProvisioned": provisioned or None,
        "controlPlaneInitialized": initialized or None,
    }
    phase = "Provisioned" if provisioned else "Provisioning" if infrastructure else "Pending"
    scope.report(
        cluster,
        [
            conditions.summary("Available", gates),
            *parts,
            flag("ControlPlaneInitialized", initialized, word="Initialized"),
            *(_any(t, groups) for t in ("RollingOut", "Remediating", "ScalingDown", "ScalingUp")),
            aggregate("ControlPlaneMachinesReady", masters, "Ready"),
            aggregate("WorkerMachinesReady", workers, "Ready"),
            aggregate("ControlPlaneMachinesUpToDate", masters, "UpToDate"),
            aggregate("WorkerMachinesUpToDate", workers, "UpToDate"),
            conditions.NOT_PAUSED,
            removal,
        ],
        controlPlane=_counters(groups[:1], masters) if control_plane else None,
        workers=_counters(deployments, workers),
        failureDomains=[{"name": zone} | zones[zone] for zone in sorted(zones)] or None,
        initialization=compact(initialization) or None,
        observedGeneration=cluster["metadata"]["generation"],
        phase="Deleting" if deleting(cluster) else phase,
    )


def _removal(scope: Scope, cluster: Json) -> Condition:
    if not deleting(cluster):
        return flag("Deleting", False)
    if parts := _deleted_next(scope):
        kind = parts[0]["kind"]
        return Condition(
            "Deleting", True, DELETION_ORDER[kind], f"Waiting for {kind} to be deleted"
        )
    return Condition("Deleting", True, "DeletionCompleted", "Deletion completed")


def _any(type_: str, groups: list[Json]) -> Condition:
    found = [conditions.read(group, type_) for group in groups]
    active = [
        condition._replace(type=f"{group['kind']} {group['metadata']['name']}", status=False)
        for group, condition in zip(groups, found, strict=True)
        if condition.status
    ]
    return flag(type_, bool(active), conditions.summary(type_, active).message)


def _counters(groups: list[Json], machines: list[Json]) -> Json:
    wanted = sum(group["spec"]["replicas"] for group in groups)
    return compact(counters(machines)) | {"desiredReplicas": wanted}
