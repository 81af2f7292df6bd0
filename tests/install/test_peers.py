"""With magnum-cluster-api and magnum-capi-helm installed too, as `tox -e peers` has them."""

import sqlite3
import sys
from contextlib import closing
from importlib import util

from tests.install.base import Installation

OURS, HELM, CLUSTER_API = "k8s_topology_v1", "k8s_capi_helm_v1", "k8s_cluster_api_ubuntu"
# Prints the package that gets a template which names no driver, whichever way the drivers sort.
UNNAMED = """
from magnum.drivers.common.driver import Driver
found = sorted(Driver.load_entry_points(), key=lambda pair: pair[0].name)
for order in (found, found[::-1]):
    Driver.definitions, Driver.load_entry_points = None, lambda order=order: order
    print(type(Driver.get_driver("vm", "ubuntu", "kubernetes")).__module__)
"""


class PeersTest(Installation):
    def setUp(self):
        super().setUp()
        if not (util.find_spec("magnum_cluster_api") and util.find_spec("magnum_capi_helm")):
            self.skipTest("needs the other drivers: use tox -e peers")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.folder / "magnum.sqlite", timeout=60)) as database:
            database.execute(statement, values)
            database.commit()

    def test_templates_that_name_no_driver_stay_with_the_others(self):
        winners = self.shell(f'"{sys.executable}" -c "$SCRIPT"', SCRIPT=UNNAMED).split()
        self.assertEqual(["magnum_cluster_api.driver", "magnum_capi_helm.driver"], winners)

    def test_each_driver_keeps_its_own_clusters(self):
        ours, helm, cluster_api = (
            self.template(f"--driver={name}") for name in (OURS, HELM, CLUSTER_API)
        )
        uuid = self.cluster(ours)
        for template in (helm, cluster_api):
            self.assertIn("another driver", self.refused("coe cluster upgrade", uuid, template))
        self.resize(uuid, 2)
        self.assertEqual([], self.table("audit"))

        # As an image without magnum_driver leaves a template before Magnum 23.
        name_driver = "UPDATE cluster_template SET driver = ? WHERE uuid = ?"
        self.sql(name_driver, None, ours)
        self.addCleanup(self.sql, name_driver, OURS, ours)
        self.assertIn(f"of this driver to another: {uuid}", self.drivers_check())

        # As if another driver had made it, and were then uninstalled.
        stack = "UPDATE cluster SET stack_id = ? WHERE uuid = ?"
        self.addCleanup(self.sql, stack, self.row(uuid)["stack_id"], uuid)
        self.sql(stack, "kube-abcde", uuid)
        self.sql(name_driver, OURS, ours)
        self.assertIn(
            f"another driver's clusters here, to be refused: {uuid}", self.drivers_check()
        )
        self.assertIn("Another driver made", self.refusal("delete", "--force", "--yes", uuid))
        self.assertEqual(3, len(self.kube.machines(uuid)))

    def drivers_check(self):
        return next(row for row in self.table("check", code=1) if row["Check"] == "drivers")[
            "Detail"
        ]
