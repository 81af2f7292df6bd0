"""The OpenStackCluster controller."""

import contextlib
from collections.abc import Callable

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition
from magnum_capi_driver.sandbox.controllers.objects import deleting, dig, omit, uid
from magnum_capi_driver.sandbox.controllers.openstack.cloud import CloudError, Logins
from magnum_capi_driver.sandbox.controllers.openstack.load_balancer import LoadBalancer
from magnum_capi_driver.sandbox.controllers.openstack.network import Network
from magnum_capi_driver.sandbox.controllers.scope import Scope

FINALIZER = "openstackcluster.infrastructure.cluster.x-k8s.io"
READY = ("Ready", "APIEndpointReady", "NetworkReady", "SecurityGroupsReady")


class Clusters:
    def __init__(self, logins: Logins) -> None:
        self._logins = logins
        self._done: dict[str, int] = {}

    def reconcile(self, scope: Scope, infrastructure: Json) -> None:
        cluster = scope.cluster()
        if self._done.get(uid(infrastructure)) == infrastructure["metadata"]["generation"]:
            return
        cloud = self._logins.cloud(scope, infrastructure["spec"]["identityRef"])
        network = Network(cloud, cluster, infrastructure)
        if deleting(infrastructure):
            if not scope.members("Machine"):
                with scope.transition("removed", infrastructure):
                    _delete(scope, infrastructure, network)
            return
        infrastructure = scope.hold(infrastructure, FINALIZER)
        ready = dig(infrastructure, "status.ready")
        with contextlib.nullcontext() if ready else scope.transition("built", infrastructure):
            _build(scope, infrastructure, network)
        self._done[uid(infrastructure)] = infrastructure["metadata"]["generation"]


def _run(
    scope: Scope, infrastructure: Json, network: Network, steps: dict[str, Callable[[], None]]
) -> None:
    for purpose, step in steps.items():
        try:
            step()
        except CloudError as error:
            failed = Condition("Ready", False, "OpenStackError", f"failed to {purpose}: {error}")
            scope.report(infrastructure, [failed], **omit(network.status, ["conditions"]))
            raise


def _build(scope: Scope, infrastructure: Json, network: Network) -> None:
    balancer, spec = LoadBalancer(network), network.spec

    def publish_endpoint() -> None:
        host = balancer.ensure() if balancer.enabled else dig(spec, "controlPlaneEndpoint.host")
        if not host and network.wants_floating_ip:
            host = network.floating_ip(spec.get("apiServerFloatingIP"))["floating_ip_address"]
        if not (host := host or spec.get("apiServerFixedIP")):
            raise CloudError("unable to determine control plane endpoint")
        endpoint = {"host": host, "port": balancer.port}
        scope.update(infrastructure, {"spec": {"controlPlaneEndpoint": endpoint}})

    front = "load balancer" if balancer.enabled else "control plane endpoint"
    steps = {
        "reconcile external network": network.find_external,
        "reconcile network": network.ensure_network,
        "reconcile router": network.ensure_router,
        "reconcile security groups": network.ensure_security_groups,
        f"reconcile {front}": publish_endpoint,
    }
    _run(scope, infrastructure, network, steps)
    chosen = spec.get("controlPlaneAvailabilityZones")
    every = not spec.get("controlPlaneOmitAvailabilityZone")
    zones = network.cloud.request("GET", "os-availability-zone")["availabilityZoneInfo"]
    network.status["failureDomains"] = {
        zone["zoneName"]: {"controlPlane": zone["zoneName"] in chosen if chosen else every}
        for zone in zones
    }
    network.status |= {"ready": True, "initialization": {"provisioned": True}}
    ready = [Condition(type_, True) for type_ in READY]
    scope.report(infrastructure, ready, **omit(network.status, ["conditions"]))


def _delete(scope: Scope, infrastructure: Json, network: Network) -> None:
    steps = {
        "delete load balancer": LoadBalancer(network).delete,
        "delete router": network.delete_router,
        "delete network": network.delete_network,
        "delete security groups": network.delete_security_groups,
    }
    _run(scope, infrastructure, network, steps)
    scope.release(infrastructure, FINALIZER)
