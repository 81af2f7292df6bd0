"""The kinds of object that the controllers handle."""

from dataclasses import dataclass

CORE = "cluster.x-k8s.io"
ADDONS = f"addons.{CORE}"
BOOTSTRAP = f"bootstrap.{CORE}"
CONTROL_PLANE = f"controlplane.{CORE}"
INFRASTRUCTURE = f"infrastructure.{CORE}"


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    version: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".lstrip("/")

    @property
    def plural(self) -> str:
        name = self.name.lower()
        if name.endswith("y"):
            return f"{name[:-1]}ies"
        return f"{name}es" if name.endswith("s") else f"{name}s"

    def path(self, namespace: str | None = None) -> str:
        root = f"/{'apis' if self.group else 'api'}/{self.api_version}"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}{scope}/{self.plural}"


CUSTOM = (
    Kind("ClusterClass", CORE, "v1beta2"),
    Kind("Cluster", CORE, "v1beta2"),
    Kind("MachineDeployment", CORE, "v1beta2"),
    Kind("Machine", CORE, "v1beta2"),
    Kind("MachineHealthCheck", CORE, "v1beta2"),
    Kind("KubeadmControlPlaneTemplate", CONTROL_PLANE, "v1beta2"),
    Kind("KubeadmControlPlane", CONTROL_PLANE, "v1beta2"),
    Kind("KubeadmConfigTemplate", BOOTSTRAP, "v1beta2"),
    Kind("KubeadmConfig", BOOTSTRAP, "v1beta2"),
    Kind("OpenStackClusterTemplate", INFRASTRUCTURE, "v1beta1"),
    Kind("OpenStackCluster", INFRASTRUCTURE, "v1beta1"),
    Kind("OpenStackMachineTemplate", INFRASTRUCTURE, "v1beta1"),
    Kind("OpenStackMachine", INFRASTRUCTURE, "v1beta1"),
    Kind("OpenStackServer", INFRASTRUCTURE, "v1alpha1"),
    Kind("ClusterResourceSet", ADDONS, "v1beta2"),
    Kind("ClusterResourceSetBinding", ADDONS, "v1beta2"),
    Kind("HelmChartProxy", ADDONS, "v1alpha1"),
    Kind("HelmReleaseProxy", ADDONS, "v1alpha1"),
)
BUILT_IN = (
    Kind("Secret", "", "v1"),
    Kind("ConfigMap", "", "v1"),
    Kind("Lease", "coordination.k8s.io", "v1"),
    Kind("ServiceAccount", "", "v1"),
    Kind("Role", "rbac.authorization.k8s.io", "v1"),
    Kind("RoleBinding", "rbac.authorization.k8s.io", "v1"),
)
KINDS = {kind.name: kind for kind in CUSTOM + BUILT_IN}
