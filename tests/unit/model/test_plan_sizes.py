from dataclasses import replace

import testtools

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.plans import groups, operation, resize, rules
from magnum_capi_driver.model.record import Bounds
from tests.unit.model.planning import NOW, created, running, template, with_group, with_machine

AUTOSCALED = {"auto_scaling_enabled": "true"}


def resized(record, uuid, count, observed=None):
    return resize.plan(record, record.group(uuid), count, observed or running(record))


class ResizeTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.record = created(template(), masters=3, workers=3)

    def chosen(self, count, *refs, observed=None):
        group = self.record.default_workers
        return resize.chosen(group, count, refs, observed or running(self.record))

    def refusal(self, *arguments, **options):
        return self.assertRaises(Refusal, *arguments, **options).summary

    def test_a_resize_changes_one_count_and_nothing_else(self):
        wanted = self.record.with_group(replace(self.record.default_workers, count=0))
        self.assertEqual(wanted, resized(self.record, "worker", 0))

    def test_a_node_is_named_by_id_name_or_address_however_typed(self):
        for ref in ("server-worker-1", " WORKER-1 ", "10.0.1.1"):
            self.assertEqual({"worker-1"}, self.chosen(2, ref, "worker-1"))

    def test_nothing_is_removed_that_the_user_may_not_have_meant(self):
        twins = with_machine(running(self.record), "worker-2", addresses=("10.0.1.1",))
        rolling = with_machine(running(self.record), "worker-2", up_to_date=False)
        self.assertIn("not in this node group", self.refusal(self.chosen, 2, "master-0"))
        self.assertIn("not in this node group", self.refusal(self.chosen, 2, ""))
        self.assertIn("leaves 2 of 3, not 1", self.refusal(self.chosen, 1, "worker-0"))
        self.assertIn("several", self.refusal(self.chosen, 2, "10.0.1.1", observed=twins))
        self.assertIn("still changing", self.refusal(self.chosen, 2, "worker-0", observed=rolling))

    def test_the_control_plane_stays_odd_and_behind_a_load_balancer(self):
        self.assertIn("odd", self.refusal(resized, self.record, "master", 4))
        single = created(template(master_lb_enabled=False))
        self.assertIn("load balancer", self.refusal(resized, single, "master", 3))

    def test_only_workers_resize_while_the_control_plane_rolls(self):
        record = operation.begin("upgrade", self.record, self.record, NOW, ["control-plane"])
        rolling = with_machine(running(record), "master-0", up_to_date=False, outdated=True)
        self.assertIn("being replaced", self.refusal(resized, record, "master", 5, rolling))
        self.assertEqual(2, resized(record, "worker", 2, rolling).default_workers.count)
        self.assertEqual(5, resized(record, "master", 5).control_plane.count)

    def test_sizes_and_groups_have_limits(self):
        self.assertIn("at most 5000", self.refusal(resized, self.record, "worker", 5001))
        record = self.record
        for number in range(rules.MAX_GROUPS - 2):
            record = with_group(record, f"group-{number}")
        self.assertIn("at most 100", self.refusal(with_group, record, "one-more"))

    def test_the_nodes_must_fit_into_their_subnet(self):
        self.assertEqual(251, resized(self.record, "worker", 251).default_workers.count)
        self.assertIn("too few for 255", self.refusal(resized, self.record, "worker", 252))
        self.assertIn("too few for 256", self.refusal(with_group, self.record, "a", node_count=250))
        self.assertIn("too few", self.refusal(created, template(), workers=500))

    def test_a_new_group_runs_the_clusters_version(self):
        self.assertIn("version", self.refusal(with_group, self.record, "a", image_id="k34"))
        self.assertIn(
            "version", self.refusal(with_group, self.record, "a", labels={"kube_tag": "1.33.9"})
        )


class BoundsTest(testtools.TestCase):
    def workers(self, count=2, **labels):
        return created(template(labels=AUTOSCALED | labels), workers=count).default_workers

    def test_bounds_come_from_the_labels_and_keep_zero(self):
        group = self.workers(min_node_count="0", max_node_count="5")
        self.assertEqual((Bounds(minimum=0, maximum=5), 2), (group.bounds, group.count))

    def test_without_a_maximum_the_group_may_stay_as_large_as_it_was_made(self):
        self.assertEqual(4, self.workers(4).bounds.maximum)

    def test_a_count_below_the_minimum_grows_and_one_above_the_maximum_is_refused(self):
        self.assertEqual(3, self.workers(1, min_node_count="3").count)
        self.assertRaises(Refusal, self.workers, 6, max_node_count="5")
        self.assertRaises(Refusal, self.workers, min_node_count="4", max_node_count="3")

    def test_the_column_wins_over_the_label(self):
        record = created(template(labels=AUTOSCALED | {"max_node_count": "5"}))
        after = groups.update(record, record.default_workers, {"max_node_count": 9})
        self.assertEqual(9, after.default_workers.bounds.maximum)

    def test_a_group_that_leaves_the_autoscaler_keeps_the_size_that_it_was_given(self):
        before = created(template(labels=AUTOSCALED | {"max_node_count": "9"}))
        grown = running(before.with_group(replace(before.default_workers, count=7)))
        after = before.with_group(replace(before.default_workers, bounds=None))
        self.assertEqual(7, resize.keeping_sizes(before, after, grown).default_workers.count)
