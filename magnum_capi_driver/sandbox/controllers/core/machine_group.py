"""What a KubeadmControlPlane and a MachineDeployment have in common: a group of Machines."""

import collections
import secrets
from typing import Any

from magnum_capi_driver.sandbox.controllers import conditions, objects
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition, flag, is_true
from magnum_capi_driver.sandbox.controllers.core import desired, upgrades
from magnum_capi_driver.sandbox.controllers.objects import (
    annotations,
    deleting,
    dig,
    name,
    omit,
    overlay,
    pick,
)
from magnum_capi_driver.sandbox.controllers.scope import APPLIED, Scope

MACHINE_FINALIZER = "machine.cluster.x-k8s.io"
DELETE_FIRST = "cluster.x-k8s.io/delete-machine"
# The control plane takes a Machine out of etcd when this is the last hook left.
ETCD_HOOK = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup"
IN_PLACE_FIELDS = ("deletion", "minReadySeconds", "readinessGates", "taints")
COUNTED = {
    "readyReplicas": "Ready",
    "availableReplicas": "Available",
    "upToDateReplicas": "UpToDate",
}


def needs_remediation(machine: Json) -> bool:
    return conditions.read(machine, "OwnerRemediated").status is False


def counters(machines: list[Json]) -> Json:
    """Deleting Machines count, and so do up-to-date ones that have not booted."""
    versions = collections.Counter(
        dig(machine, "status.nodeInfo.kubeletVersion", machine["spec"]["version"])
        for machine in machines
    )
    return {
        "replicas": len(machines),
        "versions": [
            {"version": version, "replicas": versions[version]}
            for version in sorted(versions, key=upgrades.numbers)
        ]
        or None,
    } | {key: sum(is_true(m, type_) for m in machines) for key, type_ in COUNTED.items()}


class MachineGroup:
    def __init__(self, scope: Scope, owner: Json) -> None:
        self.scope = scope
        self.owner = owner
        self.replicas: int = owner["spec"]["replicas"]
        self.is_control_plane = owner["kind"] == "KubeadmControlPlane"
        self.template = owner["spec"]["machineTemplate" if self.is_control_plane else "template"]
        self.version: str = owner["spec"].get("version") or self.template["spec"]["version"]

    @property
    def machines(self) -> list[Json]:
        return [
            machine
            for machine in self.scope.members("Machine")
            if any(owner["uid"] == objects.uid(self.owner) for owner in objects.owners(machine))
        ]

    def outdated(self, machine: Json) -> list[str]:
        """Why a Machine must be replaced."""
        reasons = []
        spec, wanted = machine["spec"], self.template["spec"]
        if spec["version"] != self.version:
            reasons.append(f"Version {spec['version']}, {self.version} required")
        config = self.scope.follow(spec, "bootstrap.configRef")
        if config and not self._config_matches(config):
            reasons.append("KubeadmConfig is not up-to-date")
        server = self.scope.follow(spec, "infrastructureRef")
        if (
            server
            and annotations(server)[desired.CLONED_FROM] != wanted["infrastructureRef"]["name"]
        ):
            reasons.append("OpenStackMachine is not up-to-date")
        zone, wanted_zone = spec.get("failureDomain", ""), wanted.get("failureDomain", "")
        if not self.is_control_plane and zone != wanted_zone:
            reasons.append(f"Failure domain {zone}, {wanted_zone} required")
        if after := dig(self.owner, "spec.rollout.after"):
            if (passed := objects.age(after)) < 0:
                self.scope.again_in(-passed)
            elif machine["metadata"]["creationTimestamp"] < after:
                reasons.append(f"{self.owner['kind']} spec.rolloutAfter expired")
        return reasons

    def add(self, failure_domain: str | None) -> None:
        prefix = name(self.owner)
        if not self.is_control_plane:
            # Where upstream has the name of a MachineSet.
            prefix += "-" + objects.digest(omit(self.template["spec"], IN_PLACE_FIELDS))[:5]
        template = dig(self.owner, "spec.machineNaming.template", prefix + "-{{ .random }}")
        values = {
            "cluster": {"name": self.scope.lane[1]},
            "kubeadmControlPlane": {"name": name(self.owner)},
        }
        called = desired.generated_name(template, values, secrets.token_hex(3))
        machine = self._machine(called, {"version": self.version, "failureDomain": failure_domain})
        with self.scope.transition("created", machine):
            self._clone_templates(self.scope.apply(machine))

    def remove(self, machine: Json) -> None:
        with self.scope.transition("began to delete", machine):
            self.scope.delete(machine)

    def propagate(self) -> None:
        """Pass on the changes that need no new Machine. A deleting one is left as it is."""
        for machine in self.machines:
            if not deleting(machine):
                fixed = pick(machine["spec"], ("version", "failureDomain"))
                self._clone_templates(self.scope.apply(self._machine(name(machine), fixed)))

    def report(self, own: list[Condition], blockers: list[str], **fields: Any) -> None:
        machines = self.machines
        count, wanted = len(machines), 0 if deleting(self.owner) else self.replicas
        stale = [c for m in machines if (c := conditions.read(m, "UpToDate")).status is False]
        reasons = sorted({line for condition in stale for line in condition.message.splitlines()})
        rolling = "\n".join([f"Rolling out {len(stale)} not up-to-date replicas", *reasons])
        scaling = f"from {count} to {wanted} replicas"
        if blockers:
            scaling += " is blocked because:" + "".join(f"\n* {line}" for line in blockers)
        unhealthy = ", ".join(name(m) for m in machines if needs_remediation(m))

        def state(type_: str, active: object, message: str) -> Condition:
            return flag(type_, bool(active), message if active else "")

        self.scope.report(
            self.owner,
            [
                *own,
                state("RollingOut", stale, rolling),
                state("ScalingUp", count < wanted, f"Scaling up {scaling}"),
                state("ScalingDown", count > wanted, f"Scaling down {scaling}"),
                conditions.aggregate("MachinesReady", machines, "Ready"),
                conditions.aggregate("MachinesUpToDate", machines, "UpToDate"),
                state("Remediating", unhealthy, f"* Machine {unhealthy}: Waiting for remediation"),
                state("Deleting", deleting(self.owner), f"Deleting {count} Machines"),
                conditions.NOT_PAUSED,
            ],
            observedGeneration=self.owner["metadata"]["generation"],
            **counters(machines),
            **fields,
        )

    def _machine(self, called: str, fixed: Json) -> Json:
        marks: Json = {"labels": {desired.DEPLOYMENT_NAME: name(self.owner)}}
        if self.is_control_plane:
            role = {objects.CONTROL_PLANE: "", f"{objects.CONTROL_PLANE}-name": name(self.owner)}
            marks = {"labels": role, "annotations": {ETCD_HOOK: ""}}
        marks["labels"][objects.CLUSTER_NAME] = self.scope.lane[1]
        metadata = overlay(self.template.get("metadata", {}), marks)
        metadata["finalizers"] = [MACHINE_FINALIZER]
        spec = fixed | {
            "clusterName": self.scope.lane[1],
            "bootstrap": {"configRef": objects.reference("KubeadmConfig", called)},
            "infrastructureRef": objects.reference("OpenStackMachine", called),
            "deletion": {"nodeDeletionTimeoutSeconds": 10},
        }
        spec = overlay(spec, pick(self.template["spec"], IN_PLACE_FIELDS))
        return objects.new("Machine", called, self.owner, metadata, spec=objects.compact(spec))

    def _clone_templates(self, machine: Json) -> None:
        if dig(machine, "spec.bootstrap.dataSecretName"):
            return
        marks = omit(annotations(machine), (APPLIED, ETCD_HOOK))
        metadata = {"labels": objects.labels(machine), "annotations": marks}
        for kind, path in (
            ("OpenStackMachine", "spec.infrastructureRef"),
            ("KubeadmConfig", "spec.bootstrap.configRef"),
        ):
            if self.scope.get(kind, name(machine)):
                continue
            content: Json = {"spec": self._control_plane_config(first=len(self.machines) == 1)}
            if template := self.scope.follow(self.template, path):
                origin = {"metadata": {"annotations": desired.cloned_from(template)}}
                content = overlay(template["spec"]["template"], origin)
            merged = overlay(content.get("metadata", {}), metadata)
            self.scope.create(
                objects.new(kind, name(machine), machine, merged, spec=content["spec"])
            )

    def _control_plane_config(self, first: bool) -> Json:
        unused = "joinConfiguration" if first else "initConfiguration"
        return omit(dig(self.owner, "spec.kubeadmConfigSpec", {}), [unused])

    def _config_matches(self, config: Json) -> bool:
        if not self.is_control_plane:
            wanted = dig(self.template, "spec.bootstrap.configRef.name")
            return bool(annotations(config)[desired.CLONED_FROM] == wanted)
        # CoreDNS is updated in place.
        ignored = {"clusterConfiguration": {"dns": None}}
        return any(
            overlay(self._control_plane_config(first), ignored) == overlay(config["spec"], ignored)
            for first in (True, False)
        )
