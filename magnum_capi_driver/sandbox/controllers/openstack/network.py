"""A cluster's network, router, security groups and floating IP."""

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.objects import dig, name, namespace, pick
from magnum_capi_driver.sandbox.controllers.openstack.cloud import Cloud, CloudError

SECURITY_GROUPS = {"controlPlaneSecurityGroup": "controlplane", "workerSecurityGroup": "worker"}


def identity(resource: Json) -> Json:
    return pick(resource, ("id", "name"))


class Network:
    """Each step notes what it found in `status`, also when a later step fails."""

    def __init__(self, cloud: Cloud, cluster: Json, infrastructure: Json) -> None:
        self.cloud = cloud
        self.spec: Json = infrastructure["spec"]
        self.status: Json = dict(infrastructure.get("status", {}))
        self.cluster = f"{namespace(cluster)}-{name(cluster)}"
        self.name = f"k8s-clusterapi-cluster-{self.cluster}"
        self.description = f"Created by cluster-api-provider-openstack cluster {self.cluster}"
        self._port_prefix = name(infrastructure)

    @property
    def wants_floating_ip(self) -> bool:
        switches = ("disableAPIServerFloatingIP", "disableExternalNetwork")
        return not any(self.spec.get(switch) for switch in switches)

    def find_external(self) -> None:
        if self.spec.get("disableExternalNetwork"):
            return
        parameter = self.spec.get("externalNetwork", {"filter": {}})
        found = self.cloud.resolve("networks", parameter, **{"router:external": True})
        self.status["externalNetwork"] = identity(found)

    def ensure_network(self) -> None:
        if self.spec.get("managedSubnets"):
            network = self._ensure("networks", self.name)
            self.status["network"] = identity(network) | pick(
                self.status.get("network", {}), ["subnets"]
            )
            subnets = [self._ensure_subnet(network["id"], self.spec["managedSubnets"][0])]
        else:
            network, subnets = self._existing()
        listed = [pick(subnet, ("id", "name", "cidr")) for subnet in subnets]
        self.status["network"] = identity(network) | {"subnets": listed}

    def ensure_router(self) -> None:
        external = dig(self.status, "externalNetwork.id")
        if not (self.spec.get("managedSubnets") and external):
            return
        if "router" in self.spec:
            router = self.cloud.resolve("routers", self.spec["router"])
        else:
            gateway = {"network_id": external}
            router = self._ensure("routers", self.name, external_gateway_info=gateway)
        self.status["router"] = identity(router)
        if not self._interfaces(router["id"]):
            subnet = {"subnet_id": self.status["network"]["subnets"][0]["id"]}
            self.cloud.request("PUT", f"routers/{router['id']}/add_router_interface", subnet)

    def ensure_security_groups(self) -> None:
        """No packets flow, so the groups have no rules."""
        if "managedSecurityGroups" in self.spec:
            for key, role in SECURITY_GROUPS.items():
                self.status[key] = identity(self._ensure("security-groups", self._group(role)))

    def floating_ip(self, address: str | None) -> Json:
        """Find an address, or else ask for it, which normally takes an administrator."""
        if "externalNetwork" not in self.status:
            raise CloudError("external network not found")
        if address and (found := self.cloud.find("floatingips", floating_ip_address=address)):
            return found[0]
        return self.cloud.create(
            "floatingips",
            floating_network_id=self.status["externalNetwork"]["id"],
            floating_ip_address=address,
            description=self.description,
        )

    def delete_router(self) -> None:
        if not self.spec.get("managedSubnets"):
            return
        if "router" in self.status and self.cloud.find("routers", id=self.status["router"]["id"]):
            router_id = self.status["router"]["id"]
            for port in self._interfaces(router_id):
                subnet = {"subnet_id": port["fixed_ips"][0]["subnet_id"]}
                self.cloud.request("PUT", f"routers/{router_id}/remove_router_interface", subnet)
        self.cloud.delete_named("routers", self.name)

    def delete_network(self) -> None:
        if self.spec.get("managedSubnets"):
            for network in self.cloud.find("networks", name=self.name):
                for port in self.cloud.find("ports", network_id=network["id"]):
                    if port["name"].startswith(self._port_prefix):
                        self.cloud.delete("ports", port["id"])
                self.cloud.delete("networks", network["id"])

    def delete_security_groups(self) -> None:
        for role in SECURITY_GROUPS.values():
            self.cloud.delete_named("security-groups", self._group(role))

    def _ensure(self, path: str, called: str, **fields: object) -> Json:
        return self.cloud.ensure(path, called, description=self.description, **fields)

    def _ensure_subnet(self, network_id: str, wanted: Json) -> Json:
        servers = wanted.get("dnsNameservers", [])
        fields = {"network_id": network_id, "ip_version": 4, "cidr": wanted["cidr"]}
        subnet = self._ensure("subnets", self.name, dns_nameservers=servers, **fields)
        if subnet["dns_nameservers"] != servers:
            self.cloud.update("subnets", subnet["id"], dns_nameservers=servers)
        return subnet

    def _existing(self) -> tuple[Json, list[Json]]:
        network = (
            self.cloud.resolve("networks", self.spec["network"]) if "network" in self.spec else {}
        )
        inside = {"network_id": network["id"]} if network else {}
        subnets = [self.cloud.resolve("subnets", s, **inside) for s in self.spec.get("subnets", [])]
        if network and not subnets:
            subnets = self.cloud.find("subnets", **inside)
        if len(subnets) not in (1, 2):
            raise CloudError(f"found {len(subnets)} subnets, and one or two are needed")
        return network or self.cloud.get("networks", subnets[0]["network_id"]), subnets

    def _interfaces(self, router_id: str) -> list[Json]:
        return self.cloud.find(
            "ports", device_id=router_id, network_id=self.status["network"]["id"]
        )

    def _group(self, role: str) -> str:
        return f"k8s-cluster-{self.cluster}-secgroup-{role}"
