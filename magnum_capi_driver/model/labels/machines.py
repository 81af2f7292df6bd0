"""The labels that shape machines, networks and the API server."""

from magnum_capi_driver.model.labels import kubernetes, values
from magnum_capi_driver.model.labels.label import Effect, Label, Parser

_GIB = values.integer(0, 65536)
_NAMES = values.list_of(values.TEXT, separators=",", ordered=False)
_VOLUME_ZONE = values.matching(r"\S{1,255}", "a zone's name without spaces")
_POLICY = values.choice("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")
# Commas allow names with spaces; without a comma, spaces separate.
_NETWORKS = Parser(
    "a list of network names or ids, with commas or spaces",
    lambda text: values.list_of(values.TEXT, separators="," if "," in text else r"\s")(text),
)

KUBE_TAG: Label[str | None] = Label(
    "kube_tag",
    values.VERSION,
    None,
    "Kubernetes version. Needed only if the image has no `kube_version` property, and must "
    "equal it otherwise.",
    Effect.ALL_NODES,
    elsewhere="magnum-cluster-api requires it, and magnum-capi-helm ignores it.",
)
KEEP_ON_UPGRADE: Label[tuple[str, ...]] = Label(
    "keep_on_upgrade",
    values.list_of(values.TEXT, ordered=False),
    (),
    "Labels and fields that keep their value through upgrades, although it equals the template's.",
    Effect.IN_PLACE,
    per_group=True,
)
CONTAINER_INFRA_PREFIX: Label[str | None] = Label(
    "container_infra_prefix",
    values.REPOSITORY,
    None,
    "Registry and path that hold the images of Kubernetes and the add-ons.",
    Effect.ALL_NODES,
    per_group=True,
)

AVAILABILITY_ZONE: Label[str | None] = Label(
    "availability_zone",
    values.TEXT,
    None,
    "Zone of the nodes and their volumes. `control_plane_availability_zones` wins over it.",
    Effect.ALL_NODES,
    per_group=True,
    elsewhere="magnum-cluster-api places only workers with it.",
)
CONTROL_PLANE_AVAILABILITY_ZONES: Label[tuple[str, ...]] = Label(
    "control_plane_availability_zones",
    _NAMES,
    (),
    "Zones that the control plane is spread over.",
    Effect.CONTROL_PLANE,
)
SERVER_GROUP_POLICIES: Label[str | None] = Label(
    "server_group_policies",
    values.or_none(_POLICY),
    "soft-anti-affinity",
    "Policy of each node group's server group. Nova takes one policy, and `none` makes no group.",
    Effect.ALL_NODES,
    per_group=True,
    elsewhere="magnum-cluster-api drops an unknown policy; here it is refused.",
)
DIFFERENT_FAILURE_DOMAIN: Label[bool] = Label(
    "different_failure_domain",
    values.BOOLEAN,
    False,
    "Pass the scheduler hint of this name to Nova, for sites that have a filter for it.",
    Effect.ALL_NODES,
    per_group=True,
)

BOOT_VOLUME_SIZE: Label[int] = Label(
    "boot_volume_size",
    _GIB,
    0,
    "Root volume in GiB; 0 boots from the flavor's disk. Magnum's "
    "`[cinder] default_boot_volume_size` sets the site's default too.",
    Effect.ALL_NODES,
    per_group=True,
)
BOOT_VOLUME_TYPE: Label[str | None] = Label(
    "boot_volume_type",
    values.TEXT,
    None,
    "Type of the root volume. Magnum's `[cinder] default_boot_volume_type` sets the site's "
    "default too.",
    Effect.ALL_NODES,
    per_group=True,
)
BOOT_VOLUME_AVAILABILITY_ZONE: Label[str | None] = Label(
    "boot_volume_availability_zone",
    _VOLUME_ZONE,
    None,
    "Cinder zone of the root and containerd volumes, where it differs from `availability_zone`.",
    Effect.ALL_NODES,
    per_group=True,
)
DOCKER_VOLUME_TYPE: Label[str | None] = Label(
    "docker_volume_type",
    values.TEXT,
    None,
    "Type of containerd's volume, which the field `docker_volume_size` asks for.",
    Effect.ALL_NODES,
    per_group=True,
)
ETCD_VOLUME_SIZE: Label[int] = Label(
    "etcd_blockdevice_size",
    _GIB,
    0,
    "A disk of its own for etcd, in GiB; 0 keeps etcd on the root disk.",
    Effect.CONTROL_PLANE,
    aliases=("etcd_volume_size",),
)
ETCD_VOLUME_TYPE: Label[str | None] = Label(
    "etcd_blockdevice_volume_type",
    values.TEXT,
    None,
    "Type of etcd's volume.",
    Effect.CONTROL_PLANE,
    aliases=("etcd_volume_type",),
)
ETCD_BLOCKDEVICE_TYPE: Label[str] = Label(
    "etcd_blockdevice_type",
    values.choice("volume", "local"),
    "volume",
    "Whether etcd's disk is a Cinder volume or part of the flavor's ephemeral disk.",
    Effect.CONTROL_PLANE,
)
ETCD_VOLUME_AVAILABILITY_ZONE: Label[str | None] = Label(
    "etcd_blockdevice_volume_az",
    _VOLUME_ZONE,
    None,
    "Cinder zone of etcd's volume, where it differs from the root volume's.",
    Effect.CONTROL_PLANE,
)

FIXED_SUBNET_CIDR: Label[str] = Label(
    "fixed_subnet_cidr",
    kubernetes.NODE_RANGE,
    "10.0.0.0/24",
    "Range of the nodes' subnet, if the cluster gets a new network.",
    Effect.FROZEN,
)
EXTRA_NETWORK_NAMES: Label[tuple[str, ...]] = Label(
    "extra_network_names",
    _NETWORKS,
    (),
    "Networks on which each worker gets one more port. A name with a space needs a comma after it.",
    Effect.WORKERS,
    per_group=True,
    aliases=("extra_network_name",),
)
CALICO_IPV4POOL: Label[str] = Label(
    "calico_ipv4pool",
    kubernetes.POD_RANGE,
    "10.100.0.0/16",
    "Pod range with Calico.",
    Effect.FROZEN,
)
CILIUM_IPV4POOL: Label[str] = Label(
    "cilium_ipv4pool",
    kubernetes.POD_RANGE,
    "10.100.0.0/16",
    "Pod range with Cilium.",
    Effect.FROZEN,
)
SERVICE_CLUSTER_IP_RANGE: Label[str] = Label(
    "service_cluster_ip_range",
    kubernetes.SERVICE_RANGE,
    "10.254.0.0/16",
    "Service range.",
    Effect.FROZEN,
)
DNS_CLUSTER_DOMAIN: Label[str] = Label(
    "dns_cluster_domain",
    values.DNS_NAME,
    "cluster.local",
    "DNS suffix of Services.",
    Effect.FROZEN,
)

MASTER_LB_FLOATING_IP_ENABLED: Label[bool | None] = Label(
    "master_lb_floating_ip_enabled",
    values.BOOLEAN,
    None,
    "Give the API a floating IP; unset follows the field `floating_ip_enabled`. Without one, "
    "the management cluster needs a route to the nodes' network.",
    Effect.FROZEN,
    elsewhere="Both default to true and ignore `--floating-ip-disabled`.",
)
API_SERVER_FLOATING_IP: Label[str | None] = Label(
    "api_server_floating_ip",
    values.IP_ADDRESS,
    None,
    "A free floating IP of the project to use for the API.",
    Effect.FROZEN,
)
API_SERVER_LB_FLAVOR: Label[str | None] = Label(
    "api_server_lb_flavor",
    values.TEXT,
    None,
    "Octavia flavor of the API's load balancer.",
    Effect.FROZEN,
)
API_SERVER_LB_AVAILABILITY_ZONE: Label[str | None] = Label(
    "api_server_lb_availability_zone",
    values.TEXT,
    None,
    "Octavia zone of the API's load balancer.",
    Effect.FROZEN,
)
API_MASTER_LB_ALLOWED_CIDRS: Label[tuple[str, ...]] = Label(
    "api_master_lb_allowed_cidrs",
    values.list_of(values.CIDR, ordered=False),
    (),
    "Who may reach the API's load balancer; unset is everyone. Include the management "
    "cluster's address, and on an existing network its router's.",
    Effect.IN_PLACE,
    elsewhere="magnum-cluster-api ignores it and leaves the API open.",
)

API_SERVER_CERT_SANS: Label[tuple[str, ...]] = Label(
    "api_server_cert_sans",
    values.list_of(values.CERTIFICATE_NAME, ordered=False),
    (),
    "More names for the API's certificate.",
    Effect.CONTROL_PLANE,
)
API_SERVER_TLS_CIPHER_SUITES: Label[tuple[str, ...]] = Label(
    "api_server_tls_cipher_suites",
    kubernetes.CIPHER_SUITES,
    tuple(sorted(kubernetes.ECDHE_SUITES)),
    "Cipher suites of the API server.",
    Effect.CONTROL_PLANE,
)
KUBELET_TLS_CIPHER_SUITES: Label[tuple[str, ...]] = Label(
    "kubelet_tls_cipher_suites",
    kubernetes.CIPHER_SUITES,
    tuple(sorted(kubernetes.ECDHE_SUITES)),
    "Cipher suites of the kubelet.",
    Effect.ALL_NODES,
    per_group=True,
    elsewhere="magnum-cluster-api leaves out the RSA suites, which the kubelet's own "
    "certificate needs under TLS 1.2.",
)
ADMISSION_CONTROL_LIST: Label[tuple[str, ...]] = Label(
    "admission_control_list",
    kubernetes.PLUGINS,
    (),
    "Admission plugins to enable beside NodeRestriction and Kubernetes' defaults.",
    Effect.CONTROL_PLANE,
)
AUDIT_LOG_ENABLED: Label[bool] = Label(
    "audit_log_enabled",
    values.BOOLEAN,
    False,
    "Write the API's audit log to `/var/log/kubernetes/audit` on the control plane.",
    Effect.CONTROL_PLANE,
)
AUDIT_LOG_MAX_AGE: Label[int] = Label(
    "audit_log_max_age",
    values.integer(),
    30,
    "Days to keep old audit logs.",
    Effect.CONTROL_PLANE,
    aliases=("audit_log_maxage",),
)
AUDIT_LOG_MAX_BACKUP: Label[int] = Label(
    "audit_log_max_backup",
    values.integer(),
    10,
    "Number of old audit logs to keep.",
    Effect.CONTROL_PLANE,
    aliases=("audit_log_maxbackup",),
)
AUDIT_LOG_MAX_SIZE: Label[int] = Label(
    "audit_log_max_size",
    values.integer(),
    100,
    "Size in MB at which the audit log is rotated.",
    Effect.CONTROL_PLANE,
    aliases=("audit_log_maxsize",),
)
OIDC_ISSUER_URL: Label[str | None] = Label(
    "oidc_issuer_url",
    values.HTTPS_URL,
    None,
    "OpenID Connect issuer. Setting it switches OIDC login on.",
    Effect.CONTROL_PLANE,
)
OIDC_CLIENT_ID: Label[str | None] = Label(
    "oidc_client_id",
    values.TEXT,
    None,
    "Audience of the tokens; required with an issuer.",
    Effect.CONTROL_PLANE,
)
OIDC_USERNAME_CLAIM: Label[str] = Label(
    "oidc_username_claim",
    values.TEXT,
    "sub",
    "Claim that holds the user's name.",
    Effect.CONTROL_PLANE,
)
OIDC_USERNAME_PREFIX: Label[str] = Label(
    "oidc_username_prefix",
    values.TEXT,
    "-",
    "Put before user names; `-` is no prefix.",
    Effect.CONTROL_PLANE,
)
OIDC_GROUPS_CLAIM: Label[str | None] = Label(
    "oidc_groups_claim",
    values.TEXT,
    None,
    "Claim that holds the user's groups.",
    Effect.CONTROL_PLANE,
)
OIDC_GROUPS_PREFIX: Label[str | None] = Label(
    "oidc_groups_prefix",
    values.TEXT,
    None,
    "Put before group names.",
    Effect.CONTROL_PLANE,
)

AUTO_HEALING_ENABLED: Label[bool] = Label(
    "auto_healing_enabled",
    values.BOOLEAN,
    True,
    "Replace nodes that stay unhealthy.",
    Effect.IN_PLACE,
    per_group=True,
)
AUTO_SCALING_ENABLED: Label[bool] = Label(
    "auto_scaling_enabled",
    values.BOOLEAN,
    False,
    "Let the cluster autoscaler size the worker groups, within each group's bounds.",
    Effect.IN_PLACE,
)
MIN_NODE_COUNT: Label[int | None] = Label(
    "min_node_count",
    values.integer(),
    None,
    "The autoscaler's lower bound for the default workers. Other groups use `--min-nodes`.",
    Effect.IN_PLACE,
    elsewhere="magnum-capi-helm refuses 0.",
)
MAX_NODE_COUNT: Label[int | None] = Label(
    "max_node_count",
    values.integer(),
    None,
    "The autoscaler's upper bound, for a group without `--max-nodes`.",
    Effect.IN_PLACE,
    per_group=True,
)
DELETE_VOLUMES: Label[bool] = Label(
    "delete_volumes",
    values.BOOLEAN,
    False,
    "Delete the Cinder volumes of the cluster's PersistentVolumes with the cluster.",
    Effect.IN_PLACE,
)
CAPI_HELM_CHART_VERSION: Label[str | None] = Label(
    "capi_helm_chart_version",
    values.TEXT,
    None,
    "Version of magnum-capi-helm's chart.",
    Effect.IN_PLACE,
    ignored_because="this driver uses no chart for the cluster itself",
)

LABELS: tuple[Label[object], ...] = tuple(
    value for value in list(globals().values()) if isinstance(value, Label)
)
