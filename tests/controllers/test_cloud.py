"""The fake cloud refuses what a real one refuses. What it accepts, the real provider shows."""

import os

import openstack
from openstack import exceptions

from tests.scenarios.base import Scenario


class CloudTest(Scenario):
    def setUp(self):
        super().setUp()
        self.demo, self.other, self.admin = (
            openstack.connect(cloud=name) for name in ("demo", "other", "admin")
        )
        self.public = self.demo.network.find_network("public").id

    def port(self, network="dev-k8s"):
        port = self.demo.network.create_port(network_id=self.demo.network.find_network(network).id)
        self.addCleanup(self.demo.network.delete_port, port)
        return port

    def floating_ip(self, **fields):
        ip = self.demo.network.create_ip(floating_network_id=self.public, **fields)
        self.addCleanup(self.demo.network.delete_ip, ip)
        return ip

    def server(self, name, user=None):
        compute = (user or self.demo).compute
        image = self.demo.image.find_image("ubuntu-2404-kube-v1.33.5")
        server = compute.create_server(name=name, image_id=image.id, flavor_id="3", networks="none")
        self.addCleanup(compute.delete_server, server)
        return compute.get_server(server)

    def test_a_bad_token_is_refused(self):
        url = f"{self.urls['cloud']}/compute/v2.1/flavors"
        options = {"authenticated": False, "raise_exc": False}
        response = self.demo.session.get(url, headers={"X-Auth-Token": "bad"}, **options)
        self.assertEqual(401, response.status_code)

    def test_only_the_owner_and_an_admin_see_a_port(self):
        port = self.port()
        self.assertRaises(exceptions.NotFoundException, self.other.network.get_port, port.id)
        self.assertNotIn(port.id, [each.id for each in self.other.network.ports()])
        self.assertIn(port.id, [each.id for each in self.admin.network.ports()])

    def test_lists_come_in_pages(self):
        first = self.demo.compute.get("/flavors/detail?limit=2").json()
        second = self.demo.compute.get(first["flavors_links"][0]["href"]).json()
        self.assertEqual(
            ["1", "3", "4", "5"], [f["id"] for f in first["flavors"] + second["flavors"]]
        )
        self.assertEqual(8, len(list(self.demo.image.images(limit=3, owner="0" * 32))))

    def test_a_soft_policy_needs_its_microversion(self):
        body = {"server_group": {"name": "soft", "policies": ["soft-anti-affinity"]}}
        response = self.demo.compute.post("/os-server-groups", json=body, microversion="2.14")
        self.assertEqual(400, response.json()["badRequest"]["code"])
        response = self.demo.compute.post("/os-server-groups", json=body, microversion="2.15")
        self.demo.compute.delete_server_group(response.json()["server_group"]["id"], False)

    def test_a_floating_ip_moves_and_is_freed_with_its_port(self):
        first, second = self.port(), self.port()
        ip = self.floating_ip(port_id=first.id)
        self.demo.network.update_ip(ip, port_id=second.id)
        self.demo.network.delete_port(second)
        history = self.cloud.attachments(ip.floating_ip_address)
        self.assertEqual([first.id, second.id, None], [each["port_id"] for each in history])

    def test_only_an_admin_chooses_an_address(self):
        self.assertRaises(
            exceptions.ForbiddenException, self.floating_ip, floating_ip_address="172.24.9.9"
        )

    def test_a_network_with_a_port_stays(self):
        network = self.demo.network.create_network(name=self.unique("network"))
        self.addCleanup(self.demo.network.delete_network, network)
        self.port(network.name)
        self.assertRaises(exceptions.ConflictException, self.demo.network.delete_network, network)

    def test_a_load_balancer_with_a_listener_needs_a_cascade(self):
        octavia, subnet = self.demo.load_balancer, self.demo.network.find_subnet("dev-k8s-subnet")
        balancer = octavia.create_load_balancer(vip_subnet_id=subnet.id)
        octavia.create_listener(load_balancer_id=balancer.id, protocol="TCP", protocol_port=80)
        self.assertRaises(exceptions.BadRequestException, octavia.delete_load_balancer, balancer.id)
        octavia.delete_load_balancer(balancer.id, cascade=True)
        self.assertIsNone(self.demo.network.find_port(balancer.vip_port_id))

    def test_a_load_balancer_can_be_slow_to_go(self):
        octavia, subnet = self.demo.load_balancer, self.demo.network.find_subnet("dev-k8s-subnet")
        balancer = octavia.create_load_balancer(name=self.unique("slow"), vip_subnet_id=subnet.id)
        rule = self.cloud.hold_load_balancer_deletions(balancer.name)
        octavia.delete_load_balancer(balancer.id)
        self.assertRaises(exceptions.ConflictException, octavia.delete_load_balancer, balancer.id)
        self.cloud.lift(rule)
        self.assertIsNone(octavia.find_load_balancer(balancer.id))

    def test_a_private_flavor_is_listed_for_the_projects_that_have_access(self):
        sizes = {"ram": 4096, "vcpus": 2, "disk": 40}
        nova = self.admin.compute
        flavor = nova.create_flavor(name=self.unique("private"), is_public=False, **sizes)
        self.addCleanup(nova.delete_flavor, flavor)
        nova.flavor_add_tenant_access(flavor, self.demo.current_project_id)
        self.assertIn(flavor.id, [each.id for each in self.demo.compute.flavors()])
        self.assertNotIn(flavor.id, [each.id for each in self.other.compute.flavors()])

    def test_quota_is_reported_and_enforced(self):
        keystone = self.admin.identity
        project = keystone.create_project(name=self.unique("project"), domain_id="default")
        member = keystone.find_role("member")
        keystone.assign_project_role_to_user(project, self.demo.current_user_id, member)
        user = self.demo.connect_as_project(project)
        self.cloud.set_quota(project.id, cores=3)
        self.server("first", user)
        limits = user.compute.get_limits().absolute
        self.assertEqual((3, 2), (limits.total_cores, limits.total_cores_used))
        error = self.assertRaises(exceptions.ForbiddenException, self.server, "second", user)
        self.assertIn("Quota exceeded for cores", str(error))

    def test_rules_touch_only_the_servers_that_they_name(self):
        held, failed = self.unique("held"), self.unique("failed")
        rule = self.cloud.hold_servers(held)
        self.cloud.fail_servers(failed, "No valid host was found")
        servers = [self.server(name) for name in (held, failed, self.unique("free"))]
        self.assertEqual(["BUILD", "ERROR", "ACTIVE"], [server.status for server in servers])
        self.assertEqual("No valid host was found", servers[1].fault["message"])
        self.cloud.lift(rule)
        self.cloud.kill_server(servers[2].id)
        statuses = [self.demo.compute.get_server(server.id).status for server in servers]
        self.assertEqual(["ACTIVE", "ERROR", "SHUTOFF"], statuses)

    def test_a_call_is_refused_as_often_as_asked(self):
        path = f"/flavors?{self.unique('mark')}=1"
        self.cloud.refuse("GET", path.partition("?")[2], 500, times=1)
        self.assertEqual([500, 200], [self.demo.compute.get(path).status_code for _ in range(2)])
        logged = [call["status"] for call in self.cloud.requests() if call["path"].endswith(path)]
        self.assertEqual([500, 200], logged)

    def test_an_image_can_be_uploaded(self):
        image = self.openstack("image create", f"--file={__file__}", self.unique("image"))
        self.addCleanup(self.demo.image.delete_image, image["id"])
        self.assertEqual(os.path.getsize(__file__), self.demo.image.get_image(image["id"]).size)

    def test_an_image_can_be_changed_and_deactivated(self):
        glance = self.demo.image
        image = glance.post("/images", json={"name": self.unique("image")}).json()
        self.addCleanup(glance.delete_image, image["id"])
        glance.update_image(glance.get_image(image["id"]), min_ram=9000)
        glance.deactivate_image(image["id"])
        found = glance.find_image(image["name"])
        self.assertEqual((9000, "deactivated"), (found.min_ram, found.status))
        self.assertIsNone(self.other.image.find_image(image["name"]))
