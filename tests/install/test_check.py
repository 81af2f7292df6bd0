import yaml

from tests.install.base import Installation

GATE_OFF = "spec: Forbidden: can be set only if the ClusterTopology feature flag is enabled"
# Answers as the webhook of a manager whose gate is off.
GATE = f"""
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: gate}}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [clusterclasses]
  validations: [{{expression: "false", message: "{GATE_OFF}"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: gate}}
spec: {{policyName: gate, validationActions: [Deny]}}
"""
OLD_CORE = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: core, namespace: default, labels: {cluster.x-k8s.io/provider: cluster-api}}
spec:
  selector: {matchLabels: {app: core}}
  template:
    metadata: {labels: {app: core}}
    spec: {containers: [{name: manager, image: "mirror:5000/cluster-api-controller:v1.12.3"}]}
"""


class CheckTest(Installation):
    def check(self, options="", code=1):
        """Return each check that did not succeed, as one line."""
        (self.scratch / "more.conf").write_text(options)
        table = self.table("check", code=code, config=self.scratch / "more.conf")
        return {
            row["Check"]: f"{row['Result']}: {row['Detail']} => {row['Remedy']}"
            for row in table
            if row["Result"] != "success"
        }

    def temporarily(self, verb, manifest):
        path = self.scratch / f"{self.unique('manifest')}.yaml"
        path.write_text(manifest)
        self.shell(f"kubectl {verb} -f {path}")
        self.addCleanup(
            self.shell, f"kubectl {'create' if verb == 'delete' else 'delete'} -f {path}"
        )

    def test_faults_of_the_site_are_named_with_their_remedies(self):
        template = self.template("--public", image="ubuntu-2204-kube-v1.27.3", cloud="admin")
        self.addCleanup(self.openstack, "coe cluster template delete", template, cloud="admin")

        found = self.check(
            "[capi_topology]\nkubeconfig = /no/such/file\nlock_timeout = 5\n"
            "[kubernetes]\nhealth_polling_interval = -1\n"
            "[octavia_client]\nregion_name = Elsewhere\n"
        )

        self.assertRegex(found["kubeconfig"], "failure: /no/such/file is missing.*write-kubeconfig")
        self.assertEqual("skipped: Needs: kubeconfig => ", found["permissions"])
        self.assertRegex(found["options"], r"(?s)failure: The health poll is off.*lock_timeout \(5")
        self.assertRegex(found["service user"], r"warning: .*Octavia.*\[octavia_client\]")
        self.assertRegex(found["templates"], "warning: .*kube-v1.27.3.*kube_version property")

    def test_unusable_settings_fail_their_own_checks_only(self):
        kubeconfig = yaml.safe_load((self.folder / "driver.kubeconfig").read_text())
        kubeconfig["users"][0]["user"]["token"] = "expired"
        (self.scratch / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))

        found = self.check(
            f"[capi_topology]\nkubeconfig = {self.scratch}/kubeconfig\nprogress_timeout = soon\n"
            "[keystone_auth]\npassword = wrong\n"
            "[drivers]\ndisabled_drivers = k8s_topology_v1\n"
        )

        self.assertRegex(found["options"], "failure: .*progress_timeout")
        self.assertRegex(found["service user"], r"failure: .*401.*\[keystone_auth\]")
        self.assertRegex(found["drivers"], "failure: This driver is disabled")
        self.assertRegex(found["kubeconfig"], "failure: .*does not accept the driver's credentials")
        self.assertNotIn("database", found)

    def test_missing_permissions_are_listed(self):
        binding = self.shell("kubectl get clusterrolebinding magnum-capi-driver -o yaml")
        self.temporarily("delete", binding)
        self.assertRegex(self.check()["permissions"], "failure: .*create namespaces.*rbac.yaml")

    def test_a_closed_gate_and_old_or_missing_controllers_are_named(self):
        self.assertRegex(self.check(code=0)["controllers"], "skipped: No Deployment")
        self.temporarily("create", f"{GATE}---{OLD_CORE}")

        # The API server takes a moment to load a policy.
        found = self.until(lambda: "topology gate" in (f := self.check()) and f, "the policy")

        self.assertRegex(found["topology gate"], "failure: .*ClusterClass.*ClusterTopology=true")
        self.assertIn("cluster-api is v1.12.3, and the driver needs v1.13.0", found["controllers"])
        self.assertIn("cluster-api has no available pod", found["controllers"])
        self.assertIn("addon-helm is not installed", found["controllers"])

    def test_missing_definitions_are_named(self):
        for name in ("openstackclustertemplates.infrastructure", "helmchartproxies.addons"):
            command = f"kubectl patch crd {name}.cluster.x-k8s.io --type=json --patch"
            served = """'[{"op": "replace", "path": "/spec/versions/0/served", "value": %s}]'"""
            self.shell(f"{command} {served % 'false'}")
            self.addCleanup(self.shell, f"{command} {served % 'true'}")

        found = self.check()

        self.assertRegex(found["CRDs"], r"failure: Not served: OpenStackClusterTemplate \(\S+\) =>")
        self.assertRegex(found["add-on provider"], "failure: .*HelmChartProxy.*--addon helm")
