"""What the driver itself makes in the cloud for a cluster: server groups and the API's address."""

from dataclasses import replace
from functools import partial

from magnum_capi_driver.cloud import floating_ips, server_groups
from magnum_capi_driver.cloud.access import Access
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.resources import Network
from magnum_capi_driver.operations import credentials
from magnum_capi_driver.operations.parallel import together


def allocate(access: Access, record: Record) -> Record:
    """Whatever an interrupted request has made is found again and used."""
    lacking = [g for g in record.groups if g.server_group_policy and not g.server_group_id]
    if not lacking and not _lacks_address(record.network):
        return record
    existing = server_groups.find(access, record.name) if lacking else {}
    ids = {name: id for id, name in existing.items()}

    def with_server_group(group: Group) -> Group:
        policy = str(group.server_group_policy)
        name = server_groups.name(record.name, group.topology_name, policy)
        id = ids.get(name) or server_groups.create(access, name, policy)
        return replace(group, server_group_id=id)

    network, *groups = together(
        partial(_with_address, access, record), *(partial(with_server_group, g) for g in lacking)
    )
    for group in groups:
        record = record.with_group(group)
    return replace(record, network=network)


def sweep_server_groups(record: Record) -> None:
    stored = credentials.read(record.namespace, record.name)
    access = credentials.unattended(stored, record.project_id)
    in_use = {group.server_group_id for group in record.groups}
    for id in server_groups.find(access, record.name).keys() - in_use:
        server_groups.delete(access, id)


def _lacks_address(network: Network) -> bool:
    return network.needs_handover and not network.api_floating_ip


def _with_address(access: Access, record: Record) -> Network:
    """The provider deletes an address that it allocated with the first machine that it replaces."""
    if not _lacks_address(record.network):
        return record.network
    found = floating_ips.allocated_for(access, record.uuid) or [
        floating_ips.allocate(access, record.uuid, str(record.network.external_network_id))
    ]
    return replace(record.network, api_floating_ip=found[0].address)
