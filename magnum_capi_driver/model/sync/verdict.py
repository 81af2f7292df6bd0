"""A cluster's true status, and the writes that make its rows say so."""

import math
from dataclasses import dataclass, field

from magnum_capi_driver.model import addons, columns, labels
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.progress import Progress, assess, overdue
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.rows import ClusterRow, Columns, GroupRow, Rows, Writes, changed
from magnum_capi_driver.model.sync import chores, reasons
from magnum_capi_driver.model.sync.chores import Chores

_PROGRESS_COLUMNS = {"status_reason", "node_addresses"}
_UPDATED = ("UPDATE_IN_PROGRESS", "UPDATE_COMPLETE")


@dataclass(frozen=True)
class Clock:
    now: float
    progress_timeout: float
    # How long a request can be on its way from Magnum's first save to the cluster's lock.
    request_grace: float
    server_retry_interval: float = math.inf

    def is_recent(self, row: ClusterRow | GroupRow) -> bool:
        return self.now - row.changed_at < self.request_grace


@dataclass(frozen=True)
class Verdict:
    writes: Writes = field(default_factory=Writes)
    chores: Chores = field(default_factory=Chores)
    record: Record | None = None  # set if the stored one has to change
    undo_create: bool = False

    def __bool__(self) -> bool:
        return bool(self.writes or self.chores or self.record)

    @property
    def only_reports_progress(self) -> bool:
        written = [self.writes.cluster, *self.writes.groups.values()]
        return not (self.chores or self.record or self.writes.destroy) and all(
            row.keys() <= _PROGRESS_COLUMNS for row in written
        )


def decide(rows: Rows, observed: Observed, clock: Clock, obstacle: str | None = None) -> Verdict:
    """`obstacle` says why the chores of an earlier verdict on the same state have failed."""
    cluster = observed.cluster
    if cluster is None:
        return _without_cluster(rows, clock)
    if cluster.deleting:
        return _failed(rows, reasons.DELETED_OUTSIDE)
    if cluster.record is None:
        return _failed(rows, f"{reasons.UNREADABLE}: {cluster.unreadable}")

    stored, progress = cluster.record, None
    if stored.operation:
        obstacles = [*filter(None, [obstacle]), *addons.obstacles(stored, observed)]
        progress = assess(stored, observed, obstacles)
    due = chores.due(stored, observed, progress, clock.now - clock.server_retry_interval)
    if _request_is_on_its_way(rows, stored, clock):
        return Verdict(chores=due)
    record = stored if obstacle else chores.after(stored, observed, progress, due)
    writes = _Report(rows, stored, record, observed, progress, clock, obstacle).writes()
    return Verdict(writes, due, None if record is stored else record)


def _without_cluster(rows: Rows, clock: Clock) -> Verdict:
    row = rows.cluster
    # A commit gives each group its version.
    if any(group.version for group in rows.groups):
        return _failed(rows, reasons.MISSING)
    if row.status == "CREATE_FAILED":
        failure = {"status": "CREATE_FAILED"}
        groups = {group.uuid: changed(group, failure) for group in rows.groups}
        return Verdict(Writes(groups=columns.without_empty(groups)))
    if clock.is_recent(row):
        return Verdict()
    earlier = row.status_reason if row.status.endswith("_FAILED") else None
    failure = {"status": "CREATE_FAILED", "status_reason": earlier or reasons.LOST}
    return Verdict(
        Writes(failure, {group.uuid: failure for group in rows.groups}), undo_create=True
    )


def _failed(rows: Rows, reason: str) -> Verdict:
    creating = rows.cluster.status in ("CREATE_IN_PROGRESS", "CREATE_FAILED")
    status = "CREATE_FAILED" if creating else "UPDATE_FAILED"
    return Verdict(Writes(changed(rows.cluster, {"status": status, "status_reason": reason})))


def _request_is_on_its_way(rows: Rows, record: Record, clock: Clock) -> bool:
    """Magnum saves a new count, or a new group's row, before it calls the driver."""
    counts = {group.uuid: group.count for group in record.groups}
    return any(
        row.node_count != counts.get(row.uuid)
        and not record.is_leaving(row.uuid)
        and row.status != columns.DELETING
        and not row.status.endswith("_FAILED")
        and clock.is_recent(row)
        for row in rows.groups
    )


@dataclass(frozen=True)
class _Report:
    rows: Rows
    stored: Record
    record: Record  # as it will be stored
    observed: Observed
    progress: Progress | None
    clock: Clock
    obstacle: str | None

    def writes(self) -> Writes:
        rows, record = self.rows, self.record
        failure = None
        if record.operation and self.progress:
            failure = overdue(record, self.progress, self.clock.now, self.clock.progress_timeout)

        repair, drift = columns.spec_writes(rows, record), None
        if repair and columns.digest(rows, record) != record.replaces:
            names = sorted({difference.name for difference in columns.drift(rows, record)})
            drift = f"Magnum's database differs from the cluster in {', '.join(names[:10])}"
            repair = Writes()

        groups, lost = {}, False
        for row, group in columns.paired(rows, record):
            was_lost = not repair and self._count_was_lost(row, group)
            wanted = self._group(row, group, failure, was_lost)
            groups[row.uuid] = repair.groups.get(row.uuid, {}) | changed(row, wanted)
            lost |= was_lost
        destroy = []
        for row in (row for row in rows.groups if row.uuid not in groups):
            if record.is_leaving(row.uuid):
                groups[row.uuid] = changed(row, {"status": columns.DELETING})
            elif self.stored.is_leaving(row.uuid) or row.status == columns.DELETING:
                destroy.append(row.uuid)
            else:
                groups[row.uuid] = changed(row, _never_created(row))
                lost |= row.status == "CREATE_IN_PROGRESS"

        status = _status(rows.cluster, record, failure, done=not record.operation)
        notice = reasons.notice(rows.cluster, lost)
        reason = failure or self._reason()
        unsaid = self.obstacle if self.obstacle and self.obstacle not in (reason or "") else None
        reason = reasons.join(reason, unsaid, drift, notice)
        cluster = {"status": status, "status_reason": reason, **self._facts()}
        return Writes(
            repair.cluster | changed(rows.cluster, cluster),
            columns.without_empty(groups),
            tuple(destroy),
        )

    def _reason(self) -> str | None:
        record = self.record
        if record.operation and self.progress:
            return self.progress.reason
        held = [_held(group) for group in record.workers if record.holds(group)]
        return reasons.join(
            *held, *addons.troubles(record, self.observed), *labels.notices(record)[:10]
        )

    def _facts(self) -> Columns:
        cluster = self.observed.cluster
        version = self.progress.version if self.progress else self.record.version
        facts = {"api_address": cluster.endpoint if cluster else None, "coe_version": version}
        return {name: value for name, value in facts.items() if value}

    def _group(self, row: GroupRow, group: Group, failure: str | None, lost: bool) -> Columns:
        operation, reason, done = self.record.operation, None, True
        if self.record.holds(group):
            reason = _held(group)
        elif operation and self.progress and group.uuid in operation.groups:
            done = self.progress.groups[group.uuid].complete
            reason = None if done else self.progress.groups[group.uuid].reason
        if failure and not done:
            reason = f"Timed out: {reason}"
        machines = sorted(self.observed.machines_of(group.topology_name), key=lambda m: m.name)
        return {
            **columns.group_settings(self.record, group),
            "node_count": group.count,
            "node_addresses": tuple(m.addresses[0] for m in machines if m.addresses),
            "status": _status(row, group, failure, done),
            "status_reason": reasons.join(reason, reasons.notice(row, lost)),
        }

    def _count_was_lost(self, row: GroupRow, group: Group) -> bool:
        asked = row.status == columns.UPDATING or not group.bounds
        stored = self.stored.group(group.uuid) or group
        return asked and row.node_count != stored.count and not row.status.endswith("_FAILED")


def _status(
    row: ClusterRow | GroupRow, subject: Record | Group, failure: str | None, done: bool
) -> str:
    verb = columns.verb(subject)
    if not done:
        return f"{verb}_FAILED" if failure else f"{verb}_IN_PROGRESS"
    # A request that changed nothing has still succeeded, and clients wait for it to say so.
    return "UPDATE_COMPLETE" if row.status in _UPDATED else f"{verb}_COMPLETE"


def _never_created(row: GroupRow) -> Columns:
    """Its count would otherwise add to the cluster's."""
    reason = row.status_reason if row.status.endswith("_FAILED") else reasons.LOST
    return {"status": "CREATE_FAILED", "status_reason": reason, "node_count": 0}


def _held(group: Group) -> str:
    return (
        f"Node group {group.name} has an image of its own and is held at {group.version}: "
        "upgrade it with --nodegroup"
    )
