"""Removing what Cluster API leaves of a cluster. Each step can be repeated, from any state."""

from collections.abc import Callable
from functools import partial

from magnum_capi_driver.cloud import access as cloud
from magnum_capi_driver.cloud import credentials as keystone
from magnum_capi_driver.cloud import remains
from magnum_capi_driver.cloud.access import Access
from magnum_capi_driver.cloud.remains import Remain
from magnum_capi_driver.kube import client
from magnum_capi_driver.kube.lock import LockLost
from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.labels import Settings
from magnum_capi_driver.model.labels.machines import DELETE_VOLUMES
from magnum_capi_driver.model.rows import ClusterRow
from magnum_capi_driver.operations import addons, credentials
from magnum_capi_driver.operations.locked import locate
from magnum_capi_driver.operations.parallel import together

Finder = Callable[[], list[Remain]]


def while_deleting(row: ClusterRow) -> str | None:
    """Remove the Services' load balancers, whose ports keep the provider from the network.

    The cloud controller makes them again for as long as it runs, so each poll does this.
    """
    own = credentials.read(*locate(row)).access(row.project_id)
    access = own or cloud.as_service(row.project_id)
    blocker = _clear(partial(remains.load_balancers, access, row.uuid))
    if own is None:
        return "the cluster's credential no longer works: delete again, as a member of its project"
    return blocker


def finish(row: ClusterRow) -> str | None:
    """Return what is still in the way, or None once nothing is left."""
    stored = credentials.read(*locate(row))
    blockers = _clear_all(credentials.unattended(stored, row.project_id), row)
    if blockers:
        return "; ".join(blockers)
    _revoke(row, stored)
    _remove_objects(row)
    return None


def abandon(row: ClusterRow) -> list[str]:
    """Remove what goes at once, even while the cloud is down, and describe what it keeps."""
    stored = credentials.read(*locate(row))
    try:
        access = cloud.as_service(row.project_id)
        _revoke(row, stored)
        left = _clear_all(access, row) + remains.of_provider(access, locate(row)[1])
    except LockLost:
        raise
    except (Refusal, Unavailable) as error:
        left = [f"perhaps anything named after {locate(row)[1]} or {row.uuid}: {error}"]
    _remove_objects(row)
    return left


def _revoke(row: ClusterRow, stored: credentials.Stored) -> None:
    keystone.revoke(cloud.as_service(row.project_id), row.uuid, stored.users | {row.user_id})


def _remove_objects(row: ClusterRow) -> None:
    """This comes after the credentials, because a secret names their users."""
    namespace, name = locate(row)
    addons.remove(namespace, name)
    kube, selector = client.connect(), f"{names.UUID_LABEL}={row.uuid}"
    for secret in kube.list(kinds.SECRET, namespace, selector, metadata_only=True):
        kube.delete(kinds.SECRET, namespace, secret["metadata"]["name"])


def _clear_all(access: Access, row: ClusterRow) -> list[str]:
    marked = [remains.load_balancers, remains.security_groups, remains.api_address]
    if _deletes_volumes(row):
        marked.append(remains.volumes)
    finders = [
        partial(remains.groups, access, locate(row)[1]),
        *(partial(find, access, row.uuid) for find in marked),
    ]
    blockers = together(*(partial(_clear, finder) for finder in finders))
    return [blocker for blocker in blockers if blocker]


def _deletes_volumes(row: ClusterRow) -> bool:
    try:
        return Settings(row.labels)[DELETE_VOLUMES]
    except Refusal:  # the label that a create was refused for
        return False


def _clear(find: Finder) -> str | None:
    try:
        found = find()
        refusals = [_remove(remain) for remain in found]
        if refusal := next(filter(None, refusals), None):
            return refusal
        left = find() if any(remain.lingers for remain in found) else []
    except Refusal as error:
        return str(error)
    return f"waiting for {left[0].description} to go" if left else None


def _remove(remain: Remain) -> str | None:
    try:
        if remain.remove:
            remain.remove()
    except Refusal as error:
        return f"cannot remove {remain.description}: {error}"
    return None
