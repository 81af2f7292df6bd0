"""Rules that hold for a node group whichever request shapes it."""

import ipaddress
import re
from dataclasses import replace

from magnum_capi_driver.model import labels, sizes
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.labels import machines
from magnum_capi_driver.model.record import Bounds, Group, Record
from magnum_capi_driver.model.rows import Template

MAX_GROUPS = 100
MAX_GROUP_SIZE = 5000  # nodes that Kubernetes supports in one cluster
# In `own_fields`: the user gave the whole set of labels, so upgrades add no key.
WHOLE_LABELS = "labels"


def derive(record: Record, group: Group, before: Record | None, inventory: Inventory) -> Group:
    """Return the group with what its labels imply."""
    settings = labels.settings(record, group)
    policy = settings[machines.SERVER_GROUP_POLICIES]
    if policy != group.server_group_policy:
        group = replace(group, server_group_policy=policy, server_group_id=None)
    networks = settings[machines.EXTRA_NETWORK_NAMES]
    if not group.is_control_plane and networks != _resolved_networks(before, group.uuid):
        group = replace(group, extra_network_ids=tuple(map(inventory.network_id, networks)))
    return with_bounds(record, group)


def _resolved_networks(record: Record | None, uuid: str) -> tuple[str, ...] | None:
    """Return the names that the group's ids stand for. A held group has missed label changes."""
    group = record.group(uuid) if record else None
    if not (record and group) or record.holds(group):
        return None
    return labels.settings(record, group)[machines.EXTRA_NETWORK_NAMES]


def with_bounds(record: Record, group: Group) -> Group:
    settings = labels.settings(record, group)
    if group.is_control_plane or not settings[machines.AUTO_SCALING_ENABLED]:
        return replace(group, bounds=None, sized_at=0)
    maximum = group.max_count
    if maximum is None:
        maximum = settings[machines.MAX_NODE_COUNT]
    if maximum is None:
        maximum = max(group.count, group.min_count + 1, group.bounds.maximum if group.bounds else 0)
    if maximum < group.min_count:
        raise Refusal(
            f"The node group's minimum ({group.min_count}) is above its maximum ({maximum}): "
            "change min_node_count or max_node_count",
            f"The group is {group.name}.",
        )
    bounds = Bounds(minimum=group.min_count, maximum=maximum)
    return replace(group, bounds=bounds, count=bounds.clamp(group.count))


def sized(record: Record, group: Group, count: int, revision: int) -> Group:
    """Return the group with the count that a request names."""
    if count > MAX_GROUP_SIZE:
        raise Refusal(f"A node group can have at most {MAX_GROUP_SIZE} nodes: ask for fewer")
    _check_addresses(record, group, count)
    if group.is_control_plane:
        sizes.check_control_plane(count, record.network.load_balancer)
    group = with_bounds(record, replace(group, count=count))
    if not group.bounds:
        return group
    if count > group.bounds.maximum:
        raise Refusal(
            f"The node count ({count}) is above the autoscaler's maximum "
            f"({group.bounds.maximum}): ask for fewer, or raise max_node_count"
        )
    return replace(group, sized_at=revision)


def _check_addresses(record: Record, group: Group, count: int) -> None:
    stored, subnet = record.group(group.uuid), record.network.subnet_cidr
    if not subnet or (stored and count <= stored.count):
        return
    nodes = count + sum(other.count for other in record.groups if other is not stored)
    # The first and the last address are no host's.
    if nodes > (addresses := ipaddress.ip_network(subnet).num_addresses - 2):
        raise Refusal(
            f"The nodes' subnet has {addresses} addresses, too few for {nodes} nodes: "
            "ask for fewer, or create a cluster with a larger subnet or fixed_subnet_cidr",
            f"It is {subnet}.",
        )


def dns_nameservers(template: Template) -> tuple[str, ...]:
    typed = re.findall(r"[^,\s]+", template.dns_nameserver or "")
    try:
        return tuple(dict.fromkeys(str(ipaddress.ip_address(text)) for text in typed))
    except ValueError:
        raise Refusal(
            "The template's dns_nameserver is not a list of IP addresses: correct it",
            f"It is {template.dns_nameserver!r}.",
        ) from None


def check_template(template: Template) -> None:
    if not template.is_ours:
        raise Refusal(
            "The template belongs to another driver: choose one of the cluster's own driver",
            f"Its driver is {template.driver or 'chosen by its image'}.",
        )
    if template.tls_disabled:
        raise Refusal("The API always uses TLS: use a template without --tls-disabled")
