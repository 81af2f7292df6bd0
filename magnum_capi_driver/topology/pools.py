"""A group's entry in the topology: its size, healing and rollout, and what its machines are."""

from magnum_capi_driver.model import names
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Settings, machines, settings
from magnum_capi_driver.model.record import Bounds, Group, Record
from magnum_capi_driver.topology import cluster_class, kubeadm, node, server
from magnum_capi_driver.topology.shapes import present

DEFER_UPGRADE = "topology.cluster.x-k8s.io/defer-upgrade"
_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
_CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
_OUR_KEYS = (DEFER_UPGRADE, _SIZE, _CAPACITY, names.ADDRESS_HOOK)

_DELETION = {"nodeDrainTimeoutSeconds": 600, "nodeVolumeDetachTimeoutSeconds": 300}
_CHECKS = {
    # Copying an image into a root volume can take a quarter of an hour.
    "nodeStartupTimeoutSeconds": 1800,
    "unhealthyNodeConditions": [
        {"type": "Ready", "status": "Unknown", "timeoutSeconds": 300},
        # A new node is not ready until it has pulled the CNI's images.
        {"type": "Ready", "status": "False", "timeoutSeconds": 600},
    ],
}


def control_plane(record: Record, stored: Json, rebuild: bool) -> Json:
    group = record.control_plane
    chosen = settings(record, group)
    hook = {names.ADDRESS_HOOK: ""} if record.network.needs_handover else {}
    entry = stored | {
        "replicas": group.count,
        "metadata": _metadata(stored, group, hook),
        "deletion": _DELETION,
        # With more down than this, etcd has no quorum and no member can be replaced.
        "healthCheck": _health_check(chosen, max(1, (group.count - 1) // 2), {}),
    }
    if rebuild or not stored:
        entry["variables"] = _overrides(
            (cluster_class.MACHINE, server.spec(record, group, chosen)),
            (cluster_class.CONTROL_PLANE, kubeadm.control_plane(record, group, chosen)),
        )
    return entry


def workers(record: Record, group: Group, stored: Json, rebuild: bool) -> Json:
    chosen = settings(record, group)
    annotations = {DEFER_UPGRADE: ""} if record.holds(group) else {}
    if group.bounds:
        annotations |= _for_autoscaler(group, group.bounds, chosen)
    # Most nodes down at once points to the network or the cloud, which new nodes would not mend.
    # A percentage rounds down, and would never heal a group of one.
    largest = group.bounds.maximum if group.bounds else group.count
    most_unhealthy = "50%" if largest > 1 else 1
    surge = {"maxSurge": group.batch_size, "maxUnavailable": 0}
    entry = stored | {
        "class": cluster_class.WORKER,
        "name": group.topology_name,
        "replicas": group.count,
        "metadata": _metadata(stored, group, annotations),
        "deletion": _DELETION,
        "healthCheck": _health_check(chosen, most_unhealthy, {"maxInFlight": "20%"}),
        "rollout": stored.get("rollout", {})
        | {"strategy": {"type": "RollingUpdate", "rollingUpdate": surge}},
    }
    if group.bounds:
        del entry["replicas"]
    if rebuild or not stored:
        entry.pop("failureDomain", None)
        entry |= present(failureDomain=chosen[machines.AVAILABILITY_ZONE])
        entry["variables"] = _overrides(
            (cluster_class.MACHINE, server.spec(record, group, chosen)),
            (cluster_class.BOOTSTRAP, kubeadm.worker(record, group, chosen)),
        )
    return entry


def is_held(entry: Json) -> bool:
    return DEFER_UPGRADE in entry.get("metadata", {}).get("annotations", {})


def machine_shape(entry: Json) -> Json:
    """Return the part of an entry whose change replaces the machines."""
    shape = {each["name"]: each["value"] for each in entry["variables"]["overrides"]}
    if cluster_class.CONTROL_PLANE in shape:
        shape[cluster_class.CONTROL_PLANE] = shape[cluster_class.CONTROL_PLANE]["kubeadmConfigSpec"]
    return shape | {"failureDomain": entry.get("failureDomain")}


def _overrides(*variables: tuple[str, Json]) -> Json:
    return {"overrides": [{"name": name, "value": value} for name, value in variables]}


def _metadata(stored: Json, group: Group, annotations: dict[str, str]) -> Json:
    before = stored.get("metadata", {})
    foreign = {
        key: value
        for key, value in before.get("annotations", {}).items()
        if not key.startswith(_OUR_KEYS)
    }
    labels = before.get("labels", {}) | node.synced_labels(group)
    return present(labels=labels, annotations=foreign | annotations)


def _health_check(chosen: Settings, most_unhealthy: int | str, limits: Json) -> Json:
    if not chosen[machines.AUTO_HEALING_ENABLED]:
        return {"enabled": False}
    remediation = {"triggerIf": {"unhealthyLessThanOrEqualTo": most_unhealthy}, **limits}
    return {"enabled": True, "checks": _CHECKS, "remediation": remediation}


def _for_autoscaler(group: Group, bounds: Bounds, chosen: Settings) -> dict[str, str]:
    """Give the bounds, and describe a node, so that an empty group can be chosen to grow."""
    flavor = group.flavor
    disk_gib = chosen[machines.BOOT_VOLUME_SIZE] or flavor.disk_gib
    capacity = {
        "cpu": str(flavor.vcpus),
        "memory": f"{flavor.ram_mib}Mi",
        "ephemeral-disk": disk_gib and f"{disk_gib}Gi",
        "gpu-count": flavor.gpus and str(flavor.gpus),
        "gpu-type": flavor.gpus and "nvidia.com/gpu",
        "labels": node.joined(node.expected_labels(group, chosen[machines.AVAILABILITY_ZONE])),
        "taints": ",".join(
            f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"
            for taint in node.taints(group)
        ),
    }
    return {
        f"{_SIZE}min-size": str(bounds.minimum),
        f"{_SIZE}max-size": str(bounds.maximum),
        **{_CAPACITY + name: value for name, value in present(**capacity).items()},
    }
