"""Requests that cannot work are refused with the way out, and change nothing."""

from magnum import objects

from tests import pools
from tests.operations import services
from tests.operations.outcomes import NEXT, PATCHED, OutcomeTest, as_admin

UNVERSIONED = "ubuntu-2204-kube-v1.27.4"


class RefusalTest(OutcomeTest):
    def unusable_templates(self):
        """Return what the CLI prints, and a template, for what neither create nor upgrade takes."""
        missing, ambiguous, inactive = (self.image(kube_version="v1.33.5") for _ in range(3))
        templates = [
            ("image does not exist", self.public_template(image_id=missing["name"])),
            (
                "More than one image has that name: give",
                self.public_template(image_id=ambiguous["name"]),
            ),
            (
                "The image is not active: choose another",
                self.public_template(image_id=inactive["name"]),
            ),
        ]
        as_admin("image", "DELETE", f"images/{missing['id']}")
        self.image(name=ambiguous["name"], kube_version="v1.33.5")
        as_admin("image", "POST", f"images/{inactive['id']}/actions/deactivate")
        greedy = self.image(kube_version="v1.33.5", min_ram=8192)["name"]
        nonsense = self.image(kube_version="latest")["name"]
        return templates + [
            (printed, self.public_template(**fields))
            for printed, fields in (
                ("No Kubernetes version is given: set", {"image_id": UNVERSIONED}),
                ("correct the image's kube_version", {"image_id": nonsense}),
                ("differs from the image's kube_version", {"labels": {"kube_tag": NEXT}}),
                ("too small for kubeadm: choose", {"master_flavor_id": "m1.tiny"}),
                ("too small for a Kubernetes node: choose", {"flavor_id": "m1.tiny"}),
                ("too small for the image: choose one with at least 8192", {"image_id": greedy}),
                ("disk of 10 GiB is too small", {"flavor_id": self.flavor(disk=10)}),
                ("boot_volume_size to at least 20", {"labels": {"boot_volume_size": "10"}}),
                ("audit_log_enabled", {"labels": {"audit_log_enabled": "perhaps"}}),
                (
                    "volume type 'tape' is unknown to the cloud: choose one of",
                    {"labels": {"boot_volume_size": "40", "boot_volume_type": "tape"}},
                ),
                ("choose one of az1, az2, az3", {"labels": {"availability_zone": "az9"}}),
                ("without --tls-disabled", {"tls_disabled": True}),
            )
        ]

    def test_refused_upgrades_change_nothing_and_the_next_is_accepted(self):
        uuid = self.cluster()
        foreign = self.template(name=self.unique("foreign"))
        row = objects.ClusterTemplate.get(services.admin_context(), foreign)
        row.driver = "k8s_capi_helm_v1"
        row.save()
        distant = self.image(kube_version="v1.35.0")["name"]
        for printed, template in (
            *self.unusable_templates(),
            ("cannot go back: choose a template", self.template("v1.32.9")),
            ("(33 to 35): upgrade to 34 first", self.template(image_id=distant)),
            ("belongs to another driver", foreign),
            ("network_driver cannot change", self.template(network_driver="cilium")),
            ("master_lb_enabled cannot change", self.template(master_lb_enabled=False)),
            ("floating_ip_enabled cannot change", self.template(floating_ip_enabled=False)),
            ("fixed_network cannot change", self.template(fixed_network="dev-k8s")),
            ("calico_ipv4pool", self.template(labels={"calico_ipv4pool": "10.99.0.0/16"})),
            (
                "service_cluster_ip_range",
                self.template(labels={"service_cluster_ip_range": "10.98.0.0/16"}),
            ),
        ):
            self.assert_upgrade_refused(printed, uuid, template)

        # The version needs no kube_tag where the image has it.
        self.user.upgrade(uuid, self.template(NEXT))
        self.assertEqual(NEXT, self.settle(uuid).coe_version)

    def test_create_gets_the_same_checks_and_leaves_nothing(self):
        user = self.user_with_quota()
        project = user.session.get_project_id()
        no_address = self.public_template(master_lb_enabled=False, floating_ip_enabled=False)
        # Magnum's API itself refuses an image that it cannot find.
        for printed, template in (
            *self.unusable_templates()[2:],
            ("The API would have no address", no_address),
        ):
            create = self.later_create(template, user)
            self.assert_refused(printed, create)
            row = self.row(create.answer["uuid"])
            self.assertEqual("CREATE_FAILED", row.status)
            self.assertIn(printed, row.status_reason)
            self.assertEqual([], self.kube.clusters(row.uuid))
        self.assertEqual({}, {k: v for k, v in self.cloud.inventory(project).items() if v})

    def test_quota_must_hold_the_surge_machine(self):
        user = self.user_with_quota(instances=2)
        project = user.session.get_project_id()
        uuid = self.cluster(self.public_template(), user=user)
        newer = self.public_template(NEXT)
        self.assert_upgrade_refused("too small for 1 more instances with 0", uuid, newer, user)
        # Without a new version, Cluster API rolls the control plane and the workers at once.
        self.cloud.set_quota(project, instances=3)
        patched = self.public_template(image_id=PATCHED)
        self.assert_upgrade_refused("too small for 2 more instances with 1", uuid, patched, user)

        # A check that the cloud does not let us make is skipped.
        self.cloud.refuse("GET", "limits|quota|availability-zone|/types", 403, project)
        user.upgrade(uuid, newer)
        self.assertEqual(NEXT, self.settle(uuid).coe_version)

    def test_degraded_control_plane_is_not_rolled(self):
        uuid = self.cluster(
            self.template(labels={"auto_healing_enabled": "false"}), master_count=3, node_count=0
        )
        dead = self.kube.machines(uuid)[0]
        self.cloud.kill_server(pools.server_id(dead))
        self.poll_until(uuid, lambda: self.row(uuid).health_status == "UNHEALTHY", "ill health")
        self.assert_upgrade_refused("control plane is degraded", uuid, self.template(NEXT))

        # What leaves the control plane alone still works, and completes.
        self.user.resize(uuid, 1)
        self.assertEqual("UNHEALTHY", self.settle(uuid).health_status)

    def test_control_plane_needs_an_odd_count_and_a_load_balancer_for_several(self):
        for count in (2, 4):
            error = self.assertRaises(services.ApiError, self.later_create, master_count=count)
            self.assertEqual(400, error.code)
        uuid = self.cluster(self.template(master_lb_enabled=False), node_count=0)
        master = {"nodegroup": "default-master"}
        for count in (0, 2):
            error = self.assertRaises(services.ApiError, self.user.resize, uuid, count, **master)
            self.assertEqual(400, error.code)
        self.assert_not_applied("need a load balancer", uuid, self.user.resize, 3, **master)

    def test_ca_rotation_leaves_the_certificates_alone(self):
        uuid = self.cluster(node_count=0)
        columns = [name for name in objects.Cluster.fields if name.endswith("_cert_ref")]
        before = [self.row(uuid)[name] for name in columns]
        self.assertEqual(4, len(set(before)))
        self.assert_not_applied("certificate authorit", uuid, self.user.rotate_ca)
        self.assertEqual(before, [self.row(uuid)[name] for name in columns])
