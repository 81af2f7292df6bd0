"""Each label's change goes through the real topology controller, on a cluster without a cloud."""

from contextlib import suppress
from dataclasses import replace

from magnum_capi_driver.model import labels
from magnum_capi_driver.sandbox.controllers.api import MERGE_PATCH, ApiError
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.controllers.objects import dig
from magnum_capi_driver.topology import cluster, cluster_class
from tests.scenarios.base import Scenario
from tests.unit.topology import planned
from tests.unit.topology.label_changes import CHANGEABLE, REPLACES, template_with
from tests.unit.topology.planned import MASTERS, WORKERS


def condition(obj, kind):
    """Return the condition, once it describes the object's present spec."""
    return next(
        (
            each
            for each in dig(obj, "status.conditions", [])
            if each["type"] == kind
            and each.get("observedGeneration") == dig(obj, "metadata.generation")
        ),
        {},
    )


class LabelChangeTest(Scenario):
    """Without credentials no machine is made, so a change takes one reconcile and no rollout."""

    def setUp(self):
        super().setUp()
        self.source = template_with()
        project = self.unique("labels")
        self.record = replace(planned.created(self.source, name=project), project_id=project)
        self.namespace = self.record.namespace
        self.kube.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        for each in cluster_class.objects(self.namespace):
            self.create(each)
        self.until(
            lambda: dig(self.find("ClusterClass"), "status.observedGeneration"),
            "the class's status",
        )
        self.create(cluster.render(self.record))
        self.addCleanup(self.remove_cluster)

    def test_a_change_replaces_the_declared_machines_and_no_others(self):
        before, applied = self.reconciled(), []
        # Each step adds a label. These go last, as they would hide the effect of others.
        hiding = ("audit_log_enabled", "etcd_blockdevice_type")
        for name in sorted(CHANGEABLE, key=lambda name: (name in hiding, name)):
            applied.append(name)
            self.upgrade_to(template_with(*applied))
            after = self.reconciled()
            replaced = {pool for pool in after if after[pool] != before[pool]}
            self.assertEqual(REPLACES[labels.ALL[name].effect], replaced, name)
            before = after

        # Upstream also has to let the way back through, and the way to another bootstrap format.
        for source in (
            template_with("etcd_blockdevice_type", image_id="flatcar"),
            planned.template(),
        ):
            self.upgrade_to(source)
            after = self.reconciled()
            self.assertEqual([], [pool for pool in after if after[pool] == before[pool]])
            before = after

    def upgrade_to(self, source):
        self.record, self.source = planned.upgraded(self.record, self.source, source), source
        self.until(self.try_to_store, "a write without a conflict")

    def try_to_store(self):
        try:
            return self.send("PUT", planned.render_upgrade(self.record, self.find("Cluster")))
        except ApiError as error:
            if error.code != 409:
                raise
            return None

    def reconciled(self):
        """Return, for each pool, what its controller compares with its machines."""
        self.until(
            lambda: (
                condition(self.find("Cluster"), "TopologyReconciled").get("status") == "True"
                and self.find("MachineDeployment")
            ),
            "the topology to be reconciled",
        )
        masters = self.find("KubeadmControlPlane")["spec"]
        workers = dig(self.find("MachineDeployment"), "spec.template.spec")
        return {
            MASTERS: (
                masters["kubeadmConfigSpec"],
                dig(masters, "machineTemplate.spec.infrastructureRef"),
            ),
            WORKERS: [
                workers.get(key) for key in ("bootstrap", "infrastructureRef", "failureDomain")
            ],
        }

    def remove_cluster(self):
        self.send("DELETE")
        self.until(self.release, "the Cluster to go")

    def release(self):
        """The provider made nothing, but cannot learn that without credentials."""
        if held := self.find("OpenStackCluster"):
            path = f"{KINDS['OpenStackCluster'].path(self.namespace)}/{held['metadata']['name']}"
            with suppress(ApiError):
                self.kube.api.request(
                    "PATCH", path, {"metadata": {"finalizers": None}}, MERGE_PATCH
                )
        return not self.find("Cluster")

    def create(self, obj):
        self.kube.api.request("POST", KINDS[obj["kind"]].path(self.namespace), obj)

    def send(self, method, *body):
        path = f"{KINDS['Cluster'].path(self.namespace)}/{self.record.name}"
        return self.kube.api.request(method, path, *body)

    def find(self, kind):
        return next(iter(self.kube.find(kind, namespace=self.namespace)), None)
