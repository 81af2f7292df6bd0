"""The MachineDeployment controller. It rolls Machines as upstream does, but has no MachineSets."""

from typing import NamedTuple

from magnum_capi_driver.sandbox.controllers import conditions
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import flag, is_true
from magnum_capi_driver.sandbox.controllers.core import upgrades, workload
from magnum_capi_driver.sandbox.controllers.core.machine_group import (
    DELETE_FIRST,
    MachineGroup,
    needs_remediation,
)
from magnum_capi_driver.sandbox.controllers.objects import annotations, deleting, dig, scaled
from magnum_capi_driver.sandbox.controllers.scope import Scope

FINALIZER = "cluster.x-k8s.io/machinedeployment"


class Limits(NamedTuple):
    replicas: int
    most: int
    least_available: int


def limits(spec: Json) -> Limits:
    replicas = spec["replicas"]
    if dig(spec, "rollout.strategy.type") == "OnDelete":
        return Limits(replicas, replicas, replicas)
    update = dig(spec, "rollout.strategy.rollingUpdate", {})
    surge = scaled(update.get("maxSurge", 1), replicas, round_up=True)
    unavailable = scaled(update.get("maxUnavailable", 0), replicas) or int(surge == 0)
    return Limits(replicas, replicas + surge, max(replicas - unavailable, 0))


def deletion_order(machines: list[Json], order: str | None) -> list[Json]:
    def rank(machine: Json) -> tuple[bool, ...]:
        unwell = any(
            conditions.read(machine, type_).status is False
            for type_ in ("NodeHealthy", "HealthCheckSucceeded")
        )
        healthy = workload.has_node(machine) and not unwell
        return not deleting(machine), DELETE_FIRST not in annotations(machine), healthy

    return sorted(machines[::-1] if order == "Newest" else machines, key=rank)


def to_remove(new: list[Json], old: list[Json], allowed: Limits) -> list[Json]:
    """The Machines that may go now. Both lists are in the order of deletion."""
    chosen = new[: max(len(new) - allowed.replicas, 0)]
    staying = [machine for machine in old if not deleting(machine)]
    available = sum(is_true(machine, "Available") for machine in new[len(chosen) :])
    # Upstream counts a Machine that is still deleting against the budget a second time.
    budget = available + len(staying) - (len(old) - len(staying)) - allowed.least_available
    available += sum(is_true(machine, "Available") for machine in staying)
    for machine in staying[: max(budget, 0)]:
        available -= is_true(machine, "Available")
        if is_true(machine, "Available") and available < allowed.least_available:
            break
        chosen.append(machine)
    return [machine for machine in chosen if not deleting(machine)]


def reconcile(scope: Scope, deployment: Json) -> None:
    cluster = scope.cluster()
    group = MachineGroup(scope, scope.hold(deployment, FINALIZER))
    if deleting(deployment):
        for machine in group.machines:
            if not deleting(machine):
                group.remove(machine)
        if not group.machines:
            scope.release(deployment, FINALIZER)
        return
    group.propagate()
    spec = deployment["spec"]
    allowed = limits(spec)
    if not _blockers(group, cluster):
        _remediate(group)
        current = sum(not group.outdated(machine) for machine in group.machines)
        for _ in range(min(allowed.replicas - current, allowed.most - len(group.machines))):
            group.add(dig(spec, "template.spec.failureDomain"))
    machines = deletion_order(group.machines, dig(spec, "deletion.order"))
    old = [machine for machine in machines if group.outdated(machine)]
    for machine in to_remove([m for m in machines if m not in old], old, allowed):
        group.remove(machine)


def _remediate(group: MachineGroup) -> None:
    unhealthy = [machine for machine in group.machines if needs_remediation(machine)]
    most = dig(group.owner, "spec.remediation.maxInFlight", len(unhealthy))
    room = scaled(most, group.replicas, round_up=True) - sum(map(deleting, unhealthy))
    for machine in [m for m in unhealthy if not deleting(m)][: max(room, 0)]:
        group.remove(machine)


def _blockers(group: MachineGroup, cluster: Json) -> list[str]:
    """Upstream's preflight checks, which stop new Machines and remediation."""
    control_plane = group.scope.follow(cluster, "spec.controlPlaneRef")
    if control_plane is None:
        return []
    version = control_plane["spec"]["version"]
    unstable = 'KubeadmControlPlane {} ("ControlPlaneIsStable" preflight check failed)'
    if upgrades.is_provisioning(control_plane):
        return [unstable.format("is provisioning")]
    if upgrades.is_upgrading(control_plane):
        return [unstable.format("is upgrading")]
    if version != (target := upgrades.target_version(cluster)):
        return [unstable.format(f"has a pending version upgrade to {target}")]
    if version != group.version:
        return [
            f"MachineSet version ({group.version}) is not yet the same as the ControlPlane "
            f'version ({version}) ("ControlPlaneVersionSkew" preflight check failed)'
        ]
    return []


def report(scope: Scope, deployment: Json) -> None:
    group = MachineGroup(scope, deployment)
    count, needed = len(group.machines), limits(deployment["spec"]).least_available
    have = sum(is_true(machine, "Available") for machine in group.machines)
    available = flag("Available", True)
    if deleting(deployment):
        available = flag("Available", False, "Deletion in progress")
    elif have < needed:
        message = f"{have} available replicas, at least {needed} required"
        available = flag("Available", False, message)
    phase = "Running"
    if count != group.replicas:
        phase = "ScalingUp" if count < group.replicas else "ScalingDown"
    blockers = _blockers(group, scope.cluster()) if count < group.replicas else []
    group.report([available], blockers, phase=phase)
