"""Records as the real plans make them, and a view of the Cluster that they render to."""

import base64
import uuid
from dataclasses import replace

from magnum_capi_driver.model.inventory import Entry, Inventory, Subnet
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.plans import create, groups, upgrade
from magnum_capi_driver.model.resources import Flavor, Image
from magnum_capi_driver.model.rows import ClusterRow, GroupRow, Inherited, Rows, Template
from magnum_capi_driver.topology import cluster

MASTERS, WORKERS = "control-plane", "default-worker"


def id_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def _image(name, distro, **fields):
    image = Image(ref=name, id=id_of(name), distro=distro, version="v1.34.1", **fields)
    return Entry(image.id, name, image)


def _flavor(name, **fields):
    flavor = Flavor(ref=name, id=id_of(name), vcpus=4, ram_mib=8192, disk_gib=80, **fields)
    return Entry(flavor.id, name, flavor)


CLOUD = Inventory(
    images=[
        *(_image(name, name) for name in ("ubuntu", "debian", "rockylinux", "flatcar")),
        _image("scsi", "ubuntu", disk_bus="scsi"),
    ],
    flavors=[
        _flavor("plain"),
        _flavor("gpu", gpus=2),
        _flavor("ephemeral", ephemeral_gib=20),
        _flavor("swapping", ephemeral_gib=20, swap_mib=512),
    ],
    networks=[Entry(id_of(name), name, None) for name in ("shared", "storage", "backup")],
    external_networks=[Entry(id_of("public"), "public", True)],
    subnets=[
        Entry(
            id_of("subnet"),
            "subnet",
            Subnet(id=id_of("subnet"), network_id=id_of("shared"), cidr="10.6.0.0/16"),
        )
    ],
    public_keys={"key": "ssh-ed25519 AAAA"},
)


def template(labels=None, **fields):
    usual = {
        "image_id": "ubuntu",
        "network_driver": "calico",
        "flavor_id": "plain",
        "master_flavor_id": "plain",
        "floating_ip_enabled": True,
        "master_lb_enabled": True,
    }
    return Template(uuid=id_of(repr((labels, fields))), labels=labels or {}, **usual | fields)


def _row(source, name):
    inherited = {field: getattr(source, field) for field in Inherited.__dataclass_fields__}
    return ClusterRow(
        uuid=id_of(name),
        name=name,
        project_id="project",
        user_id="user",
        cluster_template_id=source.uuid,
        status="CREATE_IN_PROGRESS",
        **inherited,
    )


def created(source, name="web", site=None, masters=1, workers=1):
    rows = (
        GroupRow(
            uuid="m", name="default-master", role="master", is_default=True, node_count=masters
        ),
        GroupRow(uuid="w", name=WORKERS, role="worker", is_default=True, node_count=workers),
    )
    return _allocated(create.plan(Rows(_row(source, name), rows), source, site or {}, CLOUD))


def with_group(record, source, name, labels=None, **fields):
    usual = {"role": "worker", "node_count": 1, "image_id": source.image_id, "flavor_id": "plain"}
    row = GroupRow(uuid=name, name=name, labels=source.labels | (labels or {}), **usual | fields)
    return _allocated(
        groups.Addition(record, row, _row(source, "web"), source.image_id).plan(CLOUD)
    )


def upgraded(record, old, new, site=None):
    change = upgrade.ClusterUpgrade(record, old, new)
    change.query()
    return _allocated(change.plan(site or {}, CLOUD, Observed(cluster=None)))


def _allocated(record):
    for group in record.groups:
        if group.server_group_policy and not group.server_group_id:
            made = id_of(group.uuid + group.server_group_policy)
            record = record.with_group(replace(group, server_group_id=made))
    return record


def render_upgrade(record, existing):
    return cluster.render(record, existing, [group.uuid for group in record.groups], rebase=True)


class View:
    """The specs that the class's patches would copy."""

    def __init__(self, rendered):
        self.topology = rendered["spec"]["topology"]
        self.infrastructure = by_name(self.topology["variables"])["openStackCluster"]
        deployments = self.topology["workers"]["machineDeployments"]
        self.pools = {MASTERS: self.topology["controlPlane"]} | {d["name"]: d for d in deployments}

    def variables(self, pool):
        return by_name(self.pools[pool]["variables"]["overrides"])

    def server(self, pool):
        return self.variables(pool)["openStackMachine"]

    def kubeadm(self, pool):
        if pool == MASTERS:
            return self.variables(pool)["kubeadmControlPlane"]["kubeadmConfigSpec"]
        return self.variables(pool)["kubeadmConfig"]


def view(labels=None, **fields):
    return View(cluster.render(created(template(labels, **fields))))


def by_name(items):
    return {item["name"]: item["value"] for item in items}


def files(kubeadm):
    return {f["path"]: base64.b64decode(f["content"]).decode() for f in kubeadm.get("files", [])}


def api_options(kubeadm):
    return by_name(kubeadm["clusterConfiguration"]["apiServer"]["extraArgs"])


def kubelet_options(kubeadm):
    return by_name(kubeadm["joinConfiguration"]["nodeRegistration"]["kubeletExtraArgs"])
