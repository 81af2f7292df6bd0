"""The load balancer in front of a cluster's API servers."""

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.objects import dig
from magnum_capi_driver.sandbox.controllers.openstack.network import Network, identity

DEFAULT_PORT = 6443


class LoadBalancer:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._cloud = network.cloud
        self._spec: Json = network.spec.get("apiServerLoadBalancer", {})
        self._name = f"{network.name}-kubeapi"
        self.enabled = "apiServerLoadBalancer" in network.spec and self._spec.get("enabled", True)
        self.port: int = network.spec.get("apiServerPort", DEFAULT_PORT)
        self._ports = {
            f"{self._name}-{port}": port
            for port in (self.port, *self._spec.get("additionalPorts", []))
        }

    def ensure(self) -> str:
        """Return the address at which the API is reached."""
        network, cloud = self._network, self._cloud
        subnets = network.status["network"]["subnets"]
        own_subnets = [cloud.resolve("subnets", each) for each in self._spec.get("subnets", [])]
        balancer = cloud.ensure(
            "loadbalancers",
            self._name,
            description=network.description,
            vip_subnet_id=(own_subnets or subnets)[0]["id"],
            vip_address=network.spec.get("apiServerFixedIP"),
            availability_zone=self._spec.get("availabilityZone"),
            provider=self._known("providers", self._spec.get("provider")).get("name"),
            flavor_id=self._known("flavors", self._spec.get("flavor")).get("id"),
        )
        status = identity(balancer) | {"internalIP": balancer["vip_address"]}
        status["ip"] = dig(network.status, "apiServerLoadBalancer.ip", "")
        network.status["apiServerLoadBalancer"] = status
        if network.wants_floating_ip:
            address = network.floating_ip(status["ip"] or network.spec.get("apiServerFloatingIP"))
            status["ip"] = address["floating_ip_address"]
            if address["port_id"] != balancer["vip_port_id"]:
                cloud.update("floatingips", address["id"], port_id=balancer["vip_port_id"])
        if allowed := self._spec.get("allowedCIDRs", []):
            status["allowedCIDRs"] = allowed = sorted({*allowed, *(s["cidr"] for s in subnets)})
        for called, port in self._ports.items():
            self._ensure_listener(balancer, called, port, allowed)
        return str(status["ip"] or status["internalIP"])

    def add_member(self, machine: str, address: str) -> None:
        for called, path in self._member_paths():
            port = self._ports[called]
            self._cloud.ensure(path, f"{called}-{machine}", address=address, protocol_port=port)

    def remove_member(self, machine: str) -> None:
        for called, path in self._member_paths():
            self._cloud.delete_named(path, f"{called}-{machine}")

    def delete(self) -> None:
        if not self.enabled:
            return
        for balancer in self._cloud.find("loadbalancers", name=self._name):
            # An address that was never attached is left behind, as upstream leaves it.
            for address in self._cloud.find("floatingips", port_id=balancer["vip_port_id"]):
                self._cloud.update("floatingips", address["id"], port_id=None)
                if address["floating_ip_address"] != self._network.spec.get("apiServerFloatingIP"):
                    self._cloud.delete("floatingips", address["id"])
            self._cloud.delete("loadbalancers", balancer["id"], cascade="true")

    def _known(self, collection: str, called: str | None) -> Json:
        """An unknown provider or flavor gives way to Octavia's default."""
        found = self._cloud.find(f"lbaas/{collection}") if called else []
        return next((each for each in found if each["name"] == called), {})

    def _ensure_listener(self, balancer: Json, called: str, port: int, allowed: list[str]) -> None:
        cloud = self._cloud
        listener = cloud.ensure(
            "listeners", called, loadbalancer_id=balancer["id"], protocol="TCP", protocol_port=port
        )
        if (listener.get("allowed_cidrs") or []) != allowed:
            cloud.update("listeners", listener["id"], allowed_cidrs=allowed)
        algorithm = "SOURCE_IP_PORT" if balancer["provider"] == "ovn" else "ROUND_ROBIN"
        cloud.ensure(
            "pools", called, listener_id=listener["id"], protocol="TCP", lb_algorithm=algorithm
        )

    def _member_paths(self) -> list[tuple[str, str]]:
        return [
            (called, f"pools/{pool['id']}/members")
            for called in self._ports
            for pool in self._cloud.find("pools", name=called)
        ]
