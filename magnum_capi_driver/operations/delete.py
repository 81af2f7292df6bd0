"""Deleting a cluster: its Cluster first, then the rest, and its secrets and credential last."""

from contextlib import suppress
from typing import Any

from oslo_log import log

from magnum_capi_driver import store
from magnum_capi_driver.kube import client, errors
from magnum_capi_driver.model import columns, kinds, names, progress
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.rows import ClusterRow, Rows
from magnum_capi_driver.model.sync import deletion
from magnum_capi_driver.operations import classes, credentials, locked, observe, teardown
from magnum_capi_driver.store import certificates

LOG = log.getLogger(__name__)

_WITH_FINALIZERS = (
    kinds.OPENSTACK_SERVER,
    kinds.OPENSTACK_MACHINE,
    kinds.MACHINE,
    kinds.MACHINE_SET,
    kinds.MACHINE_DEPLOYMENT,
    kinds.CONTROL_PLANE,
    kinds.OPENSTACK_CLUSTER,
    kinds.HELM_RELEASE_PROXY,
)


def delete(context: Any, row: ClusterRow) -> None:
    """The rows hold the wish, so that the polls carry it out whatever fails here."""
    locked.locate(row)
    try:
        with locked.hold(row, "delete") as held:
            held.write(deletion.begin(held.rows), force=True)
            if cluster := locked.read_cluster(row):
                # The provider needs a credential to the end, and only this call has a user's token.
                with suppress(Refusal):
                    record = locked.record_of(cluster)
                    credentials.ensure(context, record, boots=False)
                client.connect().delete(kinds.CLUSTER, *locked.locate(row))
    except Unavailable as error:
        LOG.warning("Cluster %s: the polls take its delete from here: %s", row.uuid, error)
        _mark(locked.existing_rows(row.uuid))


def keep_wish(uuid: str) -> None:
    """Mark the node groups that Magnum has made since an early delete, before it fails a create."""
    if (rows := store.read(uuid)) and rows.deleting:
        _mark(rows)


def _mark(rows: Rows) -> None:
    """Without the lock, which an outage withholds."""
    store.write(rows, deletion.begin(rows), lambda: None, force=True)


def proceed(held: locked.Held) -> bool:
    """Take the delete as far as it goes now, and return whether nothing is left but the rows."""
    row = held.rows.cluster
    namespace, name = locked.locate(row)
    observed = observe.fresh(namespace, name)
    blocker: str | None
    try:
        if observed.cluster:
            if not observed.cluster.deleting:
                client.connect().delete(kinds.CLUSTER, namespace, name)
            blocker = teardown.while_deleting(row) or progress.deletion(observed)
        elif observed.machines:
            blocker = progress.deletion(observed)
        elif not (blocker := teardown.finish(row)):
            classes.collect(namespace)
    except (Refusal, Unavailable, errors.Rejected) as error:
        blocker = str(error)
    held.write(deletion.waiting(held.rows, blocker, locked.clock()))
    return blocker is None and held.rows.cluster.status == columns.DELETING


def release_certificates(uuid: str) -> None:
    certificates.delete(uuid, certificates.FORGOTTEN_BY_MAGNUM)


def force(uuid: str) -> list[str]:
    """Remove the cluster from both databases without waiting, and return what the cloud keeps."""
    with locked.hold(locked.existing_rows(uuid).cluster, "forced delete") as held:
        row = held.rows.cluster
        namespace, name = locked.locate(row)
        held.write(deletion.begin(held.rows), force=True)
        _remove(kinds.CLUSTER, namespace, name)
        selector = f"{names.CLUSTER_NAME_LABEL}={name}"
        # Owners first, or they would replace what they own.
        for kind in reversed(_WITH_FINALIZERS):
            with suppress(errors.NotServed):
                for obj in client.connect().list(kind, namespace, selector, metadata_only=True):
                    _remove(kind, namespace, obj["metadata"]["name"])
        left = teardown.abandon(row)
        classes.collect(namespace)
        certificates.delete(uuid, certificates.ALL)
        store.destroy(uuid)
        return left


def _remove(kind: kinds.Kind, namespace: str, name: str) -> None:
    kube = client.connect()
    kube.delete(kind, namespace, name)
    kube.patch(kind, namespace, name, {"metadata": {"finalizers": None}})
