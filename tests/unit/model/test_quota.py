from dataclasses import replace

import testtools
from hypothesis import given, settings, strategies

from magnum_capi_driver.model import quota
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory, Quota
from magnum_capi_driver.model.quota import Needs
from magnum_capi_driver.model.record import Operation
from tests.unit.model.cloud_records import flavor, record

EVERY_GROUP = {"control-plane", "worker"}
NEWER = {"version": "v1.34.1"}
COUNT = strategies.integers(0, 6)
CORES = strategies.tuples(strategies.integers(1, 16), strategies.integers(1, 16))  # old and new


def cloud(**quotas):
    return Inventory(quotas={name: Quota(*numbers) for name, numbers in quotas.items()})


class NeedsTest(testtools.TestCase):
    def test_a_create_needs_every_machine_with_its_volumes(self):
        asked = record(
            master={"count": 3, "server_group_policy": "affinity"},
            worker={"count": 2, "docker_volume_size": 100},
            labels={"boot_volume_size": "20", "etcd_volume_size": "5"},
        )
        self.assertEqual(
            Needs(instances=5, cores=10, ram=20480, volumes=10, gigabytes=315, server_groups=1),
            quota.needs(None, asked, ()),
        )

    def test_groups_take_turns_only_for_a_new_version(self):
        same = record(master={"count": 3}, worker={"count": 50})
        self.assertEqual(2, quota.needs(same, same, EVERY_GROUP).instances)
        self.assertEqual(1, quota.needs(same, replace(same, **NEWER), EVERY_GROUP).instances)

    def test_a_resize_needs_only_what_it_adds(self):
        small, large = record(), record(worker={"count": 4})
        self.assertEqual(Needs(instances=3, cores=6, ram=12288), quota.needs(small, large, ()))
        self.assertEqual(Needs(), quota.needs(large, small, ()))

    @settings(derandomize=True, deadline=None)
    @given(strategies.sampled_from([1, 3, 5]), COUNT, COUNT.filter(bool), CORES, CORES)
    def test_the_need_is_the_peak_of_a_rollout_played_machine_by_machine(
        self, masters, workers, batch, master_cores, worker_cores
    ):
        used = peak = 0
        for count, surge, (old, new) in (masters, 1, master_cores), (workers, batch, worker_cores):
            olds, news = count, 0
            while olds:
                if news < count and olds + news < count + surge:
                    news, used = news + 1, used + new
                else:
                    olds, used = olds - 1, used - old
                peak = max(peak, used)
        before, after = (
            record(
                {"count": masters, "flavor": flavor(master)},
                {"count": workers, "flavor": flavor(worker), "batch_size": batch},
            )
            for master, worker in zip(master_cores, worker_cores, strict=True)
        )
        self.assertEqual(peak, quota.needs(before, replace(after, **NEWER), EVERY_GROUP).cores)


class CheckTest(testtools.TestCase):
    def test_the_surge_machine_must_fit(self):
        upgrade = record(), record(**NEWER), EVERY_GROUP
        self.assertIsNone(quota.check(*upgrade, cloud(cores=(6, 4))))
        error = self.assertRaises(Refusal, quota.check, *upgrade, cloud(cores=(5, 4)))
        self.assertIn("2 more cores with 1 free", error.summary)

    def test_a_batch_that_does_not_fit_names_its_option(self):
        upgrade = record(worker={"count": 5}), record(worker={"count": 5, "batch_size": 3})
        error = self.assertRaises(
            Refusal, quota.check, *upgrade, {"worker"}, cloud(instances=(8, 6))
        )
        self.assertIn("3 more instances with 2 free", error.summary)
        self.assertIn("--max-batch-size", error.summary)

    def test_a_project_over_its_quota_can_still_shrink(self):
        self.assertIsNone(
            quota.check(record(worker={"count": 3}), record(), (), cloud(cores=(1, 8)))
        )

    def test_a_broken_rollout_that_holds_the_quota_can_be_repaired(self):
        broken = replace(record(), operation=Operation(name="upgrade", started_at=0))
        self.assertIsNone(quota.check(broken, record(), EVERY_GROUP, cloud(cores=(6, 6))))

    def test_a_full_server_group_has_no_room_for_the_surge_machine(self):
        full = record(
            worker={"count": 10, "server_group_policy": "affinity", "server_group_id": "g"}
        )
        ten = cloud(server_group_members=(10,))
        self.assertIsNone(quota.check(None, full, (), ten))
        self.assertIsNone(quota.check(full, full, {"control-plane"}, ten))
        error = self.assertRaises(Refusal, quota.check, full, full, EVERY_GROUP, ten)
        self.assertIn("needs 11 servers", error.summary)
