"""The topology controller: write what a Cluster's topology asks for, in upstream's order."""

from magnum_capi_driver.sandbox.controllers.api import ApiError, Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition
from magnum_capi_driver.sandbox.controllers.core import admission, upgrades
from magnum_capi_driver.sandbox.controllers.core.desired import OWNED, Desired
from magnum_capi_driver.sandbox.controllers.core.patches import TopologyError
from magnum_capi_driver.sandbox.controllers.core.upgrades import RECONCILED, TOPOLOGY_NAME
from magnum_capi_driver.sandbox.controllers.manager import RETRY_SECONDS
from magnum_capi_driver.sandbox.controllers.objects import (
    CLUSTER_NAME,
    deleting,
    dig,
    labels,
    name,
    reference,
)
from magnum_capi_driver.sandbox.controllers.scope import Scope

TEMPLATE_REFERENCES = (
    "spec.machineTemplate.spec.infrastructureRef",
    "spec.template.spec.infrastructureRef",
    "spec.template.spec.bootstrap.configRef",
)


def reconcile(scope: Scope, cluster: Json) -> None:
    if not dig(cluster, "spec.topology"):
        return
    if dig(cluster, "spec.paused"):
        result = _not_reconciled("Paused", "Cluster spec.paused is set to true")
    elif deleting(cluster):
        result = _not_reconciled("Deleting", "Cluster is deleting")
    else:
        try:
            result = _reconcile(scope, cluster)
        except (TopologyError, ApiError) as error:
            if isinstance(error, ApiError):
                if error.code == 409:
                    raise
                scope.again_in(RETRY_SECONDS)
            message = f"error reconciling the Cluster topology: {error}"
            result = _not_reconciled("ReconcileFailed", message)
    scope.report(cluster, [result])


def _not_reconciled(reason: str, message: str) -> Condition:
    return Condition(RECONCILED.type, False, reason, message)


def _reconcile(scope: Scope, cluster: Json) -> Condition:
    topology = cluster["spec"]["topology"]
    wanted_class = topology["classRef"]
    cluster_class = scope.get("ClusterClass", wanted_class["name"], wanted_class.get("namespace"))
    if cluster_class is None:
        raise TopologyError(f'ClusterClass.cluster.x-k8s.io "{wanted_class["name"]}" not found')
    if dig(cluster_class, "status.observedGeneration") != cluster_class["metadata"]["generation"]:
        raise TopologyError("ClusterClass is not successfully reconciled")

    control_plane = scope.follow(cluster, "spec.controlPlaneRef")
    deployments = {
        labels(each)[TOPOLOGY_NAME]: each
        for each in scope.members("MachineDeployment")
        if OWNED in labels(each)
    }
    workers = {each["name"]: each for each in dig(topology, "workers.machineDeployments", [])}
    sequence = upgrades.plan(cluster, control_plane, deployments, scope.members("Machine"))

    # Everything is rendered first, so one bad patch stops every write.
    desired = Desired(scope, cluster, cluster_class)
    core = [desired.infrastructure(scope.follow(cluster, "spec.infrastructureRef"))]
    if not sequence.control_plane_waits:
        core += desired.control_plane(control_plane)
    rendered = {key: desired.deployment(workers[key], deployments.get(key)) for key in workers}
    rest = [obj for key in workers if not sequence.withholds(key) for obj in rendered[key]]
    kept = {(obj["kind"], name(obj)) for obj in core + rest}
    checked = {called for kind, called in kept if not kind.endswith("Template")}
    unwanted = [md for key, md in deployments.items() if key not in workers and not deleting(md)]
    checked |= {name(deployment) for deployment in unwanted}
    unwanted += [
        check
        for check in scope.members("MachineHealthCheck")
        if name(check) in checked and (check["kind"], name(check)) not in kept
    ]

    if unwanted or control_plane is None or any(scope.differs(obj) for obj in core + rest):
        with scope.transition("applied the topology of", cluster):
            _write(scope, cluster, core, rest, list(deployments.values()))
            for obj in unwanted:
                scope.delete(obj)
    _delete_unused_templates(scope)
    return upgrades.condition(sequence, deployments)


def _write(
    scope: Scope, cluster: Json, core: list[Json], rest: list[Json], read: list[Json]
) -> None:
    references = {}
    for obj in core:
        if obj["kind"] == "OpenStackCluster":
            references["infrastructureRef"] = reference(obj["kind"], name(obj))
            if current := scope.get(obj["kind"], name(obj)):
                admission.check_infrastructure(current, scope.apply(obj, dry_run=True))
        elif obj["kind"] == "KubeadmControlPlane":
            references["controlPlaneRef"] = reference(obj["kind"], name(obj))
            admission.check_control_plane(obj)
        scope.apply(obj)
    marks = {CLUSTER_NAME: name(cluster), OWNED: ""}
    scope.update(cluster, {"metadata": {"labels": marks}, "spec": references})
    # An autoscaled deployment's replicas are copied from what was read.
    versions = {(obj["kind"], name(obj)): obj for obj in read}
    for obj in rest:
        scope.apply(obj, read=versions.get((obj["kind"], name(obj))))


def _delete_unused_templates(scope: Scope) -> None:
    users = scope.members("KubeadmControlPlane") + scope.members("MachineDeployment")
    used = [dig(user, path) for user in users for path in TEMPLATE_REFERENCES]
    for kind in ("OpenStackMachineTemplate", "KubeadmConfigTemplate"):
        for template in scope.members(kind):
            if OWNED in labels(template) and reference(kind, name(template)) not in used:
                scope.delete(template)
