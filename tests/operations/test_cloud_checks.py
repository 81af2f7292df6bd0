"""What is asked of the cloud before anything changes, and what is made in it."""

from magnum.common import exception

from tests.operations.tenants import TenantTest, call


class CloudChecksTest(TenantTest):
    def image(self, **fields):
        body = {"name": self.unique("image"), "os_distro": "ubuntu", "kube_version": "v1.34.1"}
        return call(self.admin, "image", "POST", "images", body | {"visibility": "public"} | fields)

    def refused_create(self, words, **fields):
        before = self.everything()
        create = self.later_create(**fields)
        self.assertRaises(exception.MagnumException, create)
        self.assertIn(words, self.row(create.answer["uuid"]).status_reason)
        self.assertEqual(before, self.everything())

    def test_an_upgrade_that_the_cloud_cannot_build_changes_nothing(self):
        uuid = self.cluster()
        gone, inactive, twin = (self.image() for _ in range(3))
        volume = {"boot_volume_size": "20"}
        cases = {
            "image does not exist": {"image_id": gone["name"]},
            "image is not active": {"image_id": inactive["id"]},
            "More than one image": {"image_id": twin["name"]},
            "too small for kubeadm": {"master_flavor_id": "m1.tiny"},
            "too small for the image": {"labels": {"boot_volume_size": "10"}},
            "one of nvme, rbd1": {"labels": {**volume, "boot_volume_type": "tape"}},
            "one of az1, az2, az3": {"labels": {"availability_zone": "az9"}},
            "2 more cores with 1 free": {},
            "40 more GiB of volumes with 39 free": {"labels": volume},
        }
        templates = {words: self.template("v1.34.1", **fields) for words, fields in cases.items()}
        call(self.admin, "image", "DELETE", f"images/{gone['id']}")
        call(self.admin, "image", "POST", f"images/{inactive['id']}/actions/deactivate")
        self.image(name=twin["name"])
        self.cloud.set_quota(self.project, cores=5, gigabytes=39)

        before = self.everything(), self.record(uuid), self.row(uuid).status
        for words, template in templates.items():
            error = self.assertRaises(exception.NotSupported, self.user.upgrade, uuid, template)
            self.assertIn(words, str(error).partition(".")[0])
        self.assertEqual(before, (self.everything(), self.record(uuid), self.row(uuid).status))

        # With room for exactly one more machine, it goes through.
        self.cloud.set_quota(self.project, cores=6)
        self.user.upgrade(uuid, self.template("v1.34.1"))
        self.settle(uuid)

    def test_a_node_group_boots_from_a_volume_whatever_the_case_of_the_names(self):
        uuid = self.cluster(node_count=0)
        labels = {"boot_volume_size": "20", "boot_volume_type": "NVMe", "availability_zone": "AZ2"}
        self.user.create_group(uuid, "booted", labels=labels)
        self.settle(uuid)
        (volume,) = self.cloud.inventory(self.project)["volumes"]
        self.assertEqual(("nvme", "az2"), (volume["volume_type"], volume["availability_zone"]))

    def test_a_quota_that_the_cloud_does_not_show_is_not_checked(self):
        self.cloud.set_quota(self.project, instances=1)
        self.refused_create("2 more instances with 1 free")
        self.cloud.refuse("GET", "limits|availability-zone", 403, self.project)
        uuid = self.cluster(wait=False, labels={"availability_zone": "az2"})
        self.assertEqual("CREATE_IN_PROGRESS", self.row(uuid).status)

    def test_an_api_that_could_get_no_address_is_refused(self):
        self.refused_create("no address", master_lb_enabled=False, floating_ip_enabled=False)
        network = self.make("network", "networks", "network", name="island")
        self.make("network", "subnets", "subnet", network_id=network["id"], cidr="10.9.0.0/24")
        self.refused_create("no router", fixed_network="island")
        self.refused_create(
            "another network", fixed_network="island", fixed_subnet="dev-k8s-subnet"
        )

    def test_a_private_cluster_on_an_existing_network_makes_neither_network_nor_address(self):
        uuid = self.cluster(
            fixed_network="dev-k8s", fixed_subnet="dev-k8s-subnet", floating_ip_enabled=False
        )
        made = self.cloud.inventory(self.project)
        self.assertEqual([], made["networks"] + made["routers"] + made["floatingips"])
        self.assertIn(made["loadbalancers"][0]["vip_address"], self.row(uuid).api_address)

    def test_each_node_group_has_a_server_group_for_as_long_as_it_exists(self):
        def policies():
            groups = self.cloud.inventory(self.project)["server_groups"]
            self.assertEqual(
                {each["id"] for each in groups}, {s["group_id"] for s in self.servers()}
            )
            return sorted(each["policy"] for each in groups)

        uuid = self.cluster()
        self.user.create_group(uuid, "db", labels={"server_group_policies": "anti-affinity"})
        self.settle(uuid)
        self.assertEqual(["anti-affinity", *["soft-anti-affinity"] * 2], policies())
        self.user.delete_group(uuid, "db")
        self.settle(uuid)
        self.assertEqual(["soft-anti-affinity"] * 2, policies())
