"""How much more of the project's quota a change takes at its peak."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass

from magnum_capi_driver.model import disks
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.record import Group, Record

_UNITS = {"ram": "MiB of RAM", "gigabytes": "GiB of volumes", "server_groups": "server groups"}


@dataclass(frozen=True, kw_only=True)
class Needs:
    """Named as the quotas are."""

    instances: int = 0
    cores: int = 0
    ram: int = 0  # MiB
    volumes: int = 0
    gigabytes: int = 0
    server_groups: int = 0


def needs(before: Record | None, after: Record, replaced: Collection[str]) -> Needs:
    """Each group makes a batch of new machines before it removes old ones.

    For a new version the groups roll in turn, control plane first, and otherwise all at once.
    """
    in_turn = before is not None and before.version != after.version
    held, peak = Counter[str](), Counter[str]()
    for group in (after.control_plane, *after.workers):
        old = before.group(group.uuid) if before else None
        new_size = _size(after, group)
        old_size = _size(before, old) if before and old else new_size
        old_count = old.count if old else 0
        # Pairs of how many old and new machines exist.
        if group.topology_name in replaced and old_count and group.count:
            kept, surge = min(old_count, group.count), _surge(group)
            steps = [(kept, surge), (min(kept, surge), group.count), (0, group.count)]
        else:
            steps, old_size = [(0, group.count)], new_size
        for name in new_size:
            extra = [(a - old_count) * old_size[name] + b * new_size[name] for a, b in steps]
            peak[name] = max(peak[name], held[name] + max(extra))
            held[name] += extra[-1] if in_turn else max(extra)
        peak["server_groups"] += bool(group.server_group_policy and not group.server_group_id)
    return Needs(**peak)


def _surge(group: Group) -> int:
    return 1 if group.is_control_plane else min(group.batch_size, group.count)


def check(
    before: Record | None, after: Record, replaced: Collection[str], inventory: Inventory
) -> None:
    _check_members(before, after, replaced, inventory)
    # Mid-operation the usage holds machines that are about to go, so nothing is certain.
    if before and before.operation:
        return
    short = [
        f"{amount} more {_UNITS.get(name, name)} with {max(quota.limit - quota.used, 0)} free"
        for name, amount in asdict(needs(before, after, replaced)).items()
        if amount and (quota := inventory.quotas.get(name)) and quota.used + amount > quota.limit
    ]
    if short:
        surge = ", as each new machine is made before an old one goes" if replaced else ""
        batches = any(
            _surge(group) > 1 for group in after.groups if group.topology_name in replaced
        )
        raise Refusal(
            f"The project's quota is too small for {' and '.join(short)}{surge}: "
            f"{'lower --max-batch-size, ' * batches}free some, or ask for more"
        )


def _check_members(
    before: Record | None, after: Record, replaced: Collection[str], inventory: Inventory
) -> None:
    quota = inventory.quotas.get("server_group_members")
    for group in after.groups:
        old = before.group(group.uuid) if before else None
        rolls = group.topology_name in replaced
        if not (quota and group.server_group_policy and group.count):
            continue
        if not rolls and old and group.count <= old.count:
            continue
        members = group.count + (_surge(group) if rolls and group.server_group_id else 0)
        if members > quota.limit:
            raise Refusal(
                f"The node group needs {members} servers in its server group, and the project's "
                f"quota allows {quota.limit}: ask for more server_group_members, "
                "or set the label server_group_policies to none",
                f"It is {group.name}.",
            )


def _size(record: Record, group: Group) -> dict[str, int]:
    volumes = disks.volumes(record, group).values()
    return {
        "instances": 1,
        "cores": group.flavor.vcpus,
        "ram": group.flavor.ram_mib,
        "volumes": len(volumes),
        "gigabytes": sum(volume.size_gib for volume in volumes),
    }
