"""The one path that every change to an existing cluster takes."""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from oslo_log import log

from magnum_capi_driver.cloud import survey
from magnum_capi_driver.cloud.access import Access
from magnum_capi_driver.model import columns, names, preflight
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.inventory import Inventory, Query
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.plans import operation, readiness
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.model.rows import ClusterRow, Rows, Writes
from magnum_capi_driver.model.sync import reasons
from magnum_capi_driver.operations import allocate, classes, credentials, locked, observe
from magnum_capi_driver.operations.parallel import together
from magnum_capi_driver.topology import cluster as topology
from magnum_capi_driver.topology import cluster_class

LOG = log.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    record: Record
    rebuild: Collection[str] = ()  # uuids of the groups whose machines are described anew
    rebase: bool = False
    inventory: Inventory | None = None  # set where the cloud has to have something


class Current:
    """A cluster as it is now. What only some plans need is read when one asks."""

    def __init__(self, context: Any, rows: Rows) -> None:
        cluster = None if rows.deleting else locked.read_cluster(rows.cluster)
        if rows.deleting or (cluster and locked.is_deleting(cluster)):
            raise Refusal("The cluster is being deleted, and takes no more changes")
        if cluster is None:
            raise Refusal(
                f"{reasons.MISSING}: ask the operator to restore it, or delete the cluster"
            )
        self.context, self.rows, self.cluster = context, rows, cluster
        self.record = locked.record_of(cluster)
        self._observed: Observed | None = None

    def observe(self) -> Observed:
        self._observed = self._observed or observe.pools_and_machines(self.cluster)
        return self._observed

    def access(self) -> Access:
        return credentials.access(self.context, self.record.project_id, self.record)

    def survey(self, query: Query) -> Inventory:
        return survey.survey(self.access(), query)

    def check(self, plan: Plan) -> set[str]:
        """Refuse a plan that cannot work, and return the pools whose machines it replaces."""
        replaced: set[str] = set()
        if plan.rebuild or plan.rebase:
            replaced = topology.replaced(self.cluster, _render(plan, plan.record, self.cluster))
        if names.CONTROL_PLANE in replaced:
            readiness.check_control_plane_can_roll(self.record, self.observe())
        if plan.inventory:
            preflight.check(self.record, plan.record, replaced, plan.inventory)
        return replaced


@dataclass(frozen=True)
class Change:
    name: str
    held: locked.Held
    current: Current
    credential: credentials.Sound | None

    def commit(self, plan: Plan) -> Writes:
        """Store the plan, and return what it has written to the rows."""
        current, before = self.current, self.current.record
        replaced = current.check(plan)
        after = plan.record
        if after == before:
            return Writes()
        try:
            if any(
                group.server_group_policy and not group.server_group_id for group in after.groups
            ):
                after = allocate.allocate(current.access(), after)
            abandoned = readiness.abandoned(before, current.observe(), replaced) if replaced else ()
            rebased = plan.rebase and classes.name_of(current.cluster) != cluster_class.NAME
            now = time.time()
            after = operation.begin(self.name, before, after, now, replaced, abandoned, rebased)
            after = replace(after, replaces=columns.digest(self.held.rows, after))
            with classes.current(after.namespace) if rebased else nullcontext():
                locked.commit(current.cluster, partial(_render, plan, after))
        except Refusal:
            if after.groups != plan.record.groups:
                allocate.sweep_server_groups(before)
            raise
        LOG.info("Cluster %s: %s is revision %d", after.uuid, self.name, after.revision)
        return save(self.held, before, after)

    def with_working_credential(self, record: Record) -> Record:
        """With a credential that is gone, or has lost its roles, the change would only hang."""
        return credentials.ensure(self.current.context, record, self.credential)


@contextmanager
def begin(
    context: Any, row: ClusterRow, name: str, tries_credential: bool = True
) -> Iterator[Change]:
    """The credential is tried out meanwhile, as a login takes longer than the lock and the read."""
    with ExitStack() as stack:

        def lock_and_read() -> tuple[locked.Held, Current]:
            held = stack.enter_context(locked.hold(row, name))
            return held, Current(context, held.rows)

        try_out = partial(credentials.try_out, *locked.locate(row), row.project_id)
        (held, current), credential = together(
            lock_and_read, try_out if tries_credential else lambda: None
        )
        yield Change(name, held, current, credential)


def save(held: locked.Held, before: Record | None, after: Record) -> Writes:
    writes = columns.after_commit(held.rows, before, after)
    try:
        held.write(writes, force=True)
    except Unavailable as error:
        # The change is stored, so it must not be reported as failed.
        LOG.warning("Cluster %s: the next poll saves the rows: %s", after.uuid, error)
    return writes


def _render(plan: Plan, record: Record, existing: Json | None) -> Json:
    return topology.render(record, existing, plan.rebuild, plan.rebase)
