"""The OpenStackServer controller: ports, volumes and the server itself."""

import re

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition
from magnum_capi_driver.sandbox.controllers.kubelet import KUBELET
from magnum_capi_driver.sandbox.controllers.objects import annotations, compact, deleting, dig, name
from magnum_capi_driver.sandbox.controllers.openstack.cloud import Cloud, CloudError, Logins
from magnum_capi_driver.sandbox.controllers.openstack.outages import Outages
from magnum_capi_driver.sandbox.controllers.scope import Scope

FINALIZER = "openstackserver.infrastructure.cluster.x-k8s.io"
POLL_SECONDS = 1
ADDRESS_TYPES = {"fixed": "InternalIP", "floating": "ExternalIP"}


def kubelet_version(image: Json) -> str | None:
    """An image that names no version holds no kubelet, and its Node never appears."""
    found = re.findall(r"\d+\.\d+\.\d+(?:\+\w+)?", image.get("kube_version") or image["name"])
    return f"v{found[-1]}" if found else None


class Servers:
    def __init__(self, logins: Logins, outages: Outages) -> None:
        self._logins = logins
        self._outages = outages

    def reconcile(self, scope: Scope, server: Json) -> None:
        def cloud() -> Cloud:
            return self._logins.cloud(scope, server["spec"]["identityRef"])

        server_id = dig(server, "status.instanceID")
        if deleting(server):
            with scope.transition("removed", server):
                _delete(cloud(), server)
                scope.release(server, FINALIZER)
        elif dig(server, "status.instanceState") == "ERROR":
            # Upstream never tries again, not even after a refusal such as a full quota.
            return
        elif server_id is None:
            with scope.transition("booted", server):
                _boot(scope, cloud(), server)
        elif not dig(server, "status.ready"):
            _observe(scope, cloud(), server)
        elif KUBELET in annotations(server):
            if not self._outages.is_watched(server_id):
                self._outages.watch(cloud().endpoint("compute"), server_id, scope.lane)
            if self._outages.has_stopped(server_id):
                _fetch(scope, cloud(), server)
                scope.update(server, {"metadata": {"annotations": {KUBELET: None}}})


def _not_ready(scope: Scope, server: Json, reason: str, message: str = "", **fields: str) -> None:
    scope.report(server, [Condition("InstanceReady", False, reason, message)], **fields)


def _boot(scope: Scope, cloud: Cloud, server: Json) -> None:
    spec = server["spec"]
    resolved = {
        "imageID": spec["image"].get("id") or cloud.resolve("images", spec["image"])["id"],
        "flavorID": spec.get("flavorID")
        or cloud.resolve("flavors/detail", {"filter": {"name": spec["flavor"]}})["id"],
    }
    if group := spec.get("serverGroup"):
        resolved["serverGroupID"] = (
            group.get("id") or cloud.resolve("os-server-groups", group)["id"]
        )
    ports = [_port(cloud, called, port) for called, port in _ports(server).items()]
    known = {"resolved": resolved, "resources": {"ports": [{"id": port} for port in ports]}}
    found = _named(cloud, server)
    try:
        booted = found[0] if found else _create(cloud, server, resolved, ports)
    except CloudError as error:
        message = f"error creating Openstack instance: {error}"
        _not_ready(scope, server, "InstanceCreateFailed", message, instanceState="ERROR")
        scope.report(server, (), **known)
    else:
        scope.report(server, (), instanceID=booted["id"], **known)


def _named(cloud: Cloud, server: Json) -> list[Json]:
    return cloud.find("servers", name=f"^{name(server)}$")


def _ports(server: Json) -> dict[str, Json]:
    return {
        f"{name(server)}-{port.get('nameSuffix', index)}": port
        for index, port in enumerate(server["spec"]["ports"])
    }


def _port(cloud: Cloud, called: str, port: Json) -> str:
    def identify(path: str, parameter: Json) -> str:
        return str(parameter.get("id") or cloud.resolve(path, parameter)["id"])

    subnets = [each["subnet"] for each in port.get("fixedIPs", []) if "subnet" in each]
    groups = [identify("security-groups", group) for group in port.get("securityGroups", [])]
    made = cloud.ensure(
        "ports",
        called,
        network_id=identify("networks", port["network"]),
        fixed_ips=[{"subnet_id": identify("subnets", subnet)} for subnet in subnets] or None,
        security_groups=groups or None,
    )
    return str(made["id"])


def _volumes(server: Json) -> dict[str, Json]:
    spec = server["spec"]
    volumes = {"root": spec["rootVolume"]} if "rootVolume" in spec else {}
    for device in spec.get("additionalBlockDevices", []):
        if device["storage"]["type"] == "Volume":
            volumes[device["name"]] = device["storage"].get("volume", {}) | device
    return {f"{name(server)}-{suffix}": volume for suffix, volume in volumes.items()}


def _create(cloud: Cloud, server: Json, resolved: Json, ports: list[str]) -> Json:
    spec, devices = server["spec"], []
    for called, volume in _volumes(server).items():
        root = volume is spec.get("rootVolume")
        zone = volume.get("availabilityZone", {})
        made = cloud.ensure(
            "volumes",
            called,
            size=volume["sizeGiB"],
            volume_type=volume.get("type"),
            imageRef=resolved["imageID"] if root else None,
            availability_zone=spec.get("availabilityZone")
            if zone.get("from") == "Machine"
            else zone.get("name"),
        )
        devices.append(
            {
                "uuid": made["id"],
                "source_type": "volume",
                "destination_type": "volume",
                "boot_index": 0 if root else -1,
                "delete_on_termination": True,
            }
        )
    asked = {
        "name": name(server),
        "flavorRef": resolved["flavorID"],
        "imageRef": "" if "rootVolume" in spec else resolved["imageID"],
        "availability_zone": spec.get("availabilityZone"),
        "key_name": spec["sshKeyName"] or None,
        "networks": [{"port": port} for port in ports],
        "block_device_mapping_v2": devices,
        "metadata": {item["key"]: item["value"] for item in spec.get("serverMetadata", [])},
        "tags": spec.get("tags"),
    }
    body = {"server": asked, "os:scheduler_hints": {"group": resolved.get("serverGroupID")}}
    return dict(cloud.request("POST", "servers", compact(body))["server"])


def _fetch(scope: Scope, cloud: Cloud, server: Json) -> Json | None:
    try:
        return cloud.get("servers", server["status"]["instanceID"])
    except CloudError as error:
        if error.code != 404:
            raise
        _not_ready(scope, server, "InstanceNotFound", "The server no longer exists")
        return None


def _observe(scope: Scope, cloud: Cloud, server: Json) -> None:
    found = _fetch(scope, cloud, server)
    if found is None:
        return
    if found["status"] == "ERROR":
        # Upstream does not copy Nova's fault.
        _not_ready(scope, server, "InstanceStateError", instanceState="ERROR")
    elif found["status"] != "ACTIVE":
        scope.report(server, instanceState=found["status"])
        scope.again_in(POLL_SECONDS)
    else:
        version = kubelet_version(cloud.get("images", server["status"]["resolved"]["imageID"]))
        scope.update(server, {"metadata": {"annotations": {KUBELET: version}}})
        addresses = [
            {"type": ADDRESS_TYPES[each["OS-EXT-IPS:type"]], "address": each["addr"]}
            for network in found["addresses"].values()
            for each in network
        ]
        ready = Condition("InstanceReady", True)
        scope.report(server, [ready], addresses=addresses, instanceState="ACTIVE", ready=True)


def _delete(cloud: Cloud, server: Json) -> None:
    found = _named(cloud, server)
    for each in found:
        cloud.delete("servers", each["id"])
    for called in [] if found else _volumes(server):
        cloud.delete_named("volumes", called)
    for called in _ports(server):
        cloud.delete_named("ports", called)
