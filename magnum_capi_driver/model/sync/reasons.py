"""Composing `status_reason`, in which a refused request stays visible until the next one."""

import re

from magnum_capi_driver.model.rows import ClusterRow, GroupRow

MISSING = "The Cluster object is missing from the management cluster"
DELETED_OUTSIDE = "The Cluster object is being deleted, but not through Magnum"
UNREADABLE = "The cluster's record cannot be read"
LOST = "The conductor stopped before it had stored the request: repeat it"
UNCONFIRMED = "The management cluster did not confirm the change, which may or may not be stored"

# The sync's own failures. Any other text in a failed row is an error that Magnum saved.
_OWN = ("Timed out", MISSING, DELETED_OUTSIDE, UNREADABLE)
_NOTICE = re.compile(r"Last request( not applied)?: .*", re.DOTALL)
_MAX_NOTICE = 2000


def notice(row: ClusterRow | GroupRow, lost: bool = False) -> str:
    """Return what is still to be said about the last request that failed."""
    reason = row.status_reason or ""
    if row.status.endswith("_FAILED") and reason and not reason.startswith(_OWN):
        # A failed node group request leaves the cluster's earlier reason in place.
        return found.group() if (found := _NOTICE.search(reason)) else _about(reason)
    if lost:
        return _about(LOST)
    return found.group() if (found := _NOTICE.search(reason)) else ""


def join(*parts: str | None) -> str | None:
    *leading, last = [part for part in parts if part] or [""]
    return ". ".join([*(part.rstrip(".") for part in leading), last]) or None


def _about(error: str) -> str:
    outcome = "" if error.startswith(UNCONFIRMED) else " not applied"
    return f"Last request{outcome}: {error[:_MAX_NOTICE]}"
