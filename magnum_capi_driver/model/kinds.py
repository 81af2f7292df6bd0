"""The kinds of object that the driver reads or writes in the management cluster."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = True


_CORE = "cluster.x-k8s.io/v1beta2"
_BOOTSTRAP = "bootstrap.cluster.x-k8s.io/v1beta2"
_CONTROL_PLANE = "controlplane.cluster.x-k8s.io/v1beta2"
_PROVIDER = "infrastructure.cluster.x-k8s.io/v1beta1"
_ADDONS = "addons.cluster.x-k8s.io/v1beta2"
_HELM = "addons.cluster.x-k8s.io/v1alpha1"

NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
SECRET = Kind("v1", "Secret", "secrets")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
ACCESS_REVIEW = Kind(
    "authorization.k8s.io/v1",
    "SelfSubjectAccessReview",
    "selfsubjectaccessreviews",
    namespaced=False,
)

CLUSTER = Kind(_CORE, "Cluster", "clusters")
CLUSTER_CLASS = Kind(_CORE, "ClusterClass", "clusterclasses")
MACHINE = Kind(_CORE, "Machine", "machines")
MACHINE_DEPLOYMENT = Kind(_CORE, "MachineDeployment", "machinedeployments")
MACHINE_SET = Kind(_CORE, "MachineSet", "machinesets")

KUBEADM_CONFIG = Kind(_BOOTSTRAP, "KubeadmConfig", "kubeadmconfigs")
KUBEADM_CONFIG_TEMPLATE = Kind(_BOOTSTRAP, "KubeadmConfigTemplate", "kubeadmconfigtemplates")
CONTROL_PLANE = Kind(_CONTROL_PLANE, "KubeadmControlPlane", "kubeadmcontrolplanes")
CONTROL_PLANE_TEMPLATE = Kind(
    _CONTROL_PLANE, "KubeadmControlPlaneTemplate", "kubeadmcontrolplanetemplates"
)

OPENSTACK_CLUSTER = Kind(_PROVIDER, "OpenStackCluster", "openstackclusters")
OPENSTACK_CLUSTER_TEMPLATE = Kind(
    _PROVIDER, "OpenStackClusterTemplate", "openstackclustertemplates"
)
OPENSTACK_MACHINE = Kind(_PROVIDER, "OpenStackMachine", "openstackmachines")
OPENSTACK_MACHINE_TEMPLATE = Kind(
    _PROVIDER, "OpenStackMachineTemplate", "openstackmachinetemplates"
)
OPENSTACK_SERVER = Kind(
    "infrastructure.cluster.x-k8s.io/v1alpha1", "OpenStackServer", "openstackservers"
)

RESOURCE_SET = Kind(_ADDONS, "ClusterResourceSet", "clusterresourcesets")
RESOURCE_SET_BINDING = Kind(_ADDONS, "ClusterResourceSetBinding", "clusterresourcesetbindings")
HELM_CHART_PROXY = Kind(_HELM, "HelmChartProxy", "helmchartproxies")
HELM_RELEASE_PROXY = Kind(_HELM, "HelmReleaseProxy", "helmreleaseproxies")

BY_NAME = {kind.name: kind for kind in list(globals().values()) if isinstance(kind, Kind)}
