"""The OpenStackMachine controller: an OpenStackServer, and the way in to an API server."""

from magnum_capi_driver.sandbox.controllers import conditions, objects
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition
from magnum_capi_driver.sandbox.controllers.objects import deleting, dig, name, uid
from magnum_capi_driver.sandbox.controllers.openstack.cloud import CloudError, Logins
from magnum_capi_driver.sandbox.controllers.openstack.load_balancer import LoadBalancer
from magnum_capi_driver.sandbox.controllers.openstack.network import Network
from magnum_capi_driver.sandbox.controllers.openstack.server import FINALIZER as SERVER_FINALIZER
from magnum_capi_driver.sandbox.controllers.scope import Scope

FINALIZER = "openstackmachine.infrastructure.cluster.x-k8s.io"
INGRESS = "APIServerIngressReadyCondition"


class Machines:
    def __init__(self, logins: Logins) -> None:
        self._logins = logins
        self._seen: dict[str, str] = {}

    def reconcile(self, scope: Scope, instance: Json) -> None:
        cluster = scope.cluster()
        machine = scope.owner(instance, "Machine")
        infrastructure = scope.follow(cluster, "spec.infrastructureRef")
        if machine is None or infrastructure is None:
            return
        identity = instance["spec"].get("identityRef", infrastructure["spec"]["identityRef"])
        server = scope.get("OpenStackServer", name(instance))

        def network() -> Network:
            return Network(self._logins.cloud(scope, identity), cluster, infrastructure)

        if deleting(instance):
            if server is None:
                scope.release(instance, FINALIZER)
            elif not deleting(server):
                with scope.transition("began to delete", server):
                    if objects.is_control_plane(machine):
                        _withdraw(network(), server)
                    scope.delete(server)
        elif not dig(infrastructure, "status.ready"):
            _wait(scope, instance, "WaitingForClusterInfrastructure")
        elif not dig(machine, "spec.bootstrap.dataSecretName"):
            _wait(scope, instance, "WaitingForBootstrapData")
        elif server is None:
            scope.hold(instance, FINALIZER)
            scope.create(_server(instance, machine, infrastructure, identity))
        elif (gone := conditions.read(server, "InstanceReady")).reason == "InstanceNotFound":
            gone = gone._replace(reason="InstanceDeleted")
            scope.report(instance, [gone, gone._replace(type="Ready")])
        # Until the server has been active, its errors show on the OpenStackServer alone.
        elif dig(server, "status.ready"):
            # Upstream looks at the floating IP when the Machine changes, not when the address does.
            event = machine["metadata"]["resourceVersion"]
            if objects.is_control_plane(machine) and self._seen.get(uid(instance)) != event:
                self._expose(scope, instance, network(), server)
                self._seen[uid(instance)] = event
            _publish(scope, instance, server)

    def _expose(self, scope: Scope, instance: Json, network: Network, server: Json) -> None:
        balancer = LoadBalancer(network)
        try:
            if balancer.enabled:
                if not conditions.is_true(instance, INGRESS):
                    balancer.add_member(name(server), server["status"]["addresses"][0]["address"])
            elif network.wants_floating_ip:
                address = network.floating_ip(network.spec["controlPlaneEndpoint"]["host"])
                if not address["port_id"]:
                    port = server["status"]["resources"]["ports"][0]
                    network.cloud.update("floatingips", address["id"], port_id=port["id"])
        except CloudError as error:
            reason = "LoadBalancerMemberError" if balancer.enabled else "FloatingIPError"
            scope.report(instance, [Condition(INGRESS, False, reason, str(error))])
            raise
        scope.report(instance, [Condition(INGRESS, True)])


def _wait(scope: Scope, instance: Json, reason: str) -> None:
    scope.report(instance, [Condition("InstanceReady", False, reason)])


def _withdraw(network: Network, server: Json) -> None:
    balancer = LoadBalancer(network)
    if balancer.enabled:
        balancer.remove_member(name(server))
    elif "apiServerFloatingIP" not in network.spec:
        for port in dig(server, "status.resources.ports", []):
            for address in network.cloud.find("floatingips", port_id=port["id"]):
                network.cloud.delete("floatingips", address["id"])


def _publish(scope: Scope, instance: Json, server: Json) -> None:
    status, region = server["status"], dig(instance, "spec.identityRef.region", "")
    scope.update(instance, {"spec": {"providerID": f"openstack://{region}/{status['instanceID']}"}})
    scope.report(
        instance,
        [Condition("Ready", True), Condition("InstanceReady", True)],
        addresses=[*status["addresses"], {"type": "InternalDNS", "address": name(server)}],
        initialization={"provisioned": True},
        instanceID=status["instanceID"],
        ready=True,
    )


def _server(instance: Json, machine: Json, infrastructure: Json, identity: Json) -> Json:
    spec, status = instance["spec"], infrastructure["status"]
    role = "controlPlane" if objects.is_control_plane(machine) else "worker"
    managed = dig(status, f"{role}SecurityGroup.id")
    ports = []
    for given in spec.get("ports") or [{}]:
        port = dict(given)
        if "network" not in port:
            port["network"] = {"id": status["network"]["id"]}
            port["fixedIPs"] = [{"subnet": s} for s in infrastructure["spec"].get("subnets", [])]
        default = [{"id": managed}] if managed and not port.get("disablePortSecurity") else []
        port["securityGroups"] = port.get("securityGroups", default) + spec.get(
            "securityGroups", []
        )
        ports.append(objects.compact(port))
    wanted = objects.omit(spec, ("providerID", "securityGroups")) | {
        "availabilityZone": dig(machine, "spec.failureDomain"),
        "identityRef": identity,
        "ports": ports,
        "sshKeyName": spec.get("sshKeyName", ""),
        "tags": list(dict.fromkeys(spec.get("tags", []) + infrastructure["spec"].get("tags", []))),
        "userDataRef": {"name": machine["spec"]["bootstrap"]["dataSecretName"]},
    }
    metadata = {
        "labels": {objects.CLUSTER_NAME: machine["spec"]["clusterName"]},
        "finalizers": [SERVER_FINALIZER],
    }
    return objects.new(
        "OpenStackServer", name(instance), instance, metadata, spec=objects.compact(wanted)
    )
