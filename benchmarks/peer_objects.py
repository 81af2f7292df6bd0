"""What Cluster API's controllers would add to a peer's objects, at v1beta1, which both read.

The sandbox's stand-in knows only v1beta2. These objects are leaner than real ones, which is to the
peers' advantage.
"""

import json
import uuid
from base64 import b64encode
from dataclasses import dataclass, replace

from benchmarks.bed import Bed
from benchmarks.storage import Snapshot
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.kinds import CONTROL_PLANE, CORE, INFRASTRUCTURE, Kind

TIME = "2026-01-01T00:00:00Z"
GROUPS = {
    "KubeadmControlPlane": CONTROL_PLANE,
    "OpenStackCluster": INFRASTRUCTURE,
    "OpenStackMachine": INFRASTRUCTURE,
}


@dataclass(frozen=True)
class Rollout:
    version: str
    # The version that all workers but one still run, and whether that one has come up.
    leaving: str | None = None
    ready: bool = True


class Objects:
    """A cluster's objects, open for changes."""

    def __init__(self, cluster: Snapshot, namespace: str) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self.name = cluster.row["stack_id"]
        self.by_key = {k: json.loads(v) for k, v in cluster.objects.items() if v.startswith(b"{")}

    def get(self, kind: str, suffix: str = "", labels: Json | None = None) -> Json:
        """Return the object that the driver made, or else a new one."""
        served = Kind(kind, GROUPS.get(kind, CORE), "v1beta1")
        name = f"{self.name}{suffix}"
        key = f"/registry/{served.group}/{served.plural}/{self._namespace}/{name}"
        metadata = {
            "name": name,
            "namespace": self._namespace,
            "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, key)),
            "generation": 1,
            "creationTimestamp": TIME,
            "labels": {f"{CORE}/cluster-name": self.name, **(labels or {})},
        }
        new = {"apiVersion": served.api_version, "kind": kind, "metadata": metadata, "spec": {}}
        return self.by_key.setdefault(key, new)

    def add_kubeconfig(self, kubeconfig: bytes) -> None:
        name = f"{self.name}-kubeconfig"
        key = f"/registry/secrets/{self._namespace}/{name}"
        self.by_key[key] = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": name,
                "namespace": self._namespace,
                "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, key)),
            },
            "data": {"value": b64encode(kubeconfig).decode()},
        }

    def snapshot(self) -> Snapshot:
        encoded = {key: json.dumps(value).encode() for key, value in self.by_key.items()}
        return replace(self._cluster, objects=self._cluster.objects | encoded)


def of_helm(bed: Bed, cluster: Snapshot, rollout: Rollout) -> Snapshot:
    """Its chart rolls all groups at once. It reads no Machines."""
    objects = Objects(cluster, f"magnum-{cluster.row['project_id']}")
    _cluster(objects)
    for group in cluster.groups:
        if group["role"] == "master":
            _control_plane(objects, group, rollout)
        else:
            _deployment(objects, group, rollout, rolling=bool(rollout.leaving))
    for addon in objects.by_key.values():
        if addon["kind"] in ("HelmRelease", "Manifests"):
            addon["status"] = {"phase": "Deployed"}
    return objects.snapshot()


def of_cluster_api(bed: Bed, cluster: Snapshot, rollout: Rollout) -> Snapshot:
    """A topology rolls one group at a time."""
    objects = Objects(cluster, "magnum-system")
    # Its upgrade deletes old add-ons from the workload cluster. Here it finds none.
    objects.add_kubeconfig(bed.kubernetes.driver_kubeconfig.read_bytes())
    variables = _cluster(objects)["spec"]["topology"]["variables"]
    [image] = [each["value"] for each in variables if each["name"] == "imageUUID"]
    for group in cluster.groups:
        master = group["role"] == "master"
        rolling = bool(rollout.leaving) and group["name"] == "default-worker"
        if master:
            _control_plane(objects, group, rollout)
        else:
            _deployment(objects, group, rollout, rolling)
        for number in range(group["node_count"]):
            first = rolling and not number
            if master or first or not rollout.leaving:
                _machine(objects, group, number, rollout.version, image, rollout.ready or master)
            else:
                _machine(objects, group, number, rollout.leaving, "the-old-image", True)
    return objects.snapshot()


def _cluster(objects: Objects) -> Json:
    infrastructure = objects.get("OpenStackCluster")
    infrastructure["spec"].setdefault("identityRef", {"name": objects.name, "cloudName": "default"})
    infrastructure["status"] = {"ready": True}
    cluster = objects.get("Cluster")
    cluster["spec"]["controlPlaneEndpoint"] = {"host": "192.0.2.1", "port": 6443}
    cluster["status"] = {
        "phase": "Provisioned",
        "conditions": _conditions("Ready", "ControlPlaneReady", "InfrastructureReady"),
    }
    return cluster


def _control_plane(objects: Objects, group: Json, rollout: Rollout) -> None:
    plane = objects.get("KubeadmControlPlane", "-control-plane")
    size = group["node_count"]
    defaults = {"kubeadmConfigSpec": {}, "machineTemplate": {"infrastructureRef": {}}}
    plane["spec"] = defaults | plane["spec"] | {"replicas": size, "version": rollout.version}
    healthy = ("MachinesReady", "EtcdClusterHealthy", "ControlPlaneComponentsHealthy")
    plane["status"] = {
        "ready": True,
        "version": rollout.version,
        "conditions": _conditions("Ready", "Available", *healthy),
        **dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas"), size),
    }


def _deployment(objects: Objects, group: Json, rollout: Rollout, rolling: bool) -> None:
    deployment = objects.get("MachineDeployment", f"-{group['name']}", _labels(group))
    size = group["node_count"]
    deployment["spec"] = {"template": {"metadata": {}}} | deployment["spec"] | {"replicas": size}
    deployment["status"] = {
        "phase": "ScalingUp" if rolling else "Running",
        "replicas": size,
        "readyReplicas": size - (rolling and not rollout.ready),
        "updatedReplicas": 1 if rolling else size,
        "conditions": _conditions("Ready", "Available"),
    }


def _machine(
    objects: Objects, group: Json, number: int, version: str, image: str, ready: bool
) -> None:
    suffix = f"-{group['name']}-{number}"
    server = objects.get("OpenStackMachine", suffix, _labels(group))
    server["spec"] = {"flavor": group["flavor_id"], "image": {"id": image}}
    machine = objects.get("Machine", suffix, _labels(group))
    machine["spec"] = {
        "bootstrap": {},
        "clusterName": objects.name,
        "infrastructureRef": {"name": server["metadata"]["name"]},
        "version": version,
    }
    machine["status"] = {"conditions": _conditions("Ready", "NodeHealthy", status=ready)}


def _labels(group: Json) -> Json:
    if group["role"] == "master":
        return {f"{CORE}/control-plane": ""}
    return {f"topology.{CORE}/deployment-name": group["name"]}


def _conditions(*types: str, status: bool = True) -> list[Json]:
    return [{"type": each, "status": str(status), "lastTransitionTime": TIME} for each in types]
