"""Upstream's programs and manifests: pinned in the Go modules beside this file, and cached."""

import os
import shutil
import subprocess
from pathlib import Path

from magnum_capi_driver.sandbox.programs import cache_folder

HERE = Path(__file__).parent
CACHE = cache_folder() / "controllers"
BIN, CRDS, WEBHOOKS = CACHE / "bin", CACHE / "crds", CACHE / "webhooks"

CLUSTER_API = "sigs.k8s.io/cluster-api"
OPENSTACK = "sigs.k8s.io/cluster-api-provider-openstack"
HELM = "sigs.k8s.io/cluster-api-addon-provider-helm"
ORC = "github.com/k-orc/openstack-resource-controller/v2"

# Program: the module here that pins it, its package, and the upstream module and folder that
# hold its manifests.
MANAGERS = {
    "core": ("programs", f"{CLUSTER_API}/core", CLUSTER_API, "core"),
    "bootstrap": ("programs", f"{CLUSTER_API}/bootstrap/kubeadm", CLUSTER_API, "bootstrap/kubeadm"),
    "control-plane": (
        "programs",
        f"{CLUSTER_API}/controlplane/kubeadm",
        CLUSTER_API,
        "controlplane/kubeadm",
    ),
    "openstack": ("openstack-provider", OPENSTACK, OPENSTACK, ""),
    "helm-webhooks": ("programs", "./helm-webhooks", HELM, ""),
}


def build():
    """Build what is out of date, and gather the manifests from Go's module cache."""
    for folder in (CRDS, WEBHOOKS):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    _compile("workload", "programs", "./workload")
    for name, (pinned_in, package, module, folder) in MANAGERS.items():
        _compile(name, pinned_in, package)
        config = _source(pinned_in, module) / folder / "config"
        (WEBHOOKS / f"{name}.yaml").symlink_to(config / "webhook/manifests.yaml")
        for definition in config.glob("crd/bases/*.yaml"):
            (CRDS / definition.name).symlink_to(definition)
    # The OpenStack provider watches this kind, and does not start without it.
    images = (
        _source("openstack-provider", ORC) / "config/crd/bases/openstack.k-orc.cloud_images.yaml"
    )
    (CRDS / images.name).symlink_to(images)


def _compile(name, pinned_in, package):
    # Without optimisation and debug data, a cold build takes half the time.
    flags = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-buildvcs=false"]
    _go(pinned_in, "build", *flags, "-o", BIN / name, package)


def _source(pinned_in, module):
    return Path(_go(pinned_in, "list", "-m", "-f", "{{.Dir}}", module).strip())


def _go(pinned_in, *arguments):
    # The compiler otherwise spends much of its time collecting garbage.
    environment = os.environ | {"CGO_ENABLED": "0", "GOGC": "400"}
    command = ["go", "-C", HERE / pinned_in, *arguments]
    return subprocess.check_output(command, env=environment, text=True)
