"""What a template cannot change once a cluster exists.

Admission lets most of these through, and the cluster then stops reconciling.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from magnum_capi_driver.model import labels
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Entry, Inventory, Query, matches
from magnum_capi_driver.model.labels.machines import MASTER_LB_FLOATING_IP_ENABLED
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.model.rows import Template


def with_networks(query: Query, old: Template, new: Template, kept: Collection[str]) -> Query:
    """Ask for the networks that the new template names otherwise: they may be the same ones."""
    changed = {field: getattr(new, field) for field in _changed(old, new, kept)}
    return replace(
        query,
        external_network=changed.get("external_network_id"),
        fixed_network=changed.get("fixed_network"),
        fixed_subnet=changed.get("fixed_subnet"),
    )


def check(
    before: Record,
    after: Record,
    old: Template,
    new: Template,
    kept: Collection[str],
    inventory: Inventory,
) -> None:
    network = before.network
    label = labels.settings(after)[MASTER_LB_FLOATING_IP_ENABLED]
    fits = {
        "network_driver": new.network_driver.strip().lower() == network.driver,
        "master_lb_enabled": new.master_lb_enabled == network.load_balancer,
        "floating_ip_enabled": label is not None or new.floating_ip_enabled == network.floating_ip,
        "external_network_id": _allows(
            new.external_network_id, network.external_network_id, inventory.external_networks
        ),
        "fixed_network": _allows(new.fixed_network, network.network_id, inventory.networks),
        "fixed_subnet": _allows(new.fixed_subnet, network.subnet_id, inventory.subnets),
    }
    for field in _changed(old, new, kept):
        if not fits[field]:
            raise Refusal(
                f"The field {field} cannot change once a cluster exists: "
                "use a template that has the cluster's value, or create a new cluster",
                f"It is {getattr(old, field)}, and would become {getattr(new, field)}.",
            )
    labels.check_frozen(before, after)


def _allows(ref: str | None, current: str | None, entries: Sequence[Entry[Any]]) -> bool:
    """A template that names no network leaves the choice to its clusters."""
    return not ref or current in [entry.id for entry in matches(ref, entries)]


def _changed(old: Template, new: Template, kept: Collection[str]) -> Iterator[str]:
    if old.network_driver != new.network_driver:
        yield "network_driver"
    for field in (
        "master_lb_enabled",
        "floating_ip_enabled",
        "external_network_id",
        "fixed_network",
        "fixed_subnet",
    ):
        if field not in kept and getattr(old, field) != getattr(new, field):
            yield field
