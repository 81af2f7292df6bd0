"""The Machine controller: bootstrap, join as a Node, and the steps of deletion."""

from magnum_capi_driver.sandbox.controllers import conditions, kubelet
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition, flag
from magnum_capi_driver.sandbox.controllers.core import workload
from magnum_capi_driver.sandbox.controllers.core.machine_group import MACHINE_FINALIZER
from magnum_capi_driver.sandbox.controllers.objects import (
    annotations,
    deleting,
    dig,
    is_control_plane,
    name,
    now,
)
from magnum_capi_driver.sandbox.controllers.scope import Scope

PRE_DRAIN = "pre-drain.delete.hook.machine.cluster.x-k8s.io"
PRE_TERMINATE = "pre-terminate.delete.hook.machine.cluster.x-k8s.io"
UNKNOWN_NODE_INFO = ("bootID", "kernelVersion", "kubeProxyVersion", "machineID", "osImage")


def hooks(machine: Json, prefix: str) -> list[str]:
    return sorted(key for key in annotations(machine) if key.startswith(prefix))


def reconcile(scope: Scope, machine: Json) -> None:
    cluster = scope.cluster()
    if deleting(machine):
        _delete(scope, cluster, machine)
    elif not dig(machine, "spec.bootstrap.dataSecretName"):
        _bootstrap(scope, cluster, machine)
    elif not workload.has_node(machine):
        _join(scope, cluster, machine)


def _bootstrap(scope: Scope, cluster: Json, machine: Json) -> None:
    """No server reads the bootstrap data, so its secret is named but not made."""
    config = scope.follow(machine, "spec.bootstrap.configRef")
    if config is None:
        return
    problem = ""
    if not is_control_plane(machine) and not workload.initialized(cluster):
        problem = "Waiting for Cluster control plane to be initialized"
    for file in dig(config, "spec.files", []):
        source = dig(file, "contentFrom.secret")
        if source and source["key"] not in dig(scope.get("Secret", source["name"]), "data", {}):
            problem = "Failed to read content from secrets for spec.files"
    available = flag("DataSecretAvailable", not problem, problem, "Available")
    scope.report(
        config,
        [available, conditions.summary("Ready", [available])],
        dataSecretName=None if problem else name(config),
        initialization=None if problem else {"dataSecretCreated": True},
        observedGeneration=config["metadata"]["generation"],
    )
    if not problem:
        scope.update(machine, {"spec": {"bootstrap": {"dataSecretName": name(config)}}})


def _join(scope: Scope, cluster: Json, machine: Json) -> None:
    provider_id = dig(scope.follow(machine, "spec.infrastructureRef"), "spec.providerID")
    if not provider_id:
        return
    machine = scope.update(machine, {"spec": {"providerID": provider_id}})
    version = kubelet.running_version(scope, machine)
    if version and (workload.reachable(scope) or not workload.initialized(cluster)):
        info = dict.fromkeys(UNKNOWN_NODE_INFO, "") | {
            "architecture": "amd64",
            "containerRuntimeVersion": "containerd://2.1.0",
            "kubeletVersion": version,
            "operatingSystem": "linux",
            "systemUUID": provider_id.rpartition("/")[2],
        }
        with scope.transition("joined the Node of", machine):
            scope.report(machine, nodeRef={"name": name(machine)}, nodeInfo=info)


def _delete(scope: Scope, cluster: Json, machine: Json) -> None:
    def wait(reason: str, message: str) -> None:
        scope.report(machine, [Condition("Deleting", True, reason, message)])

    others = [m for m in scope.members("Machine") if is_control_plane(m) and not deleting(m)]
    if others and workload.has_node(machine) and not deleting(cluster):
        if waiting := ",".join(hooks(machine, PRE_DRAIN)):
            wait(
                "WaitingForPreDrainHook",
                f"Waiting for pre-drain hooks to succeed (hooks: {waiting})",
            )
            return
        if not dig(machine, "status.deletion.nodeDrainStartTime"):
            wait("DrainingNode", "Drain not completed yet")
            with scope.transition("drained", machine):
                scope.report(machine, deletion={"nodeDrainStartTime": now()})
    if waiting := ",".join(hooks(machine, PRE_TERMINATE)):
        message = f"Waiting for pre-terminate hooks to succeed (hooks: {waiting})"
        wait("WaitingForPreTerminateHook", message)
    elif infrastructure := scope.follow(machine, "spec.infrastructureRef"):
        scope.delete(infrastructure)
        wait("WaitingForInfrastructureDeletion", "Waiting for OpenStackMachine to be deleted")
    elif MACHINE_FINALIZER in machine["metadata"]["finalizers"]:
        with scope.transition("removed", machine):
            if config := scope.follow(machine, "spec.bootstrap.configRef"):
                scope.delete(config)
            scope.release(machine, MACHINE_FINALIZER)
