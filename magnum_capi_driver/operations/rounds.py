"""The node groups' rows for a round of polls, read together as Magnum reads the clusters'."""

import threading
from weakref import WeakKeyDictionary

from magnum_capi_driver import store
from magnum_capi_driver.model.rows import ClusterRow, GroupRow, Rows


class Round:
    """Its rows are as old as the round. Like the watch cache, they may only rule a write out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_status: dict[str, dict[str, tuple[GroupRow, ...]]] = {}

    def rows(self, row: ClusterRow) -> Rows:
        with self._lock:
            if row.status not in self._by_status:
                # Should the query fail, the other polls do not each repeat it in turn.
                self._by_status[row.status] = {}
                self._by_status[row.status] = store.groups_by_cluster(row.status)
            groups = self._by_status[row.status].pop(row.uuid, None)
        return Rows(row, groups or store.groups(row.uuid))


_ROUNDS: WeakKeyDictionary[object, Round] = WeakKeyDictionary()


def of(context: object) -> Round:
    """Magnum makes a context for each run of a periodic task, and gives it to all of its polls."""
    return _ROUNDS.setdefault(context, Round())
