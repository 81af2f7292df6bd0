"""The add-ons that exist: where each comes from, and its version for each Kubernetes release."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

CALICO = "calico"
CALICO_CRDS = "calico-crds"
CILIUM = "cilium"
CLOUD_CONTROLLER = "cloud-controller"
CINDER = "cinder-csi"
MANILA = "manila-csi"
NFS = "nfs-csi"
MONITORING = "monitoring"
DASHBOARD = "dashboard"
AUTOSCALER = "autoscaler"
KEYSTONE_AUTH = "keystone-auth"

# A cluster works without these: COMPLETE does not wait for them, and they may be uninstalled.
OPTIONAL = frozenset({MONITORING, DASHBOARD})


class Chart(NamedTuple):
    repository: str
    name: str
    namespace: str = "kube-system"


_CALICO = "https://docs.tigera.io/calico/charts"
_OPENSTACK = "https://kubernetes.github.io/cloud-provider-openstack"
_NFS = "https://raw.githubusercontent.com/kubernetes-csi/csi-driver-nfs/master/charts"
_PROMETHEUS = "https://prometheus-community.github.io/helm-charts"

CHARTS = {
    CALICO: Chart(_CALICO, "tigera-operator", "tigera-operator"),
    CALICO_CRDS: Chart(_CALICO, "crd.projectcalico.org.v1", "tigera-operator"),
    CILIUM: Chart("https://helm.cilium.io", "cilium"),
    CLOUD_CONTROLLER: Chart(_OPENSTACK, "openstack-cloud-controller-manager"),
    CINDER: Chart(_OPENSTACK, "openstack-cinder-csi"),
    MANILA: Chart(_OPENSTACK, "openstack-manila-csi"),
    NFS: Chart(_NFS, "csi-driver-nfs"),
    MONITORING: Chart(_PROMETHEUS, "kube-prometheus-stack", "monitoring"),
    DASHBOARD: Chart("https://kubernetes-sigs.github.io/headlamp", "headlamp", "headlamp"),
}
IMAGES = {
    AUTOSCALER: "registry.k8s.io/autoscaling/cluster-autoscaler",
    KEYSTONE_AUTH: "registry.k8s.io/provider-os/k8s-keystone-auth",
}

# By Kubernetes minor release. Cilium must not skip a minor release from one row to the next.
_COLUMNS = (CALICO, CILIUM, CLOUD_CONTROLLER, CINDER, MANILA, AUTOSCALER, KEYSTONE_AUTH)
_ROWS = {
    27: ("3.28.5", "1.16.19", "2.27.6", "2.27.3", "2.27.3", "1.27.8", "1.27.3"),
    28: ("3.28.5", "1.16.19", "2.28.5", "2.28.3", "2.28.3", "1.28.7", "1.28.3"),
    29: ("3.29.7", "1.16.19", "2.29.3", "2.29.2", "2.29.1", "1.29.5", "1.29.1"),
    30: ("3.29.7", "1.17.18", "2.30.6", "2.30.4", "2.30.4", "1.30.7", "1.30.3"),
    31: ("3.30.7", "1.17.18", "2.31.4", "2.31.8", "2.31.5", "1.31.5", "1.31.4"),
    32: ("3.31.7", "1.18.12", "2.32.1", "2.32.2", "2.32.1", "1.32.7", "1.32.1"),
    33: ("3.31.7", "1.18.12", "2.33.1", "2.33.1", "2.33.1", "1.33.6", "1.33.1"),
    34: ("3.31.7", "1.19.6", "2.34.2", "2.34.3", "2.34.2", "1.34.5", "1.34.1"),
    35: ("3.31.7", "1.19.6", "2.35.0", "2.35.0", "2.35.0", "1.35.2", "1.35.0"),
    36: ("3.32.1", "1.20.0", "2.36.0", "2.36.0", "2.36.0", "1.36.1", "1.36.0"),
}
_EVERY_ROW = {NFS: "4.13.4", MONITORING: "88.5.3", DASHBOARD: "0.45.0"}
VERSIONS = {
    minor: dict(zip(_COLUMNS, row, strict=True)) | _EVERY_ROW for minor, row in _ROWS.items()
}
VERSIONED = (*_COLUMNS, *_EVERY_ROW)
_TAGGED_WITH_V = frozenset({CALICO, CALICO_CRDS, AUTOSCALER, KEYSTONE_AUTH})


@dataclass(frozen=True, kw_only=True)
class Site:
    chart_repository: str | None = None
    image_prefix: str | None = None
    # By add-on, such as "calico", or by add-on and Kubernetes release, such as "calico@1.33".
    versions: Mapping[str, str] = field(default_factory=dict)
    keystone_policy: str | None = None


def nearest_row(minor: int) -> int:
    return max(min(VERSIONS), min(minor, max(VERSIONS)))


def version(addon: str, minor: int, site: Site) -> str:
    return (
        site.versions.get(f"{addon}@1.{minor}")
        or site.versions.get(addon)
        or VERSIONS[nearest_row(minor)][addon]
    )


def spelled(addon: str, version: str) -> str:
    """Return the version as the add-on's publisher writes it."""
    return ("v" if addon in _TAGGED_WITH_V else "") + version.removeprefix("v")


def mirrored(image: str, prefix: str | None) -> str:
    """Put the prefix in place of the image's registry."""
    return f"{prefix}/{image.partition('/')[2]}" if prefix else image
