"""The KubeadmControlPlane controller: one Machine at a time, and only while all others are well."""

import collections

from magnum_capi_driver.sandbox.controllers import conditions, kubelet
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition, flag, is_true
from magnum_capi_driver.sandbox.controllers.core import certificates, workload
from magnum_capi_driver.sandbox.controllers.core.machine import PRE_TERMINATE, hooks
from magnum_capi_driver.sandbox.controllers.core.machine_group import (
    DELETE_FIRST,
    ETCD_HOOK,
    MachineGroup,
    counters,
    needs_remediation,
)
from magnum_capi_driver.sandbox.controllers.objects import annotations, deleting, dig, name
from magnum_capi_driver.sandbox.controllers.scope import Scope

FINALIZER = "kubeadm.controlplane.cluster.x-k8s.io"


def reconcile(scope: Scope, control_plane: Json) -> None:
    cluster = scope.cluster()
    group = MachineGroup(scope, scope.hold(control_plane, FINALIZER))
    _leave_etcd(group)
    if deleting(control_plane):
        for machine in group.machines:
            if not deleting(machine):
                group.remove(machine)
        if not group.machines:
            scope.release(control_plane, FINALIZER)
        return
    if not dig(cluster, "status.initialization.infrastructureProvisioned"):
        return
    try:
        certificates.ensure(scope, cluster, control_plane)
    except certificates.UnusableCertificate as error:
        failed = Condition("CertificatesAvailable", None, "InternalError", str(error))
        scope.report(control_plane, [failed])
        return
    scope.report(control_plane, [flag("CertificatesAvailable", True, word="Available")])
    group.propagate()
    if workload.initialized(cluster) and not workload.reachable(scope):
        return
    if unhealthy := [m for m in group.machines if needs_remediation(m) and not deleting(m)]:
        _remediate(group, unhealthy[0], workload.initialized(cluster))
    else:
        _scale(group, cluster)


def _leave_etcd(group: MachineGroup) -> None:
    for machine in group.machines:
        waiting = conditions.read(machine, "Deleting").reason == "WaitingForPreTerminateHook"
        if waiting and hooks(machine, PRE_TERMINATE) == [ETCD_HOOK]:
            group.scope.update(machine, {"metadata": {"annotations": {ETCD_HOOK: None}}})


def _remediate(group: MachineGroup, machine: Json, initialized: bool) -> None:
    others = [other for other in group.machines if name(other) != name(machine)]
    settled = all(
        not deleting(other) and (workload.has_node(other) or needs_remediation(other))
        for other in others
    )
    members = [other for other in others if workload.has_node(other)]
    if not initialized or (settled and workload.has_quorum(group.scope, members)):
        group.remove(machine)


def _scale(group: MachineGroup, cluster: Json) -> None:
    machines = group.machines
    outdated = [machine for machine in machines if group.outdated(machine)]
    surge = int(dig(group.owner, "spec.rollout.strategy.rollingUpdate.maxSurge", 1))
    if len(machines) < group.replicas + (surge if outdated else 0):
        if not blockers(machines):
            domains = dig(cluster, "status.failureDomains", [])
            zones = [domain["name"] for domain in domains if domain.get("controlPlane")]
            group.add(emptiest_zone(zones, machines, outdated))
    elif outdated or len(machines) > group.replicas:
        machine = next_to_leave(machines, outdated)
        if not blockers(machines, leaving=machine):
            group.remove(machine)


def blockers(machines: list[Json], leaving: Json | None = None) -> list[str]:
    """Upstream's preflight checks."""
    if any(deleting(machine) for machine in machines):
        return ["waiting for a control plane Machine to complete deletion"]
    if not all(is_true(m, "EtcdMemberHealthy") for m in machines if m is not leaving):
        return [
            "waiting for control plane components to become healthy",
            "waiting for etcd cluster to become healthy",
        ]
    return []


def _per_zone(machines: list[Json]) -> collections.Counter[str]:
    return collections.Counter(dig(machine, "spec.failureDomain") for machine in machines)


def emptiest_zone(zones: list[str], machines: list[Json], outdated: list[Json]) -> str | None:
    total, old = _per_zone(machines), _per_zone(outdated)
    return min(zones, key=lambda zone: (total[zone] - old[zone], total[zone]), default=None)


def next_to_leave(machines: list[Json], outdated: list[Json]) -> Json:
    """The oldest of the first choice of Machines, from the fullest failure domain."""

    def marked(candidates: list[Json]) -> list[Json]:
        return [machine for machine in candidates if DELETE_FIRST in annotations(machine)]

    unhealthy = [machine for machine in outdated if not is_true(machine, "EtcdMemberHealthy")]
    eligible = marked(outdated) or marked(machines) or unhealthy or outdated or machines
    chosen, total = _per_zone(eligible), _per_zone(machines)
    return max(eligible, key=lambda m: (chosen[z := dig(m, "spec.failureDomain")], total[z]))


def _unavailable(scope: Scope, machines: list[Json]) -> str:
    """Every rollout passes through these states, although the API keeps answering."""
    if any(workload.has_node(m) and ETCD_HOOK not in annotations(m) for m in machines):
        return "The list of etcd members does not match the list of Machines and Nodes"
    # A server joins etcd before its Node appears.
    members = [m for m in machines if workload.has_node(m) or kubelet.running_version(scope, m)]
    healthy = sum(is_true(member, "EtcdMemberHealthy") for member in members)
    if healthy <= len(members) // 2:
        return f"* {healthy} of {len(members)} etcd members are healthy, which is no quorum"
    return ""


def report(scope: Scope, control_plane: Json) -> None:
    cluster = scope.cluster()
    group = MachineGroup(scope, control_plane)
    machines = group.machines
    initialized = workload.initialized(cluster) or workload.reachable(scope)
    members = workload.etcd_members(scope)
    problem = _unavailable(scope, machines) if initialized else "Control plane not yet initialized"

    def health(type_: str, source: str) -> Condition:
        if not initialized:
            return Condition(
                type_,
                None,
                "InspectionFailed",
                "Waiting for Cluster control plane to be initialized",
            )
        found = conditions.aggregate(type_, members, source)
        return flag(type_, found.status, found.message, "Healthy")

    own = [
        flag("Available", not problem, problem),
        flag("Initialized", initialized),
        health("EtcdClusterHealthy", "EtcdMemberHealthy"),
        health("ControlPlaneComponentsHealthy", "APIServerPodHealthy"),
    ]
    versions = counters(machines)["versions"]
    group.report(
        own,
        blockers(machines),
        initialization={"controlPlaneInitialized": True} if initialized else None,
        version=versions[0]["version"] if versions else dig(control_plane, "status.version"),
    )
