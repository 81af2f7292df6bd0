"""What a new cloud holds."""

from . import glance, neutron
from .api import Call
from .identity import Caller
from .store import Cloud, Item

OPERATOR = Caller(project_id="0" * 32, is_admin=True)
PUBLIC = {"project_id": OPERATOR.project_id, "is_public": True}

IMAGES = {
    "ubuntu-2204-kube-v1.27.3": {},
    "ubuntu-2204-kube-v1.27.4": {},
    "ubuntu-2404-kube-v1.32.9": {"kube_version": "v1.32.9"},
    "ubuntu-2404-kube-v1.33.5": {"kube_version": "v1.33.5"},
    "ubuntu-2404-kube-v1.33.5-patched": {"kube_version": "v1.33.5"},
    "ubuntu-2404-gpu-kube-v1.33.5": {"kube_version": "v1.33.5"},
    "ubuntu-2404-kube-v1.34.1": {"kube_version": "v1.34.1"},
    "flatcar-kube-v1.34.1": {"kube_version": "v1.34.1", "os_distro": "flatcar"},
}
IMAGE: Item = {
    **glance.DEFAULTS,
    "project_id": OPERATOR.project_id,
    "visibility": "public",
    "os_distro": "ubuntu",
    "min_disk": 20,
    "size": 4 * 2**30,
    "virtual_size": 20 * 2**30,
}
FLAVOR_FIELDS = ("id", "name", "vcpus", "ram", "disk", "extra_specs")
FLAVORS: list[tuple[str, str, int, int, int, Item]] = [
    ("1", "m1.tiny", 1, 512, 1, {}),
    ("3", "m1.medium", 2, 4096, 40, {}),
    ("4", "m1.large", 4, 8192, 80, {}),
    ("5", "m1.xlarge", 8, 16384, 160, {}),
    ("6", "g1.gpu", 8, 32768, 100, {"pci_passthrough:alias": "a100:1"}),
]


def cloud() -> Cloud:
    new = Cloud()
    for name, properties in IMAGES.items():
        new["images"].add({**IMAGE, "name": name, **properties})
    for flavor in FLAVORS:
        new["flavors"].add({**PUBLIC, **dict(zip(FLAVOR_FIELDS, flavor, strict=True))})
    # The first type of each kind is the default.
    for name in ("rbd1", "nvme"):
        new["volume_types"].add({**PUBLIC, "name": name, "description": None, "extra_specs": {}})
    specs = {"driver_handles_share_servers": "False"}
    new["share_types"].add({**PUBLIC, "name": "cephfs", "is_default": True, "extra_specs": specs})
    for name in ("small", "ha"):
        new["loadbalancer_flavors"].add({**PUBLIC, "name": name, "enabled": True})
    _add_networks(Call(new, OPERATOR))
    return new


def _add_networks(call: Call) -> None:
    def add(name: str, cidr: str, flag: str) -> Item:
        network = neutron.Networks().add(call, {"name": name, flag: True})
        subnet = {"name": f"{name}-subnet", "network_id": network["id"], "cidr": cidr}
        return neutron.Subnets().add(call, subnet)

    public = add("public", "172.24.0.0/16", "router:external")
    shared = add("dev-k8s", "10.0.0.0/16", "shared")
    gateway = {"network_id": public["network_id"]}
    router = neutron.Routers().add(call, {"name": "dev-k8s", "external_gateway_info": gateway})
    call.body = {"subnet_id": shared["id"]}
    neutron.add_interface(call, router["id"])
