"""Turning a planned record into the next revision, with its operation in flight."""

from collections.abc import Collection
from dataclasses import replace

from magnum_capi_driver.model import names
from magnum_capi_driver.model.record import Leaving, Operation, Record


def begin_create(record: Record, now: float, timeout_minutes: int | None) -> Record:
    operation = Operation(
        name="create",
        started_at=now,
        creating=True,
        timeout_minutes=timeout_minutes or None,
        groups=tuple(group.uuid for group in record.groups),
        replaces_control_plane=True,
    )
    return replace(record, revision=1, operation=operation)


def begin(
    name: str,
    before: Record,
    after: Record,
    now: float,
    replaced: Collection[str] = (),
    abandoned: Collection[str] = (),
    rebased: bool = False,
) -> Record:
    """Add the change to what is already in flight, so that one completion covers all."""
    open_ = before.operation or Operation(name=name, started_at=now)
    changed = [
        group.uuid
        for group in after.groups
        if not after.holds(group)
        and (group != before.group(group.uuid) or group.topology_name in replaced)
    ]
    leaving = [
        Leaving(uuid=group.uuid, name=group.name, topology_name=group.topology_name)
        for group in before.groups
        if not after.group(group.uuid)
    ]
    retired = [before.credential] if before.credential not in (None, after.credential) else []
    operation = replace(
        open_,
        name=name,
        # Create's --timeout runs on, unless an upgrade starts the machines afresh.
        started_at=open_.started_at if open_.creating and not replaced else now,
        groups=tuple(g.uuid for g in after.groups if g.uuid in (*open_.groups, *changed)),
        replaces_control_plane=open_.replaces_control_plane or names.CONTROL_PLANE in replaced,
        leaving=(*open_.leaving, *leaving),
        retires_server_groups=open_.retires_server_groups
        or bool(_server_groups(before) - _server_groups(after)),
        retires_class=open_.retires_class or rebased,
        retired_credentials=(*open_.retired_credentials, *filter(None, retired)),
        abandoned_machines=tuple(sorted({*open_.abandoned_machines, *abandoned})),
    )
    revision = before.revision + 1
    groups = tuple(
        replace(group, updated=True)
        if group.uuid in changed and before.group(group.uuid) and not open_.creating
        else group
        for group in after.groups
    )
    return replace(
        after,
        revision=revision,
        groups=groups,
        operation=operation,
        updated=not open_.creating,
        addons_revision=revision
        if _addon_inputs(before) != _addon_inputs(after)
        else before.addons_revision,
    )


def _server_groups(record: Record) -> set[str]:
    return {group.server_group_id for group in record.groups if group.server_group_id}


def _addon_inputs(record: Record) -> tuple[object, ...]:
    autoscaled = any(group.bounds for group in record.groups)
    return (record.template_id, record.addons, record.credential, record.access_digest, autoscaled)
