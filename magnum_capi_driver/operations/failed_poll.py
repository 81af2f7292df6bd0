"""A poll for failed clusters, on the releases of Magnum that have none."""

import threading
import time

from oslo_log import log

from magnum_capi_driver import store
from magnum_capi_driver.kube.process import PerProcess
from magnum_capi_driver.operations import rounds, sync
from magnum_capi_driver.store import releases

LOG = log.getLogger(__name__)

_INTERVAL = 10  # seconds, as for Magnum's status poll
_FAILED = ("CREATE_FAILED", "UPDATE_FAILED", "DELETE_FAILED")


def start() -> None:
    """Call from a poll, so that only the process that has the watch cache runs it."""
    if not releases.polls_failed_clusters():
        _THREAD.get()


def _spawn() -> threading.Thread:
    thread = threading.Thread(target=_run, name="failed-poll", daemon=True)
    thread.start()
    return thread


def _run() -> None:
    while True:
        time.sleep(_INTERVAL)
        try:
            current = rounds.Round()
            for row in store.cluster_rows(_FAILED):
                if row.is_ours:
                    sync.poll(row, current, announces=False)
        except Exception:
            LOG.exception("The poll of failed clusters has failed")


_THREAD = PerProcess(_spawn)
