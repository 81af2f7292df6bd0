# What magnum-conductor and magnum-capi-manage may do in the management cluster.
# The driver keeps one namespace for each project, so the role is cluster-wide.
apiVersion: v1
kind: Namespace
metadata:
  name: magnum-capi-driver
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: magnum-capi-driver
  namespace: magnum-capi-driver
---
# Kubernetes fills in a token that lasts until this Secret is deleted.
apiVersion: v1
kind: Secret
metadata:
  name: magnum-capi-driver
  namespace: magnum-capi-driver
  annotations:
    kubernetes.io/service-account.name: magnum-capi-driver
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: magnum-capi-driver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: magnum-capi-driver
subjects:
  - kind: ServiceAccount
    name: magnum-capi-driver
    namespace: magnum-capi-driver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: magnum-capi-driver
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch, delete]

  # What the driver writes.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses]
    verbs: [get, list, create, delete]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigtemplates]
    verbs: [list, create, delete]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanetemplates]
    verbs: [list, create, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclustertemplates, openstackmachinetemplates]
    verbs: [list, create, delete]
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [clusterresourcesets, helmchartproxies]
    verbs: [list, watch, create, patch, delete]

  # What the controllers make. The driver scales and marks the first two kinds, and
  # `magnum-capi-manage delete --force` removes the others with their finalizers.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machines, machinesets]
    verbs: [list, watch, patch, delete]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list, watch, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusters, openstackmachines, openstackservers]
    verbs: [list, watch, patch, delete]
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [helmreleaseproxies]
    verbs: [list, watch, patch, delete]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigs]
    verbs: [list, watch]

  # Each autoscaled cluster gets a cluster-autoscaler, bound to the role below in one namespace.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [magnum-capi-autoscaler]
    verbs: [bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: magnum-capi-autoscaler
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machines, machinesets]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [update, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments/scale, machinesets/scale]
    verbs: [get, update, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackmachinetemplates]
    verbs: [get, list, watch]
