"""Reads and writes Magnum's tables.

Magnum's objects cannot save several rows in one transaction or on a condition, and loading one
costs more than a whole poll may. So this uses Magnum's table definitions directly.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from magnum.db.sqlalchemy import models
from oslo_db import api as db_api
from oslo_db import exception as db_exception
from oslo_db.sqlalchemy import enginefacade
from sqlalchemy import Connection, bindparam, case, delete, or_, select, update

from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.rows import DELETE_MARK, ClusterRow, GroupRow, Rows, Template, Writes
from magnum_capi_driver.store import convert

_clusters = models.Cluster.__table__
_groups = models.NodeGroup.__table__
_templates = models.ClusterTemplate.__table__

_CLUSTER = select(_clusters).where(_clusters.c.uuid == bindparam("cluster")).with_for_update()
_GROUPS = select(_groups).where(_groups.c.cluster_id == bindparam("cluster")).order_by("id")


def read(uuid: str) -> Rows | None:
    """Read a cluster's rows, after any write that a former holder of its lock has begun."""
    with _transaction() as connection:
        cluster = connection.execute(_CLUSTER, {"cluster": uuid}).first()
        return (
            Rows(convert.cluster_row(cluster), _read_groups(connection, uuid)) if cluster else None
        )


def groups(uuid: str) -> tuple[GroupRow, ...]:
    with _transaction() as connection:
        return _read_groups(connection, uuid)


def cluster_rows(statuses: Collection[str] = ()) -> list[ClusterRow]:
    query = select(_clusters).order_by("id")
    if statuses:
        query = query.where(_clusters.c.status.in_(statuses))
    with _transaction() as connection:
        return [convert.cluster_row(row) for row in connection.execute(query)]


def groups_by_cluster(cluster_status: str | None = None) -> dict[str, tuple[GroupRow, ...]]:
    query = select(_groups).order_by("id")
    if cluster_status:
        clusters = select(_clusters.c.uuid).where(_clusters.c.status == cluster_status)
        query = query.where(_groups.c.cluster_id.in_(clusters))
    with _transaction() as connection:
        found = connection.execute(query).all()
    by_cluster = defaultdict(list)
    for row in found:
        by_cluster[row.cluster_id].append(convert.group_row(row))
    return {uuid: tuple(rows) for uuid, rows in by_cluster.items()}


def all_rows() -> list[Rows]:
    clusters, by_cluster = cluster_rows(), groups_by_cluster()
    return [Rows(cluster, by_cluster.get(cluster.uuid, ())) for cluster in clusters]


def templates() -> list[Template]:
    with _transaction() as connection:
        return [convert.template(row) for row in connection.execute(select(_templates))]


def template(uuid_or_name: str) -> Template:
    """Find a template of any project, hidden or not."""
    wanted = uuid_or_name.strip()
    matches = or_(_templates.c.uuid == wanted.lower(), _templates.c.name == wanted)
    with _transaction() as connection:
        found = connection.execute(select(_templates).where(matches)).all()
    # Anyone can give a template the name of another's uuid.
    found = [row for row in found if row.uuid == wanted.lower()] or found
    if not found:
        raise Refusal("There is no such cluster template: check its name", f"Got {wanted!r}.")
    if len(found) > 1:
        raise Refusal(
            "Several cluster templates have this name: use an id",
            f"They are {', '.join(row.uuid for row in found)}.",
        )
    return convert.template(found[0])


@db_api.wrap_db_retry(retry_on_deadlock=True, max_retries=3, retry_interval=0.1)  # type: ignore[untyped-decorator]
def write(seen: Rows, writes: Writes, check_lock: Callable[[], None], force: bool = False) -> bool:
    """Write in one transaction, and return whether the cluster's row took its part.

    Magnum's handlers save a status or a count without our lock. Unless forced, a row that one of
    them has changed since it was `seen` is left for the next poll. A count is never forced.
    """
    cluster = seen.cluster
    taken = True
    with _transaction() as connection:
        query = update(_clusters).where(_clusters.c.uuid == cluster.uuid)
        if not force:
            query = query.where(_clusters.c.status == cluster.status)
        if writes.cluster:
            result = connection.execute(query.values(convert.for_magnum(writes.cluster)))
            taken = bool(result.rowcount)
        else:
            connection.execute(_CLUSTER, {"cluster": cluster.uuid})
        for row in seen.groups:
            if row.uuid in writes.groups:
                _write_group(connection, row, writes.groups[row.uuid], force)
        if writes.destroy:
            connection.execute(delete(_groups).where(_groups.c.uuid.in_(writes.destroy)))
        # The next holder's first read waits for this transaction, so the check can come last.
        check_lock()
    return taken


def destroy(uuid: str) -> None:
    with _transaction() as connection:
        connection.execute(delete(_groups).where(_groups.c.cluster_id == uuid))
        connection.execute(delete(_clusters).where(_clusters.c.uuid == uuid))


def _write_group(
    connection: Connection, row: GroupRow, columns: dict[str, Any], force: bool
) -> None:
    values = convert.for_magnum(columns)
    query = update(_groups).where(_groups.c.uuid == row.uuid)
    if values.get("version", DELETE_MARK) != DELETE_MARK:
        # A delete that could not get the lock may have marked the row meanwhile.
        query = query.where(_groups.c.version.is_distinct_from(DELETE_MARK))
    same_count = _groups.c.node_count == row.node_count
    if not force:
        query = query.where(same_count, _groups.c.status == row.status)
    elif "node_count" in values:
        count = (same_count, values["node_count"])
        values["node_count"] = case(count, else_=_groups.c.node_count)
    connection.execute(query.values(values))


def _read_groups(connection: Connection, uuid: str) -> tuple[GroupRow, ...]:
    return tuple(map(convert.group_row, connection.execute(_GROUPS, {"cluster": uuid})))


@contextmanager
def _transaction() -> Iterator[Connection]:
    try:
        with enginefacade.writer.get_engine().begin() as connection:
            yield connection
    except db_exception.DBDeadlock:
        raise
    except db_exception.DBError as error:
        # Its text may quote a statement with its values.
        raise Unavailable(f"Magnum's database failed ({type(error).__name__})") from error
