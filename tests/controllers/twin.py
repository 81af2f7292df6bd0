"""A second management cluster, in which the stand-in is given a copy of a real Cluster."""

import json

import fixtures

from magnum_capi_driver.sandbox.controllers.api import MERGE_PATCH, Api
from magnum_capi_driver.sandbox.controllers.crds import install_crds
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.controllers.objects import (
    CLUSTER_NAME,
    annotations,
    dig,
    labels,
    merge_patch,
    name,
    namespace,
    owners,
    pick,
)
from magnum_capi_driver.sandbox.management import ManagementCluster
from magnum_capi_driver.sandbox.processes import Processes
from magnum_capi_driver.sandbox.stand_ins import Controllers
from tests.controllers import upstream

# The provider names what it makes after the namespace, and both clusters use one cloud.
NAMESPACE = "twin"
GROUP_LABEL = "topology.cluster.x-k8s.io/deployment-name"
POOLS = ("KubeadmControlPlane", "MachineDeployment")
CLONED = ("OpenStackMachineTemplate", "KubeadmConfigTemplate")
CLASS_TEMPLATES = (*CLONED, "OpenStackClusterTemplate", "KubeadmControlPlaneTemplate")


def group_of(obj):
    return labels(obj).get(GROUP_LABEL, "control plane")


def listed(api, kind, inside, cluster=None):
    selector = f"?labelSelector={CLUSTER_NAME}={cluster}" if cluster else ""
    return api.request("GET", KINDS[kind].path(inside) + selector)["items"]


def rendered(api, inside, cluster):
    """What the topology became, with each generated name replaced by what it stands for."""

    def of_kind(kind):
        return listed(api, kind, inside, cluster)

    pools = [pool for kind in POOLS for pool in of_kind(kind)]
    groups = {name(pool): group_of(pool) for pool in pools}
    # Upstream removes a replaced template in its own time.
    used = [t for kind in CLONED for t in of_kind(kind) if f'"{name(t)}"' in json.dumps(pools)]
    found = {
        f"{obj['kind']} of {groups.get(name(obj), group_of(obj))}": obj
        for obj in (*pools, *used, *of_kind("MachineHealthCheck"))
    }
    (found["OpenStackCluster"],) = of_kind("OpenStackCluster")
    # Each has a load balancer of its own.
    del found["OpenStackCluster"]["spec"]["controlPlaneEndpoint"]
    text = json.dumps({role: obj["spec"] for role, obj in found.items()})
    for obj in (*used, *pools):
        text = text.replace(f'"{name(obj)}"', f'"{obj["kind"]} of {group_of(obj)}"')
    return json.loads(text)


class Twin(fixtures.Fixture):
    def __init__(self, real_api):
        self._real = real_api
        self._copied = set()
        self._path = None

    def _setUp(self):  # noqa: N802
        processes = Processes()
        self.addCleanup(processes.__exit__)
        kubernetes, controllers = ManagementCluster(processes), Controllers(processes)
        kubernetes.start()
        install_crds(kubernetes.admin_kubeconfig, upstream.CRDS)
        controllers.start(kubernetes.admin_kubeconfig)
        self._control = controllers.control
        self._control.pause()
        self.api = Api(kubernetes.admin_kubeconfig)
        self.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        self.addCleanup(self._delete)

    def follow(self, cluster):
        """Take on the Cluster's topology. Return the Machines that came and went, in order."""
        self._copy_inputs(cluster)
        spec = pick(cluster["spec"], ("topology", "clusterNetwork"))
        if self._path:
            before = pick(self.api.request("GET", self._path)["spec"], spec)
            self.api.request("PATCH", self._path, {"spec": merge_patch(before, spec)}, MERGE_PATCH)
        else:
            self._copy(cluster | {"spec": spec})
            self._path = f"{KINDS['Cluster'].path(NAMESPACE)}/{name(cluster)}"

        changes, before = [], self._machines()
        while self._control.step():
            after = self._machines()
            changes += [("ADDED", after[key]) for key in after.keys() - before.keys()]
            changes += [("DELETED", before[key]) for key in before.keys() - after.keys()]
            before = after
        return changes

    def _machines(self):
        return {name(machine): machine for machine in listed(self.api, "Machine", NAMESPACE)}

    def _copy_inputs(self, cluster):
        inside, class_name = namespace(cluster), dig(cluster, "spec.topology.classRef.name")
        for kind in (*CLASS_TEMPLATES, "ClusterClass"):
            for obj in listed(self._real, kind, inside):
                if class_name in (name(obj), *(owner["name"] for owner in owners(obj))):
                    self._copy(obj)
        for secret in listed(self._real, "Secret", inside):
            if f'"{name(secret)}"' in json.dumps(cluster["spec"]):
                self._copy(secret | {"kind": "Secret", "apiVersion": "v1"})

    def _copy(self, obj):
        if (key := (obj["kind"], name(obj))) not in self._copied:
            self._copied.add(key)
            body = pick(obj, ("apiVersion", "kind", "spec", "data", "type"))
            body["metadata"] = {"name": name(obj), "annotations": annotations(obj)}
            self.api.request("POST", KINDS[obj["kind"]].path(NAMESPACE), body)

    def _delete(self):
        if self._path:
            self.api.request("DELETE", self._path)
            while self._control.step():
                pass
