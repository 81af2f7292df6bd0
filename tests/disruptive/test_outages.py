"""Real conductors get SIGKILL, and the real API server stops. No command repairs anything."""

import contextlib

from magnum_capi_driver.model import names
from magnum_capi_driver.sandbox.controllers.api import ApiError
from tests.scenarios.base import Scenario

NEW_IMAGE = "ubuntu-2404-kube-v1.34.1"


class OutageTest(Scenario):
    def leases(self, namespace):
        return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"

    def block(self, namespace, name):
        """Take one of the driver's locks, so that a request stops where it needs that lock."""
        lease = {"metadata": {"name": name}, "spec": {"leaseDurationSeconds": 3600}}

        def taken():
            with contextlib.suppress(ApiError):  # a poll has it
                return self.kube.api.request("POST", self.leases(namespace), lease)

        self.until(taken, f"the lock {name}")

    def unblock(self, namespace, name):
        self.kube.api.request("DELETE", f"{self.leases(namespace)}/{name}")

    def secrets(self, uuid):
        return self.kube.find("Secret", f"{names.UUID_LABEL}={uuid}")

    def test_conductors_are_killed_in_a_create_a_resize_and_a_rollout(self):
        old, new = self.template(), self.template(image=NEW_IMAGE)
        uuid = self.cluster(old)
        metadata = self.kube.cluster(uuid)["metadata"]
        namespace, name = metadata["namespace"], metadata["name"]
        rule = self.cloud.hold_servers(name)
        self.openstack("coe cluster upgrade", uuid, new)

        # The create holds its own lock, and has made its secrets. Magnum has saved the new size.
        self.block(namespace, "cluster-classes")
        unborn = self.cluster(old, wait=False)
        self.until(lambda: self.secrets(unborn), "the create's secrets")
        self.block(namespace, name)
        self.openstack("coe cluster resize", uuid, 2)
        self.until(lambda: self.nodegroup(uuid, "default-worker")["node_count"] == 2, "the size")
        self.sandbox("conductors", "kill")
        self.unblock(namespace, "cluster-classes")
        self.unblock(namespace, name)
        self.cloud.lift(rule)
        self.sandbox("conductors", "start")

        row = self.wait_for_status(uuid, "UPDATE_COMPLETE")
        self.assertEqual((new, 1), (row["cluster_template_id"], row["node_count"]))
        self.assertIn("Last request not applied", row["status_reason"])
        self.assertEqual([NEW_IMAGE] * 2, [each.image for each in self.kube.machines(uuid)])
        self.assertIn("repeat it", self.wait_for_status(unborn, "CREATE_FAILED")["status_reason"])
        self.assertEqual([], self.secrets(unborn))

    def test_the_api_server_stops_and_returns(self):
        old, new = self.template(), self.template(image=NEW_IMAGE)
        kept, doomed = self.cluster(old, wait=False), self.cluster(old)
        self.wait_for_status(kept, "CREATE_COMPLETE")
        self.await_health(kept, "HEALTHY")

        self.sandbox("kubernetes", "stop")
        self.openstack("coe cluster delete", doomed)
        self.assertIn("does not answer", self.refused("coe cluster upgrade", kept, new))
        self.wait_for_status(doomed, "DELETE_IN_PROGRESS")
        self.await_health(kept, "UNKNOWN")
        self.await_health(doomed, "UNKNOWN")
        self.assertEqual(
            ["CREATE_COMPLETE", "DELETE_IN_PROGRESS"],
            [self.row(uuid)["status"] for uuid in (kept, doomed)],
        )

        self.sandbox("kubernetes", "start")
        self.await_health(kept, "HEALTHY")
        self.assertEqual(new, self.upgrade(kept, new)["cluster_template_id"])
        self.wait_for_status(doomed, "DELETE_COMPLETE")
        self.assertEqual([], self.kube.clusters(doomed) + self.secrets(doomed))

    def await_health(self, uuid, health):
        self.until(lambda: self.row(uuid)["health_status"] == health, health)
