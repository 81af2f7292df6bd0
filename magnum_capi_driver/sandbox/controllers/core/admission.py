"""The rules of upstream's webhooks that a topology can break after it was accepted."""

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.core.patches import TopologyError
from magnum_capi_driver.sandbox.controllers.objects import dig, name, omit

MUTABLE_CLUSTER_FIELDS = (
    "bastion",
    "controlPlaneAvailabilityZones",
    "controlPlaneOmitAvailabilityZone",
    "identityRef",
)


def check_control_plane(control_plane: Json) -> None:
    spec = control_plane["spec"]
    if spec["replicas"] <= 0:
        _refuse(control_plane, "spec.replicas", "cannot be less than or equal to 0")
    if spec["replicas"] % 2 == 0:
        _refuse(control_plane, "spec.replicas", "cannot be an even number when etcd is stacked")
    if dig(spec, "rollout.strategy.rollingUpdate.maxSurge") == 0 and spec["replicas"] < 3:
        message = "when configured to scale-in, replica count needs to be at least 3"
        _refuse(control_plane, "spec.rollout.strategy.rollingUpdate", message)


def check_infrastructure(old: Json, new: Json) -> None:
    """Both objects must have been through the API server, which fills in defaults."""
    before, after = _frozen(old["spec"]), _frozen(new["spec"])
    if "managedSecurityGroups" in after:
        before["managedSecurityGroups"] = after["managedSecurityGroups"] = {}
    if "controlPlaneEndpoint" not in before:
        after.pop("controlPlaneEndpoint", None)
    if before != after:
        _refuse(new, "spec", "cannot be modified")


def _frozen(spec: Json) -> Json:
    frozen = omit(spec, MUTABLE_CLUSTER_FIELDS) | {"region": dig(spec, "identityRef.region")}
    if "apiServerLoadBalancer" in spec:
        balancer = spec["apiServerLoadBalancer"]
        frozen["apiServerLoadBalancer"] = omit(balancer, ("allowedCIDRs", "monitor"))
    frozen["managedSubnets"] = [omit(s, ["dnsNameservers"]) for s in spec.get("managedSubnets", [])]
    return frozen


def _refuse(obj: Json, field: str, message: str) -> None:
    raise TopologyError(
        f'admission webhook denied the request: {obj["kind"]} "{name(obj)}" is invalid: '
        f"{field}: Forbidden: {message}"
    )
