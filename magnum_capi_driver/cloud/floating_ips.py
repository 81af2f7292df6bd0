"""Floating IPs. The description tells who allocated one."""

from magnum_capi_driver.cloud.access import NEUTRON, Access
from magnum_capi_driver.cloud.service import Denied
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import FloatingIp
from magnum_capi_driver.model.kinds import Json


def find(access: Access, **filters: str) -> list[FloatingIp]:
    found = access.service(NEUTRON).list(
        "floatingips", "floatingips", project_id=access.project_id, **filters
    )
    return [_read(each) for each in found]


def allocated_for(access: Access, uuid: str) -> list[FloatingIp]:
    # Neutron may ignore a filter that it does not know, and these get released.
    ours = _description(uuid)
    return [each for each in find(access, description=ours) if each.description == ours]


def allocate(access: Access, uuid: str, network_id: str) -> FloatingIp:
    body = {"floating_network_id": network_id, "description": _description(uuid)}
    try:
        return _read(
            access.service(NEUTRON).post("floatingips", {"floatingip": body})["floatingip"]
        )
    except Denied as error:
        raise Refusal(
            "Neutron refuses a floating IP for the API: raise the project's quota of them, "
            "or name a free one in the label api_server_floating_ip",
            str(error),
        ) from None


def server_of(access: Access, address: FloatingIp) -> str | None:
    found = access.service(NEUTRON).find(f"ports/{address.port_id}") if address.port_id else None
    return found["port"]["device_id"] if found else None


def move(access: Access, address: FloatingIp, server_id: str) -> bool:
    """Repoint it in one update, so that it is never free. False if the server has no port."""
    neutron = access.service(NEUTRON)
    # A control-plane server has one port: only workers join extra networks.
    ports = neutron.list("ports", "ports", device_id=server_id, project_id=access.project_id)
    if ports:
        neutron.put(f"floatingips/{address.id}", {"floatingip": {"port_id": ports[0]["id"]}})
    return bool(ports)


def release(access: Access, address: FloatingIp) -> None:
    access.service(NEUTRON).delete(f"floatingips/{address.id}")


def _description(uuid: str) -> str:
    return f"API address of Magnum cluster {uuid}"


def _read(found: Json) -> FloatingIp:
    return FloatingIp(
        id=found["id"],
        address=found["floating_ip_address"],
        network_id=found["floating_network_id"],
        port_id=found["port_id"],
        description=found.get("description") or "",
    )
