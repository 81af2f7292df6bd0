from dataclasses import replace

import testtools

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.plans import operation, preview, readiness, upgrade
from tests.unit.model.planning import (
    CLOUD,
    NOW,
    created,
    running,
    template,
    upgraded,
    with_group,
    with_machine,
)

OLD = template()


class TemplateTest(testtools.TestCase):
    def refusal(self, new, old=OLD, **values):
        return self.assertRaises(Refusal, upgraded, created(old, **values), old, new).summary

    def test_the_whole_template_applies(self):
        new = template(
            "k34",
            flavor_id="large",
            docker_volume_size=30,
            keypair="k",
            dns_nameserver="9.9.9.9, 1.1.1.1",
        )
        after = upgraded(created(OLD), OLD, new)
        self.assertEqual(
            [("v1.34.1", "id-k34", "3", 30), ("v1.34.1", "id-k34", "4", 30)],
            [(g.version, g.image.id, g.flavor.id, g.docker_volume_size) for g in after.groups],
        )
        self.assertEqual(("k", ("9.9.9.9", "1.1.1.1")), (after.keypair.name, after.dns_nameservers))

    def test_the_users_flavor_outlives_a_template_that_coincides_with_it(self):
        same, other = template("k33-patched", flavor_id="large"), template("k34", flavor_id="gpu")
        record = upgraded(upgraded(created(OLD, flavor_id="large"), OLD, same), same, other)
        self.assertEqual("large", record.default_workers.flavor.ref)

    def test_a_flavor_given_by_id_is_the_templates_and_keeps_its_spelling(self):
        record = created(OLD, flavor_id="3")
        self.assertEqual("3", upgraded(record, OLD, template("k34")).default_workers.flavor.ref)
        after = upgraded(record, OLD, template(flavor_id="large"))
        self.assertEqual("large", after.default_workers.flavor.ref)

    def test_keep_on_upgrade_covers_fields(self):
        record = created(OLD, labels={"keep_on_upgrade": "flavor_id"})
        after = upgraded(record, OLD, template(flavor_id="large", master_flavor_id="large"))
        self.assertEqual(["large", "medium"], [group.flavor.ref for group in after.groups])

    def test_the_users_flavor_is_found_again_after_nova_has_made_it_anew(self):
        medium, large, _ = CLOUD.flavors
        cloud = replace(
            CLOUD, flavors=[medium, replace(large, id="9", value=replace(large.value, id="9"))]
        )
        after = upgraded(created(OLD, flavor_id="large"), OLD, template("k34"), cloud=cloud)
        self.assertEqual("9", after.default_workers.flavor.id)

    def test_a_template_without_a_version_keeps_it_only_on_the_same_image(self):
        old = template("plain-a", labels={"kube_tag": "1.27.3"})
        self.assertEqual("v1.27.3", upgraded(created(old), old, template("plain-a")).version)
        self.assertIn("No Kubernetes version", self.refusal(template("plain-b"), old))

    def test_a_new_version_on_the_running_image_is_refused(self):
        old, new = (template("plain-a", labels={"kube_tag": v}) for v in ("v1.27.3", "v1.27.4"))
        self.assertIn("use an image of the new version", self.refusal(new, old))

    def test_versions_that_cannot_be_reached_are_refused(self):
        self.assertIn("older Kubernetes", self.refusal(template("k32")))
        self.assertIn("(33 to 35): upgrade to 34 first", self.refusal(template("k35")))
        self.assertIn("kube_tag", self.refusal(template("k34", labels={"kube_tag": "v1.34.2"})))

    def test_what_cannot_change_is_refused_by_name(self):
        for field, value in (
            ("network_driver", "cilium"),
            ("master_lb_enabled", False),
            ("floating_ip_enabled", False),
            ("external_network_id", "other"),
            ("fixed_network", "dev"),
        ):
            self.assertIn(f"{field} cannot change", self.refusal(template(**{field: value})))
        cidr = template(labels={"service_cluster_ip_range": "10.9.0.0/16"})
        self.assertIn("service_cluster_ip_range cannot change", self.refusal(cidr))

    def test_a_frozen_field_may_be_spelled_otherwise_or_be_the_users(self):
        by_id = template("k34", external_network_id="id-public")
        self.assertEqual("v1.34.1", upgraded(created(OLD), OLD, by_id).version)
        own, new = created(OLD, fixed_network="dev"), template("k34", fixed_network="storage")
        self.assertEqual("id-dev", upgraded(own, OLD, new).network.network_id)

    def test_a_site_default_that_cannot_change_stays_as_at_create(self):
        site = {"service_cluster_ip_range": "10.9.0.0/16", "boot_volume_size": "50"}
        after = upgraded(created(OLD), OLD, template("k34"), site)
        self.assertEqual(
            ("10.254.0.0/16", "50"),
            (after.defaults["service_cluster_ip_range"], after.defaults["boot_volume_size"]),
        )

    def test_the_preview_says_what_changes_and_why_the_rest_stays(self):
        before = created(OLD, flavor_id="gpu", labels={"boot_volume_size": "80"})
        new = template("k34", flavor_id="large", labels={"boot_volume_size": "60"})
        found = preview.differences(before, upgraded(before, OLD, new), new)
        cluster = {
            d.name: (d.before, d.after, d.kept_because) for d in found if d.subject == "cluster"
        }
        self.assertEqual(("v1.33.1", "v1.34.1", None), cluster["version"])
        self.assertEqual(
            ("gpu", "gpu", "the user chose it; the template has large"), cluster["flavor_id"]
        )
        self.assertEqual(("80", "80"), cluster["label boot_volume_size"][:2])


class GroupTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.new = template("k34", flavor_id="large", labels={"boot_volume_size": "60"})
        record = with_group(created(OLD), "plain", labels={"availability_zone": "az2"})
        self.before = with_group(record, "gpu", image_id="gpu33", flavor_id="gpu")
        self.after = upgraded(self.before, OLD, self.new)

    def test_a_group_follows_in_all_but_its_own_labels(self):
        group = self.after.group("plain")
        self.assertEqual(
            ("v1.34.1", "k34", "large"), (group.version, group.image.ref, group.flavor.ref)
        )
        self.assertEqual({"availability_zone": "az2", "boot_volume_size": "60"}, group.labels)

    def test_a_group_with_its_own_image_is_held_as_it_is(self):
        group = self.after.group("gpu")
        self.assertTrue(self.after.holds(group))
        self.assertEqual(("gpu33", {}), (group.image.ref, self.after.labels_of(group)))

    def test_its_own_upgrade_brings_image_and_labels_and_leaves_its_flavor(self):
        record = upgrade.plan_group(self.after, self.after.group("gpu"), self.new, CLOUD)
        group = record.group("gpu")
        self.assertEqual(
            ("v1.34.1", "k34", "gpu"), (group.version, group.image.ref, group.flavor.ref)
        )
        self.assertEqual(self.new.labels, record.labels_of(group))

    def test_its_own_upgrade_brings_the_networks_that_it_has_missed(self):
        new = template("k34", labels={"extra_network_names": "storage"})
        held = upgraded(self.before, OLD, new)
        group = upgrade.plan_group(held, held.group("gpu"), new, CLOUD).group("gpu")
        self.assertEqual(("id-storage",), group.extra_network_ids)

    def test_a_held_group_blocks_the_next_version_but_not_a_new_flavor(self):
        error = self.assertRaises(Refusal, upgraded, self.after, self.new, template("k35"))
        self.assertIn("--nodegroup", error.summary)
        after = upgraded(self.after, self.new, template("k34", flavor_id="gpu"))
        self.assertEqual(self.after.group("gpu").image, after.group("gpu").image)

    def test_within_a_version_an_own_image_holds_nothing_back(self):
        new = template("k33-patched", labels={"boot_volume_size": "60"})
        after = upgraded(self.before, OLD, new)
        self.assertEqual(
            ("gpu33", new.labels),
            (after.group("gpu").image.ref, after.labels_of(after.group("gpu"))),
        )

    def test_a_group_that_an_upgrade_overtook_gets_the_new_template(self):
        group = with_group(self.after, "late", parent=self.before).group("late")
        self.assertEqual(("k34", "large", None), (group.image.ref, group.flavor.ref, group.labels))


class ReadinessTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.record = created(OLD, masters=3)
        self.broken = with_machine(running(self.record), "master-1", ready=False, node_name=None)

    def test_a_degraded_control_plane_is_not_rolled(self):
        check = readiness.check_control_plane_can_roll
        error = self.assertRaises(Refusal, check, self.record, self.broken)
        self.assertEqual("2 of 3 nodes are ready. Not ready: master-1.", error.detail)

    def test_a_broken_rollout_can_be_repaired_and_gives_up_the_machine_that_never_joined(self):
        rolling = operation.begin("upgrade", self.record, self.record, NOW, ["control-plane"])
        readiness.check_control_plane_can_roll(rolling, self.broken)
        self.assertEqual(
            ("master-1",), readiness.abandoned(rolling, self.broken, ["control-plane"])
        )
        self.assertEqual((), readiness.abandoned(rolling, self.broken, ["default-worker"]))

    def test_a_version_waits_for_the_one_before(self):
        lagging = with_machine(running(self.record), "worker-0", version="v1.32.1")
        error = self.assertRaises(
            Refusal, upgraded, self.record, OLD, template("k34"), observed=lagging
        )
        self.assertIn("has not reached every machine", error.summary)
