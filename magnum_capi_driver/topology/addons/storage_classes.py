"""The workload cluster's StorageClasses."""

from magnum_capi_driver.model.addon_record import Addons, ShareClass, VolumeClass
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.topology.addons import cloud_config

_DEFAULT_ANNOTATION = "storageclass.kubernetes.io/is-default-class"
_SECRET_USES = ("provisioner", "controller-expand", "node-stage", "node-publish")


def manifests(addons: Addons) -> list[Json]:
    return [*map(_volumes, addons.volume_classes), *map(_shares, addons.share_classes)]


def _volumes(chosen: VolumeClass) -> Json:
    parameters = {
        "type": chosen.type,
        "availability": chosen.zone,
        "csi.storage.k8s.io/fstype": chosen.file_system,
    }
    annotations = {"annotations": {_DEFAULT_ANNOTATION: "true"}} if chosen.is_default else {}
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": chosen.name, **annotations},
        "provisioner": "cinder.csi.openstack.org",
        "parameters": {key: value for key, value in parameters.items() if value},
        "reclaimPolicy": chosen.reclaim_policy,
        "volumeBindingMode": chosen.binding_mode,
        "allowVolumeExpansion": chosen.expandable,
    }


def _shares(chosen: ShareClass) -> Json:
    parameters = {"type": chosen.type, "shareNetworkID": chosen.network_id}
    for use in _SECRET_USES:
        parameters[f"csi.storage.k8s.io/{use}-secret-name"] = cloud_config.MANILA_SECRET
        parameters[f"csi.storage.k8s.io/{use}-secret-namespace"] = cloud_config.NAMESPACE
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": chosen.name},
        "provisioner": "nfs.manila.csi.openstack.org",
        "parameters": parameters,
        "reclaimPolicy": "Retain",
        "allowVolumeExpansion": True,
    }
