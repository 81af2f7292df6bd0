"""The labels that shape add-ons."""

from magnum_capi_driver.model.labels import values
from magnum_capi_driver.model.labels.label import Effect, Label

_TAG = values.matching(r"\w[\w.-]{0,127}", "an image tag")
_NEW_CLASSES = "A StorageClass that exists keeps its value."


def _image_tag(name: str, image: str) -> Label[str | None]:
    text = f"Image tag of {image}, in place of the chart's."
    return Label(name, _TAG, None, text, Effect.IN_PLACE)


CALICO_TAG: Label[str | None] = Label(
    "calico_tag",
    values.VERSION,
    None,
    "Version of Calico. Unset, it follows the Kubernetes version.",
    Effect.IN_PLACE,
)
CILIUM_TAG: Label[str | None] = Label(
    "cilium_tag",
    values.VERSION,
    None,
    "Version of Cilium. Unset, it follows the Kubernetes version.",
    Effect.IN_PLACE,
    elsewhere="magnum-cluster-api changes only the image; here the chart follows too.",
)
CILIUM_HUBBLE_UI_ENABLED: Label[bool] = Label(
    "cilium_hubble_ui_enabled",
    values.BOOLEAN,
    False,
    "Run Hubble's relay and web interface.",
    Effect.IN_PLACE,
)

CLOUD_PROVIDER_TAG = _image_tag("cloud_provider_tag", "the cloud controller")
OCTAVIA_PROVIDER: Label[str | None] = Label(
    "octavia_provider",
    values.matching(r"[\w.-]{1,64}", "the name of an Octavia provider", lower=True),
    None,
    "Octavia provider for new Services, and at create for the API's load balancer.",
    Effect.IN_PLACE,
    elsewhere="magnum-cluster-api defaults to amphorav2, and magnum-capi-helm to amphora.",
)
OCTAVIA_LB_ALGORITHM: Label[str | None] = Label(
    "octavia_lb_algorithm",
    values.choice("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"),
    None,
    "How Services are balanced. Unset, it is SOURCE_IP_PORT for ovn and otherwise ROUND_ROBIN.",
    Effect.IN_PLACE,
)
OCTAVIA_LB_HEALTHCHECK: Label[bool] = Label(
    "octavia_lb_healthcheck",
    values.BOOLEAN,
    True,
    "Give Services' load balancers health monitors.",
    Effect.IN_PLACE,
)

CINDER_CSI_ENABLED: Label[bool] = Label(
    "cinder_csi_enabled",
    values.BOOLEAN,
    True,
    "Install Cinder CSI if the cloud has Cinder. Once installed, it stays.",
    Effect.IN_PLACE,
)
CINDER_CSI_PLUGIN_TAG = _image_tag("cinder_csi_plugin_tag", "Cinder CSI")
CSI_CINDER_AVAILABILITY_ZONE: Label[str | None] = Label(
    "csi_cinder_availability_zone",
    values.TEXT,
    None,
    "Cinder zone of persistent volumes. Unset, it is Cinder's only zone, or the node's zone if "
    f"Cinder has several. {_NEW_CLASSES}",
    Effect.IN_PLACE,
    elsewhere="magnum-capi-helm defaults to nova.",
)
CSI_CINDER_RECLAIM_POLICY: Label[str] = Label(
    "csi_cinder_reclaim_policy",
    values.choice("Retain", "Delete"),
    "Retain",
    f"What becomes of a volume when its claim is deleted. {_NEW_CLASSES}",
    Effect.IN_PLACE,
    elsewhere="magnum-cluster-api always deletes.",
)
CSI_CINDER_VOLUME_BINDING_MODE: Label[str] = Label(
    "csi_cinder_volume_binding_mode",
    values.choice("WaitForFirstConsumer", "Immediate"),
    "WaitForFirstConsumer",
    f"When a claim gets its volume. {_NEW_CLASSES}",
    Effect.IN_PLACE,
    elsewhere="magnum-cluster-api always uses Immediate.",
)
CSI_CINDER_FSTYPE: Label[str] = Label(
    "csi_cinder_fstype",
    values.matching("[a-z0-9]{1,16}", "a file system such as ext4 or xfs", lower=True),
    "ext4",
    f"File system of persistent volumes. {_NEW_CLASSES}",
    Effect.IN_PLACE,
)
CSI_CINDER_ALLOW_VOLUME_EXPANSION: Label[bool] = Label(
    "csi_cinder_allow_volume_expansion",
    values.BOOLEAN,
    True,
    f"Let claims grow. {_NEW_CLASSES}",
    Effect.IN_PLACE,
)

MANILA_CSI_ENABLED: Label[bool] = Label(
    "manila_csi_enabled",
    values.BOOLEAN,
    True,
    "Install Manila CSI, for NFS shares, if the cloud has Manila. Once installed, it stays.",
    Effect.IN_PLACE,
)
MANILA_CSI_PLUGIN_TAG = _image_tag("manila_csi_plugin_tag", "Manila CSI")
MANILA_CSI_SHARE_NETWORK_ID: Label[str | None] = Label(
    "manila_csi_share_network_id",
    values.matching(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", "an id", lower=True),
    None,
    f"Share network. Share types get StorageClasses only if it is set. {_NEW_CLASSES}",
    Effect.IN_PLACE,
)

CSI_ATTACHER_TAG = _image_tag("csi_attacher_tag", "the CSI attacher")
CSI_PROVISIONER_TAG = _image_tag("csi_provisioner_tag", "the CSI provisioner")
CSI_RESIZER_TAG = _image_tag("csi_resizer_tag", "the CSI resizer")
CSI_SNAPSHOTTER_TAG = _image_tag("csi_snapshotter_tag", "the CSI snapshotter")
CSI_LIVENESS_PROBE_TAG = _image_tag("csi_liveness_probe_tag", "the CSI liveness probe")
CSI_NODE_DRIVER_REGISTRAR_TAG = _image_tag("csi_node_driver_registrar_tag", "the CSI registrar")

KEYSTONE_AUTH_ENABLED: Label[bool] = Label(
    "keystone_auth_enabled",
    values.BOOLEAN,
    False,
    "Let Keystone tokens log in to the API.",
    Effect.CONTROL_PLANE,
    elsewhere="magnum-cluster-api defaults to true.",
)
MONITORING_ENABLED: Label[bool] = Label(
    "monitoring_enabled",
    values.BOOLEAN,
    False,
    "Install Prometheus, Alertmanager and Grafana.",
    Effect.IN_PLACE,
)
KUBE_DASHBOARD_ENABLED: Label[bool] = Label(
    "kube_dashboard_enabled",
    values.BOOLEAN,
    False,
    "Install Headlamp, which succeeds the retired Kubernetes Dashboard.",
    Effect.IN_PLACE,
    elsewhere="magnum-capi-helm defaults to true.",
)

LABELS: tuple[Label[object], ...] = tuple(
    value for value in list(globals().values()) if isinstance(value, Label)
)
