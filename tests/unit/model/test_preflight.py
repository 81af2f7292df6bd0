from dataclasses import replace

import testtools

from magnum_capi_driver.model import preflight
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory
from tests.unit.model.cloud_records import IMAGE, flavor, record

CLOUD = Inventory(
    volume_types=("nvme", "rbd1"),
    volume_type_ids=("type-id",),
    compute_zones=("az1", "az2"),
    volume_zones=("az1", "nova"),
    load_balancer_providers=("amphora", "ovn"),
    load_balancer_flavors=("small",),
)
BOOTS = {"boot_volume_size": "20"}

# The words that the CLI must print, and the record that earns them.
REFUSED = [
    ("too small for kubeadm", record(master={"flavor": flavor(vcpus=1)})),
    ("too small for kubeadm", record(master={"flavor": flavor(ram_mib=1699)})),
    ("too small for a Kubernetes node", record(worker={"flavor": flavor(ram_mib=512)})),
    ("at least 8192 MiB", record(worker={"image": replace(IMAGE, min_ram_mib=8192)})),
    ("disk of 19 GiB is too small for the image", record(worker={"flavor": flavor(disk_gib=19)})),
    ("no root disk", record(worker={"flavor": flavor(disk_gib=0)})),
    ("boot_volume_size to at least 20", record(labels={"boot_volume_size": "19"})),
    ("one of nvme, rbd1", record(labels={**BOOTS, "boot_volume_type": "tape"})),
    ("'tape'", record(worker={"docker_volume_size": 5}, labels={"docker_volume_type": "tape"})),
    ("'tape'", record(labels={"etcd_volume_size": "5", "etcd_volume_type": "tape"})),
    ("one of az1, az2", record(labels={"availability_zone": "az9"})),
    ("'az9'", record(labels={"control_plane_availability_zones": "az1,az9"})),
    ("'az9'", record(worker={"labels": {"availability_zone": "az9"}})),
    ("one of az1, nova", record(labels={**BOOTS, "boot_volume_availability_zone": "az2"})),
    ("ephemeral disk", record(labels={"etcd_volume_size": "5", "etcd_blockdevice_type": "local"})),
    ("one of amphora, ovn", record(labels={"octavia_provider": "f5"})),
    ("one of small", record(labels={"api_server_lb_flavor": "huge"})),
]
ACCEPTED = [
    record(master={"flavor": flavor(2, 1700, 20)}, worker={"flavor": flavor(1, 1024, 20)}),
    record(worker={"flavor": flavor(disk_gib=0)}, labels=BOOTS),
    record(labels={**BOOTS, "boot_volume_type": "type-id"}),
    record(labels={"boot_volume_type": "unused", "availability_zone": "az2"}),
    record(labels={**BOOTS, "availability_zone": "az2", "boot_volume_availability_zone": "nova"}),
    record(
        master={"flavor": flavor(ephemeral_gib=5)},
        labels={"etcd_volume_size": "5", "etcd_blockdevice_type": "local"},
    ),
]


class PreflightTest(testtools.TestCase):
    def test_what_cannot_be_built_is_refused_with_the_way_out(self):
        for words, asked in REFUSED:
            error = self.assertRaises(Refusal, preflight.check, None, asked, (), CLOUD)
            self.assertIn(words, str(error).partition(".")[0])

    def test_what_just_fits_is_accepted(self):
        for asked in ACCEPTED:
            self.assertIsNone(preflight.check(None, asked, (), CLOUD))

    def test_what_the_cloud_does_not_show_is_not_checked(self):
        labels = {**BOOTS, "boot_volume_type": "tape", "availability_zone": "az9"}
        self.assertIsNone(preflight.check(None, record(labels=labels), (), Inventory()))

    def test_volumes_need_a_volume_service(self):
        cloud = Inventory(has_volumes=False)
        self.assertIsNone(preflight.check(None, record(), (), cloud))
        error = self.assertRaises(Refusal, preflight.check, None, record(labels=BOOTS), (), cloud)
        self.assertIn("no volume service", error.summary)

    def test_only_groups_that_get_new_machines_are_judged(self):
        old = record(worker={"labels": {"availability_zone": "closed"}})
        self.assertIsNone(preflight.check(old, old, {"control-plane"}, CLOUD))
        self.assertRaises(Refusal, preflight.check, old, old, {"worker"}, CLOUD)
