"""For each label that shapes machines: a template in which it counts, and a new value."""

from magnum_capi_driver.model import labels
from magnum_capi_driver.model.labels import Effect
from tests.unit.topology.planned import MASTERS, WORKERS, template

GCM = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
BASE = {
    "audit_log_enabled": "true",
    "boot_volume_size": "40",
    "etcd_blockdevice_size": "10",
    "oidc_client_id": "kubernetes",
    "oidc_issuer_url": "https://id.example.com/first",
}
NEW_VALUES = {
    "admission_control_list": "AlwaysPullImages",
    "api_master_lb_allowed_cidrs": "192.0.2.0/24",
    "api_server_cert_sans": "api.example.com",
    "api_server_floating_ip": "192.0.2.7",
    "api_server_lb_availability_zone": "az2",
    "api_server_lb_flavor": "ha",
    "api_server_tls_cipher_suites": GCM,
    "audit_log_enabled": "false",
    "audit_log_max_age": "7",
    "audit_log_max_backup": "0",
    "audit_log_max_size": "50",
    "auto_healing_enabled": "false",
    "auto_scaling_enabled": "true",
    "availability_zone": "az2",
    "boot_volume_availability_zone": "az3",
    "boot_volume_size": "60",
    "boot_volume_type": "nvme",
    "calico_ipv4pool": "10.200.0.0/16",
    "capi_helm_chart_version": "0.10.1",
    "cilium_ipv4pool": "10.200.0.0/16",
    "container_infra_prefix": "mirror.example.com/k8s",
    "control_plane_availability_zones": "az1,az2",
    "delete_volumes": "true",
    "different_failure_domain": "true",
    "dns_cluster_domain": "example.internal",
    "docker_volume_type": "nvme",
    "etcd_blockdevice_size": "20",
    "etcd_blockdevice_type": "local",
    "etcd_blockdevice_volume_az": "az1",
    "etcd_blockdevice_volume_type": "nvme",
    "extra_network_names": "storage backup",
    "fixed_subnet_cidr": "10.9.0.0/24",
    "keep_on_upgrade": "flavor_id",
    "keystone_auth_enabled": "true",
    "kubelet_tls_cipher_suites": GCM,
    "master_lb_floating_ip_enabled": "false",
    "max_node_count": "5",
    "min_node_count": "1",
    "octavia_provider": "ovn",
    "oidc_client_id": "other",
    "oidc_groups_claim": "groups",
    "oidc_groups_prefix": "{{ 7*7 }}:",
    "oidc_issuer_url": "https://id.example.com/second",
    "oidc_username_claim": "email",
    "oidc_username_prefix": "oidc:",
    "server_group_policies": "anti-affinity",
    "service_cluster_ip_range": "10.250.0.0/16",
}
REPLACES = {
    Effect.ALL_NODES: {MASTERS, WORKERS},
    Effect.WORKERS: {WORKERS},
    Effect.CONTROL_PLANE: {MASTERS},
    Effect.IN_PLACE: set(),
}
FROZEN = [name for name in NEW_VALUES if labels.ALL[name].effect is Effect.FROZEN]
CHANGEABLE = [name for name in NEW_VALUES if name not in FROZEN]


def template_with(*names, **fields):
    changes = {name: NEW_VALUES[name] for name in names}
    return template(BASE | changes, docker_volume_size=20, **fields)
