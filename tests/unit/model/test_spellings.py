import testtools

from magnum_capi_driver.model import disks, preflight, spellings
from magnum_capi_driver.model.disks import Volume
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory
from tests.unit.model.cloud_records import record

CLOUD = Inventory(
    volume_types=("Fast_SSD", "twin", "TWIN"),
    compute_zones=("AZ1", "AZ2", "AZ3"),
    volume_zones=("AZ1", "AZ2"),
)


def resolved(**labels):
    return spellings.resolve(record(labels={"boot_volume_size": "20", **labels}), CLOUD)


def roots(record):
    return [disks.volumes(record, group)["root"] for group in record.groups]


class SpellingTest(testtools.TestCase):
    def test_names_in_another_case_reach_the_cloud_in_its_own(self):
        found = resolved(
            boot_volume_type="fast_ssd",
            availability_zone="az1",
            control_plane_availability_zones="az2, AZ1",
        )
        preflight.check(None, found, (), CLOUD)
        self.assertEqual([Volume(20, "Fast_SSD", "AZ1")] * 2, roots(found))
        self.assertEqual(("AZ1", "AZ2"), disks.node_zones(found, found.control_plane))
        self.assertEqual("fast_ssd", found.labels["boot_volume_type"])

    def test_a_request_that_looks_nothing_up_keeps_what_was_resolved(self):
        found = resolved(boot_volume_type="fast_ssd", availability_zone="az3")
        self.assertEqual(found, spellings.resolve(found, Inventory()))

    def test_of_two_names_that_differ_in_case_only_the_exact_one_counts(self):
        self.assertEqual("TWIN", roots(resolved(boot_volume_type="TWIN"))[0].type)
        unclear = resolved(boot_volume_type="Twin")
        self.assertRaises(Refusal, preflight.check, None, unclear, (), CLOUD)

    def test_cinder_chooses_the_zone_for_servers_in_one_that_it_lacks(self):
        self.assertEqual([None, None], [v.zone for v in roots(resolved(availability_zone="AZ3"))])
        spread = resolved(availability_zone="AZ1", control_plane_availability_zones="AZ1,AZ3")
        self.assertEqual([None, "AZ1"], [volume.zone for volume in roots(spread)])
        named = resolved(availability_zone="AZ3", boot_volume_availability_zone="AZ2")
        self.assertEqual(["AZ2", "AZ2"], [volume.zone for volume in roots(named)])
