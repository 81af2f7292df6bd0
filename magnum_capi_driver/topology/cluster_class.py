"""The ClusterClass. Each of its templates is a placeholder that one variable replaces whole."""

import hashlib
import json

from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.kinds import Json, Kind

WORKER = "worker"

# Clusters on older classes are written with these names too, so they never change.
INFRASTRUCTURE = "openStackCluster"
CONTROL_PLANE = "kubeadmControlPlane"
MACHINE = "openStackMachine"
BOOTSTRAP = "kubeadmConfig"

_WORKERS = {"machineDeploymentClass": {"names": [WORKER]}}
# Variable: the template that it replaces, where that is used, and the least spec that is admitted.
_TEMPLATES: dict[str, tuple[Kind, Json, Json]] = {
    INFRASTRUCTURE: (
        kinds.OPENSTACK_CLUSTER_TEMPLATE,
        {"infrastructureCluster": True},
        {"identityRef": {"name": "placeholder", "cloudName": "placeholder"}},
    ),
    CONTROL_PLANE: (
        kinds.CONTROL_PLANE_TEMPLATE,
        {"controlPlane": True},
        {"kubeadmConfigSpec": {"format": "cloud-config"}},
    ),
    MACHINE: (
        kinds.OPENSTACK_MACHINE_TEMPLATE,
        {"controlPlane": True, **_WORKERS},
        {"flavor": "placeholder", "image": {"filter": {"name": "placeholder"}}},
    ),
    BOOTSTRAP: (kinds.KUBEADM_CONFIG_TEMPLATE, _WORKERS, {"format": "cloud-config"}),
}


def objects(namespace: str) -> list[Json]:
    """Return the templates, and last the class. All have the same name."""
    return _objects(NAME, namespace)


def _objects(name: str, namespace: str) -> list[Json]:
    def whole(kind: Kind, spec: Json) -> Json:
        metadata = {"name": name, "namespace": namespace, "labels": {names.CLASS_LABEL: name}}
        return {**_type(kind), "metadata": metadata, "spec": spec}

    def holder(variable: str) -> Json:
        return {"templateRef": {**_type(_TEMPLATES[variable][0]), "name": name}}

    worker = {"class": WORKER, "bootstrap": holder(BOOTSTRAP), "infrastructure": holder(MACHINE)}
    spec = {
        "infrastructure": holder(INFRASTRUCTURE),
        "controlPlane": {**holder(CONTROL_PLANE), "machineInfrastructure": holder(MACHINE)},
        "workers": {"machineDeployments": [worker]},
        "variables": [_declaration(variable) for variable in _TEMPLATES],
        "patches": [_patch(variable) for variable in _TEMPLATES],
    }
    templates = [whole(kind, {"template": {"spec": s}}) for kind, _, s in _TEMPLATES.values()]
    return [*templates, whole(kinds.CLUSTER_CLASS, spec)]


def _type(kind: Kind) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name}


def _declaration(variable: str) -> Json:
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    # The others are overrides, each on the pool that it describes.
    required = variable == INFRASTRUCTURE
    return {"name": variable, "required": required, "schema": {"openAPIV3Schema": schema}}


def _patch(variable: str) -> Json:
    kind, used_by, _ = _TEMPLATES[variable]
    copy = {"op": "replace", "path": "/spec/template/spec", "valueFrom": {"variable": variable}}
    selector = {**_type(kind), "matchResources": used_by}
    return {"name": variable, "definitions": [{"selector": selector, "jsonPatches": [copy]}]}


_CONTENT = json.dumps(_objects("", ""), sort_keys=True)
NAME = f"magnum-{hashlib.sha256(_CONTENT.encode()).hexdigest()[:10]}"
