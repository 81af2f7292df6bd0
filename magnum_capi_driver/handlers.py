"""Each of the conductor's calls: from Magnum's objects to one operation, and back.

Magnum saves its objects when a call returns, outside our lock. So they leave with nothing to save.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from magnum_capi_driver import store
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.plans.groups import UPDATABLE
from magnum_capi_driver.operations import (
    create,
    delete,
    failed_poll,
    locked,
    requests,
    rounds,
    sync,
)
from magnum_capi_driver.store import certificates, convert, objects


def create_cluster(context: Any, cluster: Any, timeout_minutes: int | None) -> None:
    # This also saves the references to the certificates, before anything depends on them.
    cluster.stack_id = locked.locate(convert.cluster_row(cluster))[1]
    cluster.save()
    authorities = partial(certificates.authorities, context, cluster)
    try:
        create.create(context, convert.cluster_row(cluster), timeout_minutes, authorities)
    except Exception:
        delete.keep_wish(cluster.uuid)
        raise


def update_cluster(context: Any, cluster: Any) -> None:
    # Magnum passes the count only through the row, so it is read before any wait for the lock.
    workers = next(
        row for row in store.groups(cluster.uuid) if row.is_default and row.role != "master"
    )
    objects.forget_changes(cluster)
    requests.resize(context, convert.cluster_row(cluster), workers.uuid, workers.node_count)


def resize_cluster(
    context: Any, cluster: Any, count: int, nodes_to_remove: list[str] | None, nodegroup: Any
) -> None:
    uuid = (nodegroup or cluster.default_ng_worker).uuid
    requests.resize(context, convert.cluster_row(cluster), uuid, count, nodes_to_remove or ())


def upgrade_cluster(
    context: Any, cluster: Any, template: Any, batch_size: object, nodegroup: Any
) -> None:
    writes = requests.upgrade(
        context,
        convert.cluster_row(cluster),
        convert.template(template),
        batch_size if isinstance(batch_size, int) else None,
        nodegroup.uuid if nodegroup else None,
    )
    objects.show(cluster, writes.cluster)


def delete_cluster(context: Any, cluster: Any) -> None:
    delete.delete(context, convert.cluster_row(cluster))


def create_nodegroup(context: Any, cluster: Any, nodegroup: Any) -> None:
    with _explaining_failure(cluster):
        requests.create_group(context, convert.cluster_row(cluster), convert.group_row(nodegroup))


def update_nodegroup(context: Any, cluster: Any, nodegroup: Any) -> None:
    row, named = convert.group_row(nodegroup), nodegroup.obj_what_changed()
    patch = {column: getattr(row, column) for column in UPDATABLE if column in named}
    objects.forget_changes(nodegroup)
    with _explaining_failure(cluster):
        requests.update_group(context, convert.cluster_row(cluster), row.uuid, patch)


def delete_nodegroup(context: Any, cluster: Any, nodegroup: Any) -> None:
    with _explaining_failure(cluster):
        requests.delete_group(context, convert.cluster_row(cluster), nodegroup.uuid)


def rotate_credential(context: Any, cluster: Any) -> None:
    requests.rotate_credential(context, convert.cluster_row(cluster))


def rotate_ca_certificate(context: Any, cluster: Any) -> None:
    certificates.discard_unsaved(context, cluster)
    raise Refusal(
        "Cluster API cannot replace the certificate authority of a running cluster: "
        "create a new cluster, and move the workloads to it"
    )


def update_cluster_status(context: Any, cluster: Any) -> None:
    failed_poll.start()
    written = sync.poll(convert.cluster_row(cluster), rounds.of(context), announces=True)
    objects.show(cluster, written)


@contextmanager
def _explaining_failure(cluster: Any) -> Iterator[None]:
    """Magnum fails the cluster along with a node group, but gives only the group a reason."""
    try:
        yield
    except Exception as error:
        cluster.status_reason = str(error)
        raise
