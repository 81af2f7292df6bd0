import subprocess

from magnum.common import exception
from magnum.db.sqlalchemy import models
from oslo_db.sqlalchemy import enginefacade

from magnum_capi_driver import store
from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds
from tests.manage import Managing
from tests.operations.base import OperationsTest

OLD, NEW = "v1.33.5", "v1.34.1"
PATCHED = f"ubuntu-2404-kube-{OLD}-patched"


def cells(table, *columns):
    return [tuple(row[column] for column in columns) for row in table]


def edit(model, where, **values):
    """Do what an operator's SQL would."""
    table = model.__table__
    with enginefacade.writer.get_engine().begin() as connection:
        connection.execute(table.update().filter_by(**where).values(values))


class ManageTest(Managing, OperationsTest):
    def test_plan_tells_what_the_upgrade_then_does(self):
        old = self.template(labels={"boot_volume_size": "40"})
        new = self.template(NEW, flavor_id="m1.large", labels={"boot_volume_size": "60"})
        name = self.unique("Planned")
        uuid = self.cluster(old, name=name, flavor_id="m1.xlarge", node_count=2)
        behind = self.cluster(self.template("v1.32.9"), node_count=0)
        before = store.read(uuid), self.record(uuid), self.kube.machines(uuid)

        plan = self.table("plan", f" {name.lower()} ", new)
        fleet = self.table("plan", "--all", new, code=1)

        self.assertEqual(before, (store.read(uuid), self.record(uuid), self.kube.machines(uuid)))
        steps = cells(plan, "Action", "Subject", "Name", "Before", "After")
        self.assertIn(("change", "cluster", "version", OLD, NEW), steps)
        self.assertIn(("change", "cluster", "label boot_volume_size", "40", "60"), steps)
        kept = steps.index(("keep", "cluster", "flavor_id", "m1.xlarge", "m1.xlarge"))
        self.assertEqual("the user chose it; the template has m1.large", plan[kept]["Note"])
        self.assertEqual(
            [
                ("default-master", "1 machine", "step 1, 1 at a time"),
                ("default-worker", "2 machines", "step 2, 1 at a time"),
            ],
            cells([row for row in plan if row["Action"] == "replace"], "Subject", "Name", "Note"),
        )
        self.assertIn(("quota", "project", "instances", None, "+1"), steps)
        answers = {row["ID"]: row for row in fleet}
        self.assertEqual([("upgrade", 3)], cells([answers[uuid]], "Result", "Machines"))
        self.assertEqual("refused", answers[behind]["Result"])
        self.assertIn("upgrade to 33 first", answers[behind]["Detail"])

        self.user.upgrade(uuid, new)
        self.settle(uuid)
        machines = self.kube.machines(uuid)
        self.assertEqual([(NEW, 60)] * 3, [(m.version, m.volume_size) for m in machines])
        self.assertEqual([], [machine for machine in machines if machine in before[2]])

    def test_names_are_unambiguous_and_templates_the_owners(self):
        name = self.unique("twin")
        twins = [self.cluster(name=name, wait=False) for _ in range(2)]
        private = self.template(NEW, cloud="other")

        message = self.refusal("delete", "--force", "--yes", name)
        for uuid in twins:
            self.assertIn(uuid, message)
        self.assertIn("cannot see the template", self.refusal("upgrade", twins[0], private))
        self.assertEqual([self.template()] * 2, [self.record(u).template_id for u in twins])

    def test_failed_upgrade_is_shown_and_returns_to_the_previous_template(self):
        uuid = self.cluster()
        edit(models.Cluster, {"uuid": uuid}, name="clear\x1b[2J")
        rule = self.cloud.fail_servers(self.key(uuid)[1], "No valid host")
        self.config(progress_timeout=1)
        self.user.upgrade(uuid, self.template(image_id=PATCHED))
        self.poll_until(uuid, lambda: "ERROR" in (self.row(uuid).status_reason or ""), "the fault")
        self.settle(uuid, "UPDATE_FAILED")
        self.cloud.lift(rule)

        shown = self.manage("show", "--watch", uuid, code=1).stdout
        self.assertRegex(shown, r"\| ├─default-master +\| control plane +\| v1.33.5 +\| 1/1 ready")
        self.assertRegex(shown, r"\| │ └─\S+ +\| machine .*starting .*ERROR state")
        self.assertRegex(shown, r"\|   ├─calico +\| add-on .* ready")
        self.assertIn(r"| clear\x1b[2J ", shown)
        self.assertRaises(exception.NotSupported, self.user.upgrade, uuid, self.template())

        self.config(progress_timeout=3600)
        tree = self.table("upgrade", uuid, self.template())
        self.assertEqual("UPDATE_IN_PROGRESS", tree[0]["State"])
        self.assertEqual(self.template(), self.settle(uuid).cluster_template_id)
        images = [machine.image for machine in self.kube.machines(uuid)]
        self.assertEqual([f"ubuntu-2404-kube-{OLD}"] * 2, images)

    def test_audit_repairs_the_rows_and_only_reports_the_rest(self):
        self.alone()
        uuid, orphan = self.cluster(), self.cluster(node_count=0)
        namespace, name = self.key(uuid)
        self.assertEqual([], self.table("audit"))
        true = store.read(uuid)
        machines = self.kube.machines(uuid)

        long_ago = {"updated_at": self.row(uuid).created_at.replace(year=2020)}
        workers = {"cluster_id": uuid, "role": "worker"}
        edit(models.Cluster, {"uuid": uuid}, labels={"x": "y"}, coe_version="v1.1.1", **long_ago)
        edit(models.NodeGroup, workers, flavor_id="m1.tiny", node_count=7, **long_ago)
        lost = self.key(orphan)
        edit(models.Cluster, {"uuid": orphan}, stack_id=None)
        self.addCleanup(edit, models.Cluster, {"uuid": orphan}, stack_id=lost[1])

        found = self.table("audit", "--repair", code=1)

        self.assertEqual(
            {
                (uuid, "cluster", "label x", "y", None),
                (uuid, "cluster", "coe_version", "v1.1.1", OLD),
                (uuid, "default-worker", "flavor_id", "m1.tiny", "m1.medium"),
                (uuid, "default-worker", "node_count", "7", "1"),
            },
            set(cells(found[:-1], "ID", "Subject", "Field", "Row", "Record")),
        )
        self.assertEqual({"repaired"}, {row["Remedy"] for row in found[:-1]})
        self.assertEqual(
            [("/".join(lost), orphan, "orphan")], cells(found[-1:], "Cluster", "ID", "Field")
        )
        self.assertIsNotNone(client.connect().get(kinds.CLUSTER, *lost))
        self.assertEqual(true.cluster.labels, store.read(uuid).cluster.labels)
        self.assertEqual((1, OLD), (self.row(uuid).node_count, self.row(uuid).coe_version))
        self.assertEqual(machines, self.kube.machines(uuid))

        self.controllers.pause()
        replicas = "/spec/topology/workers/machineDeployments/0/replicas"
        patch = f'--patch=[{{"op": "replace", "path": "{replicas}", "value": 4}}]'
        kubectl = ["kubectl", f"--namespace={namespace}", "patch", "cluster", name, "--type=json"]
        subprocess.run([*kubectl, patch], check=True, capture_output=True)
        self.assertEqual(
            [("default-worker", "node_count", "1", "4")],
            cells(self.table("audit", uuid, code=1), "Subject", "Field", "Record", "Live"),
        )

    def test_forced_delete_asks_first_and_lists_what_it_leaves(self):
        neighbour, uuid = self.cluster(node_count=0), self.cluster()
        name = self.key(uuid)[1]
        servers = [s["id"] for s in self.cloud.inventory()["servers"] if s["name"].startswith(name)]
        self.controllers.pause()

        self.manage("delete", uuid, code=2)
        self.assertIn("has 2 machines", self.refusal("delete", "--force", uuid))
        self.assertEqual("CREATE_COMPLETE", self.row(uuid).status)
        left = str(self.table("delete", "--force", uuid, answer="Yes\n"))

        self.assertEqual([True, True], [server in left for server in servers])
        self.assertNotIn(self.key(neighbour)[1], left)
        self.assertIsNone(self.row(uuid))
        selector = f"cluster.x-k8s.io/cluster-name={name}"
        for kind in ("Cluster", "Machine"):
            self.assertEqual([], self.kube.find(kind, selector))
        self.controllers.resume()
        for kind in ("Secret", "HelmChartProxy"):
            self.until(lambda kind=kind: not self.kube.find(kind, selector), f"no {kind}")
        self.assertEqual(1, len(self.kube.machines(neighbour)))
