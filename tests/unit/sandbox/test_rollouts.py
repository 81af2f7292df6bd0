"""The stand-in's choices in a rollout, for cases that are too slow to compare in the real bed."""

import testtools

from magnum_capi_driver.sandbox.controllers.core import control_plane, deployment, upgrades
from magnum_capi_driver.sandbox.controllers.core.desired import (
    AUTOSCALER_SIZES,
    autoscaled_replicas,
)
from magnum_capi_driver.sandbox.controllers.core.health_check import remediations_left
from magnum_capi_driver.sandbox.controllers.core.machine_group import DELETE_FIRST
from magnum_capi_driver.sandbox.controllers.core.patches import TopologyError
from magnum_capi_driver.sandbox.controllers.objects import name

OLD, NEW = "v1.33.5", "v1.34.1"


def machine(called, *, well=True, zone=None, marked=False, deleting=False):
    metadata = {"name": called, "annotations": {DELETE_FIRST: ""} if marked else {}}
    if deleting:
        metadata["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    types = ("Available", "NodeHealthy", "EtcdMemberHealthy")
    conditions = [{"type": type_, "status": str(well)} for type_ in types]
    status = {"nodeRef": {"name": called}, "conditions": conditions}
    return {"metadata": metadata, "spec": {"failureDomain": zone}, "status": status}


def limits(replicas, **update):
    return deployment.limits(
        {"replicas": replicas, "rollout": {"strategy": {"rollingUpdate": update}}}
    )


class WorkersTest(testtools.TestCase):
    def removed(self, new, old, allowed):
        return [name(each) for each in deployment.to_remove(new, old, allowed)]

    def test_a_surge_rounds_up_and_unavailability_down(self):
        self.assertEqual((10, 13, 8), limits(10, maxSurge="25%", maxUnavailable="25%"))

    def test_a_rollout_without_any_room_may_lose_one(self):
        self.assertEqual((3, 3, 2), limits(3, maxSurge=0, maxUnavailable="10%"))

    def test_an_old_machine_stays_until_a_new_one_is_available(self):
        old = [machine("a"), machine("b")]
        self.assertEqual([], self.removed([machine("c", well=False)], old, limits(2)))
        self.assertEqual(["a"], self.removed([machine("c")], old, limits(2)))

    def test_no_second_machine_goes_while_one_is_deleting(self):
        old = [machine("a", deleting=True, well=False), machine("b")]
        self.assertEqual([], self.removed([machine("c")], old, limits(2)))

    def test_deleting_then_marked_then_unhealthy_machines_go_first(self):
        machines = [
            machine("plain"),
            machine("unhealthy", well=False),
            machine("marked", marked=True),
            machine("deleting", deleting=True),
        ]
        self.assertEqual(machines[::-1], deployment.deletion_order(machines, None))

    def test_unset_replicas_are_clamped_to_the_autoscalers_range(self):
        marks = dict(zip(AUTOSCALER_SIZES, "25", strict=True))
        sizes = [autoscaled_replicas(marks, current) for current in (None, 1, 3, 9)]
        self.assertEqual([2, 2, 3, 5], sizes)
        self.assertEqual(1, autoscaled_replicas({AUTOSCALER_SIZES[0]: "2"}, 4))

    def test_remediation_stops_past_the_limit(self):
        trigger = {"unhealthyLessThanOrEqualTo": "40%"}
        self.assertEqual([1, 0, -1], [remediations_left(trigger, 5, n) for n in (1, 2, 3)])


class ControlPlaneTest(testtools.TestCase):
    def test_the_outdated_machine_in_the_fullest_zone_leaves(self):
        old = [machine("a", zone="az1"), machine("b", zone="az2"), machine("c", zone="az3")]
        leaving = control_plane.next_to_leave([*old, machine("d", zone="az2")], old)
        self.assertEqual("b", name(leaving))

    def test_a_marked_machine_leaves_before_an_unhealthy_one(self):
        old = [machine("a"), machine("b", well=False)]
        self.assertEqual("b", name(control_plane.next_to_leave(old, old)))
        everyone = [*old, machine("c", marked=True)]
        self.assertEqual("c", name(control_plane.next_to_leave(everyone, old)))

    def test_only_the_leaving_machine_may_be_unhealthy(self):
        well, unwell = machine("a"), machine("b", well=False)
        self.assertEqual([], control_plane.blockers([well, unwell], leaving=unwell))
        self.assertNotEqual([], control_plane.blockers([well, unwell], leaving=well))


class UpgradeTest(testtools.TestCase):
    def plan(self, asked, running, marks=None, version=NEW):
        """Groups a, b and c run OLD; d is new."""
        workers = [
            {"name": key, "metadata": {"annotations": (marks or {}).get(key, {})}} for key in "abcd"
        ]
        topology = {"version": version, "workers": {"machineDeployments": workers}}
        masters = {"spec": {"version": asked}, "status": {"version": running}}
        groups = {key: {"spec": {"template": {"spec": {"version": OLD}}}} for key in "abc"}
        return upgrades.plan({"spec": {"topology": topology}}, masters, groups, [])

    def test_workers_and_new_groups_wait_for_the_control_plane(self):
        plan = self.plan(NEW, OLD)
        self.assertEqual(([], list("abc"), ["d"]), (plan.upgrading, plan.pending, plan.uncreated))

    def test_groups_then_follow_one_at_a_time(self):
        plan = self.plan(NEW, NEW)
        self.assertEqual((["a"], list("bc"), []), (plan.upgrading, plan.pending, plan.uncreated))

    def test_a_deferral_holds_one_group_and_a_hold_all_that_follow(self):
        plan = self.plan(NEW, NEW, {"a": {upgrades.DEFER: ""}})
        self.assertEqual((["a"], ["b"]), (plan.deferred, plan.upgrading))
        self.assertEqual(list("bc"), self.plan(NEW, NEW, {"b": {upgrades.HOLD: ""}}).deferred)

    def test_a_lower_version_and_a_skipped_minor_are_errors(self):
        for version, word in (("v1.33.4", "decreased"), ("v1.35.0", "increased")):
            error = self.assertRaises(TopologyError, self.plan, OLD, OLD, version=version)
            self.assertIn(word, str(error))
