"""Node groups, scaling and healing, with the commands that a user types."""

from tests import pools
from tests.scenarios.base import Scenario


class GroupScenario(Scenario):
    def wait_for_group(self, uuid, name, **columns):
        def reached():
            row = self.rows(uuid).api.get(f"/clusters/{uuid}/nodegroups/{name}", raise_exc=False)
            return row.ok and columns.items() <= row.json().items()

        self.until(reached, f"{name} to have {columns}")


class NodeGroupTest(GroupScenario):
    def test_group_with_its_own_image_is_held_and_then_moved(self):
        uuid = self.cluster(self.template(), workers=0)
        new = self.template(image="ubuntu-2404-kube-v1.34.1", flavor="m1.large")
        self.openstack(
            f"coe nodegroup create {uuid} gpu --role=gpu --node-count=1 --flavor=g1.gpu",
            "--image=ubuntu-2404-gpu-kube-v1.33.5",
        )
        self.wait_for_group(uuid, "gpu", status="CREATE_COMPLETE")
        self.wait_for_status(uuid, "UPDATE_COMPLETE")
        [held] = pools.members(self.kube, uuid, "gpu")
        self.assertEqual(("g1.gpu", "ubuntu-2404-gpu-kube-v1.33.5"), (held.flavor, held.image))

        row = self.upgrade(uuid, new)
        self.assertEqual("v1.34.1", row["coe_version"])
        self.assertRegex(
            row["status_reason"], "gpu .* held at v1.33.5: upgrade it with --nodegroup"
        )

        self.openstack("coe cluster resize", uuid, 2, "--nodegroup=gpu")
        self.until(
            lambda: "not applied" in (self.row(uuid)["status_reason"] or ""), "the refusal to show"
        )
        self.wait_for_status(uuid, "UPDATE_COMPLETE", through_failure=True)
        self.assertEqual(1, self.nodegroup(uuid, "gpu")["node_count"])
        self.assertEqual([held], pools.members(self.kube, uuid, "gpu"))

        self.assertIsNone(self.upgrade(uuid, new, "--nodegroup=gpu")["status_reason"])
        [moved] = pools.members(self.kube, uuid, "gpu")
        shown = self.openstack("coe nodegroup show", uuid, "gpu")
        wanted = ("g1.gpu", "ubuntu-2404-kube-v1.34.1")
        self.assertEqual((*wanted, "v1.34.1"), (moved.flavor, moved.image, moved.version))
        self.assertEqual(wanted, (shown["flavor_id"], shown["image_id"]))
        self.assertEqual([pools.address(moved)], shown["node_addresses"])

        self.openstack("coe nodegroup delete", uuid, "gpu")
        groups = f"/clusters/{uuid}/nodegroups"
        self.until(lambda: len(self.rows(uuid).api.get(groups).json()["nodegroups"]) == 2, groups)
        self.assertEqual(0, self.wait_for_status(uuid, "UPDATE_COMPLETE")["node_count"])
        self.assertEqual([], pools.members(self.kube, uuid, "gpu"))


class ScalingTest(GroupScenario):
    def test_resizes_touch_only_what_they_name(self):
        uuid = self.cluster(self.template(), workers=4)
        by_id, by_name, by_address, survivor = pools.members(self.kube, uuid)
        references = (pools.server_id(by_id), by_name.name, pools.address(by_address))
        self.resize(uuid, 1, *(f"--nodes-to-remove={each}" for each in references))
        self.assertEqual([survivor], pools.members(self.kube, uuid))

        before = {machine.name for machine in self.kube.machines(uuid)}
        self.openstack("coe cluster update", uuid, "--node-count=2")
        self.until(lambda: len(pools.members(self.kube, uuid)) == 2, "the second worker")
        row = self.resize(uuid, 3, nodegroup="default-master")
        self.assertEqual((3, 2), (len(row["master_addresses"]), len(row["node_addresses"])))
        after = {machine.name for machine in self.kube.machines(uuid)}
        self.assertEqual((5, before), (len(after), before & after))

    def test_autoscaler_and_health_checks_work_beside_requests(self):
        labels = {"auto_scaling_enabled": "true", "min_node_count": 0, "max_node_count": 3}
        uuid = self.cluster(self.template(labels=labels), workers=1)
        pools.autoscale(self.kube, uuid, 2)
        self.wait_for_group(uuid, "default-worker", node_count=2)

        self.openstack(f"coe nodegroup update {uuid} default-worker --max-nodes=5")
        self.until(lambda: pools.bounds(self.kube, uuid) == ("0", "5"), "the new maximum")
        self.assertEqual(2, self.wait_for_status(uuid, "UPDATE_COMPLETE")["node_count"])

        # A real health check would give a dead node minutes, so this one is reported by hand.
        sick, well = pools.members(self.kube, uuid)
        marked = {"metadata": {"annotations": {"cluster.x-k8s.io/remediate-machine": ""}}}
        pools.patch(self.kube, sick.machine, marked)

        def healed():
            row = self.row(uuid)
            nodes = {name for name in row["health_status_reason"] if name.endswith(".Ready")}
            present = {f"{machine.name}.Ready" for machine in self.kube.machines(uuid)}
            gone = f"{sick.name}.Ready" not in present
            return gone and len(present) == 3 and nodes == present and row

        row = self.until(healed, "the replacement")
        self.assertEqual("UPDATE_COMPLETE", row["status"])
        self.until(lambda: self.row(uuid)["health_status"] == "HEALTHY", "health to return")
        self.assertIn(well, pools.members(self.kube, uuid))

        self.resize(uuid, 0)
        self.assertEqual([], pools.members(self.kube, uuid))
