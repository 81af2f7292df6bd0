import json
import subprocess
import tempfile

from magnum_capi_driver.topology.addons import objects
from tests.scenarios.base import Scenario
from tests.unit.addon_records import delivered

EXTRAS = ("auto_scaling", "keystone_auth", "kube_dashboard", "monitoring")
DEPLOYMENTS = "machinedeployments.cluster.x-k8s.io"


def kubectl(*arguments, text=None, check=True):
    result = subprocess.run(["kubectl", *arguments], input=text, text=True, capture_output=True)
    if check and result.returncode:
        raise AssertionError(f"kubectl {arguments}: {result.stderr}")
    return result.stdout


def expanded(template):
    """Run Go's template engine, which kubectl shares with the add-on provider."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(template)
        file.flush()
        output = f"--output=go-template-file={file.name}"
        return kubectl("create", "configmap", "any", "--dry-run=client", output)


class AddonsTest(Scenario):
    def test_a_cluster_with_every_addon(self):
        labels = {f"{name}_enabled": "true" for name in EXTRAS} | {"max_node_count": 3}
        uuid = self.cluster(self.template(network_driver="cilium", labels=labels))
        charts = [proxy["spec"] for proxy in self.kube.owned(uuid, "HelmChartProxy")]
        expected = ["cilium", "cinder-csi", "cloud-controller", "dashboard", "monitoring"]
        self.assertEqual(expected, sorted(chart["releaseName"] for chart in charts))
        # The driver recognises a release by its values, so the engine must not change them.
        values = "".join(chart["valuesTemplate"] for chart in charts)
        self.assertEqual(values, expanded(values))

        self.check_that_an_api_server_takes_the_workloads_objects(uuid)
        self.check_that_the_autoscaler_stays_in_its_project(uuid)

    def check_that_an_api_server_takes_the_workloads_objects(self, uuid):
        sources = [
            self.kube.get("Secret", each["metadata"]["namespace"], resource["name"])
            for each in self.kube.owned(uuid, "ClusterResourceSet")
            for resource in each["spec"]["resources"]
        ]
        # Given a List, kubectl would validate it itself, with a schema that is slow to build.
        manifests = "\n".join(map(json.dumps, delivered(sources)))
        made = kubectl("create", "--dry-run=server", "-o", "name", "-f", "-", text=manifests)
        self.assertIn("storageclass.storage.k8s.io/rbd1", made)
        self.assertIn("daemonset.apps/k8s-keystone-auth", made)

    def check_that_the_autoscaler_stays_in_its_project(self, uuid):
        cluster = self.kube.cluster(uuid)["metadata"]
        own, other = cluster["namespace"], f"magnum-capi-{self.project_id('other')}"
        name = f"{cluster['name']}-autoscaler"
        deployment = json.loads(kubectl("get", "deployment", name, "-n", own, "-o", "json"))
        account = deployment["spec"]["template"]["spec"]["serviceAccountName"]
        user = f"--as=system:serviceaccount:{own}:{account}"

        def may(request):
            return kubectl("auth", "can-i", user, *request.split(), check=False).strip() == "yes"

        for request in (
            "watch machines.cluster.x-k8s.io",
            "update machines.cluster.x-k8s.io",
            f"patch {DEPLOYMENTS} --subresource=scale",
        ):
            self.assertTrue(may(f"{request} -n {own}"), request)
            self.assertFalse(may(f"{request} -n {other}"), request)
        for request in ("get secrets", f"patch {DEPLOYMENTS}", "patch clusters.cluster.x-k8s.io"):
            self.assertFalse(may(f"{request} -n {own}"), request)

        (pool,) = self.kube.owned(uuid, "MachineDeployment")
        kubectl("scale", user, "-n", own, DEPLOYMENTS, pool["metadata"]["name"], "--replicas=2")
        self.assertEqual(2, self.kube.owned(uuid, "MachineDeployment")[0]["spec"]["replicas"])

    def test_braces_stay_text_in_gos_template_engine(self):
        values = {"a": '{{ env "HOME" }}', "{{b": ["{{{", "\\{{", {"c": "{{- /* */ -}}"}]}
        self.assertEqual(values, json.loads(expanded(objects.template(values))))
        self.assertEqual("any", expanded("{{ .metadata.name }}"))
