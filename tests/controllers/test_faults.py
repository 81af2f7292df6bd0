"""The driver finds the cloud's troubles where upstream's controllers really report them."""

import openstack

from magnum_capi_driver.sandbox.controllers.scope import path_of
from tests import pools
from tests.scenarios.base import Scenario


class FaultTest(Scenario):
    def setUp(self):
        super().setUp()
        self.demo = openstack.connect(cloud="demo")

    def wait_for_reason(self, uuid, text):
        self.until(lambda: text in (self.row(uuid)["status_reason"] or ""), f"the reason {text!r}")

    def test_a_refused_network_call_and_a_stray_port_are_named(self):
        name = self.unique("network")
        rule = self.cloud.refuse("GET", f"/networks.*{name}", 500)
        self.addCleanup(self.cloud.lift, rule)
        uuid = self.cluster(self.template(), name=name, workers=0, wait=False)
        self.wait_for_reason(uuid, "The cloud was told to refuse this call")
        self.cloud.lift(rule)
        self.wait_for_status(uuid, "CREATE_COMPLETE")

        (infrastructure,) = self.kube.owned(uuid, "OpenStackCluster")
        group = infrastructure["status"]["workerSecurityGroup"]["id"]
        neutron = self.demo.network
        network = neutron.find_network("dev-k8s")
        port = neutron.create_port(network_id=network.id, security_groups=[group])
        self.addCleanup(neutron.delete_port, port)
        self.openstack("coe cluster delete", uuid)
        self.wait_for_reason(uuid, group)
        neutron.delete_port(port)
        self.wait_for_status(uuid, "DELETE_COMPLETE")

    def test_servers_that_fail_and_die_are_named(self):
        keypair = self.demo.compute.create_keypair(name=self.unique("key"), public_key="ssh-rsa A")
        uuid = self.cluster(self.template(), f"--keypair={keypair.name}")
        (worker,) = pools.members(self.kube, uuid)

        self.cloud.fail_servers(self.row(uuid)["stack_id"], "No valid host was found")
        self.openstack("coe cluster resize", uuid, 2)
        self.wait_for_reason(uuid, "its server is in the ERROR state")

        # Nova refuses the request for its replacement, as it does when a quota is used up.
        self.demo.compute.delete_keypair(keypair)
        (failed,) = [each for each in pools.members(self.kube, uuid) if each != worker]
        self.kube.api.request("DELETE", path_of(failed.machine))
        self.wait_for_reason(uuid, "Invalid key_name provided")
        self.resize(uuid, 1)
        self.assertEqual([worker], pools.members(self.kube, uuid))

        self.cloud.kill_server(pools.server_id(worker))
        self.until(lambda: self.row(uuid)["health_status"] == "UNHEALTHY", "ill health")
        self.assertIn("False", self.row(uuid)["health_status_reason"][f"{worker.name}.Ready"])
