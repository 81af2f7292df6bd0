"""A cluster under its lock: fresh rows, and the one conditional write that commits a change."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import tenacity

from magnum_capi_driver import store
from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import client, errors, lock
from magnum_capi_driver.model import kinds, names, record
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.model.rows import ClusterRow, Rows, Writes
from magnum_capi_driver.model.sync import Clock, reasons

# The controllers write the Cluster's status all the time, and each write is a conflict for us.
_COMMIT_ATTEMPTS = 10
_GRACE_BEYOND_LOCK_TIMEOUT = 15


@dataclass(frozen=True)
class Held:
    lock: lock.Lock
    rows: Rows

    def write(self, writes: Writes, force: bool = False) -> bool:
        return bool(writes) and bool(store.write(self.rows, writes, self.lock.check, force))


def locate(row: ClusterRow) -> tuple[str, str]:
    """Return the namespace and the name of the row's Cluster."""
    if row.is_foreign:
        raise Refusal(
            "Another driver made this cluster: ask the operator to give its template back to it",
            f"Its stack is {row.stack_id}.",
        )
    return names.namespace(row.project_id), row.stack_id or names.cluster(row.name, row.uuid)


@contextmanager
def hold(row: ClusterRow, purpose: str, wait: bool = True) -> Iterator[Held]:
    """`row` is a snapshot from before the wait, and serves only to find the cluster."""
    timeout = CONF.capi_topology.lock_timeout if wait else 0
    with lock.hold(*locate(row), purpose, timeout) as taken:
        yield Held(taken, existing_rows(row.uuid))


def existing_rows(uuid: str) -> Rows:
    rows = store.read(uuid)
    if rows is None:
        raise Refusal("The cluster no longer exists")
    return rows


def read_cluster(row: ClusterRow) -> Json | None:
    return client.connect().get(kinds.CLUSTER, *locate(row))


def record_of(cluster: Json) -> Record:
    return record.decode(_annotation(cluster) or "")


def commit(current: Json | None, render: Callable[[Json | None], Json]) -> None:
    """Write what `render` makes of the Cluster, unless its record is no longer as in `current`."""
    first = render(current)
    kube, metadata = client.connect(), first["metadata"]
    expected, wanted = _annotation(current), first
    for attempt in tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(errors.Conflict),
        stop=tenacity.stop_after_attempt(_COMMIT_ATTEMPTS),
        retry_error_callback=_give_up,
    ):
        with attempt:
            try:
                kube.replace(wanted) if current else kube.create(wanted)
            except errors.Rejected as error:
                raise Refusal(
                    "Cluster API refuses the change: wait for the cluster to settle, "
                    "or ask the operator",
                    str(error),
                ) from None
            except (errors.Conflict, Unavailable) as error:
                try:
                    current = kube.get(kinds.CLUSTER, metadata["namespace"], metadata["name"])
                except Unavailable:
                    # The next poll finds out.
                    raise Unavailable(f"{reasons.UNCONFIRMED}: {error}") from None
                if _annotation(current) == _annotation(first):
                    return  # our write landed, and its answer was lost
                if isinstance(error, Unavailable):
                    raise
                if _annotation(current) != expected or (current and is_deleting(current)):
                    raise Unavailable("The cluster has changed meanwhile: try again") from None
                wanted = render(current)
                raise


def is_deleting(cluster: Json) -> bool:
    return "deletionTimestamp" in cluster["metadata"]


def clock() -> Clock:
    options = CONF.capi_topology
    grace = options.lock_timeout + _GRACE_BEYOND_LOCK_TIMEOUT
    return Clock(time.time(), options.progress_timeout, grace, options.server_retry_interval)


def _annotation(cluster: Json | None) -> str | None:
    annotations: dict[str, str] = cluster["metadata"].get("annotations", {}) if cluster else {}
    return annotations.get(names.RECORD_ANNOTATION)


def _give_up(state: tenacity.RetryCallState) -> None:
    raise Unavailable("Others kept writing to the Cluster object: try again")
