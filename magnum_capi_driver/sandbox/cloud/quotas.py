"""Each project's limits and what counts against them."""

from typing import NamedTuple

from .store import Cloud


class Quota(NamedTuple):
    default: int
    kind: str
    summed_field: str = ""


QUOTAS = {
    "instances": Quota(10_000, "servers"),
    "cores": Quota(100_000, "servers", "vcpus"),
    "ram": Quota(200_000_000, "servers", "ram"),
    "server_groups": Quota(10_000, "server_groups"),
    "server_group_members": Quota(1000, "servers"),
    "volumes": Quota(10_000, "volumes"),
    "gigabytes": Quota(1_000_000, "volumes", "size"),
    "floatingip": Quota(10_000, "floatingips"),
    "network": Quota(10_000, "networks"),
    "subnet": Quota(10_000, "subnets"),
    "router": Quota(10_000, "routers"),
    "port": Quota(100_000, "ports"),
    "security_group": Quota(10_000, "security_groups"),
    "security_group_rule": Quota(100_000, "security_group_rules"),
    "loadbalancer": Quota(-1, "loadbalancers"),
}


def limit(cloud: Cloud, project_id: str, name: str) -> int:
    return cloud.quotas[project_id].get(name, QUOTAS[name].default)


def used(cloud: Cloud, project_id: str, name: str) -> int:
    quota = QUOTAS[name]
    items = cloud[quota.kind].where(project_id=project_id)
    return sum(item[quota.summed_field] for item in items) if quota.summed_field else len(items)


def exceeded(cloud: Cloud, project_id: str, **wanted: int) -> list[str]:
    """The quotas that have no room for the wanted amounts."""
    return [
        name
        for name, amount in wanted.items()
        if 0 <= limit(cloud, project_id, name) < used(cloud, project_id, name) + amount
    ]
