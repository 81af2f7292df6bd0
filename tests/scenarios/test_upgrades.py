"""Upgrades that must be refused, and one that must keep the control plane's quorum."""

from tests.scenarios.base import Scenario

NEXT = "ubuntu-2404-kube-v1.34.1"


class RefusalTest(Scenario):
    def state(self, uuid):
        groups = [self.nodegroup(uuid, name) for name in ("default-master", "default-worker")]
        cluster = self.kube.cluster(uuid)
        volatile = ("updated_at", "health_status", "health_status_reason")
        rows = [
            {column: value for column, value in row.items() if column not in volatile}
            for row in (self.row(uuid), *groups)
        ]
        return rows, cluster["spec"], cluster["metadata"]["annotations"]

    def test_refusals_name_the_way_out_and_change_nothing(self):
        first = self.template(image="ubuntu-2404-kube-v1.32.9")
        uuid = self.cluster(first, workers=0)
        before = self.state(uuid)

        # The CLI prints an error only up to its first dot.
        for template, printed in (
            (
                {"image": NEXT},
                "The template skips a Kubernetes minor release (32 to 34): upgrade to 33 first",
            ),
            (
                {"image": "ubuntu-2204-kube-v1.27.4", "labels": {"kube_tag": "1.27.4"}},
                "which cannot go back: choose a template of the same or a newer version",
            ),
            (
                {"labels": {"kube_tag": "v1.33.6"}},
                "differs from the image's kube_version: use an image of that version, or drop",
            ),
            (
                {"master_flavor": "m1.tiny"},
                "too small for kubeadm: choose one with at least 2 vCPUs and 1700 MiB of RAM",
            ),
            (
                {"network_driver": "cilium"},
                "network_driver cannot change once a cluster exists: use a template that has",
            ),
        ):
            error = self.refused("coe cluster upgrade", uuid, self.template(**template))
            self.assertIn(printed, error)
            self.assertIn("(HTTP 400)", error)

        for command in (
            f"coe cluster create even --cluster-template={first} --master-count=2",
            f"coe cluster resize {uuid} 2 --nodegroup=default-master",
        ):
            error = self.refused(command)
            self.assertIn("odd", error)
            self.assertIn("(HTTP 400)", error)
        self.assertEqual(before, self.state(uuid))

        certificate = self.authority(uuid)
        self.assertIn("certificate authorit", self.refused("coe ca rotate", uuid))
        self.assertEqual(certificate, self.authority(uuid))
        # Magnum marks the cluster as failed whatever the driver says, until the next poll.
        row = self.wait_for_status(uuid, "CREATE_COMPLETE", through_failure=True)
        self.assertIn("Last request not applied", row["status_reason"])

        row = self.upgrade(uuid, self.template())
        self.assertEqual(("v1.33.5", None), (row["coe_version"], row["status_reason"]))

    def authority(self, uuid):
        return self.rows(uuid).api.get(f"/certificates/{uuid}").json()["pem"]


class QuorumTest(Scenario):
    def test_resize_during_an_upgrade_keeps_three_or_four_masters(self):
        uuid = self.cluster(self.template(), masters=3)
        address = self.row(uuid)["api_address"]
        recorder = self.record(uuid, "Machine")
        [workers] = self.kube.owned(uuid, "MachineDeployment")
        every_server = self.cloud.hold_servers(self.row(uuid)["stack_id"])
        new_workers = self.cloud.hold_servers(workers["metadata"]["name"])
        self.addCleanup(self.cloud.lift, new_workers)

        self.openstack("coe cluster upgrade", uuid, self.template(image=NEXT))
        self.openstack("coe cluster resize", uuid, 2)
        self.wait_for_reason(uuid, "control plane 0/3, default-worker 0/2; waiting for machine")

        self.openstack("coe cluster resize", uuid, 1, "--nodegroup=default-master")
        self.wait_for_reason(uuid, "not applied: The control plane is being replaced: resize it")
        self.cloud.lift(every_server)

        # The count reads 3/3 already while the last old master is leaving.
        turn = f"default-worker 0/2; waiting for machine {workers['metadata']['name']}"
        row = self.wait_for_reason(uuid, f"control plane 3/3, {turn}")
        self.assertEqual(("v1.34.1", "HEALTHY"), (row["coe_version"], row["health_status"]))
        self.cloud.lift(new_workers)
        row = self.wait_for_status(uuid, "UPDATE_COMPLETE")

        machines = self.kube.machines(uuid)
        self.assertEqual(
            [(True, "v1.34.1")] * 3 + [(False, "v1.34.1")] * 2,
            [(machine.control_plane, machine.version) for machine in machines],
        )
        self.assertEqual((3, 2), (row["master_count"], row["node_count"]))
        self.assertEqual(address, row["api_address"])
        masters = {
            sum("cluster.x-k8s.io/control-plane" in each["metadata"]["labels"] for each in state)
            for state in recorder.states()
        }
        self.assertEqual({3, 4}, masters)

    def wait_for_reason(self, uuid, text):
        def reached():
            row = self.row(uuid)
            self.assertNotEqual("UPDATE_COMPLETE", row["status"])
            found = row["status"] == "UPDATE_IN_PROGRESS" and text in (row["status_reason"] or "")
            return found and row

        return self.until(reached, f"the reason {text!r}")
