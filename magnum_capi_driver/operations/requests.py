"""Each request that changes a cluster: what it reads, and which plan it commits.

A request's rows are snapshots from before the lock. They say what is asked, never what is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from magnum_capi_driver import store
from magnum_capi_driver.conf import addons as addon_options
from magnum_capi_driver.conf import labels as label_options
from magnum_capi_driver.kube import client
from magnum_capi_driver.model import addons, kinds, names, preflight, spellings
from magnum_capi_driver.model.differences import Difference
from magnum_capi_driver.model.inventory import Query
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.plans import groups, preview
from magnum_capi_driver.model.plans import resize as resizing
from magnum_capi_driver.model.plans import upgrade as upgrading
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.rows import ClusterRow, Columns, GroupRow, Template, Writes
from magnum_capi_driver.operations import change, credentials, locked, observe
from magnum_capi_driver.operations.change import Current, Plan
from magnum_capi_driver.operations.parallel import together


@dataclass(frozen=True)
class Preview:
    before: Record
    after: Record
    differences: list[Difference]
    replaced: list[Group]  # in the order in which they are
    needs: preflight.Needs


def upgrade(
    context: Any,
    row: ClusterRow,
    template: Template,
    batch_size: int | None = None,
    group_uuid: str | None = None,
) -> Writes:
    with change.begin(context, row, "upgrade") as pending:
        plan = _plan_upgrade(pending.current, template, batch_size, group_uuid)
        record = pending.with_working_credential(plan.record)
        return pending.commit(replace(plan, record=record))


def preview_upgrade(context: Any, uuid: str, template: Template) -> Preview:
    current = Current(context, locked.existing_rows(uuid))
    plan = _plan_upgrade(current, template, None, None)
    before, after, replaced = current.record, plan.record, current.check(plan)
    in_order = (after.control_plane, *after.workers)
    return Preview(
        before,
        after,
        preview.differences(before, after, template),
        [group for group in in_order if group.topology_name in replaced],
        preflight.needs(before, after, replaced),
    )


def resize(
    context: Any, row: ClusterRow, group_uuid: str, count: int, nodes_to_remove: Sequence[str] = ()
) -> Writes:
    with change.begin(context, row, "resize") as pending:
        before = pending.current.record
        group = groups.existing(before, group_uuid)
        observed = Observed(cluster=None)
        if resizing.needs_machines(before, group, nodes_to_remove):
            observed = observe.fresh(before.namespace, before.name)
        after = resizing.plan(before, group, count, observed)
        doomed = resizing.chosen(group, count, nodes_to_remove, observed) if nodes_to_remove else ()
        if after != before:
            after = pending.with_working_credential(after)
        if doomed:
            _mark(before, group, set(doomed), observed)
        return pending.commit(Plan(after))


def create_group(context: Any, row: ClusterRow, group_row: GroupRow) -> Writes:
    parent_image = store.template(row.cluster_template_id).image_id
    with change.begin(context, row, "node group create") as pending:
        current = pending.current
        # Magnum may deliver a request twice, or after the one that deletes the group.
        if current.record.group(group_row.uuid) or not current.rows.group(group_row.uuid):
            return Writes()
        addition = groups.Addition(current.record, group_row, row, parent_image)
        inventory = current.survey(addition.query())
        after = pending.with_working_credential(
            spellings.resolve(addition.plan(inventory), inventory)
        )
        return pending.commit(Plan(after, inventory=inventory))


def update_group(context: Any, row: ClusterRow, group_uuid: str, patch: Columns) -> Writes:
    with change.begin(context, row, "node group update") as pending:
        before = pending.current.record
        old = groups.existing(before, group_uuid)
        after = groups.update(before, old, patch)
        new = groups.existing(after, group_uuid)
        # A kubelet registers its labels and taints only once, so new ones need new nodes.
        if (old.node_labels, old.node_taints) == (new.node_labels, new.node_taints):
            return pending.commit(Plan(after))
        inventory = pending.current.survey(Query())
        after = pending.with_working_credential(after)
        return pending.commit(Plan(after, rebuild=[group_uuid], inventory=inventory))


def delete_group(context: Any, row: ClusterRow, group_uuid: str) -> Writes:
    with change.begin(context, row, "node group delete") as pending:
        before = pending.current.record
        if before.group(group_uuid):
            after = pending.with_working_credential(groups.remove(before, group_uuid))
            return pending.commit(Plan(after))
        if not before.is_leaving(group_uuid):
            pending.held.write(Writes(destroy=(group_uuid,)))
        return Writes()


def rotate_credential(context: Any, row: ClusterRow) -> Writes:
    with change.begin(context, row, "credential rotation", tries_credential=False) as pending:
        after = credentials.rotate(context, pending.current.record)
        return pending.commit(Plan(after))


def _plan_upgrade(
    current: Current, template: Template, batch_size: int | None, group_uuid: str | None
) -> Plan:
    before = current.record
    group = groups.existing(before, group_uuid) if group_uuid else None
    if group and not group.is_default:
        plan = _plan_group_upgrade(current, group, template)
        named = [group.uuid]
    else:
        same = template.uuid == before.template_id
        plan = Plan(before) if same else _plan_cluster_upgrade(current, template)
        named = [group.uuid for group in before.groups]
    after = upgrading.with_batch_size(plan.record, named, batch_size)
    if plan.inventory:
        after = resizing.keeping_sizes(before, after, current.observe())
    return replace(plan, record=after)


def _plan_cluster_upgrade(current: Current, template: Template) -> Plan:
    before = current.record
    upgrade = upgrading.ClusterUpgrade(before, store.template(before.template_id), template)
    query = upgrade.query()
    inventory, observed = together(lambda: current.survey(query), current.observe)
    after = upgrade.plan(label_options.site_defaults(), inventory, observed)
    after = spellings.resolve(after, inventory)
    after = replace(after, addons=addons.choose(after, before, inventory, addon_options.site()))
    rebuild = [group.uuid for group in after.groups if not after.holds(group)]
    return Plan(after, rebuild, rebase=True, inventory=inventory)


def _plan_group_upgrade(current: Current, group: Group, template: Template) -> Plan:
    query = upgrading.group_query(current.record, group)
    inventory, _ = together(lambda: current.survey(query), current.observe)
    after = upgrading.plan_group(current.record, group, template, inventory)
    return Plan(spellings.resolve(after, inventory), [group.uuid], inventory=inventory)


def _mark(record: Record, group: Group, doomed: set[str], observed: Observed) -> None:
    """A mark alone removes nothing. One that a lost request has left must not count now."""
    for machine in observed.machines_of(group.topology_name):
        if machine.marked_for_deletion != (machine.name in doomed):
            mark = {names.DELETE_FIRST_ANNOTATION: "yes" if machine.name in doomed else None}
            patch = {"metadata": {"annotations": mark}}
            client.connect().patch(kinds.MACHINE, record.namespace, machine.name, patch)
