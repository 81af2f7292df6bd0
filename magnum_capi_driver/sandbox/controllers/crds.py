"""Install the custom resource definitions: our own open ones, or upstream's."""

from pathlib import Path

import tenacity
import yaml

from magnum_capi_driver.sandbox.controllers import kinds
from magnum_capi_driver.sandbox.controllers.api import APPLY_PATCH, Api, Json

PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

# Upstream adds these labels when it builds a release. They name the contract that a provider keeps.
CONTRACTS = {
    kinds.BOOTSTRAP: "v1beta2",
    kinds.CONTROL_PLANE: "v1beta2",
    kinds.INFRASTRUCTURE: "v1beta1",
}


def install_crds(kubeconfig: Path, folder: Path | None = None) -> None:
    """Install the definitions in a folder, or else open ones, and wait until they are served."""
    api = Api(kubeconfig)
    # The stand-in makes no MachineSets, but every management cluster serves the kind.
    served = (*kinds.CUSTOM, kinds.Kind("MachineSet", kinds.CORE, "v1beta2"))
    definitions = _read(folder) if folder else [_open(kind) for kind in served]
    paths = [f"{PATH}/{definition['metadata']['name']}" for definition in definitions]
    for path, definition in zip(paths, definitions, strict=True):
        api.request("PATCH", path, _with_contract(definition), APPLY_PATCH)
    for path in paths:
        _established(api, path)


def _open(kind: kinds.Kind) -> Json:
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    subresources: Json = {"status": {}}
    if kind.name in ("MachineDeployment", "MachineSet", "KubeadmControlPlane"):
        subresources["scale"] = {
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
        }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "categories": ["cluster-api"]},
            "versions": [
                {
                    "name": kind.version,
                    "served": True,
                    "storage": True,
                    "schema": {"openAPIV3Schema": schema},
                    "subresources": subresources,
                }
            ],
        },
    }


def _read(folder: Path) -> list[Json]:
    """Keep only each stored version: the others would need conversion webhooks."""
    definitions = [
        yaml.load(path.read_text(), yaml.CSafeLoader) for path in sorted(folder.glob("*.yaml"))
    ]
    if not definitions:
        raise FileNotFoundError(f"{folder} holds no *.yaml files")
    for definition in definitions:
        spec = definition["spec"]
        spec["versions"] = [version for version in spec["versions"] if version["storage"]]
    return definitions


def _with_contract(definition: Json) -> Json:
    spec = definition["spec"]
    if contract := CONTRACTS.get(spec["group"]):
        labels = definition["metadata"].setdefault("labels", {})
        labels[f"{kinds.CORE}/{contract}"] = spec["versions"][0]["name"]
    return definition


@tenacity.retry(
    retry=tenacity.retry_if_result(lambda established: not established),
    wait=tenacity.wait_fixed(0.1),
    stop=tenacity.stop_after_delay(120),
)
def _established(api: Api, path: str) -> bool:
    conditions = api.request("GET", path)["status"].get("conditions") or []
    return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)
