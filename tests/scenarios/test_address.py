"""One master, a floating IP and no load balancer: the address has to move with the master."""

from urllib.parse import urlsplit

from tests.scenarios.base import Scenario


class AddressTest(Scenario):
    def masters(self, uuid):
        return [machine for machine in self.kube.machines(uuid) if machine.control_plane]

    def holders(self, address):
        """Return the servers that have had the address, with None for each gap."""
        history = [entry["server"] for entry in self.cloud.attachments(address)]
        return history[1:] if history[0] is None else history

    def test_the_address_moves_to_the_new_master_in_one_step_once_that_is_healthy(self):
        uuid = self.cluster(self.template(load_balancer=False), workers=0)
        url = self.row(uuid)["api_address"]
        address = urlsplit(url).hostname
        (old,) = self.masters(uuid)
        first = old.openstack_machine["metadata"]["name"]
        self.assertEqual([first], self.holders(address))

        name = self.row(uuid)["stack_id"]
        held = self.cloud.hold_servers(name)
        target = self.template(image="ubuntu-2404-kube-v1.34.1", load_balancer=False)
        self.openstack("coe cluster upgrade", uuid, target)
        self.until(lambda: len(self.masters(uuid)) == 2, "the new master")
        self.until(lambda: "waiting" in (self.row(uuid)["status_reason"] or ""), "a poll")
        self.assertEqual([first], self.holders(address))
        self.cloud.lift(held)

        row = self.wait_for_status(uuid, "UPDATE_COMPLETE")
        (new,) = self.masters(uuid)
        self.assertEqual((url, "v1.34.1"), (row["api_address"], new.version))
        self.assertEqual([first, new.openstack_machine["metadata"]["name"]], self.holders(address))

        self.delete(uuid)
        listed = self.openstack("floating ip list")
        self.assertNotIn(address, [each["Floating IP Address"] for each in listed])
