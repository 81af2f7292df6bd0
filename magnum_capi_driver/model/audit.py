"""Where a cluster's rows, its record and its objects disagree."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from magnum_capi_driver.model import columns
from magnum_capi_driver.model.differences import between, flatten
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.rows import ClusterRow, Columns, GroupRow, Rows
from magnum_capi_driver.model.sync import Clock, decide

# What the Cluster object asks for: by topology name, and under WHOLE for the cluster.
Declared = Mapping[str, Columns]

CLUSTER = "cluster"
WHOLE = ""  # no pool has this name
# These follow the machines, a poll behind.
_LAGGING = ("status_reason", "node_addresses", "node_count")


class Remedy(enum.Enum):
    REPAIR = "audit --repair"
    UNDO_EDIT = "undo the edit of the Cluster object"
    CONTROLLERS = "check that Cluster API's controllers run, and that the Cluster is not paused"
    RESTORE_OBJECT = "restore the Cluster object from a backup, or delete the cluster"
    RESTORE_ROW = "restore the row from a backup, or delete the objects with kubectl"


@dataclass(frozen=True)
class Finding:
    subject: str  # "cluster", or a node group's name
    field: str
    remedy: Remedy
    row: str | None = None
    record: str | None = None
    live: str | None = None


def compare(rows: Rows, observed: Observed, declared: Declared, clock: Clock) -> list[Finding]:
    """Leave out what an operation in flight explains."""
    row, cluster = rows.cluster, observed.cluster
    if rows.deleting:
        return []
    if cluster is None:
        # A commit gives each group its version.
        lost = any(group.version for group in rows.groups)
        return [_unusable(row, "missing")] if lost else []
    if cluster.deleting:
        return [_unusable(row, "being deleted")]
    record = cluster.record
    if record is None:
        return [_unusable(row, cluster.unreadable)]

    findings = [*_drift(rows, record), *_edits(record, declared)]
    requested = row.status.endswith("_IN_PROGRESS") and clock.is_recent(row)
    if not (record.operation or requested):
        findings += [*_counts(rows, record), *_state(rows, observed, clock)]
        findings += [each for group in record.groups for each in _machines(group, observed)]
    return list(dict.fromkeys(findings))


def miscounted(rows: Rows, record: Record) -> list[tuple[GroupRow, int]]:
    """Return each row with the count that it should have, unless the autoscaler decides that."""
    return [
        (row, group.count)
        for row, group in columns.paired(rows, record)
        if not group.bounds and row.node_count != group.count
    ]


def _unusable(row: ClusterRow, why: str) -> Finding:
    return Finding(CLUSTER, "Cluster object", Remedy.RESTORE_OBJECT, row=row.stack_id, live=why)


def _drift(rows: Rows, record: Record) -> Iterator[Finding]:
    for each in columns.drift(rows, record):
        remedy = Remedy.RESTORE_ROW if each.name == "row" else Remedy.REPAIR
        yield Finding(each.subject, each.name, remedy, row=each.before, record=each.after)


def _counts(rows: Rows, record: Record) -> Iterator[Finding]:
    for row, count in miscounted(rows, record):
        yield Finding(row.name, "node_count", Remedy.REPAIR, str(row.node_count), str(count))


def _state(rows: Rows, observed: Observed, clock: Clock) -> Iterator[Finding]:
    """Return what a poll would write."""
    writes = decide(rows, observed, clock).writes
    subjects: list[tuple[str, ClusterRow | GroupRow, Columns]] = [
        (CLUSTER, rows.cluster, writes.cluster),
        *((row.name, row, writes.groups.get(row.uuid, {})) for row in rows.groups),
    ]
    for subject, row, written in subjects:
        wanted = {name: value for name, value in written.items() if name not in _LAGGING}
        for each in between(subject, {name: getattr(row, name) for name in wanted}, wanted):
            yield Finding(subject, each.name, Remedy.REPAIR, row=each.before, record=each.after)


def _edits(record: Record, declared: Declared) -> Iterator[Finding]:
    wanted: dict[str, Columns] = {WHOLE: {"version": record.version}}
    subjects = {WHOLE: CLUSTER} | {group.topology_name: group.name for group in record.groups}
    for group in record.groups:
        wanted[group.topology_name] = {
            "node_count": None if group.bounds else group.count,
            "flavor": group.flavor.id,
            "image": group.image.id,
        }
    for name in wanted | dict(declared):
        subject = subjects.get(name, name)
        for each in between(subject, wanted.get(name, {}), declared.get(name, {})):
            yield Finding(subject, each.name, Remedy.UNDO_EDIT, record=each.before, live=each.after)


def _machines(group: Group, observed: Observed) -> Iterator[Finding]:
    pool = observed.pool(group.topology_name)
    wanted = {"pool version": group.version, "replicas": None if group.bounds else group.count}
    live = flatten({"pool version": pool.version, "replicas": pool.replicas} if pool else {})
    for name, value in flatten(wanted).items():
        if live.get(name) != value:
            yield Finding(group.name, name, Remedy.CONTROLLERS, record=value, live=live.get(name))
    for machine in observed.machines_of(group.topology_name):
        if (running := machine.kubelet_version or machine.version) != group.version:
            field = f"version of {machine.name}"
            yield Finding(group.name, field, Remedy.CONTROLLERS, record=group.version, live=running)
