"""A cluster's network and its API's address: what they are at create, and when that moves."""

from dataclasses import dataclass

from magnum_capi_driver.model import names
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory, Subnet, pick
from magnum_capi_driver.model.labels import Settings
from magnum_capi_driver.model.labels import machines as labels
from magnum_capi_driver.model.observed import Machine, Observed
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.model.resources import Network
from magnum_capi_driver.model.rows import ClusterRow, Template


def resolve(
    row: ClusterRow, template: Template, settings: Settings, inventory: Inventory
) -> Network:
    floating_ip = _wants_floating_ip(row, settings)
    if not (floating_ip or row.master_lb_enabled):
        raise Refusal(
            "The API would have no address, with neither a load balancer nor a floating IP: "
            "use --master-lb-enabled, or set the label master_lb_floating_ip_enabled to true"
        )
    if row.master_lb_enabled and not inventory.has_load_balancers:
        raise Refusal("This cloud has no load balancer service: use --master-lb-disabled")
    subnet = _subnet(row, inventory)
    if floating_ip and subnet and subnet.routed is False:
        raise Refusal(
            "The subnet has no router, so a floating IP cannot reach it: "
            "add it to a router that has an external gateway",
            f"It is {subnet.id}.",
        )
    external_id = _external_network(template, inventory, needed=floating_ip or subnet is None)
    if floating_ip and external_id is None:
        raise Refusal(
            "The project sees no external network to take a floating IP from: "
            "use --master-lb-enabled with --floating-ip-disabled"
        )
    address = settings[labels.API_SERVER_FLOATING_IP]
    if address:
        _check_free(address, inventory)
    return Network(
        driver=template.network_driver,
        load_balancer=row.master_lb_enabled,
        floating_ip=floating_ip,
        external_network_id=external_id,
        network_id=subnet.network_id if subnet else None,
        subnet_id=subnet.id if subnet else None,
        subnet_cidr=subnet.cidr if subnet else settings[labels.FIXED_SUBNET_CIDR],
        api_floating_ip=address,
    )


def _wants_floating_ip(row: ClusterRow, settings: Settings) -> bool:
    label = settings[labels.MASTER_LB_FLOATING_IP_ENABLED]
    named = bool(settings[labels.API_SERVER_FLOATING_IP])
    if named and label is False:
        raise Refusal(
            "The label api_server_floating_ip names an address, but "
            "master_lb_floating_ip_enabled is false: drop one of them"
        )
    return (named or row.floating_ip_enabled) if label is None else label


def _subnet(row: ClusterRow, inventory: Inventory) -> Subnet | None:
    network_id = inventory.network_id(row.fixed_network) if row.fixed_network else None
    if row.fixed_subnet:
        entry = pick("subnet", row.fixed_subnet, inventory.subnets)
        if network_id not in (None, entry.value.network_id):
            raise Refusal(
                "The subnet belongs to another network: name a subnet of the fixed network",
                f"They are {row.fixed_subnet!r} and {row.fixed_network!r}.",
            )
        if not entry.usable:
            raise Refusal("The subnet is not IPv4: name one that is", f"It is {entry.name!r}.")
        return entry.value
    if network_id is None:
        return None
    found = [e.value for e in inventory.subnets if e.usable and e.value.network_id == network_id]
    if not found:
        raise Refusal("The fixed network has no IPv4 subnet: add one", f"It is {network_id}.")
    if len(found) > 1:
        raise Refusal("The fixed network has several subnets: name one with --fixed-subnet")
    return found[0]


def _external_network(template: Template, inventory: Inventory, needed: bool) -> str | None:
    if template.external_network_id:
        return pick(
            "external network", template.external_network_id, inventory.external_networks
        ).id
    found = [e for e in inventory.external_networks if e.value] or inventory.external_networks
    if len(found) > 1 and needed:
        raise Refusal(
            "The cloud has several external networks: name one in the template's --external-network"
        )
    return found[0].id if len(found) == 1 else None


def _check_free(address: str, inventory: Inventory) -> None:
    if inventory.floating_ips is None:
        return
    found = next((each for each in inventory.floating_ips if each.address == address), None)
    if found is None:
        raise Refusal(
            "The address in api_server_floating_ip is not one of the project's floating IPs: "
            "allocate it first, or drop the label",
            f"It is {address}.",
        )
    if found.port_id:
        raise Refusal(
            "The address in api_server_floating_ip is in use: detach it, or name a free one",
            f"{address} is on port {found.port_id}.",
        )


@dataclass(frozen=True)
class Handover:
    successor: Machine | None  # where the address goes, before any machine is let go
    released: tuple[Machine, ...]


def address_due(record: Record, observed: Observed) -> bool:
    return any(machine.waits_for_address_handover for machine in observed.machines)


def handover(
    record: Record, observed: Observed, holder: str | None, now: float, patience: float
) -> Handover:
    """Decide for the machines that wait on our hook. `holder` is the server that has the address.

    Cluster API adds no control-plane machine while one is being deleted. So the holder may wait
    only for a successor that already exists, and outside an operation not for ever.
    """
    machines = observed.machines_of(names.CONTROL_PLANE)
    waiting = tuple(each for each in observed.machines if each.waits_for_address_handover)
    staying = [each for each in machines if not each.deleting]
    leaving = {each.server_id for each in machines if each.deleting}
    if holder is not None and holder not in leaving:
        return Handover(None, waiting)
    if healthy := [each for each in staying if each.ready and each.server_id]:
        return Handover(max(healthy, key=lambda each: (each.up_to_date, each.created_at)), waiting)
    if holder and any(record.operation or now - each.created_at < patience for each in staying):
        return Handover(None, tuple(each for each in waiting if each.server_id != holder))
    return Handover(None, waiting)
