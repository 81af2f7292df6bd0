"""Removing what Cluster API leaves of a cluster. Each step can be repeated, from any state."""

from collections.abc import Callable
from functools import partial

from magnum_capi_driver.cloud import access as cloud
from magnum_capi_driver.cloud import credentials as keystone
from magnum_capi_driver.cloud import remains
from magnum_capi_driver.cloud.access import Access
from magnum_capi_driver.cloud.remains import Remain
from magnum_capi_driver.kube import client
from magnum_capi_driver.kube.lock import Lock, LockLost
from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.labels import Settings
from magnum_capi_driver.model.labels.machines import DELETE_VOLUMES
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.rows import ClusterRow
from magnum_capi_driver.operations import addons, credentials
from magnum_capi_driver.operations.parallel import together

Finder = Callable[[], list[Remain]]


def while_deleting(row: ClusterRow, observed: Observed, lock: Lock) -> str | None:
    """Remove the Services' load balancers, whose ports keep the provider from the network.

    The cloud controller makes them again for as long as it runs, so each poll does this.
    """
    own = credentials.read(*_place(row)).access(row.project_id)
    access = own or cloud.as_service(row.project_id)
    blocker = _clear(partial(remains.load_balancers, access, row.uuid), lock)
    if own is None:
        return "the cluster's credential no longer works: delete again, as a member of its project"
    return blocker


def finish(row: ClusterRow, lock: Lock) -> str | None:
    """Return what is still in the way, or None once nothing is left."""
    stored = credentials.read(*_place(row))
    blockers = _clear_all(credentials.unattended(stored, row.project_id), row, lock)
    if blockers:
        return "; ".join(blockers)
    _revoke(row, stored, lock)
    _remove_objects(row, lock)
    return None


def abandon(row: ClusterRow, lock: Lock) -> list[str]:
    """Remove what goes at once, even while the cloud is down, and describe what it keeps."""
    stored = credentials.read(*_place(row))
    try:
        access = cloud.as_service(row.project_id)
        _revoke(row, stored, lock)
        left = _clear_all(access, row, lock) + remains.of_provider(access, _place(row)[1])
    except LockLost:
        raise
    except (Refusal, Unavailable) as error:
        left = [f"perhaps anything named after {_place(row)[1]} or {row.uuid}: {error}"]
    _remove_objects(row, lock)
    return left


def _revoke(row: ClusterRow, stored: credentials.Stored, lock: Lock) -> None:
    lock.check()
    keystone.revoke(cloud.as_service(row.project_id), row.uuid, stored.users | {row.user_id})


def _remove_objects(row: ClusterRow, lock: Lock) -> None:
    """This comes after the credentials, because a secret names their users."""
    namespace, name = _place(row)
    addons.remove(namespace, name, lock)
    kube, selector = client.connect(), f"{names.UUID_LABEL}={row.uuid}"
    for secret in kube.list(kinds.SECRET, namespace, selector, metadata_only=True):
        kube.delete(kinds.SECRET, namespace, secret["metadata"]["name"])


def _place(row: ClusterRow) -> tuple[str, str]:
    return names.namespace(row.project_id), row.stack_id or names.cluster(row.name, row.uuid)


def _clear_all(access: Access, row: ClusterRow, lock: Lock) -> list[str]:
    marked = [remains.load_balancers, remains.security_groups, remains.api_address]
    if _deletes_volumes(row):
        marked.append(remains.volumes)
    finders = [
        partial(remains.groups, access, _place(row)[1]),
        *(partial(find, access, row.uuid) for find in marked),
    ]
    blockers = together(*(partial(_clear, finder, lock) for finder in finders))
    return [blocker for blocker in blockers if blocker]


def _deletes_volumes(row: ClusterRow) -> bool:
    try:
        return Settings(row.labels)[DELETE_VOLUMES]
    except Refusal:  # the label that a create was refused for
        return False


def _clear(find: Finder, lock: Lock) -> str | None:
    try:
        found = find()
        refusals = [_remove(remain, lock) for remain in found]
        if refusal := next(filter(None, refusals), None):
            return refusal
        left = find() if any(remain.lingers for remain in found) else []
    except Refusal as error:
        return str(error)
    return f"waiting for {left[0].description} to go" if left else None


def _remove(remain: Remain, lock: Lock) -> str | None:
    lock.check()
    try:
        if remain.remove:
            remain.remove()
    except Refusal as error:
        return f"cannot remove {remain.description}: {error}"
    return None
