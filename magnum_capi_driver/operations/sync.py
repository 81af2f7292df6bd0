"""The sync behind both of Magnum's polls.

The watch cache may only say that nothing is to be done. Whatever writes reads again under the lock.
"""

import time

from oslo_log import log

from magnum_capi_driver.kube import client, errors, lock
from magnum_capi_driver.model import columns, kinds, names, record
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.health import Health
from magnum_capi_driver.model.health import assess as assess_health
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.model.rows import ClusterRow, Columns, Rows
from magnum_capi_driver.model.sync import Chores, Verdict, decide
from magnum_capi_driver.operations import (
    addons,
    address,
    allocate,
    classes,
    create,
    credentials,
    delete,
    locked,
    observe,
    rounds,
)

LOG = log.getLogger(__name__)


def poll(row: ClusterRow, current: rounds.Round, announces: bool) -> Columns:
    """Return what has become of the cluster's row.

    Only Magnum's status poll `announces` the end of an operation and removes a deleted cluster's
    rows, so no other poll ends one.
    """
    try:
        rows = current.rows(row)
        cached = None
        if rows.deleting:
            if row.status == columns.DELETING and not announces:
                return {}
        else:
            cached = observe.cached(*locked.locate(row))
            if not _allowed(decide(rows, cached, locked.clock()), rows, announces):
                return {}
        with locked.hold(row, "sync", wait=False) as held:
            return _sync(held, announces, cached)
    except lock.Busy:
        return {}
    except (Refusal, Unavailable) as error:
        LOG.warning("Cluster %s: skipping this poll: %s", row.uuid, error)
        return {}


def health(row: ClusterRow) -> Health:
    try:
        return assess_health(observe.cached(*locked.locate(row)))
    except Unavailable:
        return Health("UNKNOWN", {"api": "The management cluster does not answer"})


def sync(uuid: str) -> None:
    with locked.hold(locked.existing_rows(uuid).cluster, "sync") as held:
        _sync(held, announces=False)


def overwrite_rows(uuid: str) -> None:
    with locked.hold(locked.existing_rows(uuid).cluster, "repair") as held:
        if cluster := locked.read_cluster(held.rows.cluster):
            held.write(columns.spec_writes(held.rows, locked.record_of(cluster)), force=True)


def _sync(held: locked.Held, announces: bool, cached: Observed | None = None) -> Columns:
    rows = held.rows
    if rows.deleting:
        if not (delete.proceed(held) and announces):
            return {}
        delete.release_certificates(rows.cluster.uuid)
        # Never saved: no poll would come back for the row if the conductor died now.
        return {"status": "DELETE_COMPLETE"}

    observed, verdict = _look(rows, cached)
    if not _allowed(verdict, rows, announces):
        return {}
    stored = observed.cluster.record if observed.cluster else None
    if stored:
        try:
            _do(verdict.chores, stored, observed)
            if verdict.record:
                _store(rows.cluster, stored, verdict.record)
        except lock.LockLost:
            raise
        except (Refusal, Unavailable, errors.Rejected, errors.Conflict) as error:
            LOG.warning("Cluster %s: %s", stored.uuid, error)
            verdict = decide(rows, observed, locked.clock(), obstacle=str(error))
            if not _allowed(verdict, rows, announces):
                return {}
    if verdict.undo_create:
        create.undo(held)
    return verdict.writes.cluster if held.write(verdict.writes) else {}


def _look(rows: Rows, cached: Observed | None) -> tuple[Observed, Verdict]:
    """A line of progress needs only the current record. Anything more needs every object."""
    if cached and cached.cluster:
        verdict = decide(rows, cached, locked.clock())
        if verdict.only_reports_progress:
            cluster = locked.read_cluster(rows.cluster)
            if cluster and locked.record_of(cluster) == cached.cluster.record:
                return cached, verdict
    observed = observe.fresh(*locked.locate(rows.cluster))
    return observed, decide(rows, observed, locked.clock())


def _allowed(verdict: Verdict, rows: Rows, announces: bool) -> bool:
    status = verdict.writes.cluster.get("status", rows.cluster.status)
    ends = rows.cluster.status.endswith("_IN_PROGRESS") and not status.endswith("_IN_PROGRESS")
    return bool(verdict) and (announces or not ends)


def _do(chores: Chores, stored: Record, observed: Observed) -> None:
    kube = client.connect()
    # First, as a rollout waits for it and the API's address may depend on it.
    if chores.hand_over_address:
        address.hand_over(stored, observed)
    for scale in chores.scale:
        patch = {
            "metadata": {"annotations": {names.SIZED_AT_ANNOTATION: str(scale.sized_at)}},
            "spec": {"replicas": scale.replicas},
        }
        kube.patch(kinds.MACHINE_DEPLOYMENT, stored.namespace, scale.pool, patch)
    for name in chores.delete_machines:
        kube.delete(kinds.MACHINE, stored.namespace, name)
    if chores.roll_control_plane_at and (pool := observed.pool(names.CONTROL_PLANE)):
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(chores.roll_control_plane_at))
        rollout = {"spec": {"rollout": {"after": moment}}}
        kube.patch(kinds.CONTROL_PLANE, stored.namespace, pool.name, rollout)
    if chores.apply_addons:
        addons.apply(stored)
    if chores.revoke_credentials:
        credentials.revoke_retired(stored)
    if chores.sweep_server_groups:
        allocate.sweep_server_groups(stored)
    if chores.collect_classes:
        classes.collect(stored.namespace)


def _store(row: ClusterRow, stored: Record, new: Record) -> None:
    """Change the record, and nothing of the spec."""
    text = record.encode(new)

    def render(cluster: Json | None) -> Json:
        assert cluster, "commit renders only what still has the expected record"
        annotations = cluster["metadata"]["annotations"] | {names.RECORD_ANNOTATION: text}
        return cluster | {"metadata": cluster["metadata"] | {"annotations": annotations}}

    cluster = locked.read_cluster(row)
    if not cluster or locked.record_of(cluster) != stored:
        raise lock.LockLost("Another conductor has changed the cluster")
    locked.commit(cluster, render)
