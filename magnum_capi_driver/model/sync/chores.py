"""The steps that follow a commit. They derive from the record, so no crash can lose one."""

from dataclasses import dataclass, replace

from magnum_capi_driver.model import addons, names, network, placement
from magnum_capi_driver.model.observed import Machine, Observed
from magnum_capi_driver.model.plans.resize import current_size
from magnum_capi_driver.model.progress import Progress
from magnum_capi_driver.model.record import Operation, Record


@dataclass(frozen=True)
class Scale:
    pool: str
    replicas: int
    sized_at: int


@dataclass(frozen=True)
class Chores:
    apply_addons: bool = False
    hand_over_address: bool = False
    scale: tuple[Scale, ...] = ()
    delete_machines: tuple[str, ...] = ()
    # Control plane machines made before this time are to be replaced.
    roll_control_plane_at: float | None = None
    revoke_credentials: bool = False
    sweep_server_groups: bool = False
    collect_classes: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())


def due(
    record: Record, observed: Observed, progress: Progress | None, retry_before: float
) -> Chores:
    chores = Chores(
        apply_addons=addons.due(record, observed),
        hand_over_address=network.address_due(record, observed),
        scale=_scales(record, observed),
    )
    operation = record.operation
    if not (operation and progress):
        return chores
    misplaced = placement.misplaced(record, observed) if observed.pool(names.CONTROL_PLANE) else []
    return replace(
        chores,
        roll_control_plane_at=max((machine.created_at + 1 for machine in misplaced), default=None),
        delete_machines=tuple(
            machine.name
            for machine in observed.machines
            if _is_hopeless(machine, operation, observed, retry_before)
        ),
        revoke_credentials=bool(operation.retired_credentials)
        and not (chores.apply_addons or addons.obstacles(record, observed)),
        sweep_server_groups=operation.retires_server_groups and progress.complete,
        collect_classes=operation.retires_class and progress.complete,
    )


def after(record: Record, observed: Observed, progress: Progress | None, chores: Chores) -> Record:
    """Return the record as it is once the chores are done."""
    operation = _remaining(record.operation, progress, chores)
    if operation != record.operation:
        record = replace(record, operation=operation)
    # A group that the operation waits for keeps its count, or a busy autoscaler would prolong it.
    awaited = operation.groups if operation else ()
    for group in record.workers:
        if group.bounds and group.uuid not in awaited:
            size = group.bounds.clamp(current_size(group, observed))
            if size != group.count:
                record = record.with_group(replace(group, count=size))
    return record


def _remaining(
    operation: Operation | None, progress: Progress | None, chores: Chores
) -> Operation | None:
    if not (operation and progress):
        return operation
    if progress.complete and not (chores.apply_addons or chores.scale):
        return None
    return replace(
        operation,
        retired_credentials=() if chores.revoke_credentials else operation.retired_credentials,
        leaving=tuple(group for group in operation.leaving if group.uuid not in progress.gone),
    )


def _is_hopeless(
    machine: Machine, operation: Operation, observed: Observed, retry_before: float
) -> bool:
    if machine.node_name or machine.deleting:
        return False
    # Before an abandoned one reads as outdated, its replacement would be as broken.
    abandoned = machine.name in operation.abandoned_machines and not machine.up_to_date
    refused = machine.server_name in observed.given_up and machine.created_at < retry_before
    return abandoned or refused


def _scales(record: Record, observed: Observed) -> tuple[Scale, ...]:
    """An autoscaled group has no count in the topology: it is given its size once, directly."""
    scales = []
    for group in record.workers:
        if (
            group.bounds
            and not record.holds(group)
            and (pool := observed.pool(group.topology_name))
        ):
            replicas = group.bounds.clamp(current_size(group, observed))
            if replicas != pool.replicas or pool.sized_at < group.sized_at:
                scales.append(Scale(pool.name, replicas, group.sized_at))
    return tuple(scales)
