"""Node groups: their own settings, their rows, and how they follow an upgrade."""

from magnum import objects

from tests import pools
from tests.operations.outcomes import NEXT, PATCHED, OutcomeTest
from tests.scenarios.recorder import Recorder

GPU_IMAGE = "ubuntu-2404-gpu-kube-v1.33.5"
NEXT_IMAGE = f"ubuntu-2404-kube-{NEXT}"


class NodeGroupTest(OutcomeTest):
    def shapes(self, uuid, group):
        machines = pools.members(self.kube, uuid, group)
        return [(m.version, m.image, m.flavor, m.volume_size) for m in machines]

    def registration(self, uuid, machine):
        config = self.kube.get("KubeadmConfig", self.key(uuid)[0], machine.name)
        return config["spec"]["joinConfiguration"]["nodeRegistration"]

    def test_group_from_creation_to_deletion(self):
        uuid = self.cluster(self.template(labels={"boot_volume_size": "40"}))
        bystanders, cluster_labels = self.kube.machines(uuid), self.row(uuid).labels
        own = {"boot_volume_size": "70", "availability_zone": "az2"}
        self.user.create_group(
            uuid,
            "fast",
            role="db",
            node_count=2,
            flavor_id="m1.large",
            image_id=PATCHED,
            labels=own,
        )
        self.assertEqual("CREATE_IN_PROGRESS", self.groups(uuid)["fast"].status)
        row = self.settle(uuid)

        self.assertEqual([("v1.33.5", PATCHED, "m1.large", 70)] * 2, self.shapes(uuid, "fast"))
        machines = pools.members(self.kube, uuid, "fast")
        for machine in machines:
            self.assertEqual("az2", machine.machine["spec"]["failureDomain"])
            labels = machine.machine["metadata"]["labels"]
            self.assertIn("node-role.kubernetes.io/db", labels)
            self.assertEqual("fast", labels["node.cluster.x-k8s.io/nodegroup"])
        group = self.groups(uuid)["fast"]
        self.assertEqual("CREATE_COMPLETE", group.status)
        self.assertEqual([pools.address(machine) for machine in machines], group.node_addresses)
        self.assertEqual([pools.address(bystanders[0])], row.master_addresses)
        self.assertEqual((3, cluster_labels), (row.node_count, row.labels))

        self.user.update_group(uuid, "fast", max_node_count=4)
        self.settle(uuid)
        self.assertEqual(4, self.groups(uuid)["fast"].max_node_count)
        self.assertEqual(machines, pools.members(self.kube, uuid, "fast"))

        self.user.resize(uuid, 0, nodegroup="fast")
        self.settle(uuid)
        group = self.groups(uuid)["fast"]
        self.assertEqual(("UPDATE_COMPLETE", []), (group.status, group.node_addresses))
        self.assertEqual(bystanders, self.kube.machines(uuid))

        self.user.resize(uuid, 1, nodegroup="fast")
        self.settle(uuid)
        self.user.delete_group(uuid, "fast")
        self.assertEqual("DELETE_IN_PROGRESS", self.groups(uuid)["fast"].status)
        # Another change in between must not bring the group back.
        self.user.resize(uuid, 0)
        self.assertEqual(0, self.settle(uuid).node_count)
        self.assertEqual({"default-master", "default-worker"}, self.groups(uuid).keys())
        self.assertEqual(bystanders[:1], self.kube.machines(uuid))
        stack_id = self.row(uuid).stack_id
        server_groups = self.cloud.inventory(self.row(uuid).project_id)["server_groups"]
        self.assertEqual(2, sum(stack_id in each["name"] for each in server_groups))

    def test_any_name_that_magnum_takes_works(self):
        uuid = self.cluster(node_count=0)
        typed = ["GPU_Pool", "gpu-pool", "control-plane", "größe {{ x }}: 1", "n" * 255]
        for name in typed:
            self.user.create_group(uuid, name, role=name[:60], node_count=1)
        self.assertEqual(len(typed), self.settle(uuid).node_count)
        groups = self.groups(uuid)
        self.assertEqual({"CREATE_COMPLETE"}, {groups[name].status for name in typed})
        self.assertEqual(len(typed), len({groups[name].node_addresses[0] for name in typed}))
        self.assertEqual(1, len(groups["default-master"].node_addresses))

    def test_refused_group_does_not_fail_the_cluster_and_can_be_deleted(self):
        uuid = self.cluster(node_count=0)
        for index, (printed, fields) in enumerate(
            (
                ("must run the cluster's Kubernetes version", {"image_id": NEXT_IMAGE}),
                ("image does not exist", {"image_id": "no-such-image"}),
                ("too small", {"flavor_id": "m1.tiny"}),
            )
        ):
            name = f"refused-{index}"
            self.assert_refused(printed, self.user.create_group, uuid, name, **fields)
            self.poll(uuid)
            row, group = self.row(uuid), self.groups(uuid)[name]
            self.assertEqual((True, 0), (row.status.endswith("_COMPLETE"), row.node_count))
            self.assertEqual("CREATE_FAILED", group.status)
            self.assertIn(printed, group.status_reason)
            self.user.delete_group(uuid, name)
            self.settle(uuid)
            self.assertNotIn(name, self.groups(uuid))

    def test_node_labels_and_taints_reach_the_kubelet(self):
        if "node_taints" not in objects.NodeGroup.fields:
            self.skipTest("needs Magnum 23")
        uuid = self.cluster(node_count=0)
        taint = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}
        self.user.create_group(uuid, "db", node_labels={"tier": "gold"}, node_taints=[taint])
        for tier, taints in (("gold", [taint]), ("silver", [])):
            if tier != "gold":
                # Magnum takes these as Python literals in a string.
                patch = {"node_labels": str({"tier": tier}), "node_taints": str(taints)}
                self.user.update_group(uuid, "db", **patch)
            self.settle(uuid)
            [machine] = pools.members(self.kube, uuid, "db")
            registration = self.registration(uuid, machine)
            options = {each["name"]: each["value"] for each in registration["kubeletExtraArgs"]}
            self.assertIn(f"tier={tier}", options["node-labels"].split(","))
            self.assertEqual(taints, registration.get("taints", []))
            self.assertEqual({"tier": tier}, self.groups(uuid)["db"].node_labels)

    def test_upgrade_carries_groups_along_and_holds_one_with_its_own_image(self):
        uuid = self.cluster(self.template(labels={"boot_volume_size": "40"}), node_count=0)
        self.user.create_group(uuid, "gpu", flavor_id="g1.gpu", image_id=GPU_IMAGE)
        self.user.create_group(uuid, "plain")
        self.user.create_group(
            uuid, "big", flavor_id="m1.xlarge", labels={"boot_volume_size": "90"}
        )
        self.settle(uuid)
        held = pools.members(self.kube, uuid, "gpu")

        new = self.template(NEXT, flavor_id="m1.large", labels={"boot_volume_size": "60"})
        self.user.upgrade(uuid, new)
        self.assertRegex(self.settle(uuid).status_reason, "gpu .*held at v1.33.5")
        self.assertEqual([(NEXT, NEXT_IMAGE, "m1.large", 60)], self.shapes(uuid, "plain"))
        self.assertEqual([(NEXT, NEXT_IMAGE, "m1.xlarge", 90)], self.shapes(uuid, "big"))
        self.assertEqual(held, pools.members(self.kube, uuid, "gpu"))
        images = {name: group.image_id for name, group in self.groups(uuid).items()}
        self.assertEqual(dict.fromkeys(images, NEXT_IMAGE) | {"gpu": GPU_IMAGE}, images)

        way_out = "upgrade it with --nodegroup first"
        further = self.template(image_id=self.image(kube_version="v1.35.0")["name"])
        self.assert_upgrade_refused(way_out, uuid, further)
        self.assert_not_applied(way_out, uuid, self.user.resize, 2, nodegroup="gpu")
        self.user.resize(uuid, 1)
        self.settle(uuid)

        self.user.upgrade(uuid, new, nodegroup="gpu")
        self.assertIsNone(self.settle(uuid).status_reason)
        self.assertEqual([(NEXT, NEXT_IMAGE, "g1.gpu", 60)], self.shapes(uuid, "gpu"))
        self.assertEqual({None}, {group.status_reason for group in self.groups(uuid).values()})

    def test_deleting_a_held_group_frees_the_cluster(self):
        uuid = self.cluster(self.template("v1.32.9"), node_count=0)
        self.user.create_group(uuid, "own", image_id=self.image(kube_version="v1.32.9")["name"])
        self.settle(uuid)
        self.user.upgrade(uuid, self.template())
        self.settle(uuid)
        held = pools.members(self.kube, uuid, "own")
        # An upgrade that keeps the version is still possible.
        self.user.upgrade(uuid, self.template(image_id=PATCHED, flavor_id="m1.large"))
        self.assertIn("held at v1.32.9", self.settle(uuid).status_reason)
        self.assertEqual(held, pools.members(self.kube, uuid, "own"))
        self.user.delete_group(uuid, "own")
        self.assertIsNone(self.settle(uuid).status_reason)
        self.user.upgrade(uuid, self.template(NEXT))
        self.assertEqual(NEXT, self.settle(uuid).coe_version)

    def test_groups_come_and_go_while_the_control_plane_upgrades(self):
        uuid = self.cluster(node_count=0)
        self.user.create_group(uuid, "early")
        self.settle(uuid)
        rule = self.hold(self.row(uuid).stack_id)
        self.user.upgrade(uuid, self.template(NEXT))
        self.wait_for_reason(uuid, "its server is not running yet")

        self.user.create_group(uuid, "late")
        self.user.create_group(uuid, "never")
        self.user.delete_group(uuid, "never")
        self.user.delete_group(uuid, "early")
        self.poll_until(uuid, lambda: len(self.groups(uuid)) == 3, "the two rows to go")
        late = self.groups(uuid)["late"]
        self.assertEqual("CREATE_IN_PROGRESS", late.status)
        self.assertEqual("late 0/1; late waits for its turn", late.status_reason)

        self.cloud.lift(rule)
        self.assertEqual(1, self.settle(uuid).node_count)
        self.assertEqual([(NEXT, NEXT_IMAGE, "m1.medium", None)], self.shapes(uuid, "late"))

    def test_batch_size_is_how_many_workers_are_replaced_at_a_time(self):
        uuid = self.cluster(node_count=3)
        for batch_size, flavor in ((2, "m1.large"), (1, "m1.xlarge")):
            recorder = Recorder(self.kube, uuid, "Machine")
            self.addCleanup(recorder.stop)
            self.user.upgrade(uuid, self.template(flavor_id=flavor), max_batch_size=batch_size)
            self.settle(uuid)
            staying = {
                sum(
                    pools.LABEL in each["metadata"]["labels"]
                    and "deletionTimestamp" not in each["metadata"]
                    for each in state
                )
                for state in recorder.states()
            }
            self.assertEqual((3, 3 + batch_size), (min(staying), max(staying)))
