"""Progress and health, with objects shaped like those of other control-plane providers."""

import testtools

from magnum_capi_driver.model import kinds
from tests.unit.capi_objects import World, group, set_condition

MASTERS = "default-master"


def bootstrapped_by(world, kind):
    world.objects = [each for each in world.objects if each[0] != kinds.KUBEADM_CONFIG]
    for machine in world.machines.values():
        machine["spec"]["bootstrap"]["configRef"]["kind"] = kind


class Rke2Test(testtools.TestCase):
    def world(self, version):
        world = World(group(MASTERS, 3, version), group("workers", 1, version), version=version)
        bootstrapped_by(world, "RKE2Config")
        return world

    def test_version_keeps_its_build(self):
        found = self.world("v1.26.9+rke2r1").progress()
        self.assertEqual((True, "v1.26.9+rke2r1"), (found.complete, found.version))

    def test_another_build_is_another_version(self):
        world = self.world("v1.26.9+rke2r2")
        world.machines["workers-0"]["status"]["nodeInfo"]["kubeletVersion"] = "v1.26.9+rke2r1"
        self.assertIn("workers 0/1", world.progress().reason)

    def test_nodes_that_outlive_their_machines_do_not_count(self):
        world = self.world("v1.26.9+rke2r1")
        # The Node of a Machine that is gone may still be counted as ready.
        world.pools[MASTERS]["status"] |= {"replicas": 3, "readyReplicas": 4}
        self.assertTrue(world.progress().complete)
        self.assertEqual("HEALTHY", world.health().status)
        world.remove("default-master-2")
        world.pools[MASTERS]["status"]["readyReplicas"] = 3
        self.assertIn("control plane 2/3", world.progress().reason)


class AssistedOpenShiftTest(testtools.TestCase):
    """It upgrades in place, and sets status.version as soon as it is asked to."""

    def setUp(self):
        super().setUp()
        self.world = World(group(MASTERS, 3, "v1.32.4"), version="v1.32.4")
        bootstrapped_by(self.world, "OpenshiftAssistedConfig")
        self.pool = self.world.pools[MASTERS]
        self.pool["spec"]["distributionVersion"] = "4.19.0"
        self.pool["status"] = {"ready": True, "version": self.pool["spec"].pop("version")}
        self.pool["status"] |= {"replicas": 3, "readyReplicas": 3, "upToDateReplicas": 3}
        for machine in self.world.machines.values():
            del machine["spec"]["version"]
            conditions = machine["status"]["conditions"]
            conditions[:] = [each for each in conditions if each["type"] != "UpToDate"]

    def kubelets(self, version):
        for machine in self.world.machines.values():
            machine["status"]["nodeInfo"]["kubeletVersion"] = version

    def test_upgrade_is_healthy_and_ends_with_its_condition(self):
        self.kubelets("v1.31.6+1a2b3c4")
        found = self.world.progress()
        self.assertEqual((False, "v1.31.6+1a2b3c4"), (found.complete, found.version))

        message = "upgrade to version 4.19.0 in progress\n72% complete"
        set_condition(self.pool, "UpgradeCompleted", False, "UpgradeInProgress", message)
        self.assertIn("4.19.0 in progress", self.world.progress().reason)
        self.kubelets("v1.32.4+5d6e7f8")
        self.assertEqual(
            "control plane 3/3; waiting for control plane: "
            "upgrade to version 4.19.0 in progress 72% complete",
            self.world.progress().reason,
        )
        self.assertEqual("HEALTHY", self.world.health().status)

        set_condition(self.pool, "UpgradeCompleted", True)
        self.assertTrue(self.world.progress().complete)

    def test_cluster_that_was_never_upgraded_lacks_the_condition(self):
        self.assertTrue(self.world.progress().complete)
