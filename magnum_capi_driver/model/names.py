"""Names of what the driver stores. Existing clusters are found by them, so they never change."""

import hashlib
import re

ENTRY_POINT = "k8s_topology_v1"
NAMESPACE_PREFIX = "magnum-capi-"
CONTROL_PLANE = "control-plane"

CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name"
UUID_LABEL = "magnum.openstack.org/cluster-uuid"
CLASS_LABEL = "magnum.openstack.org/cluster-class"  # on a class and its templates: its name
RECORD_ANNOTATION = "magnum.openstack.org/record"
# On a MachineDeployment: the revision whose size an autoscaled group was last given.
SIZED_AT_ANNOTATION = "magnum.openstack.org/sized-at"
DELETE_FIRST_ANNOTATION = "cluster.x-k8s.io/delete-machine"
ADDRESS_HOOK = "pre-drain.delete.hook.machine.cluster.x-k8s.io/magnum-api-address"


def namespace(project_id: str) -> str:
    return NAMESPACE_PREFIX + dns_label(project_id, 63 - len(NAMESPACE_PREFIX))


def cluster(name: str | None, uuid: str) -> str:
    """Return the Cluster's name and Magnum's `stack_id`. Host names begin with it."""
    return f"{_slug(name or '', 16) or 'cluster'}-{_suffix(uuid)}"


def is_ours(stack_id: str, uuid: str) -> bool:
    return stack_id.endswith(f"-{_suffix(uuid)}")


def group(name: str) -> str:
    """Return a worker group's name in the topology."""
    return f"{name}-{_digest(name)}" if name == CONTROL_PLANE else dns_label(name, 40)


def cloud_secret(cluster_name: str) -> str:
    return f"{cluster_name}-cloud"


def dns_label(text: str, limit: int) -> str:
    """Return the text if it is a valid name, or else a valid one that no other text gives."""
    if text and _slug(text, limit) == text:
        return text
    return f"{_slug(text, limit - 9)}-{_digest(text)}".lstrip("-")


def _slug(text: str, limit: int) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:limit].rstrip("-")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _suffix(uuid: str) -> str:
    return uuid.replace("-", "")[:16]
