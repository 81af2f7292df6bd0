"""After a delete, the project has exactly what it had before the create."""

from magnum.common import exception

from magnum_capi_driver.operations import delete
from tests.operations.tenants import TenantTest, call

CSI_MARK = "cinder.csi.openstack.org/cluster"


class TeardownTest(TenantTest):
    def delete(self, uuid):
        self.user.delete(uuid)
        self.settle(uuid, "DELETE_COMPLETE")

    def blocked(self, uuid, words):
        self.poll_until(uuid, lambda: words in (self.row(uuid).status_reason or ""), words)
        self.assertEqual("DELETE_IN_PROGRESS", self.row(uuid).status)

    def subnet(self, uuid):
        namespace, name = self.key(uuid)
        subnets = call(self.admin, "network", "GET", "subnets")["subnets"]
        return next(each for each in subnets if each["name"].endswith(f"{namespace}-{name}"))

    def address(self, user=None, **fields):
        (public,) = call(self.user, "network", "GET", "networks?name=public")["networks"]
        return self.make(
            "network", "floatingips", "floatingip", user, floating_network_id=public["id"], **fields
        )

    def service(self, uuid, address=None):
        """Make what the cloud controller makes for a Service of type LoadBalancer."""
        origin = f"Kubernetes external service default/web from cluster {uuid}"
        balancer = self.make(
            "load-balancer",
            "loadbalancers",
            "loadbalancer",
            name=f"kube_service_{uuid}_default_web",
            description=origin,
            vip_subnet_id=self.subnet(uuid)["id"],
        )
        self.make("load-balancer", "listeners", "listener", loadbalancer_id=balancer["id"])
        port = {"port_id": balancer["vip_port_id"]}
        if address:
            call(self.user, "network", "PUT", f"floatingips/{address['id']}", {"floatingip": port})
        else:
            self.address(description=f"Floating IP for {origin}", **port)
        purpose = f"Security Group for default/web Service LoadBalancer in cluster {uuid}"
        self.make("network", "security-groups", "security_group", description=purpose)
        return balancer

    def volume(self, uuid, user=None):
        made = self.make(
            "block-storage", "volumes", "volume", user, size=1, metadata={CSI_MARK: uuid}
        )
        return "volumes", made["id"]

    def test_a_cluster_goes_and_its_neighbour_of_the_same_name_stays_in_every_state(self):
        neighbour = self.cluster(name="twin")
        self.service(neighbour)
        self.volume(neighbour)
        brought = self.address()
        before = self.everything()

        healthy = self.cluster(name="twin", labels={"delete_volumes": "true"})
        self.service(healthy)
        self.service(healthy, brought)
        self.volume(healthy)
        self.delete(healthy)
        self.assert_back_to(before)

        create = self.later_create(self.template(master_lb_enabled=False), name="twin")
        failing = create.answer["uuid"]
        rule = self.cloud.fail_servers(f"twin-{failing[:8]}", "No valid host was found")
        self.addCleanup(self.cloud.lift, rule)
        create()
        self.blocked_create(failing)
        self.delete(failing)
        self.assert_back_to(before)

        upgrading = self.cluster(self.template(master_lb_enabled=False), name="twin")
        self.addCleanup(self.cloud.lift, self.cloud.hold_servers(self.key(upgrading)[1]))
        self.user.upgrade(upgrading, self.template("v1.34.1", master_lb_enabled=False))
        self.until(lambda: "BUILD" in [each["status"] for each in self.servers()], "a new master")
        self.delete(upgrading)
        self.assert_back_to(before)
        self.assertEqual("CREATE_COMPLETE", self.row(neighbour).status)

    def blocked_create(self, uuid):
        self.poll_until(uuid, lambda: "ERROR" in [s["status"] for s in self.servers()], "a fault")

    def test_the_same_name_in_another_project_is_another_cluster(self):
        theirs = self.cluster(name="same")
        stranger = self.member(project=self.new_project())
        mine = self.cluster(name="same", user=stranger, labels={"delete_volumes": "true"})
        self.assertNotEqual(self.key(theirs)[0], self.key(mine)[0])
        # Not even what carries its uuid, when Magnum's own user does the cleaning.
        self.volume(mine)
        self.address(description=f"API address of Magnum cluster {mine}")
        self.make(
            "compute",
            "os-server-groups",
            "server_group",
            name=f"{self.key(mine)[1]}-x",
            policies=["affinity"],
        )
        self.members.remove(stranger)
        before = self.everything()
        self.controllers.pause()
        left = delete.force(mine)
        self.assertEqual(before, self.everything())
        kinds = {line.rpartition(" (")[0].rpartition(" ")[0] for line in left}
        self.assertLessEqual({"server", "network", "router", "load balancer"}, kinds)

    def test_a_create_that_the_cloud_refuses_halfway_leaves_nothing(self):
        self.cloud.set_quota(self.project, floatingip=0)
        create = self.later_create(self.template(master_lb_enabled=False))
        self.assertRaises(exception.MagnumException, create)
        self.assertIn("Quota exceeded", self.row(create.answer["uuid"]).status_reason)
        self.assertEqual(set(), self.everything())
        self.delete(create.answer["uuid"])

    def test_volumes_and_an_address_that_the_user_brought_stay(self):
        address = self.address()
        labels = {"api_server_floating_ip": address["floating_ip_address"]}
        uuid = self.cluster(self.template(master_lb_enabled=False), labels=labels)
        self.assertIn(address["floating_ip_address"], self.row(uuid).api_address)
        volume = self.volume(uuid)
        self.delete(uuid)
        self.assert_back_to({volume, ("floatingips", address["id"])})

    def test_a_blocked_delete_names_each_blocker_and_goes_on_without_it(self):
        uuid = self.cluster()
        balancer, name = self.service(uuid), self.key(uuid)[1]
        groups = self.cloud.inventory(self.project)["security_groups"]
        group = next(each for each in groups if name in each["name"])
        (shared,) = call(self.user, "network", "GET", "networks?name=dev-k8s")["networks"]
        port = self.make(
            "network", "ports", "port", network_id=shared["id"], security_groups=[group["id"]]
        )
        slow = self.cloud.hold_load_balancer_deletions(balancer["name"])
        down = self.cloud.refuse("GET", "os-server-groups", 500, self.project)

        self.user.delete(uuid)
        self.blocked(uuid, balancer["id"])
        self.cloud.lift(slow)
        self.blocked(uuid, group["id"])
        call(self.user, "network", "DELETE", f"ports/{port['id']}")
        self.blocked(uuid, "Nova answers with HTTP 500")
        self.assertEqual(1, len(self.credentials()))
        self.cloud.lift(down)
        self.settle(uuid, "DELETE_COMPLETE")
        self.assert_back_to(set())
