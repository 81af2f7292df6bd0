import json
from dataclasses import replace

import testtools

from magnum_capi_driver.model import health
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.record import Bounds
from tests.unit.capi_objects import World, group, set_condition

MASTERS, WORKERS = "default-master", "default-worker"


def idle(*groups):
    world = World(*groups)
    world.record = replace(world.record, operation=None)
    return world


class HealthTest(testtools.TestCase):
    def test_healthy_cluster_lists_its_nodes(self):
        reasons = {"api": "ok", "default-master-0.Ready": "True", "default-worker-0.Ready": "True"}
        found = idle(group(MASTERS, 1), group(WORKERS, 1)).health()
        self.assertEqual(health.Health("HEALTHY", reasons), found)

    def test_rollout_is_healthy(self):
        world = World()
        set_condition(world.cluster, "ControlPlaneAvailable", False, "", "etcd members differ")
        set_condition(world.machines["default-master-1"], "Ready", False, "", "etcd", at=5)
        world.begin_deleting("default-master-0")
        for stage in ("new", "booting", "joining", "starting"):
            world.add_machine(WORKERS, stage, at=1, stage=stage)
        self.assertEqual("HEALTHY", world.health().status)

    def test_only_master_may_leave_just_before_its_successor_reads_ready(self):
        for world in (World(group(MASTERS, 1)), idle(group(MASTERS, 1))):
            world.add_machine(MASTERS, "successor", at=1, stage="starting")
            world.begin_deleting("default-master-0")
            self.assertEqual("HEALTHY", world.health().status)
            world.set_node("default-master-0", None)
            self.assertEqual("UNHEALTHY", world.health().status)

    def test_dead_node_is_unhealthy_during_a_rollout_too(self):
        for ready in (None, False):
            world = World()
            world.set_node("default-worker-1", ready)
            self.assertEqual("UNHEALTHY", world.health().status)
            self.assertIn("False: Node.Ready: ", world.health().reasons["default-worker-1.Ready"])

    def test_node_that_dies_soon_after_booting(self):
        world = World()
        world.add_machine(WORKERS, "young", at=0)
        world.set_node("young", None, at=10)
        self.assertEqual("UNHEALTHY", world.health().status)

    def test_control_plane_needs_a_ready_machine(self):
        world = World(group(MASTERS, 1))
        set_condition(world.machines["default-master-0"], "Ready", False, "", "etcd has an alarm")
        self.assertEqual("UNHEALTHY", world.health().status)

    def test_unhealthy_until_healed_and_then_only_present_nodes(self):
        world = idle(group(MASTERS, 1), group(WORKERS, 1))
        world.remove("default-worker-0")
        world.add_machine(WORKERS, "successor", stage="joining")
        self.assertEqual("UNHEALTHY", world.health().status)
        self.assertEqual("0 of 1 are ready", world.health().reasons["default-worker.nodes"])
        world.remove("successor")
        world.add_machine(WORKERS, "successor")
        reasons = {"api": "ok", "default-master-0.Ready": "True", "successor.Ready": "True"}
        self.assertEqual(health.Health("HEALTHY", reasons), world.health())

    def test_autoscaled_group_needs_only_its_minimum(self):
        world = idle(group(MASTERS, 1), group(WORKERS, 2, bounds=Bounds(minimum=1, maximum=5)))
        world.remove("default-worker-0")
        self.assertEqual("HEALTHY", world.health().status)
        world.remove("default-worker-1")
        self.assertEqual("UNHEALTHY", world.health().status)

    def test_silent_api_outweighs_what_was_last_heard_of_the_nodes(self):
        world = idle()
        set_condition(world.cluster, "RemoteConnectionProbe", False)
        reasons = {"api": "it does not answer the management cluster"}
        self.assertEqual(health.Health("UNHEALTHY", reasons), world.health())

    def test_unknown_where_nothing_checks(self):
        self.assertEqual("UNKNOWN", health.assess(Observed(cluster=None)).status)
        world = World()
        world.cluster["spec"]["paused"] = True
        self.assertEqual("UNKNOWN", world.health().status)
        world = World()
        del world.cluster["status"]
        self.assertEqual("UNKNOWN", world.health().status)

    def test_large_cluster_fits_magnums_column_and_shows_the_trouble(self):
        world = idle(group(MASTERS, 1), group(WORKERS, 1000))
        world.set_node("default-worker-999", None)
        reasons = world.health().reasons
        self.assertIn("default-worker-999.Ready", reasons)
        self.assertEqual("951 of 951 are ready", reasons["other nodes"])
        self.assertLess(len(json.dumps(reasons)), 16_000)
        self.assertEqual({str}, set(map(type, reasons.values())))
