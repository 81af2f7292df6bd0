"""The OpenStackCluster: network, security groups, API address and control plane zones."""

import ipaddress
from itertools import combinations

from magnum_capi_driver.model import names, placement
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Label, Settings, addons, machines, settings
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.topology.shapes import present

_ZONE_FIELDS = ("controlPlaneAvailabilityZones", "controlPlaneOmitAvailabilityZone")


def pod_range_label(record: Record) -> Label[str]:
    is_cilium = record.network.driver == "cilium"
    return machines.CILIUM_IPV4POOL if is_cilium else machines.CALICO_IPV4POOL


def cluster_network(record: Record) -> Json:
    chosen = settings(record)
    pods, services = pod_range_label(record), machines.SERVICE_CLUSTER_IP_RANGE
    ranges = {pods.name: chosen[pods], services.name: chosen[services]}
    ranges["the nodes' subnet"] = _node_range(record, chosen)
    for (first, a), (second, b) in combinations(ranges.items(), 2):
        if ipaddress.ip_network(a).overlaps(ipaddress.ip_network(b)):
            raise Refusal(
                f"The range of {first} overlaps {second}: set the label {first} to a free range",
                f"They are {a} and {b}.",
            )
    return {
        "pods": {"cidrBlocks": [chosen[pods]]},
        "services": {"cidrBlocks": [chosen[services]]},
        "serviceDomain": chosen[machines.DNS_CLUSTER_DOMAIN],
    }


def spec(record: Record, stored: Json | None) -> Json:
    """Return the spec. What the provider lets nobody change keeps its stored form."""
    chosen = settings(record)
    fixed = stored or _fixed(record, chosen)
    result = {name: value for name, value in fixed.items() if name not in _ZONE_FIELDS}

    zones = placement.control_plane_zones(record)
    # Left alone, the provider spreads over every zone, also those that lack the flavor.
    result |= present(
        controlPlaneAvailabilityZones=list(zones), controlPlaneOmitAvailabilityZone=not zones
    )
    result["managedSecurityGroups"] = _security_groups(record, chosen)
    if "managedSubnets" in fixed:
        servers = list(record.dns_nameservers)
        result["managedSubnets"] = [
            _with(subnet, "dnsNameservers", servers) for subnet in fixed["managedSubnets"]
        ]
    balancer, allowed = fixed.get("apiServerLoadBalancer"), _allowed_ranges(chosen, fixed)
    if balancer:
        result["apiServerLoadBalancer"] = _with(balancer, "allowedCIDRs", allowed)
    return result


def _fixed(record: Record, chosen: Settings) -> Json:
    network = record.network
    balancer = present(
        enabled=True,
        provider=chosen[addons.OCTAVIA_PROVIDER],
        flavor=chosen[machines.API_SERVER_LB_FLAVOR],
        availabilityZone=chosen[machines.API_SERVER_LB_AVAILABILITY_ZONE],
    )
    return present(
        identityRef={"name": names.cloud_secret(record.name), "cloudName": "openstack"},
        externalNetwork=present(id=network.external_network_id),
        disableExternalNetwork=not network.external_network_id,
        network=present(id=network.network_id),
        subnets=network.subnet_id and [{"id": network.subnet_id}],
        managedSubnets=not network.network_id and [{"cidr": _node_range(record, chosen)}],
        apiServerLoadBalancer=network.load_balancer and balancer,
        apiServerFloatingIP=network.floating_ip and network.api_floating_ip,
        disableAPIServerFloatingIP=not network.floating_ip,
    )


def _node_range(record: Record, chosen: Settings) -> str:
    return record.network.subnet_cidr or chosen[machines.FIXED_SUBNET_CIDR]


def _allowed_ranges(chosen: Settings, fixed: Json) -> list[str]:
    allowed = chosen[machines.API_MASTER_LB_ALLOWED_CIDRS]
    balancer = fixed.get("apiServerLoadBalancer")
    # The provider would drop the ranges and leave the API open.
    if allowed and (not balancer or balancer.get("provider") == "ovn"):
        raise Refusal(
            "Only an amphora load balancer can enforce the label api_master_lb_allowed_cidrs, "
            "and this cluster's API has none: drop the label, or create a cluster with one"
        )
    return list(allowed)


def _security_groups(record: Record, chosen: Settings) -> Json:
    """The provider opens NodePorts to the nodes' subnet, where amphorae live.

    Under ovn the cloud controller opens each Service's own, so that its source ranges hold.
    """
    subnet = _node_range(record, chosen)
    ssh = {
        "name": "ssh",
        "direction": "ingress",
        "etherType": f"IPv{ipaddress.ip_network(subnet).version}",
        "protocol": "tcp",
        "portRangeMin": 22,
        "portRangeMax": 22,
        "remoteIPPrefix": subnet,
    }
    return present(
        allowAllInClusterTraffic=True, allNodesSecurityGroupRules=record.keypair and [ssh]
    )


def _with(stored: Json, name: str, items: list[str]) -> Json:
    return {key: value for key, value in stored.items() if key != name} | present(**{name: items})
