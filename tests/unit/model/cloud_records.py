"""Records for the checks against the cloud."""

from dataclasses import replace

from magnum_capi_driver.model.record import FORMAT, Group, Record
from magnum_capi_driver.model.resources import Flavor, Image, Network

IMAGE = Image(ref="ubuntu-24.04", id="image", distro="ubuntu", min_disk_gib=20)


def flavor(vcpus=2, ram_mib=4096, disk_gib=40, **fields):
    return Flavor(ref="m1.x", id="x", vcpus=vcpus, ram_mib=ram_mib, disk_gib=disk_gib, **fields)


def group(name, **fields):
    defaults = {"image": IMAGE, "flavor": flavor(), "count": 1}
    role = "master" if name == "master" else "worker"
    return Group(uuid=name, name=name, role=role, version="v1.33.5", **defaults | fields)


def record(master=None, worker=None, **fields):
    """`master` and `worker` are fields of the two groups."""
    plain = Record(
        format=FORMAT,
        revision=1,
        uuid="uuid",
        project_id="project",
        name="cluster",
        template_id="template",
        version="v1.33.5",
        labels={},
        defaults={},
        network=Network(driver="calico", load_balancer=True, floating_ip=True),
        groups=(group("master", **master or {}), group("worker", **worker or {})),
    )
    return replace(plain, **fields)
