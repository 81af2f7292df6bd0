"""Resizes, the autoscaler and healing."""

from tests import pools
from tests.operations.outcomes import NEXT, PATCHED, OutcomeTest

AUTOSCALED = {"auto_scaling_enabled": "true", "min_node_count": "0", "max_node_count": "5"}
DELETE_FIRST = "cluster.x-k8s.io/delete-machine"


class ResizeTest(OutcomeTest):
    def test_only_the_named_nodes_are_removed(self):
        uuid = self.cluster(node_count=5)
        master, *workers = self.kube.machines(uuid)
        one, two = workers[0].name, workers[1].name
        for printed, count, references in (
            ("not in this node group", 4, ["no-such-server"]),
            ("not in this node group", 4, [master.name]),
            ("not in this node group", 3, [one, "no-such-server"]),
            ("leaves 4 of 5, not 3", 3, [one]),
            ("leaves 3 of 5, not 4", 4, [one, two]),
            ("leaves 4 of 5, not 3", 3, [one, pools.server_id(workers[0])]),
            ("leaves 4 of 5, not 5", 5, [one]),
        ):
            self.assert_not_applied(
                printed, uuid, self.user.resize, count, nodes_to_remove=references
            )
        for machine in self.kube.owned(uuid, "Machine"):
            self.assertNotIn(DELETE_FIRST, machine["metadata"].get("annotations", {}))

        typed = [
            pools.server_id(workers[1]).upper(),
            f" {workers[4].name}",
            pools.address(workers[2]),
        ]
        self.user.resize(uuid, 2, nodes_to_remove=typed)
        self.settle(uuid)
        self.assertEqual([master, workers[0], workers[3]], self.kube.machines(uuid))

    def test_nodes_cannot_be_named_during_a_rollout(self):
        uuid = self.cluster(node_count=2)
        old = pools.members(self.kube, uuid)
        self.hold(self.row(uuid).stack_id)
        self.user.upgrade(uuid, self.template(flavor_id="m1.large"))
        self.wait_for_reason(uuid, "its server is not running yet")
        self.assert_not_applied(
            "still changing", uuid, self.user.resize, 1, nodes_to_remove=[old[0].name]
        )

    def test_patch_and_control_plane_resizes_replace_no_machine(self):
        uuid = self.cluster()
        first = pools.names(self.kube.machines(uuid))
        self.user.update(uuid, node_count=2)
        self.settle(uuid)
        self.user.resize(uuid, 3, nodegroup="default-master")
        row = self.settle(uuid)
        machines = self.kube.machines(uuid)
        self.assertEqual([True] * 3 + [False] * 2, [m.control_plane for m in machines])
        self.assertLess(first, pools.names(machines))
        self.assertEqual([pools.address(m) for m in machines[:3]], row.master_addresses)
        self.assertEqual([pools.address(m) for m in machines[3:]], row.node_addresses)

        leaving = [machines[0].name, machines[2].name]
        self.user.resize(uuid, 1, nodegroup="default-master", nodes_to_remove=leaving)
        self.assertEqual(1, self.settle(uuid).master_count)
        self.assertEqual([machines[1], *machines[3:]], self.kube.machines(uuid))


class AutoscalingTest(OutcomeTest):
    def autoscale(self, uuid, replicas):
        pools.autoscale(self.kube, uuid, replicas)

        def followed():
            row = self.row(uuid)
            return row.node_count == len(row.node_addresses) == replicas

        self.poll_until(uuid, followed, f"the row to show {replicas}")

    def sizes(self, uuid):
        """Return the default workers' count in the row, and their machines' number."""
        return self.groups(uuid)["default-worker"].node_count, len(pools.members(self.kube, uuid))

    def test_rows_follow_the_autoscaler_and_no_request_resets_it(self):
        uuid = self.cluster(self.template(labels=AUTOSCALED), node_count=2)
        self.assertEqual((("0", "5"), (2, 2)), (pools.bounds(self.kube, uuid), self.sizes(uuid)))
        for replicas in (0, 4):
            self.autoscale(uuid, replicas)
            self.assertEqual("CREATE_COMPLETE", self.row(uuid).status)

        # No poll comes between the autoscaler and these requests, so the row's count is stale.
        for replicas, request in (
            (3, lambda: self.user.create_group(uuid, "other", node_count=0)),
            (2, lambda: self.user.update_group(uuid, "default-worker", max_node_count=6)),
            (
                1,
                lambda: self.user.upgrade(uuid, self.template(image_id=PATCHED, labels=AUTOSCALED)),
            ),
        ):
            pools.autoscale(self.kube, uuid, replicas)
            request()
            self.settle(uuid)
            self.poll_until(uuid, lambda n=replicas: self.sizes(uuid) == (n, n), f"size {replicas}")
        self.assertEqual(("0", "6"), pools.bounds(self.kube, uuid))

    def test_resize_and_new_bounds_move_an_autoscaled_group(self):
        uuid = self.cluster(self.template(labels=AUTOSCALED), node_count=0)
        self.assertEqual((0, 0), self.sizes(uuid))
        self.assert_not_applied("above the autoscaler's maximum (5)", uuid, self.user.resize, 6)
        self.user.resize(uuid, 3)
        self.settle(uuid)
        self.assertEqual((3, 3), self.sizes(uuid))

        victim, *others = pools.members(self.kube, uuid)
        self.user.resize(uuid, 2, nodes_to_remove=[victim.name])
        self.settle(uuid)
        self.assertEqual(others, pools.members(self.kube, uuid))

        for minimum, maximum, size in (("3", "5", 3), ("0", "1", 1)):
            labels = AUTOSCALED | {"min_node_count": minimum, "max_node_count": maximum}
            self.user.upgrade(uuid, self.template(labels=labels))
            self.settle(uuid)
            self.assertEqual((minimum, maximum), pools.bounds(self.kube, uuid))
            self.assertEqual((size, size), self.sizes(uuid))

    def test_turning_it_on_and_off_keeps_the_machines(self):
        uuid = self.cluster(node_count=2)
        machines = self.kube.machines(uuid)
        self.user.upgrade(uuid, self.template(labels=AUTOSCALED))
        self.settle(uuid)
        self.assertEqual(("0", "5"), pools.bounds(self.kube, uuid))
        self.assertEqual(machines, self.kube.machines(uuid))

        pools.autoscale(self.kube, uuid, 3)
        self.user.upgrade(uuid, self.template())
        self.settle(uuid)
        self.assertEqual(((None, None), (3, 3)), (pools.bounds(self.kube, uuid), self.sizes(uuid)))
        self.assertLess(pools.names(machines), pools.names(self.kube.machines(uuid)))

    def test_size_survives_a_change_of_version_that_turns_it_on_or_off(self):
        uuid = self.cluster(self.template("v1.32.9"), node_count=2)
        self.user.upgrade(uuid, self.template(labels=AUTOSCALED))
        self.settle(uuid)
        self.assertEqual((("0", "5"), (2, 2)), (pools.bounds(self.kube, uuid), self.sizes(uuid)))
        pools.autoscale(self.kube, uuid, 0)
        self.user.upgrade(uuid, self.template(NEXT))
        self.settle(uuid)
        self.assertEqual(((None, None), (0, 0)), (pools.bounds(self.kube, uuid), self.sizes(uuid)))

    def test_each_group_has_its_own_bounds(self):
        uuid = self.cluster(self.template(labels=AUTOSCALED), node_count=0)
        self.user.create_group(uuid, "batch", node_count=2, min_node_count=1, max_node_count=9)
        self.user.create_group(uuid, "fixed", min_node_count=1, max_node_count=1)
        self.assertEqual(3, self.settle(uuid).node_count)
        self.assertEqual(("1", "9"), pools.bounds(self.kube, uuid, "batch"))
        self.assertEqual(("1", "1"), pools.bounds(self.kube, uuid, "fixed"))
        self.assertEqual(2, len(pools.members(self.kube, uuid, "batch")))

    def test_busy_autoscaler_does_not_keep_an_operation_open(self):
        uuid = self.cluster(self.template(labels=AUTOSCALED))
        self.hold(self.row(uuid).stack_id)
        self.user.update_group(uuid, "default-worker", max_node_count=6)
        pools.autoscale(self.kube, uuid, 3)
        self.until(lambda: len(pools.members(self.kube, uuid)) == 3, "the new machines")
        self.assertEqual("HEALTHY", self.settle(uuid).health_status)
        self.poll_until(uuid, lambda: self.row(uuid).node_count == 3, "the count to follow")


class HealingTest(OutcomeTest):
    def wait_for_health(self, uuid, status):
        self.poll_until(uuid, lambda: self.row(uuid).health_status == status, status)
        return self.row(uuid)

    def test_dead_nodes_are_replaced_and_health_lists_the_present_ones(self):
        uuid = self.cluster(master_count=3, node_count=1)
        machines = self.kube.machines(uuid)
        dead = [machines[0], machines[-1]]
        rule = self.hold(self.row(uuid).stack_id)
        for machine in dead:
            self.cloud.kill_server(pools.server_id(machine))
        self.wait_for_health(uuid, "UNHEALTHY")
        self.until(
            lambda: not pools.names(dead) & pools.names(self.kube.machines(uuid)), "their removal"
        )
        self.catch_up(uuid)
        self.assertEqual("CREATE_COMPLETE", self.wait_for_health(uuid, "UNHEALTHY").status)

        self.cloud.lift(rule)
        row = self.wait_for_health(uuid, "HEALTHY")
        present = self.kube.machines(uuid)
        reasons = {"api": "ok"} | {f"{machine.name}.Ready": "True" for machine in present}
        self.assertEqual((4, reasons), (len(present), row.health_status_reason))
        self.assertEqual([pools.address(present[-1])], row.node_addresses)

    def test_most_nodes_down_at_once_is_no_reason_to_replace_them(self):
        uuid = self.cluster(node_count=3)
        workers = pools.members(self.kube, uuid)
        for machine in workers:
            self.cloud.kill_server(pools.server_id(machine))

        def condemned():
            verdicts = [
                condition["status"]
                for machine in pools.members(self.kube, uuid)
                for condition in machine.machine["status"]["conditions"]
                if condition["type"] == "HealthCheckSucceeded"
            ]
            return verdicts == ["False"] * 3

        self.until(condemned, "the health check's verdicts")
        row = self.wait_for_health(uuid, "UNHEALTHY")
        self.assertEqual("0 of 3 are ready", row.health_status_reason["default-worker.nodes"])
        self.assertEqual(workers, pools.members(self.kube, uuid))
