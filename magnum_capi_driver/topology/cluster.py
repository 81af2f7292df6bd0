"""The Cluster: everything that Cluster API needs to know, derived from the record."""

from collections.abc import Collection

from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.record import Record, encode
from magnum_capi_driver.topology import cluster_class, infrastructure, pools


def render(
    record: Record,
    existing: Json | None = None,
    rebuild: Collection[str] = (),
    rebase: bool = False,
) -> Json:
    """Return the whole Cluster, keeping what others have put on the existing one.

    Only new groups and those whose uuid is in `rebuild` get their machines described anew, so
    that a newer driver replaces no node unasked. `rebase` moves to the current class, and brings
    the OpenStackCluster up to date. The result shares parts with `existing` and with other
    results, so copy it before editing it.
    """
    spec = (
        existing["spec"] if existing else {"clusterNetwork": infrastructure.cluster_network(record)}
    )
    return {
        "apiVersion": kinds.CLUSTER.api_version,
        "kind": kinds.CLUSTER.name,
        "metadata": _metadata(record, existing["metadata"] if existing else {}),
        "spec": spec | {"topology": _topology(record, spec.get("topology", {}), rebuild, rebase)},
    }


def replaced(before: Json | None, after: Json) -> set[str]:
    """Return the topology names of the existing pools whose machines the change replaces."""
    if before is None:
        return set()
    old, new = before["spec"]["topology"], after["spec"]["topology"]
    old_pools = _pools(old)
    return {
        name
        for name, entry in _pools(new).items()
        if name in old_pools
        and not pools.is_held(entry)
        and (
            old["version"] != new["version"]
            or pools.is_held(old_pools[name])
            or pools.machine_shape(old_pools[name]) != pools.machine_shape(entry)
        )
    }


def _metadata(record: Record, stored: Json) -> Json:
    labels = {names.CLUSTER_NAME_LABEL: record.name, names.UUID_LABEL: record.uuid}
    return {name: value for name, value in stored.items() if name != "managedFields"} | {
        "name": record.name,
        "namespace": record.namespace,
        "labels": stored.get("labels", {}) | labels,
        "annotations": stored.get("annotations", {}) | {names.RECORD_ANNOTATION: encode(record)},
    }


def _topology(record: Record, stored: Json, rebuild: Collection[str], rebase: bool) -> Json:
    entries = _pools(stored)
    control_plane = pools.control_plane(
        record, entries[names.CONTROL_PLANE], record.control_plane.uuid in rebuild
    )
    deployments = [
        pools.workers(record, group, entries.get(group.topology_name, {}), group.uuid in rebuild)
        for group in record.workers
    ]
    topology = stored | {
        "version": record.version,
        "controlPlane": control_plane,
        "workers": {"machineDeployments": deployments},
    }
    if rebase or not stored:
        variables = {each["name"]: each["value"] for each in stored.get("variables", [])}
        spec = infrastructure.spec(record, variables.get(cluster_class.INFRASTRUCTURE))
        topology["variables"] = [{"name": cluster_class.INFRASTRUCTURE, "value": spec}]
        topology["classRef"] = {"name": cluster_class.NAME}
    return topology


def _pools(topology: Json) -> dict[str, Json]:
    deployments = topology.get("workers", {}).get("machineDeployments", [])
    control_plane = {names.CONTROL_PLANE: topology.get("controlPlane", {})}
    return control_plane | {entry["name"]: entry for entry in deployments}
