"""Records with add-ons, for the tests of choosing and rendering them."""

import base64
import json
from dataclasses import replace

from magnum_capi_driver.cloud.login import Login
from magnum_capi_driver.model import addons
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.record import FORMAT, Record
from magnum_capi_driver.model.resources import Network

UUID = "5d12f6fd-a196-4bf0-ae4c-1f639a523a52"
SHARE_NETWORK = "0c1b4a4e-7d0e-4f55-9a3b-52c1f0e8d6a7"
LOGIN = Login(
    credential_id="first",
    secret="correct-horse-battery-staple",
    auth_url="https://keystone.example.com/v3",
    region="RegionOne",
    interface="public",
    verify=True,
    ca="",
)
CLOUD = Inventory(volume_types=("nvme", "rbd1"), default_volume_type="rbd1", volume_zones=("nova",))
WITH_MANILA = replace(CLOUD, share_types=("default",))
EVERYTHING = {
    "auto_scaling_enabled": "true",
    "keystone_auth_enabled": "true",
    "kube_dashboard_enabled": "true",
    "manila_csi_share_network_id": SHARE_NETWORK,
    "monitoring_enabled": "true",
}


def chosen(version="v1.33.5", *, after=None, cni="calico", cloud=CLOUD, site=None, **labels):
    """Return the record of a create, or of an upgrade of the record `after`."""
    revision = after.revision + 1 if after else 1
    network = Network(driver=cni, load_balancer=True, floating_ip=True, external_network_id="ext")
    record = Record(
        format=FORMAT,
        revision=revision,
        addons_revision=revision,
        uuid=UUID,
        project_id="project",
        name="web-5d12f6fda1964bf0",
        template_id="template",
        version=version,
        labels=labels,
        defaults={},
        network=after.network if after else network,
        groups=(),
    )
    return replace(record, addons=addons.choose(record, after, cloud, site or addons.Site()))


def delivered(objects, kind=None):
    """Return the workload cluster's objects that the resource sets' sources hold."""
    return [
        manifest
        for source in objects
        if source["kind"] == "Secret"
        for manifest in json.loads(decoded(source)["manifests.json"])
        if kind in (None, manifest["kind"])
    ]


def decoded(secret):
    return {key: base64.b64decode(text).decode() for key, text in secret["data"].items()}
