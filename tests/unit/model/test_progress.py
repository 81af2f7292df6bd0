from dataclasses import replace

import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from magnum_capi_driver.model import names, progress
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.record import Bounds, Leaving
from tests.unit.capi_objects import START, VERSION, World, group, set_condition

NEXT = "v1.34.1"
MASTERS, WORKERS = "default-master", "default-worker"


def operate(world, **fields):
    world.record = replace(world.record, operation=replace(world.record.operation, **fields))


def resize(world, name, count):
    world.record = world.record.with_group(replace(world.record.group(name), count=count))
    world.pools[name]["spec"]["replicas"] = count


def upgrading():
    """Return a cluster whose control plane has just been given the next version."""
    world = World()
    groups = tuple(replace(each, version=NEXT) for each in world.record.groups)
    world.record = replace(world.record, version=NEXT, groups=groups)
    world.pools[MASTERS]["spec"]["version"] = NEXT
    set_condition(world.cluster, "TopologyReconciled", False, "ClusterUpgrading")
    return world


class Case(testtools.TestCase):
    def assert_waits(self, world, reason):
        found = world.progress()
        self.assertEqual((False, reason), (found.complete, found.reason))

    def assert_complete(self, world):
        found = world.progress()
        self.assertEqual((True, ""), (found.complete, found.reason))


class CompletionTest(Case):
    def test_converged_cluster_is_complete(self):
        self.assert_complete(World())
        self.assertEqual(VERSION, World().progress().version)

    def test_status_from_before_the_write_is_not_trusted(self):
        world = World()
        world.cluster["metadata"]["generation"] = world.cluster["status"]["observedGeneration"] = 2
        self.assert_waits(
            world,
            "control plane 0/3, default-worker 0/2; waiting for Cluster API to take up the change",
        )

    def test_objects_without_status_are_not_ready(self):
        for index in range(len(World().objects)):
            world = World()
            kind, obj = world.objects[index]
            del obj["status"]
            matters = kind.name not in ("OpenStackMachine", "KubeadmConfig")
            self.assertEqual(matters, not world.progress().complete, kind.name)

    def test_pool_that_has_not_seen_its_spec(self):
        world = World()
        world.pools[WORKERS]["metadata"]["generation"] = 2
        self.assertFalse(world.progress().complete)

    def test_new_generation_with_old_counters(self):
        for change in (
            lambda spec: spec["infrastructureRef"].update(name="server-2"),
            lambda spec: spec["bootstrap"]["configRef"].update(name="config-2"),
            lambda spec: spec.update(failureDomain="az2"),
        ):
            world = World()
            change(world.machine_spec(WORKERS))
            self.assert_waits(
                world,
                "control plane 3/3, default-worker 0/2; "
                "waiting for Cluster API to replace machines of default-worker",
            )

    def test_upgrade_step_by_step(self):
        world = upgrading()
        for stage, obstacle in (
            ("new", "it has no bootstrap data yet"),
            ("booting", "its server is not running yet"),
            ("joining", "its node has not joined yet"),
            ("starting", "Node.Ready: cni plugin not initialized"),
        ):
            world.remove("m")
            world.add_machine(MASTERS, "m", NEXT, at=1, stage=stage)
            self.assert_waits(
                world, f"control plane 0/3, default-worker 0/2; waiting for machine m: {obstacle}"
            )
        world.set_node("m", True)
        world.add_machine(MASTERS, "n", NEXT)
        world.add_machine(MASTERS, "o", NEXT)
        world.remove("default-master-0")
        world.remove("default-master-1")
        world.begin_deleting("default-master-2")
        self.assert_waits(
            world,
            "control plane 3/3, default-worker 0/2; "
            "waiting for machine default-master-2: Drain not completed yet",
        )
        self.assertEqual(VERSION, world.progress().version)

        world.remove("default-master-2")
        found = world.progress()
        self.assertEqual((NEXT, True), (found.version, found.groups[MASTERS].complete))
        self.assertEqual(
            "default-worker 0/2; default-worker waits for its turn", found.groups[WORKERS].reason
        )

    def test_image_of_another_version_is_named(self):
        world = World()
        world.machines["default-worker-1"]["status"]["nodeInfo"]["kubeletVersion"] = "v1.32.9"
        self.assert_waits(
            world,
            "control plane 3/3, default-worker 1/2; waiting for machine default-worker-1: "
            "its kubelet is v1.32.9, so its image does not hold v1.33.5",
        )

    def test_master_that_was_born_in_the_old_zone_is_not_done(self):
        world = World(group(MASTERS, 1))
        world.record = replace(world.record, labels={"availability_zone": "az2"})
        operate(world, replaces_control_plane=True)
        world.machines["default-master-0"]["spec"]["failureDomain"] = "az1"
        self.assertIn("default-master-0: it is in a zone that is not", world.progress().reason)
        world.machines["default-master-0"]["spec"]["failureDomain"] = "az2"
        self.assert_complete(world)

    def test_shrinking_waits_for_the_last_machine(self):
        world = World()
        resize(world, WORKERS, 0)
        world.remove("default-worker-0")
        world.begin_deleting("default-worker-1", reason="WaitingForInfrastructureDeletion")
        self.assert_waits(
            world,
            "control plane 3/3, default-worker 0/0; "
            "waiting for machine default-worker-1: it is being deleted",
        )
        world.remove("default-worker-1")
        self.assert_complete(world)

    def test_dead_node_blocks_only_a_change_of_its_own_group(self):
        world = World()
        world.set_node("default-worker-0", None)
        self.assertFalse(world.progress().complete)
        operate(world, groups=(MASTERS,))
        self.assert_complete(world)
        operate(world, creating=True)
        self.assertFalse(world.progress().complete)

    def test_held_group_is_complete_and_named(self):
        world = World(group(MASTERS, 1, NEXT), group("gpu", 1), version=NEXT)
        deferred = "MachineDeploymentsUpgradeDeferred"
        set_condition(world.cluster, "TopologyReconciled", False, deferred)
        found = world.progress()
        self.assertTrue(found.complete)
        self.assertIn("gpu at v1.33.5", found.reason)
        self.assertIn("upgrade --nodegroup", found.reason)
        self.assertEqual("Held at v1.33.5 by an image of its own", found.groups["gpu"].reason)

    def test_leaving_group_is_gone_after_its_pool_and_machines(self):
        world = World(group(MASTERS, 1), group("spare", 1))
        world.record = replace(world.record, groups=world.record.groups[:1])
        operate(world, groups=(), leaving=(Leaving(uuid="s", name="spare", topology_name="spare"),))
        self.assert_waits(world, "spare 1 left; waiting for Cluster API to remove spare")
        world.remove("c-spare")
        self.assertEqual(frozenset(), world.progress().gone)
        world.remove("spare-0")
        self.assertEqual({"s"}, world.progress().gone)
        self.assert_complete(world)
        world.cluster["metadata"]["generation"] = 2
        self.assertEqual(frozenset(), world.progress().gone)

    def test_missing_cluster_is_not_complete(self):
        found = progress.assess(World().record, Observed(cluster=None))
        self.assertFalse(found.complete)
        self.assertIn("missing", found.reason)

    @settings(derandomize=True, max_examples=150, deadline=None)
    @given(
        st.integers(0, 3),
        st.lists(
            st.tuples(
                st.sampled_from([VERSION, VERSION, "v1.32.9"]),
                st.sampled_from(["ready", "ready", "new", "booting", "joining", "starting"]),
                st.booleans(),
            ),
            max_size=4,
        ),
    )
    def test_complete_exactly_when_the_machines_are_as_asked(self, count, machines):
        world = World(group(MASTERS, 1), group(WORKERS, 0))
        resize(world, WORKERS, count)
        for index, (version, stage, deleting) in enumerate(machines):
            machine = world.add_machine(WORKERS, f"w{index}", version, stage=stage)
            if deleting:
                machine["metadata"]["deletionTimestamp"] = machine["metadata"]["creationTimestamp"]
        found = world.progress()
        self.assertEqual(machines == [(VERSION, "ready", False)] * count, found.complete)
        self.assertEqual(found.complete, not found.reason)
        world.objects.reverse()
        self.assertEqual(found, world.progress())


class AutoscalingTest(Case):
    def world(self, count=2, minimum=1):
        bounds = Bounds(minimum=minimum, maximum=5)
        return World(group(MASTERS, 1), group(WORKERS, count, bounds=bounds, sized_at=2))

    def test_waits_to_be_given_its_size(self):
        world = self.world()
        world.pools[WORKERS]["metadata"]["annotations"][names.SIZED_AT_ANNOTATION] = "1"
        self.assertIn("default-worker to take its new size", world.progress().reason)

    def test_waits_to_be_within_its_bounds(self):
        self.assertIn("to take its new size", self.world(count=2, minimum=3).progress().reason)

    def test_waits_for_the_machines_that_were_asked_for(self):
        world = self.world()
        resize(world, WORKERS, 3)
        self.assertIn("default-worker 2/3", world.progress().reason)
        resize(world, WORKERS, 1)
        self.assertFalse(world.progress().complete)

    def test_does_not_wait_for_the_autoscaler(self):
        world = self.world()
        world.pools[WORKERS]["spec"]["replicas"] = 4
        world.add_machine(WORKERS, "extra", stage="new")
        self.assert_complete(world)

        world = self.world()
        world.pools[WORKERS]["spec"]["replicas"] = 1
        world.begin_deleting("default-worker-0")
        self.assert_complete(world)

    def test_waits_for_old_machines_all_the_same(self):
        world = self.world()
        world.pools[WORKERS]["spec"]["replicas"] = 3
        world.add_machine(WORKERS, "old", "v1.32.9")
        self.assertFalse(world.progress().complete)

    def test_zero_is_a_size(self):
        self.assert_complete(self.world(count=0, minimum=0))


class ReasonTest(Case):
    def test_clouds_refusal_comes_before_mere_waiting(self):
        world = World()
        resize(world, MASTERS, 5)
        resize(world, WORKERS, 4)
        world.add_machine(MASTERS, "slow-master", at=1, stage="joining")
        world.add_machine(WORKERS, "slow", at=1, stage="joining")
        world.add_machine(WORKERS, "refused", at=2, stage="booting")
        world.fail_server("refused", "Quota exceeded for cores")
        self.assert_waits(
            world,
            "control plane 3/5, default-worker 2/4; "
            "waiting for machine refused: Quota exceeded for cores",
        )

    def test_faults_of_the_whole_cluster(self):
        for type_, reason, expected in (
            ("InfrastructureReady", "", "waiting for the network and load balancer: why"),
            ("TopologyReconciled", "ReconcileFailed", "waiting for Cluster API: why"),
            ("ControlPlaneAvailable", "", "waiting for the control plane: why"),
            ("RemoteConnectionProbe", "", "API does not answer the management cluster"),
            ("TopologyReconciled", "ClusterUpgrading", "Cluster API to end the upgrade"),
        ):
            world = World()
            set_condition(world.cluster, type_, False, reason, "why")
            self.assertFalse(world.progress().complete)
            self.assertIn(expected, world.progress().reason)

    def test_add_on_is_shown_beside_the_node_that_needs_it(self):
        world = World()
        self.assertFalse(world.progress("waiting for add-on calico").complete)
        world.set_node("default-worker-0", False)
        self.assertIn(
            "cni plugin not initialized; waiting for add-on calico",
            world.progress("waiting for add-on calico").reason,
        )

    def test_many_groups_leave_room_for_the_obstacle(self):
        world = World(group(MASTERS, 1), *(group(f"{n}{'x' * 250}", 0) for n in range(40)))
        set_condition(world.cluster, "InfrastructureReady", False, "", "cause " * 1000)
        reason = world.progress("add-on").reason
        self.assertIn("and 35 more; waiting for the network and load balancer: cause", reason)
        self.assertLess(len(reason), progress.MAX_REASON)

    def test_deletion_names_what_it_waits_for(self):
        world = World(group(MASTERS, 1))
        world.begin_deleting("default-master-0")
        world.fail_server("default-master-0", "It is locked", "InstanceDeleteFailed")
        self.assertEqual(
            "1 machine left; waiting for machine default-master-0: It is locked",
            progress.deletion(world.observed()),
        )
        world.remove("default-master-0")
        set_condition(world.cluster, "InfrastructureReady", False, "", "Security group in use")
        self.assertIn("Security group in use", progress.deletion(world.observed()))
        world.cluster["spec"]["paused"] = True
        self.assertIn("paused", progress.deletion(world.observed()))


class DeadlineTest(Case):
    def setUp(self):
        super().setUp()
        self.world = World()
        resize(self.world, WORKERS, 5)

    def overdue(self, at):
        return progress.overdue(self.world.record, self.world.progress(), START + at, 3600)

    def test_each_ready_machine_restarts_the_clock(self):
        self.assertIsNone(self.overdue(3600))
        self.assertEqual(
            "Timed out after 3600 seconds without progress: control plane 3/3, "
            "default-worker 2/5; waiting for Cluster API to update default-worker",
            self.overdue(3601),
        )
        self.assertEqual(self.overdue(3601), self.overdue(9000))
        self.world.add_machine(WORKERS, "late", at=9000)
        self.assertIsNone(self.overdue(12000))

    def test_healing_loop_is_no_progress(self):
        self.world.add_machine(WORKERS, "sixth-try", at=3000, stage="joining")
        self.world.begin_deleting("sixth-try", at=3600)
        self.world.add_machine(WORKERS, "seventh-try", at=3650, stage="starting")
        self.assertIsNotNone(self.overdue(3700))

    def test_flapping_node_is_no_progress(self):
        self.world.set_node("default-worker-0", True, at=3650)
        self.assertIsNotNone(self.overdue(3700))

    def test_healing_of_another_group_is_no_progress(self):
        operate(self.world, groups=(WORKERS,))
        self.world.remove("default-master-0")
        self.world.add_machine(MASTERS, "healed", at=3650)
        self.assertIsNotNone(self.overdue(3700))

    def test_removing_a_surplus_machine_is_progress(self):
        resize(self.world, WORKERS, 2)
        resize(self.world, MASTERS, 1)
        self.world.begin_deleting("default-master-0", at=3000)
        self.assertIsNone(self.overdue(3700))

    def test_create_follows_its_own_timeout(self):
        operate(self.world, creating=True, timeout_minutes=120)
        self.assertIsNone(self.overdue(7200))
        self.world.add_machine(WORKERS, "late", at=7200)
        self.assertIn("Timed out after 120 minutes: ", self.overdue(7201))

    def test_create_without_a_timeout_still_ends(self):
        operate(self.world, creating=True, timeout_minutes=0)
        self.assertIsNotNone(self.overdue(3601))

    def test_complete_is_never_overdue(self):
        resize(self.world, WORKERS, 2)
        self.assertIsNone(self.overdue(10**6))
