"""What Magnum's rows hold when they agree with a record."""

import hashlib
import json

from magnum_capi_driver.model.differences import Difference, between
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.rows import ClusterRow, Columns, GroupRow, Rows, Writes, changed

UPDATING = "UPDATE_IN_PROGRESS"
DELETING = "DELETE_IN_PROGRESS"


def cluster_spec(record: Record) -> Columns:
    return {
        "cluster_template_id": record.template_id,
        "labels": record.labels,
        "flavor_id": record.default_workers.flavor.ref,
        "master_flavor_id": record.control_plane.flavor.ref,
        "docker_volume_size": record.default_workers.docker_volume_size,
        "keypair": record.keypair.name if record.keypair else None,
    }


def group_spec(record: Record, group: Group) -> Columns:
    return {
        "labels": record.labels_of(group),
        "flavor_id": group.flavor.ref,
        "image_id": group.image.ref,
        "docker_volume_size": group.docker_volume_size,
    }


def group_settings(record: Record, group: Group) -> Columns:
    """Columns that Magnum saves on its own, in no order, so that a difference is no drift."""
    return {
        "min_node_count": group.min_count,
        "max_node_count": group.max_count,
        "node_labels": group.node_labels,
        "node_taints": group.node_taints,
        "project_id": record.project_id,  # Magnum puts the caller's, even if that is an admin
        "stack_id": record.name,
        "version": group.version[:20],
    }


def spec_writes(rows: Rows, record: Record) -> Writes:
    """Return what makes the template id, flavors, images and labels those of the record."""
    groups = {
        row.uuid: changed(row, group_spec(record, group)) for row, group in paired(rows, record)
    }
    return Writes(changed(rows.cluster, cluster_spec(record)), without_empty(groups))


def digest(rows: Rows, record: Record) -> str:
    """Return a digest of what the rows hold in the columns that `spec_writes` covers."""
    values = [
        _values(rows.cluster, cluster_spec(record)),
        *(_values(row, group_spec(record, group)) for row, group in paired(rows, record)),
    ]
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def drift(rows: Rows, record: Record) -> list[Difference]:
    """Return each value that the rows (before) have otherwise than the record (after)."""
    wanted = cluster_spec(record)
    found = between("cluster", _values(rows.cluster, wanted), wanted)
    for group in record.groups:
        wanted = group_spec(record, group)
        if row := rows.group(group.uuid):
            found += between(group.name, _values(row, wanted), wanted)
        else:
            found.append(Difference(group.name, "row", None, group.uuid))
    return found


def after_commit(rows: Rows, before: Record | None, after: Record) -> Writes:
    """Return the writes that follow an accepted change."""
    spec = spec_writes(rows, after)
    cluster, groups = spec.cluster, {}
    operation = after.operation
    for row, group in paired(rows, after):
        columns = spec.groups.get(row.uuid, {}) | group_settings(after, group)
        old = before.group(group.uuid) if before else None
        # Any other count in the row belongs to a request that is waiting for the lock.
        if not old or row.node_count == old.count:
            columns["node_count"] = group.count
        if operation and group.uuid in operation.groups:
            columns |= {"status": f"{verb(group)}_IN_PROGRESS", "status_reason": None}
        groups[row.uuid] = changed(row, columns)
    if operation:
        cluster |= {"status": f"{verb(after)}_IN_PROGRESS", "status_reason": None}
        groups |= {leaving.uuid: {"status": DELETING} for leaving in operation.leaving}
    return Writes(cluster, without_empty(groups))


def verb(subject: Record | Group) -> str:
    return "UPDATE" if subject.updated else "CREATE"


def paired(rows: Rows, record: Record) -> list[tuple[GroupRow, Group]]:
    by_uuid = {row.uuid: row for row in rows.groups}
    return [(by_uuid[group.uuid], group) for group in record.groups if group.uuid in by_uuid]


def without_empty(groups: dict[str, Columns]) -> dict[str, Columns]:
    return {uuid: columns for uuid, columns in groups.items() if columns}


def _values(row: ClusterRow | GroupRow, names: Columns) -> Columns:
    return {name: getattr(row, name) for name in names}
