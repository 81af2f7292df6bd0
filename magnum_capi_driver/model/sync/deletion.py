"""What the rows of a cluster that is being deleted say."""

from magnum_capi_driver.model import columns
from magnum_capi_driver.model.rows import DELETE_MARK, Rows, Writes, changed
from magnum_capi_driver.model.sync.verdict import Clock

_MARKED = {"status": columns.DELETING, "version": DELETE_MARK}


def begin(rows: Rows) -> Writes:
    """Write every row, also on a repeated delete, which thereby gets its time anew."""
    deleting = {"status": columns.DELETING, "status_reason": None}
    return Writes(deleting, {group.uuid: deleting | _MARKED for group in rows.groups})


def waiting(rows: Rows, blocker: str | None, clock: Clock) -> Writes:
    marked = [row for row in rows.groups if row.is_default and row.status == columns.DELETING]
    since = min((row.changed_at for row in marked), default=clock.now)
    cluster = {"status": columns.DELETING, "status_reason": blocker}
    if blocker and clock.now - since > clock.progress_timeout:
        cluster = {
            "status": "DELETE_FAILED",
            "status_reason": f"Timed out, still trying: {blocker}",
        }
    groups = {row.uuid: changed(row, _MARKED) for row in rows.groups}
    return Writes(changed(rows.cluster, cluster), columns.without_empty(groups))
