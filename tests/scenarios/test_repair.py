from tests.manage import Managing
from tests.scenarios.base import Scenario


class RepairTest(Managing, Scenario):
    def test_upgrade_that_is_stuck_on_its_first_machine_goes_on_with_another_template(self):
        old = self.template(image="ubuntu-2404-kube-v1.32.9")
        broken = self.template(image="ubuntu-2404-kube-v1.33.5")
        fixed = self.template(image="ubuntu-2404-kube-v1.33.5-patched")
        uuid = self.cluster(old)
        rule = self.cloud.fail_servers(self.kube.cluster(uuid)["metadata"]["name"], "Bad image")
        self.openstack("coe cluster upgrade", uuid, broken)
        self.until(lambda: "ERROR" in (self.row(uuid)["status_reason"] or ""), "the fault")
        self.cloud.lift(rule)

        self.assertIn("cannot go back", self.refusal("upgrade", uuid, old))
        last = self.manage("upgrade", "--wait", "--format=value", uuid, fixed).stdout

        self.assertRegex(last, r"(?s)UPDATE_IN_PROGRESS.* cluster v1.33.5 UPDATE_COMPLETE")
        self.assertEqual(fixed, self.row(uuid)["cluster_template_id"])
        images = [machine.image for machine in self.kube.machines(uuid)]
        self.assertEqual(["ubuntu-2404-kube-v1.33.5-patched"] * 2, images)
