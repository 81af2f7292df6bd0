"""A node group's machines and MachineDeployment, read and disturbed as an administrator would."""

from magnum_capi_driver.sandbox.controllers.api import MERGE_PATCH
from magnum_capi_driver.sandbox.controllers.kinds import KINDS

LABEL = "topology.cluster.x-k8s.io/deployment-name"
SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-{}-size"


def members(kube, uuid, group="default-worker"):
    return [m for m in kube.machines(uuid) if m.machine["metadata"]["labels"].get(LABEL) == group]


def names(machines):
    return {machine.name for machine in machines}


def server_id(machine):
    return machine.machine["spec"]["providerID"].rpartition("/")[2]


def address(machine):
    return machine.machine["status"]["addresses"][0]["address"]


def deployment(kube, uuid, group="default-worker"):
    found = kube.owned(uuid, "MachineDeployment")
    return next(each for each in found if each["metadata"]["labels"][LABEL] == group)


def bounds(kube, uuid, group="default-worker"):
    """Return what the autoscaler takes as the group's least and greatest size."""
    annotations = deployment(kube, uuid, group)["metadata"].get("annotations", {})
    return tuple(annotations.get(SIZE.format(end)) for end in ("min", "max"))


def autoscale(kube, uuid, replicas, group="default-worker"):
    patch(kube, deployment(kube, uuid, group), {"spec": {"replicas": replicas}})


def patch(kube, obj, changes):
    path = KINDS[obj["kind"]].path(obj["metadata"]["namespace"])
    kube.api.request("PATCH", f"{path}/{obj['metadata']['name']}", changes, MERGE_PATCH)
