"""The labels and taints of a group's Kubernetes Nodes."""

import re

from magnum_capi_driver.model import names
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.record import Group
from magnum_capi_driver.topology.shapes import MAX_ITEMS, present

ROLE_PREFIX = "node-role.kubernetes.io/"
GROUP_LABEL = "node.cluster.x-k8s.io/nodegroup"
# The cloud controller and Cinder's CSI plugin set these. Pods with volumes select by them.
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.cinder.csi.openstack.org/zone")

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_PREFIX = r"(?=[^/]{1,253}/)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/"
_KEY, _VALUE = re.compile(f"({_PREFIX})?{_NAME}"), re.compile(f"({_NAME})?")


def synced_labels(group: Group) -> dict[str, str]:
    """Labels that Cluster API copies from the Machine, as a kubelet may not claim a role."""
    labels = {GROUP_LABEL: _as_value(group.name)}
    if not group.is_control_plane:
        # Whatever seeks the control plane by its role label must never find a worker.
        is_reserved = group.role == names.CONTROL_PLANE
        labels[
            ROLE_PREFIX + (names.group(group.role) if is_reserved else _as_value(group.role))
        ] = ""
    return labels


def kubelet_labels(group: Group) -> dict[str, str]:
    for key, value in group.node_labels.items():
        _check("label", key, value)
    return {
        "magnum.openstack.org/nodegroup": _as_value(group.name),
        "magnum.openstack.org/role": _as_value(group.role),
        **dict(sorted(group.node_labels.items())),
    }


def expected_labels(group: Group, zone: str | None) -> dict[str, str]:
    """Return the labels that a node will have once it has joined."""
    placement = dict.fromkeys(_ZONE_LABELS, zone) if zone and _VALUE.fullmatch(zone) else {}
    return kubelet_labels(group) | synced_labels(group) | placement


def taints(group: Group) -> list[Json]:
    if len(group.node_taints) > MAX_ITEMS:
        raise Refusal(f"The node group has more than {MAX_ITEMS} taints: remove some")
    unique = sorted(set(group.node_taints), key=lambda taint: (taint.key, taint.effect))
    if len({(taint.key, taint.effect) for taint in unique}) < len(unique):
        raise Refusal("Two node taints have the same key and effect: remove one")
    for taint in unique:
        _check("taint", taint.key, taint.value)
    return [present(key=taint.key, value=taint.value, effect=taint.effect) for taint in unique]


def joined(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def _as_value(text: str) -> str:
    """Magnum takes any text as a group's name or role, and Kubernetes does not."""
    return text if text and _VALUE.fullmatch(text) else names.dns_label(text, 63)


def _check(what: str, key: str, value: str) -> None:
    if not (_KEY.fullmatch(key) and _VALUE.fullmatch(value)):
        raise Refusal(
            f"A node {what} is not valid in Kubernetes: use up to 63 letters, digits, dashes, "
            "dots and underscores for its name and for its value",
            f"It is {key[:320]!r} with the value {value[:80]!r}.",
        )
