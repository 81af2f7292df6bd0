"""What a cluster has in the cloud that the OpenStack provider does not delete.

The cloud controller and Cinder CSI are told Magnum's uuid as their cluster's name, and write it
on what they make. Everything here is matched on both that and the project.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from magnum_capi_driver.cloud import floating_ips, server_groups
from magnum_capi_driver.cloud.access import CINDER, NEUTRON, NOVA, OCTAVIA, Access, as_service
from magnum_capi_driver.cloud.service import Denied
from magnum_capi_driver.model.kinds import Json


@dataclass(frozen=True)
class Remain:
    description: str
    remove: Callable[[], None] | None  # unset while the cloud is working on it
    lingers: bool = False  # its removal is accepted at once and done later


def load_balancers(access: Access, uuid: str) -> list[Remain]:
    if not access.has(OCTAVIA):
        return []
    try:
        found = access.service(OCTAVIA).list(
            "lbaas/loadbalancers", "loadbalancers", project_id=access.project_id
        )
    except Denied as error:
        # A credential that may not list them may not make them either, but an earlier one might.
        if error.status != 403 or access.token.project_id != access.project_id:
            raise
        return load_balancers(as_service(access.project_id), uuid)
    return [
        Remain(
            f"load balancer {each['id']} ({each['provisioning_status']})",
            None
            if each["provisioning_status"].startswith("PENDING_")
            else partial(_remove_load_balancer, access, uuid, each),
            lingers=True,
        )
        for each in found
        if _made_by(uuid, "Kubernetes ", each["description"])
        and each["provisioning_status"] != "DELETED"
    ]


def _remove_load_balancer(access: Access, uuid: str, balancer: Json) -> None:
    # The address goes first: afterwards it would look like one that the user chose to keep.
    if balancer["vip_port_id"]:
        for address in floating_ips.find(access, port_id=balancer["vip_port_id"]):
            if _made_by(uuid, "Floating IP for Kubernetes ", address.description):
                floating_ips.release(access, address)
    access.service(OCTAVIA).delete(f"lbaas/loadbalancers/{balancer['id']}", cascade="true")


def security_groups(access: Access, uuid: str) -> list[Remain]:
    """The cloud controller makes one for each Service, if it manages security groups."""
    neutron = access.service(NEUTRON)
    found = neutron.list(
        "security-groups",
        "security_groups",
        project_id=access.project_id,
        fields=["id", "description"],
    )
    return [
        Remain(
            f"security group {each['id']}", partial(neutron.delete, f"security-groups/{each['id']}")
        )
        for each in found
        if _made_by(uuid, "Security Group ", each["description"])
    ]


def api_address(access: Access, uuid: str) -> list[Remain]:
    return [
        Remain(f"floating IP {each.address}", partial(floating_ips.release, access, each))
        for each in floating_ips.allocated_for(access, uuid)
    ]


def groups(access: Access, cluster_name: str) -> list[Remain]:
    return [
        Remain(f"server group {id}", partial(server_groups.delete, access, id))
        for id in server_groups.find(access, cluster_name)
    ]


def volumes(access: Access, uuid: str) -> list[Remain]:
    if not access.has(CINDER):
        return []
    cinder, mark = access.service(CINDER), {"cinder.csi.openstack.org/cluster": uuid}
    own = access.token.project_id == access.project_id
    scope = {} if own else {"all_tenants": "True", "project_id": access.project_id}
    found = cinder.list("volumes/detail", "volumes", metadata=json.dumps(mark), **scope)
    return [
        Remain(
            f"volume {each['id']} ({each['status']})",
            None
            if each["status"] == "deleting"
            else partial(cinder.delete, f"volumes/{each['id']}"),
            lingers=True,
        )
        for each in found
        # A site can switch the filter off.
        if mark.items() <= each["metadata"].items()
    ]


def of_provider(access: Access, cluster_name: str) -> list[str]:
    """Describe what the provider has made, for an operator who has to delete it by hand."""
    project = {"project_id": access.project_id}
    neutron = access.service(NEUTRON)
    found = {
        "server": access.service(NOVA).list("servers", "servers", all_tenants="True", **project),
        "network": neutron.list("networks", "networks", **project),
        "router": neutron.list("routers", "routers", **project),
        "port": neutron.list("ports", "ports", **project),
        "security group": neutron.list("security-groups", "security_groups", **project),
    }
    if access.has(OCTAVIA):
        octavia = access.service(OCTAVIA)
        found["load balancer"] = octavia.list("lbaas/loadbalancers", "loadbalancers", **project)
    if access.has(CINDER):
        cinder = access.service(CINDER)
        found["volume"] = cinder.list("volumes", "volumes", all_tenants="True", **project)
    named = [
        f"{noun} {each['id']} ({each['name']})"
        for noun, listed in found.items()
        for each in listed
        if cluster_name in (each["name"] or "")
    ]
    addresses = floating_ips.find(access)
    return named + [f"floating IP {a.address}" for a in addresses if cluster_name in a.description]


def _made_by(uuid: str, opening: str, description: str | None) -> bool:
    """The Octavia ingress controller words it alike, and may add a version."""
    pattern = f"{opening}.+ (from|in) cluster {uuid}(, version: .*)?"
    return bool(re.fullmatch(pattern, description or "", re.IGNORECASE))
