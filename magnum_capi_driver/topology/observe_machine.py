"""What a Machine and its server show."""

from magnum_capi_driver.model import names, observed
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.topology.conditions import Conditions, at, seconds, tidy

POOL_LABEL = "topology.cluster.x-k8s.io/deployment-name"
_CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
# A node that changes state later than this after its server came up is no longer booting.
_BOOT_SECONDS = 1800


def references(machine_spec: Json) -> tuple[tuple[str, str], ...]:
    found = (machine_spec.get("infrastructureRef"), at(machine_spec, "bootstrap", "configRef"))
    return tuple((reference["kind"], reference["name"]) for reference in found if reference)


def machine(obj: Json) -> observed.Machine:
    metadata, spec, status = obj["metadata"], obj["spec"], obj.get("status", {})
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    conditions, deleting = Conditions(obj), "deletionTimestamp" in metadata
    node_name = at(status, "nodeRef", "name")
    ready = bool(node_name) and not deleting and conditions.true("Ready")
    booted_by = conditions.changed_at("InfrastructureReady") + _BOOT_SECONDS
    # A node that is starting reports that it is not ready. One that is lost reports nothing.
    starting = (
        conditions.reason("NodeReady") in ("NodeReady", "NodeNotReady")
        and conditions.changed_at("NodeHealthy") < booted_by
    )
    kubelet_version = at(status, "nodeInfo", "kubeletVersion")
    return observed.Machine(
        name=metadata["name"],
        topology_name=(
            names.CONTROL_PLANE if _CONTROL_PLANE_LABEL in labels else labels.get(POOL_LABEL, "")
        ),
        version=spec.get("version", ""),
        created_at=seconds(metadata["creationTimestamp"]),
        node_name=node_name,
        server_id=spec.get("providerID", "").rpartition("/")[2] or None,
        addresses=tuple(
            each["address"]
            for type_ in ("InternalIP", "ExternalIP")
            for each in status.get("addresses", ())
            if each["type"] == type_
        ),
        ready=ready,
        # The contract lets a control-plane provider leave this condition out.
        up_to_date=conditions.get("UpToDate", "status") in ("True", None),
        outdated=conditions.false("UpToDate"),
        failed=bool(node_name) and not (deleting or starting or conditions.true("NodeHealthy")),
        serving=ready or (deleting and conditions.true("NodeHealthy")),
        deleting=deleting,
        marked_for_deletion=names.DELETE_FIRST_ANNOTATION in annotations,
        waits_for_address_handover=deleting and names.ADDRESS_HOOK in annotations,
        kubelet_version=tidy(kubelet_version[:64]) if kubelet_version else None,
        zone=spec.get("failureDomain"),
        parts=references(spec),
        server_name=at(spec, "infrastructureRef", "name") or "",
        ready_at=min(conditions.changed_at("Ready"), booted_by) if ready else 0,
        deleted_at=seconds(metadata.get("deletionTimestamp")),
        obstacle="" if ready else _machine_obstacle(conditions, deleting, bool(node_name)),
    )


def _machine_obstacle(conditions: Conditions, deleting: bool, joined: bool) -> str:
    if deleting:
        draining = conditions.reason("Deleting") in ("DrainingNode", "WaitingForVolumeDetach")
        hooked = conditions.reason("Deleting").endswith("Hook")
        return conditions.message("Deleting") if draining or hooked else "it is being deleted"
    if joined:
        return conditions.message("Ready") or "its node is not ready"
    return (
        conditions.complaint("BootstrapConfigReady", "it has no bootstrap data yet")
        or conditions.complaint("InfrastructureReady", "its server is not running yet")
        or "its node has not joined yet"
    )


def server(obj: Json) -> observed.Server:
    conditions, fault = Conditions(obj), ""
    reason = conditions.reason("InstanceReady")
    if reason == "InstanceStateError":
        fault = "its server is in the ERROR state"  # the provider does not copy Nova's fault
    # The provider leaves this condition standing while a later attempt boots.
    elif reason != "InstanceCreateFailed" or not at(obj, "status", "instanceID"):
        fault = conditions.message("InstanceReady")
    given_up = bool(fault) and reason in ("InstanceStateError", "InstanceCreateFailed")
    return observed.Server(obj["metadata"]["name"], fault, given_up)
