from pathlib import Path

import fixtures

from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds
from magnum_capi_driver.operations import credentials, observe
from magnum_capi_driver.sandbox.controllers.control import ControllersControl
from magnum_capi_driver.topology.addons import metadata, objects
from tests.operations.base import OperationsTest
from tests.unit.addon_records import decoded, delivered

SITE = "capi_topology_addons"


class AddonsTest(OperationsTest):
    def stored(self, uuid):
        return self.listed(*self.key(uuid))

    def listed(self, namespace, name):
        kube = client.connect()
        return [
            obj | {"kind": kind.name}
            for kind in objects.KINDS
            for obj in kube.list(kind, namespace, metadata.selector(name))
        ]

    def charts(self, uuid):
        proxies = self.kube.owned(uuid, "HelmChartProxy")
        return {proxy["spec"]["releaseName"]: proxy["spec"] for proxy in proxies}

    def helm(self, uuid, action):
        """Return the releases that Helm was asked to install, upgrade or uninstall."""
        return sorted(
            entry["release"]
            for entry in ControllersControl(self.urls["controllers"]).releases()
            if (entry["cluster"], entry["action"]) == (self.key(uuid)[1], action)
        )

    def workload_secret(self, uuid):
        (secret,) = delivered(self.stored(uuid), "Secret")
        for user in ("cloud-controller", "cinder-csi"):
            self.assertIn(secret["metadata"]["name"], self.charts(uuid)[user]["valuesTemplate"])
        return decoded(secret)

    def test_versions_move_only_with_an_upgrade_which_uninstalls_nothing_required(self):
        extras = {"kube_dashboard_enabled": "true", "auto_scaling_enabled": "true"}
        uuid = self.cluster(self.template(labels=extras), node_count=1)
        charts, classes = self.charts(uuid), delivered(self.stored(uuid), "StorageClass")
        self.assertEqual("2.33.1", charts["cloud-controller"]["version"])
        self.assertEqual(["nvme", "rbd1"], [each["parameters"]["type"] for each in classes])
        self.assertIn("Deployment", [obj["kind"] for obj in self.stored(uuid)])

        self.config(SITE, versions={"calico": "3.31.9"}, chart_repository="oci://mirror.example")
        self.config("capi_topology_labels", csi_cinder_reclaim_policy="Delete")
        self.user.resize(uuid, 2)
        self.settle(uuid)
        # What was deleted comes back as it was.
        namespace, name = self.key(uuid)
        client.connect().delete(kinds.RESOURCE_SET, namespace, f"{name}-config")
        self.until(lambda: len(self.kube.owned(uuid, "ClusterResourceSet")) == 1, "its removal")
        self.poll_until(
            uuid, lambda: len(self.kube.owned(uuid, "ClusterResourceSet")) == 2, "the repair"
        )
        self.assertEqual(charts, self.charts(uuid))
        self.assertEqual([], self.helm(uuid, "upgrade"))

        self.user.upgrade(uuid, self.template("v1.34.1"))
        self.settle(uuid)
        self.until(lambda: "dashboard" not in self.charts(uuid), "the dashboard to go")
        versions = {name: spec["version"] for name, spec in self.charts(uuid).items()}
        expected = {"calico": "v3.31.9", "cloud-controller": "2.34.2", "cinder-csi": "2.34.3"}
        self.assertEqual(expected, versions)
        self.assertEqual(sorted(expected), self.helm(uuid, "upgrade"))
        self.assertEqual(["dashboard"], self.helm(uuid, "uninstall"))
        self.assertEqual(classes, delivered(self.stored(uuid), "StorageClass"))
        self.assertNotIn("Deployment", [obj["kind"] for obj in self.stored(uuid)])

        self.user.delete(uuid)
        self.settle(uuid, "DELETE_COMPLETE")
        self.until(lambda: not self.listed(namespace, name), "the add-on objects to go")

    def test_complete_waits_for_a_required_addon_and_names_it(self):
        uuid = self.cluster(self.template(labels={"calico_tag": "v3.31.7-missing"}), wait=False)
        expected = 'waiting for add-on calico: chart "tigera-operator" version "v3.31.7-missing"'
        self.poll_until(uuid, lambda: self.only_waits_for(uuid, expected), "the failure's name")
        self.assertEqual("CREATE_IN_PROGRESS", self.row(uuid).status)

    def only_waits_for(self, uuid, text):
        machines = observe.fresh(*self.key(uuid)).machines
        if sum(machine.ready for machine in machines) < 2:
            return False
        self.catch_up(uuid)
        self.poll(uuid)
        return text in self.row(uuid).status_reason

    def test_a_failing_optional_addon_is_named_on_a_complete_cluster(self):
        self.config(SITE, versions={"monitoring": "1.0.0-missing"})
        uuid = self.cluster(self.template(labels={"monitoring_enabled": "true"}), node_count=0)
        expected = "Add-on monitoring is not ready"
        self.poll_until(uuid, lambda: expected in (self.row(uuid).status_reason or ""), "its name")
        self.assertEqual("CREATE_COMPLETE", self.row(uuid).status)

    def test_a_new_credential_and_authority_are_in_use_before_the_old_one_goes(self):
        uuid = self.cluster()
        old = credentials.read(*self.key(uuid)).login
        self.assertIn(old.secret, self.workload_secret(uuid)["cloud.conf"])
        machines = self.kube.machines(uuid)

        authority = Path(self.useFixture(fixtures.TempDir()).path, "ca.pem")
        authority.write_text("a new authority")
        self.config("drivers", openstack_ca_file=str(authority))
        self.controllers.pause()
        self.user.rotate_credential(uuid)
        for _ in range(3):
            self.catch_up(uuid)
            self.poll(uuid)
        self.assertEqual("UPDATE_IN_PROGRESS", self.row(uuid).status)
        self.assertIn("waiting for add-on cloud-controller", self.row(uuid).status_reason)
        self.assertIn(old.credential_id, self.credential_ids())

        self.controllers.resume()
        self.settle(uuid)
        self.assertNotIn(old.credential_id, self.credential_ids())
        self.assertEqual(["cinder-csi", "cloud-controller"], self.helm(uuid, "upgrade"))
        files = self.workload_secret(uuid)
        self.assertIn(credentials.read(*self.key(uuid)).login.secret, files["cloud.conf"])
        self.assertEqual("a new authority", files["ca.crt"])
        self.assertEqual(machines, self.kube.machines(uuid))

    def credential_ids(self):
        session = self.user.session
        path = f"/users/{session.get_user_id()}/application_credentials"
        answer = session.get(path, endpoint_filter={"service_type": "identity", "version": (3, 0)})
        return [each["id"] for each in answer.json()["application_credentials"]]
