"""The calls that Terraform's provider and Horizon make, and what they read back."""

from tests.scenarios.base import Scenario

OLD, NEW = "v1.33.5", "v1.34.1"


def image(version):
    return f"ubuntu-2404-kube-{version}"


class ClientTest(Scenario):
    def call(self, method, path, body=None):
        return self.rows(None).api.request(path, method, json=body).json()

    def create(self, **body):
        uuid = self.call("POST", "/clusters", body)["uuid"]
        self.adopt(uuid)
        return uuid

    def test_terraform_finds_nothing_to_replace_after_an_upgrade(self):
        old = self.template(
            image=image(OLD), labels={"kube_tag": OLD, "boot_volume_size": 40, "dropped": "later"}
        )
        new = self.template(
            image=image(NEW),
            flavor="m1.large",
            labels={"kube_tag": NEW, "boot_volume_size": 60, "added": "now"},
        )
        # Terraform replaces a resource when one of these differs from its configuration.
        shared = {"keypair": "svc-account", "master_count": 1}
        merging = shared | {"flavor_id": "m1.xlarge", "labels": {"boot_volume_size": "50"}}
        replacing = shared | {"labels": {"team": "blue"}}
        pool = {"flavor_id": "m1.medium", "labels": {"availability_zone": "az2"}}

        def apply(configured, merge):
            return self.create(
                name=self.unique("terraform"),
                cluster_template_id=old,
                node_count=1,
                floating_ip_enabled=False,
                merge_labels=merge,
                **configured,
            )

        def assert_no_replacement(path, configured, merge):
            state = self.call("GET", path)
            if merge:
                overridden = {key: state["labels"][key] for key in state["labels_overridden"]}
                differing = state["labels_added"] | state["labels_skipped"] | overridden
                state["labels"] = configured["labels"] | differing
            self.assertEqual(configured, {key: state[key] for key in configured})

        first, second = apply(merging, merge=True), apply(replacing, merge=False)
        self.wait_as_terraform(f"/clusters/{first}", "CREATE")
        self.wait_as_terraform(f"/clusters/{second}", "CREATE")
        body = pool | {"name": "pool", "node_count": 0, "merge_labels": True}
        group = self.call("POST", f"/clusters/{first}/nodegroups", body)["uuid"]
        group = f"/clusters/{first}/nodegroups/{group}"
        self.wait_as_terraform(group, "CREATE")
        self.wait_for_status(first, "UPDATE_COMPLETE")

        for uuid in (first, second):
            upgrade = {"cluster_template": new, "max_batch_size": 1}
            self.call("POST", f"/clusters/{uuid}/actions/upgrade", upgrade)
        for uuid in (first, second):
            row = self.wait_as_terraform(f"/clusters/{uuid}", "UPDATE")
            self.assertEqual((new, NEW), (row["cluster_template_id"], row["coe_version"]))
        patch = [{"op": "replace", "path": "/node_count", "value": 2}]
        self.call("PATCH", f"/clusters/{second}", patch)
        self.until(lambda: len(self.kube.machines(second)) == 3, "the second worker")
        self.assertEqual(2, self.wait_as_terraform(f"/clusters/{second}", "UPDATE")["node_count"])

        assert_no_replacement(f"/clusters/{first}", merging, merge=True)
        assert_no_replacement(f"/clusters/{second}", replacing, merge=False)
        assert_no_replacement(group, pool, merge=True)

    def wait_as_terraform(self, path, operation):
        """Any status but these two ends an apply with an error."""
        pending, target = f"{operation}_IN_PROGRESS", f"{operation}_COMPLETE"

        def refresh():
            # Terraform first sleeps for a minute, and so never sees a row that is half made.
            response = self.rows(None).api.get(path, raise_exc=False)
            if not response.ok:
                return None
            row = response.json()
            self.assertIn(row["status"], (pending, target), row["status_reason"])
            return row if row["status"] == target else None

        return self.until(refresh, f"{path} to be {target}")

    def test_horizon_creates_upgrades_and_resizes(self):
        old = self.template(image=image(OLD), labels={"kube_tag": OLD, "boot_volume_size": 40})
        new = self.template(image=image(NEW), labels={"kube_tag": NEW, "boot_volume_size": 60})
        # The form copies the template's labels, and adds its own as JSON booleans and blanks.
        labels = self.call("GET", f"/clustertemplates/{old}")["labels"] | {
            "availability_zone": "",
            "auto_scaling_enabled": False,
            "auto_healing_enabled": False,
            "master_lb_floating_ip_enabled": False,
        }
        uuid = self.create(
            name=self.unique("horizon"),
            cluster_template_id=old,
            create_timeout=60,
            labels=labels,
            master_lb_enabled=True,
            master_count=1,
            master_flavor_id="m1.medium",
            node_count=1,
            flavor_id="m1.medium",
        )
        self.wait_for_status(uuid, "CREATE_COMPLETE")

        upgrade = {"cluster_template": new, "max_batch_size": 1, "nodegroup": "default-worker"}
        self.call("POST", f"/clusters/{uuid}/actions/upgrade", upgrade)
        self.wait_for_status(uuid, "UPDATE_COMPLETE")
        resize = {"node_count": 2, "nodes_to_remove": [], "nodegroup": "default-worker"}
        self.call("POST", f"/clusters/{uuid}/actions/resize", resize)
        row = self.rows(uuid).wait_for_size(uuid, 2)

        # Horizon offers the next upgrade by comparing this label.
        self.assertEqual(NEW, row["labels"]["kube_tag"])
        machines = [(m.version, m.volume_size) for m in self.kube.machines(uuid)]
        self.assertEqual([(NEW, 60)] * 3, machines)
