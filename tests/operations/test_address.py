"""The API's floating IP when things go wrong."""

from datetime import datetime, timezone
from unittest import mock
from urllib.parse import urlsplit

from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds
from magnum_capi_driver.operations import observe
from tests.operations.tenants import Crash, TenantTest


class AddressTest(TenantTest):
    def setUp(self):
        super().setUp()
        self.uuid = self.cluster(self.template(master_lb_enabled=False), node_count=0)
        self.address = urlsplit(self.row(self.uuid).api_address).hostname

    def upgrade(self):
        self.user.upgrade(self.uuid, self.template("v1.34.1", master_lb_enabled=False))

    def machines(self):
        return observe.fresh(*self.key(self.uuid)).machines

    def holders(self):
        return [entry["server"] for entry in self.cloud.attachments(self.address)][1:]

    def test_an_outage_and_a_crash_midway_leave_it_attached(self):
        self.upgrade()
        self.until(lambda: any(m.waits_for_address_handover for m in self.machines()), "the hook")
        self.catch_up(self.uuid)
        outage = self.cloud.refuse("PUT", "floatingips", 500, self.project)
        self.poll_until(
            self.uuid, lambda: "Neutron" in (self.row(self.uuid).status_reason or ""), "the outage"
        )
        self.cloud.lift(outage)
        # Between moving the address and lifting the hook.
        with mock.patch.object(client.Client, "patch", side_effect=Crash):
            self.assertRaises(Crash, self.poll_until, self.uuid, lambda: False, "the crash")
        self.assertEqual(2, len(self.machines()))
        moved = self.holders()
        self.settle(self.uuid)
        self.assertEqual(moved, self.holders())
        self.assertEqual(2, len(set(moved) - {None}))
        self.assertEqual([each["name"] for each in self.servers()], moved[1:])

    def test_without_the_handover_the_provider_leaves_it_on_no_server(self):
        """Shows that the other tests can fail."""
        with mock.patch("magnum_capi_driver.cloud.floating_ips.move", return_value=True):
            self.upgrade()
            self.poll_until(self.uuid, lambda: None in self.holders(), "the address to be lost")

    def test_a_replacement_outside_an_upgrade_gets_it_too(self):
        (old,), cluster = self.machines(), self.kube.cluster(self.uuid)["metadata"]
        after = f"{datetime.fromtimestamp(old.created_at + 1, timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
        patch = {"spec": {"topology": {"controlPlane": {"rollout": {"after": after}}}}}
        client.connect().patch(kinds.CLUSTER, cluster["namespace"], cluster["name"], patch)
        self.poll_until(
            self.uuid, lambda: old.name not in [m.name for m in self.machines()], "the rollout"
        )
        self.assertEqual([old.server_name, self.machines()[0].server_name], self.holders())
        self.assertEqual("CREATE_COMPLETE", self.row(self.uuid).status)
