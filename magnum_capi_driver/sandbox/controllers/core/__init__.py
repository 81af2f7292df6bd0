"""Cluster API's core and kubeadm controllers."""

from magnum_capi_driver.sandbox.controllers.core import (
    cluster,
    cluster_class,
    control_plane,
    deployment,
    health_check,
    machine,
    machine_status,
    topology,
)
from magnum_capi_driver.sandbox.controllers.scope import Controller

# A step makes the first transition that this order offers.
CONTROLLERS: list[Controller] = [
    ("ClusterClass", cluster_class.reconcile),
    ("Cluster", cluster.reconcile),
    ("Cluster", topology.reconcile),
    ("Machine", machine_status.report),
    ("MachineHealthCheck", health_check.reconcile),
    ("KubeadmControlPlane", control_plane.reconcile),
    ("MachineDeployment", deployment.reconcile),
    ("Machine", machine.reconcile),
    ("Machine", machine_status.report),
    ("KubeadmControlPlane", control_plane.report),
    ("MachineDeployment", deployment.report),
    ("Cluster", cluster.report),
]
