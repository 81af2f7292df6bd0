"""A cluster's life, with the commands that its user types."""

import base64
from pathlib import Path

import fixtures
import yaml

from tests.scenarios.base import Scenario


def shapes(machines):
    return [(machine.flavor, machine.volume_size) for machine in machines]


class LifecycleTest(Scenario):
    def test_upgrade_is_not_forgotten_by_the_next_resize(self):
        old, new = (
            self.template(
                "--floating-ip-disabled",
                "--docker-storage-driver=overlay2",
                image=f"ubuntu-2204-kube-{version}",
                labels={
                    "kube_tag": version,
                    "boot_volume_size": 40,
                    "boot_volume_type": "rbd1",
                    "master_lb_floating_ip_enabled": "false",
                    "audit_log_enabled": "true",
                    "os_distro": "ubuntu",
                },
            )
            for version in ("v1.27.3", "v1.27.4")
        )
        uuid = self.cluster(old, "--fixed-network=dev-k8s", "--keypair=svc-account")
        self.assertEqual("v1.27.3", self.row(uuid)["coe_version"])
        self.assert_kubeconfig_is_the_clusters(uuid)

        self.upgrade(uuid, new)
        upgraded = {machine.name for machine in self.kube.machines(uuid)}
        self.resize(uuid, 2)

        shown = self.openstack("coe cluster show", uuid)
        self.assertEqual(
            (new, "v1.27.4", "v1.27.4", 2),
            (
                shown["cluster_template_id"],
                shown["labels"]["kube_tag"],
                shown["coe_version"],
                shown["node_count"],
            ),
        )
        image = "ubuntu-2204-kube-v1.27.4"
        listed = self.openstack("coe nodegroup list", uuid)
        self.assertEqual([image] * 2, [group["image_id"] for group in listed])
        machines = self.kube.machines(uuid)
        self.assertEqual(
            [("v1.27.4", image, 40, "rbd1")] * 3,
            [(m.version, m.image, m.volume_size, m.volume_type) for m in machines],
        )
        kubelets = {m.machine["status"]["nodeInfo"]["kubeletVersion"] for m in machines}
        self.assertEqual({"v1.27.4"}, kubelets)
        self.assertLess(upgraded, {machine.name for machine in machines})

        self.delete(uuid)
        self.assertEqual([], self.kube.clusters(uuid))

    def assert_kubeconfig_is_the_clusters(self, uuid):
        folder = self.useFixture(fixtures.TempDir()).path
        self.openstack("coe cluster config", uuid, f"--dir={folder}")
        [written] = yaml.safe_load(Path(folder, "config").read_text())["clusters"]
        cluster = self.kube.cluster(uuid)
        server = "https://{host}:{port}".format(**cluster["spec"]["controlPlaneEndpoint"])
        self.assertEqual(server, written["cluster"]["server"])
        metadata = cluster["metadata"]
        secret = self.kube.get("Secret", metadata["namespace"], f"{metadata['name']}-ca")
        self.assertEqual(
            base64.b64decode(secret["data"]["tls.crt"]).strip(),
            base64.b64decode(written["cluster"]["certificate-authority-data"]).strip(),
        )

    def test_upgrade_applies_the_whole_template_and_keeps_the_users_choices(self):
        old = self.template(flavor="m1.medium", labels={"boot_volume_size": 40})
        new = self.template(flavor="m1.large", labels={"boot_volume_size": 60, "tier": "new"})
        added = {"team": "blue", "audit_log_enabled": "true"}
        plain = self.cluster(old, "--merge-labels", masters=3, labels=added, wait=False)
        chooser = self.cluster(
            old, "--merge-labels", "--flavor=m1.xlarge", labels={"boot_volume_size": 50}
        )
        self.wait_for_status(plain, "CREATE_COMPLETE")
        before = self.kube.machines(plain)
        self.assertEqual([("m1.medium", 40)] * 4, shapes(before))

        self.openstack("coe cluster upgrade", plain, new)
        self.upgrade(chooser, new)
        self.wait_for_status(plain, "UPDATE_COMPLETE")

        after = self.kube.machines(plain)
        self.assertEqual([("m1.large", 60)] * 4, shapes(after))
        self.assertEqual(set(), {m.name for m in before} & {m.name for m in after})
        labels = {"boot_volume_size": "60", "tier": "new"} | added
        self.assert_rows(plain, new, "m1.large", "m1.large", labels)

        self.assertEqual([("m1.large", 50), ("m1.xlarge", 50)], shapes(self.kube.machines(chooser)))
        labels = {"boot_volume_size": "50", "tier": "new"}
        self.assert_rows(chooser, new, "m1.large", "m1.xlarge", labels)

    def assert_rows(self, uuid, template, master_flavor, flavor, labels):
        shown = self.openstack("coe cluster show", uuid)
        columns = ("cluster_template_id", "master_flavor_id", "flavor_id", "labels")
        self.assertEqual([template, master_flavor, flavor, labels], [shown[c] for c in columns])
        for name, wanted in (("default-master", master_flavor), ("default-worker", flavor)):
            group = self.nodegroup(uuid, name)
            self.assertEqual((wanted, labels), (group["flavor_id"], group["labels"]))
