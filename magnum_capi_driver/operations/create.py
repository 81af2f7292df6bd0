"""Creating a cluster."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from oslo_log import log

from magnum_capi_driver import store
from magnum_capi_driver.cloud import survey
from magnum_capi_driver.conf import addons as addon_options
from magnum_capi_driver.conf import labels as label_options
from magnum_capi_driver.kube import client
from magnum_capi_driver.model import addons, columns, preflight, spellings
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.plans import create as creating
from magnum_capi_driver.model.plans import operation
from magnum_capi_driver.model.rows import ClusterRow, Writes
from magnum_capi_driver.operations import allocate, change, classes, credentials, locked, teardown
from magnum_capi_driver.operations.parallel import together
from magnum_capi_driver.topology import cluster as topology
from magnum_capi_driver.topology import secrets

LOG = log.getLogger(__name__)

Authorities = list[tuple[bytes, bytes]]


def create(
    context: Any,
    row: ClusterRow,
    timeout_minutes: int | None,
    authorities: Callable[[], Authorities],
) -> Writes:
    """The row's `stack_id` is saved already, so that a poll or a delete finds what this makes."""
    template = store.template(row.cluster_template_id)
    query = creating.query(row, template)
    access = credentials.access(context, row.project_id, None)
    inventory, pairs = together(lambda: survey.survey(access, query), authorities)
    with locked.hold(row, "create") as held:
        if held.rows.deleting:
            raise Refusal("The cluster was deleted before it could be created")
        record = creating.plan(held.rows, template, label_options.site_defaults(), inventory)
        record = spellings.resolve(record, inventory)
        record = replace(
            record, addons=addons.choose(record, None, inventory, addon_options.site())
        )
        preflight.check(None, record, (), inventory)
        topology.render(record)  # for its refusals, while there is nothing to undo
        try:
            with_credential, allocated, *_ = together(
                lambda: credentials.ensure(context, record),
                lambda: allocate.allocate(access, record),
                *(partial(client.connect().apply, s) for s in secrets.authorities(record, *pairs)),
            )
            record = replace(with_credential, groups=allocated.groups, network=allocated.network)
            record = operation.begin_create(record, time.time(), timeout_minutes)
            record = replace(record, replaces=columns.digest(held.rows, record))
            with classes.current(record.namespace):
                locked.commit(None, partial(topology.render, record))
        except Exception:
            undo(held)
            raise
        return change.save(held, None, record)


def undo(held: locked.Held) -> None:
    """Remove what a create has made before it failed. A delete removes what this cannot."""
    row = held.rows.cluster
    try:
        if locked.read_cluster(row) is None:
            teardown.finish(row)
            classes.collect(locked.locate(row)[0])
    except (Refusal, Unavailable) as error:
        LOG.warning("Cluster %s: could not clean up after its create: %s", row.uuid, error)
