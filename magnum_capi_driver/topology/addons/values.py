"""Each chart's values. They are stored in clear, so they name secrets and never hold one."""

from collections.abc import Callable
from dataclasses import dataclass

from magnum_capi_driver.model.addons import catalogue
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Label, Settings, machines, settings
from magnum_capi_driver.model.labels import addons as labels
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.topology.addons import cloud_config

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
EVERY_TAINT = [{"operator": "Exists"}]
# Not every taint: a Deployment's pod that tolerates a cordon comes back to the node being drained.
_CONTROL_PLANE_TAINT = [{"key": key, "effect": "NoSchedule"} for key in CONTROL_PLANE]
_OPENSTACK = "registry.k8s.io/provider-os"


@dataclass(frozen=True)
class _Cluster:
    uuid: str
    settings: Settings
    prefix: str | None
    secret_name: str

    def image(self, repository: str, tag: Label[str | None]) -> Json:
        image = {"repository": catalogue.mirrored(repository, self.prefix)}
        return {"image": image | ({"tag": chosen} if (chosen := self.settings[tag]) else {})}

    def sidecar(self, name: str, tag: Label[str | None]) -> Json:
        return self.image(f"registry.k8s.io/sig-storage/{name}", tag)


def of(addon: str, record: Record, secret_name: str) -> Json:
    cluster = _Cluster(record.uuid, settings(record), record.addons.image_prefix, secret_name)
    return _VALUES[addon](cluster)


def _calico(cluster: _Cluster) -> Json:
    installation: Json = {
        "calicoNetwork": {
            # Neutron drops packets with a pod's address, so every one is encapsulated.
            "bgp": "Disabled",
            "ipPools": [
                {
                    "cidr": cluster.settings[machines.CALICO_IPV4POOL],
                    "encapsulation": "VXLAN",
                    "natOutgoing": "Enabled",
                }
            ],
            "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"},
        },
        # Its default path is read-only on Flatcar.
        "flexVolumePath": "None",
    }
    # Flow logs are off, as an upgrade cannot bring their CRDs along.
    values = {"installation": installation, "goldmane": _off(), "whisker": _off()}
    if cluster.prefix:
        installation["registry"] = f"{cluster.prefix}/"
        values["tigeraOperator"] = {"registry": cluster.prefix}
    return values


def _cilium(cluster: _Cluster) -> Json:
    def image(name: str) -> Json:
        if not cluster.prefix:
            return {}
        # Copying one architecture of an image to a mirror changes its digest.
        return {"image": {"repository": f"{cluster.prefix}/cilium/{name}", "useDigest": False}}

    hubble = {"enabled": cluster.settings[labels.CILIUM_HUBBLE_UI_ENABLED]}
    return image("cilium") | {
        "ipam": {"mode": "kubernetes"},
        "cni": {"chainingMode": "portmap"},
        "envoy": image("cilium-envoy"),
        # Two would need two nodes.
        "operator": image("operator") | {"replicas": 1},
        "hubble": {
            "peerService": {"clusterDomain": cluster.settings[machines.DNS_CLUSTER_DOMAIN]},
            "relay": hubble | image("hubble-relay"),
            "ui": hubble | {"frontend": image("hubble-ui"), "backend": image("hubble-ui-backend")},
        },
    }


def _cloud_controller(cluster: _Cluster) -> Json:
    repository = f"{_OPENSTACK}/openstack-cloud-controller-manager"
    return cluster.image(repository, labels.CLOUD_PROVIDER_TAG) | {
        # Load balancers are named for it, which is how a delete finds them.
        "cluster": {"name": cluster.uuid},
        "secret": {"create": False, "name": cluster.secret_name},
        "enabledControllers": ["cloud-node", "cloud-node-lifecycle", "service"],
        "nodeSelector": CONTROL_PLANE,
        # The CNI needs the node's address from it, so it runs before the node is ready.
        "tolerations": EVERY_TAINT,
        "priorityClassName": "system-cluster-critical",
        # The chart would mount the cluster's CA keys, and a path that is read-only on Flatcar.
        "extraVolumes": [],
        "extraVolumeMounts": [],
    }


def _cinder(cluster: _Cluster) -> Json:
    plugin = cluster.image(f"{_OPENSTACK}/cinder-csi-plugin", labels.CINDER_CSI_PLUGIN_TAG) | {
        # Charts before 2.33 read their configuration from the second folder.
        "volumes": [{"name": "cloud", "secret": {"secretName": cluster.secret_name}}],
        "volumeMounts": [
            {"name": "cloud", "mountPath": cloud_config.FOLDER, "readOnly": True},
            {"name": "cloud-config", "mountPath": "/etc/kubernetes", "readOnly": True},
        ],
        # There it also runs while the cluster has no workers.
        "controllerPlugin": {"nodeSelector": CONTROL_PLANE, "tolerations": _CONTROL_PLANE_TAINT},
    }
    return {
        "clusterID": cluster.uuid,
        "secret": {"enabled": True, "create": False, "name": cluster.secret_name},
        "storageClass": _off(),
        "priorityClassName": "system-node-critical",
        "csi": _controller_sidecars(cluster)
        | {
            "plugin": plugin,
            "attacher": cluster.sidecar("csi-attacher", labels.CSI_ATTACHER_TAG),
            "livenessprobe": cluster.sidecar("livenessprobe", labels.CSI_LIVENESS_PROBE_TAG),
            "nodeDriverRegistrar": _registrar(cluster),
        },
    }


def _manila(cluster: _Cluster) -> Json:
    plugin = cluster.image(f"{_OPENSTACK}/manila-csi-plugin", labels.MANILA_CSI_PLUGIN_TAG)
    return {
        "csimanila": plugin | {"clusterID": cluster.uuid},
        "shareProtocols": [
            {
                "protocolSelector": "NFS",
                "fsGroupPolicy": "None",
                "fwdNodePluginEndpoint": {
                    "dir": "/var/lib/kubelet/plugins/csi-nfsplugin",
                    "sockFile": "csi.sock",
                },
            }
        ],
        "nodeplugin": {"registrar": _registrar(cluster), "tolerations": EVERY_TAINT},
        "controllerplugin": _controller_sidecars(cluster)
        | {"nodeSelector": CONTROL_PLANE, "tolerations": _CONTROL_PLANE_TAINT},
    }


def _controller_sidecars(cluster: _Cluster) -> Json:
    return {
        "provisioner": cluster.sidecar("csi-provisioner", labels.CSI_PROVISIONER_TAG),
        "resizer": cluster.sidecar("csi-resizer", labels.CSI_RESIZER_TAG),
        "snapshotter": cluster.sidecar("csi-snapshotter", labels.CSI_SNAPSHOTTER_TAG),
    }


def _registrar(cluster: _Cluster) -> Json:
    return cluster.sidecar("csi-node-driver-registrar", labels.CSI_NODE_DRIVER_REGISTRAR_TAG)


def _nfs(cluster: _Cluster) -> Json:
    # Manila makes the shares. This driver only mounts them.
    values: Json = {"controller": {"replicas": 0}}
    if cluster.prefix:
        plugin = {"repository": f"{cluster.prefix}/sig-storage/nfsplugin"}
        values["image"] = {"baseRepo": cluster.prefix, "nfs": plugin}
    return values


def _monitoring(cluster: _Cluster) -> Json:
    # kubeadm has these listen on loopback, where Prometheus would only report them down.
    unreachable = ("kubeControllerManager", "kubeEtcd", "kubeProxy", "kubeScheduler")
    values: Json = {name: _off() for name in unreachable}
    values["crds"] = {"upgradeJob": {"enabled": True, "forceConflicts": True}}
    if cluster.prefix:
        values["global"] = {"imageRegistry": cluster.prefix}
    return values


def _dashboard(cluster: _Cluster) -> Json:
    # The chart would make its pod a cluster admin. Users bring their own tokens.
    values: Json = {"clusterRoleBinding": {"create": False}}
    if cluster.prefix:
        values["image"] = {"registry": cluster.prefix}
    return values


def _off() -> Json:
    return {"enabled": False}


_VALUES: dict[str, Callable[[_Cluster], Json]] = {
    catalogue.CALICO: _calico,
    catalogue.CALICO_CRDS: lambda cluster: {},
    catalogue.CILIUM: _cilium,
    catalogue.CLOUD_CONTROLLER: _cloud_controller,
    catalogue.CINDER: _cinder,
    catalogue.MANILA: _manila,
    catalogue.NFS: _nfs,
    catalogue.MONITORING: _monitoring,
    catalogue.DASHBOARD: _dashboard,
}
