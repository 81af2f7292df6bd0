"""Which parts of a topology may take its version now, and which must wait."""

import re
from dataclasses import dataclass, field

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition
from magnum_capi_driver.sandbox.controllers.core.patches import TopologyError
from magnum_capi_driver.sandbox.controllers.objects import annotations, dig, labels, name

TOPOLOGY_NAME = "topology.cluster.x-k8s.io/deployment-name"
CONCURRENCY = "topology.cluster.x-k8s.io/upgrade-concurrency"
DEFER = "topology.cluster.x-k8s.io/defer-upgrade"
HOLD = "topology.cluster.x-k8s.io/hold-upgrade-sequence"
RECONCILED = Condition("TopologyReconciled", True, "ReconcileSucceeded")


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


def target_version(cluster: Json) -> str:
    return "v" + str(cluster["spec"]["topology"]["version"]).removeprefix("v")


def is_provisioning(control_plane: Json) -> bool:
    return not dig(control_plane, "status.version")


def is_upgrading(control_plane: Json) -> bool:
    lowest = dig(control_plane, "status.version")
    return bool(lowest) and numbers(lowest) < numbers(control_plane["spec"]["version"])


@dataclass
class Sequence:
    """Workers are listed by their names in the topology."""

    version: str
    control_plane_version: str
    control_plane_upgrading: bool = False
    upgrading: list[str] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    uncreated: list[str] = field(default_factory=list)

    @property
    def control_plane_waits(self) -> bool:
        return self.control_plane_version != self.version

    def withholds(self, worker: str) -> bool:
        return worker in self.pending + self.deferred + self.uncreated


def plan(
    cluster: Json, control_plane: Json | None, deployments: dict[str, Json], machines: list[Json]
) -> Sequence:
    version = target_version(cluster)
    if control_plane is None:
        return Sequence(version, version)
    current = control_plane["spec"]["version"]
    _check_step(current, version)
    versions = {key: dig(md, "spec.template.spec.version") for key, md in deployments.items()}
    rolling = [key for key in versions if _has_other_versions(key, versions[key], machines)]
    sequence = Sequence(version, current, is_upgrading(control_plane), upgrading=list(rolling))
    busy = is_provisioning(control_plane) or is_upgrading(control_plane)
    # Kubelets may lag three minor releases, so workers that are held stop nothing before that.
    if current != version and not busy and not rolling:
        sequence.control_plane_version, sequence.control_plane_upgrading = version, True
    stable = current == version and not busy

    holding = False
    for worker in dig(cluster, "spec.topology.workers.machineDeployments", []):
        key = worker["name"]
        holding = holding or HOLD in annotations(worker)
        if key not in versions:
            if not stable:
                sequence.uncreated.append(key)
        elif versions[key] == version:
            continue
        elif holding or DEFER in annotations(worker):
            sequence.deferred.append(key)
        elif stable and len(sequence.upgrading) < int(annotations(cluster).get(CONCURRENCY, 1)):
            sequence.upgrading.append(key)
        else:
            sequence.pending.append(key)
    return sequence


def _check_step(current: str, version: str) -> None:
    """Upstream's webhook would have refused these at once."""
    if numbers(version) < numbers(current):
        raise TopologyError(f'version cannot be decreased from "{current}" to "{version}"')
    if numbers(version)[1] > numbers(current)[1] + 1:
        raise TopologyError(f'version cannot be increased from "{current}" to "{version}"')


def _has_other_versions(worker: str, version: str, machines: list[Json]) -> bool:
    return any(
        {machine["spec"]["version"], dig(machine, "status.nodeInfo.kubeletVersion", version)}
        != {version}
        for machine in machines
        if labels(machine).get(TOPOLOGY_NAME) == worker
    )


def condition(sequence: Sequence, deployments: dict[str, Json]) -> Condition:
    def listed(workers: list[str]) -> str:
        names = sorted({name(deployments[key]) if key in deployments else key for key in workers})
        more = f", ... ({len(names) - 3} more)" if names[3:] else ""
        return f"MachineDeployment{'s' if names[1:] else ''} {', '.join(names[:3])}{more}"

    version, current = sequence.version, sequence.control_plane_version
    lines = []
    if sequence.control_plane_upgrading:
        lines.append(f"KubeadmControlPlane upgrading to version {current}")
    elif sequence.control_plane_waits:
        lines.append(f"KubeadmControlPlane pending upgrade to version {version}")
    for workers, text in (
        (sequence.upgrading, f"upgrading to version {current}"),
        (sequence.pending, f"pending upgrade to version {version}"),
        (
            sequence.deferred,
            f"upgrade to version {current} deferred using defer-upgrade or "
            "hold-upgrade-sequence annotations",
        ),
        (sequence.uncreated, "creation deferred while control plane upgrade is in progress"),
    ):
        if workers:
            lines.append(f"{listed(workers)} {text}")
    if not lines:
        return RECONCILED
    moving = sequence.control_plane_upgrading or sequence.upgrading or sequence.pending
    held = sequence.deferred and not moving
    reason = "MachineDeploymentsUpgradeDeferred" if held else "ClusterUpgrading"
    message = "\n  * ".join([f"Cluster is upgrading to {version}", *lines])
    return Condition(RECONCILED.type, False, reason, message)
