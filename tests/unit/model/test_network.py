from dataclasses import replace

import testtools

from magnum_capi_driver.model import network
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Entry, FloatingIp, Inventory, Subnet
from magnum_capi_driver.model.labels import Settings
from magnum_capi_driver.model.observed import Machine, Observed
from magnum_capi_driver.model.record import Operation
from magnum_capi_driver.model.rows import ClusterRow, Template
from tests.unit.model.cloud_records import record


def subnet(name, network_id, ipv4=True, routed=None):
    found = Subnet(id=f"{name}-id", network_id=network_id, cidr="10.1.0.0/24", routed=routed)
    return Entry(found.id, name, found, ipv4)


CLOUD = Inventory(
    external_networks=[Entry("public-id", "public", False)],
    networks=[
        *(Entry(f"{name}-id", name, "x") for name in ("dual", "split", "island", "bare")),
        Entry("public-id", "public", "operator", usable=False),
    ],
    subnets=[
        subnet("v4", "dual-id", routed=True),
        subnet("v6", "dual-id", ipv4=False),
        subnet("left", "split-id"),
        subnet("right", "split-id"),
        subnet("cut-off", "island-id", routed=False),
    ],
    floating_ips=[
        FloatingIp(id="free", address="192.0.2.1", network_id="public-id"),
        FloatingIp(id="taken", address="192.0.2.2", network_id="public-id", port_id="port"),
    ],
)


def resolve(cloud=CLOUD, external="public", labels=None, **fields):
    identity = dict.fromkeys(["uuid", "name", "project_id", "user_id", "cluster_template_id"], "x")
    fields = {"master_lb_enabled": True, "floating_ip_enabled": True, **fields}
    row = ClusterRow(status="CREATE_IN_PROGRESS", **identity, **fields)
    template = Template(
        uuid="t", image_id="i", network_driver="calico", external_network_id=external
    )
    return network.resolve(row, template, Settings(labels or {}), cloud)


class ResolveTest(testtools.TestCase):
    def refused(self, words, **arguments):
        self.assertIn(words, self.assertRaises(Refusal, resolve, **arguments).summary)

    def test_the_label_wins_over_the_floating_ip_field(self):
        for field, label, expected in [
            (True, "", True),
            (False, "", False),
            (False, "true", True),
            (True, "false", False),
        ]:
            labels = {"master_lb_floating_ip_enabled": label}
            self.assertEqual(
                expected, resolve(floating_ip_enabled=field, labels=labels).floating_ip
            )

    def test_an_api_without_a_possible_address_is_refused(self):
        self.refused("no address", master_lb_enabled=False, floating_ip_enabled=False)
        self.refused("no load balancer service", cloud=replace(CLOUD, has_load_balancers=False))
        self.refused("no external network", cloud=Inventory(), external=None)

    def test_a_subnet_without_a_router_serves_only_a_private_api(self):
        self.refused("no router", fixed_network="island")
        private = resolve(fixed_network="island", floating_ip_enabled=False)
        self.assertEqual("cut-off-id", private.subnet_id)

    def test_either_of_network_and_subnet_gives_the_other(self):
        both = resolve(fixed_network="dual", fixed_subnet="v4")
        self.assertEqual(
            ("dual-id", "v4-id", "10.1.0.0/24"), (both.network_id, both.subnet_id, both.subnet_cidr)
        )
        self.assertEqual(both, resolve(fixed_network=" Dual"))
        self.assertEqual(both, resolve(fixed_subnet="v4-id"))

    def test_a_network_that_cannot_hold_the_nodes_is_refused(self):
        self.refused("network does not exist", fixed_network="gone")
        self.refused("subnet does not exist", fixed_subnet="gone")
        self.refused("another network", fixed_network="dual", fixed_subnet="left")
        self.refused("takes no ports", fixed_network="public")
        self.refused("several subnets", fixed_network="split")
        self.refused("no IPv4 subnet", fixed_network="bare")
        self.refused("not IPv4", fixed_subnet="v6")

    def test_an_unnamed_external_network_is_the_only_or_the_default_one(self):
        self.assertEqual("public-id", resolve(external=None).external_network_id)
        two = [Entry("a", "a", False), Entry("b", "b", False)]
        self.refused("several external", cloud=Inventory(external_networks=two), external=None)
        three = Inventory(external_networks=[*two, Entry("c", "c", True)])
        self.assertEqual("c", resolve(three, external=None).external_network_id)

    def test_a_named_address_must_be_the_projects_and_free(self):
        label = "api_server_floating_ip"
        chosen = resolve(floating_ip_enabled=False, labels={label: "192.0.2.1"})
        self.assertEqual((True, "192.0.2.1"), (chosen.floating_ip, chosen.api_floating_ip))
        self.refused("in use", labels={label: "192.0.2.2"})
        self.refused("not one of the project's", labels={label: "192.0.2.3"})
        self.refused("drop one", labels={label: "192.0.2.1", "master_lb_floating_ip_enabled": "no"})


def master(name, **fields):
    return Machine(
        name=name,
        topology_name="control-plane",
        version="v1",
        created_at=0,
        server_id=name,
        **fields,
    )


OLD = master("old", deleting=True, waits_for_address_handover=True)
NEW = master("new", ready=True)
BOOTING = master("new")


def handover(*machines, holder="old", upgrading=False, now=0):
    """Return the name of the address's next machine, and those of the machines let go."""
    operation = Operation(name="upgrade", started_at=0) if upgrading else None
    observed = Observed(cluster=None, machines=machines)
    plan = network.handover(record(operation=operation), observed, holder, now, patience=100)
    return plan.successor and plan.successor.name, [machine.name for machine in plan.released]


class HandoverTest(testtools.TestCase):
    def test_the_address_goes_to_a_healthy_successor(self):
        self.assertEqual(("new", ["old"]), handover(OLD, NEW))

    def test_a_free_address_is_attached(self):
        self.assertEqual(("new", ["old"]), handover(OLD, NEW, holder=None))

    def test_after_a_restart_only_the_hook_is_lifted(self):
        self.assertEqual((None, ["old"]), handover(OLD, NEW, holder="new"))

    def test_an_address_that_the_user_moved_elsewhere_is_left_there(self):
        self.assertEqual((None, ["old"]), handover(OLD, NEW, holder="proxy"))

    def test_an_upgrade_keeps_the_holder_until_the_successor_is_healthy(self):
        self.assertEqual((None, []), handover(OLD, BOOTING, upgrading=True, now=10**6))

    def test_outside_an_operation_the_wait_ends(self):
        self.assertEqual((None, []), handover(OLD, BOOTING, now=99))
        self.assertEqual((None, ["old"]), handover(OLD, BOOTING, now=100))

    def test_the_last_machine_does_not_wait_for_a_successor_that_cannot_come(self):
        self.assertEqual((None, ["old"]), handover(OLD, upgrading=True))

    def test_a_failed_successor_goes_and_the_address_stays(self):
        failed = replace(OLD, name="new", server_id="new")
        self.assertEqual(
            (None, ["new"]), handover(master("old", ready=True), failed, upgrading=True)
        )

    def test_a_worker_never_gets_the_address(self):
        self.assertEqual((None, ["old"]), handover(OLD, replace(NEW, topology_name="worker")))
