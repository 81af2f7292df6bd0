import itertools
import json
import re
from dataclasses import replace
from pathlib import Path

import testtools
from hypothesis import given, settings, strategies

from magnum_capi_driver.model import labels, record, versions
from magnum_capi_driver.model.addon_record import LoadBalancers, VolumeClass
from magnum_capi_driver.model.addons import Site, catalogue
from magnum_capi_driver.model.errors import Refusal
from tests.unit.addon_records import CLOUD, EVERYTHING, SHARE_NETWORK, WITH_MANILA, chosen

MIRROR = Site(chart_repository="oci://mirror.example/charts", image_prefix="mirror.example/k8s")


def releases(cluster):
    return {release.name: release.version for release in cluster.addons.releases}


def classes(cluster):
    return {each.name: each.type for each in cluster.addons.volume_classes}


def with_types(*types, **fields):
    return replace(CLOUD, volume_types=types, **fields)


class ChoiceTest(testtools.TestCase):
    def refusal(self, *arguments, **keywords):
        return self.assertRaises(Refusal, chosen, *arguments, **keywords).summary

    def test_a_plain_cluster_gets_a_cni_the_cloud_controller_and_cinder(self):
        cluster = chosen("v1.33.5")
        expected = {"calico": "v3.31.7", "cloud-controller": "2.33.1", "cinder-csi": "2.33.1"}
        self.assertEqual(expected, releases(cluster))
        self.assertIsNone(cluster.addons.keystone_auth)
        self.assertIsNone(cluster.addons.autoscaler_image)
        self.assertEqual([], labels.notices(cluster))

    def test_what_is_bound_to_kubernetes_has_its_minor_release(self):
        bound = ("cloud-controller", "cinder-csi", "manila-csi", "autoscaler", "keystone-auth")
        for (minor, row), name in itertools.product(catalogue.VERSIONS.items(), bound):
            self.assertEqual(minor, versions.parse(row[name]).minor, name)

    def test_a_cluster_can_be_upgraded_through_the_whole_table(self):
        for cni in ("calico", "cilium"):
            cluster = None
            for minor in catalogue.VERSIONS:
                before, cluster = cluster, chosen(f"v1.{minor}.0", after=cluster, cni=cni)
                for name, old in releases(before).items() if before else ():
                    self.assertTrue(versions.parse(old) <= versions.parse(releases(cluster)[name]))

    def test_a_label_wins_over_the_site_and_the_site_over_the_table(self):
        site = Site(versions={"calico": "v3.30.1", "calico@1.33": "v3.30.2"})
        self.assertEqual("v3.30.1", releases(chosen("v1.34.1", site=site))["calico"])
        self.assertEqual("v3.30.2", releases(chosen(site=site))["calico"])
        self.assertEqual("v3.30.3", releases(chosen(site=site, calico_tag=" 3.30.3"))["calico"])
        self.assertEqual("1.17.4", releases(chosen(cni="cilium", cilium_tag="V1.17.4"))["cilium"])

    def test_an_unknown_kubernetes_gets_the_nearest_row_and_says_so(self):
        newest = max(catalogue.VERSIONS)
        cluster = chosen(f"v1.{newest + 1}.0")
        self.assertEqual(releases(chosen(f"v1.{newest}.0")), releases(cluster))
        self.assertIn(f"uses 1.{newest}'s", labels.notices(cluster)[0])

    def test_a_cni_that_cannot_work_is_refused(self):
        self.assertIn("neither calico nor cilium", self.refusal(cni="flannel"))
        self.assertIn("calico_tag", self.refusal(calico_tag="v3.13.1"))
        self.assertIn("calico_tag", self.refusal(calico_tag=">=3.0.0"))
        old = chosen(cni="cilium", cilium_tag="v1.15.3")
        self.assertIn("cilium_tag has minor release 16", self.refusal(after=old))

    def test_calico_gets_its_crds_only_where_nothing_else_brings_them(self):
        new = chosen(calico_tag="v3.32.0")
        self.assertIn("calico-crds", releases(new))
        self.assertNotIn("calico-crds", releases(chosen(after=chosen(), calico_tag="v3.32.0")))
        # Uninstalling that chart would delete every network policy.
        self.assertEqual(
            new.addons.release("calico-crds"), chosen(after=new).addons.release("calico-crds")
        )

    @settings(derandomize=True, max_examples=60, deadline=None)
    @given(
        strategies.lists(
            strategies.tuples(
                strategies.sampled_from([Site(), MIRROR]),
                strategies.sampled_from([CLOUD, WITH_MANILA, replace(CLOUD, has_volumes=False)]),
                strategies.dictionaries(
                    strategies.sampled_from(["cinder_csi_enabled", "manila_csi_enabled"]),
                    strategies.sampled_from(["true", "false"]),
                ),
            ),
            min_size=2,
            max_size=5,
        )
    )
    def test_no_change_of_settings_uninstalls_a_required_addon(self, steps):
        cluster, seen = None, set()
        for minor, (site, cloud, switches) in enumerate(steps, start=31):
            cluster = chosen(f"v1.{minor}.0", after=cluster, site=site, cloud=cloud, **switches)
            now = {replace(release, version="") for release in cluster.addons.releases}
            self.assertEqual(set(), seen - now)
            seen = now

    def test_optional_addons_come_and_go_and_follow_the_site(self):
        first = chosen(**EVERYTHING)
        second = chosen(after=first, site=MIRROR, monitoring_enabled="true")
        self.assertEqual({"dashboard"}, releases(first).keys() - releases(second).keys())
        self.assertEqual(MIRROR.chart_repository, second.addons.release("monitoring").repository)
        self.assertIsNone(second.addons.autoscaler_image)

    def test_only_the_site_moves_the_autoscalers_image(self):
        tenant = {"auto_scaling_enabled": "true", "container_infra_prefix": "tenant.example"}
        image = "/autoscaling/cluster-autoscaler:v1.33.6"
        self.assertEqual("registry.k8s.io" + image, chosen(**tenant).addons.autoscaler_image)
        mirrored = chosen(site=MIRROR, **tenant).addons
        self.assertEqual("mirror.example/k8s" + image, mirrored.autoscaler_image)
        self.assertEqual("tenant.example", mirrored.image_prefix)

    def test_services_get_an_algorithm_that_their_provider_has(self):
        ovn = LoadBalancers(provider="ovn", algorithm="SOURCE_IP_PORT")
        self.assertEqual(LoadBalancers(), chosen().addons.load_balancers)
        self.assertEqual(ovn, chosen(octavia_provider="OVN").addons.load_balancers)
        only_ovn = replace(CLOUD, load_balancer_providers=("ovn",))
        self.assertEqual(ovn, chosen(cloud=only_ovn).addons.load_balancers)
        refused = self.refusal(octavia_provider="ovn", octavia_lb_algorithm="round-robin")
        self.assertIn("ovn cannot balance by ROUND_ROBIN", refused)
        self.assertIn("amphora cannot", self.refusal(octavia_lb_algorithm="SOURCE_IP_PORT"))

    def test_the_keystone_policy_admits_only_the_clusters_project(self):
        on = {"keystone_auth_enabled": "true"}
        rules = json.loads(chosen(**on).addons.keystone_auth.policy)
        self.assertEqual([["project"]] * 2, [rule["users"]["projects"] for rule in rules])
        own = chosen(site=Site(keystone_policy='["$PROJECT_ID"]'), **on)
        self.assertEqual('["project"]', own.addons.keystone_auth.policy)
        self.assertIn("not JSON", self.refusal(site=Site(keystone_policy="["), **on))
        self.assertIn("keystone_auth_enabled", self.refusal("v1.29.1", **on))

    def test_labels_without_effect_are_reported(self):
        bare = replace(CLOUD, has_volumes=False, has_load_balancers=False)
        for name, value, why, arguments in (
            ("cilium_tag", "v1.18.1", "not Cilium", {}),
            ("calico_tag", "v3.31.1", "not Calico", {"cni": "cilium"}),
            ("manila_csi_enabled", "true", "no Manila", {}),
            ("manila_csi_share_network_id", SHARE_NETWORK, "not installed", {}),
            ("cinder_csi_enabled", "true", "no Cinder", {"cloud": bare}),
            ("cinder_csi_enabled", "false", "the driver stays", {"after": chosen()}),
            ("csi_resizer_tag", "v1", "no CSI driver", {"cloud": bare}),
            ("octavia_lb_healthcheck", "false", "no Octavia", {"cloud": bare}),
            ("csi_cinder_fstype", "xfs", "keep their settings", {"after": chosen()}),
        ):
            (notice,) = labels.notices(chosen(**arguments, **{name: value}))
            self.assertRegex(notice, f"Label {name} is ignored: .*{why}")

    def test_the_choice_survives_the_record(self):
        cluster = chosen(cloud=WITH_MANILA, site=MIRROR, cilium_tag="v1.18.1", **EVERYTHING)
        self.assertEqual(cluster, record.decode(record.encode(cluster)))


class StorageTest(testtools.TestCase):
    def test_each_volume_type_has_a_class_that_keeps_data(self):
        settings = {"zone": "nova", "reclaim_policy": "Retain"}
        expected = (
            VolumeClass(name="nvme", type="nvme", **settings),
            VolumeClass(name="rbd1", type="rbd1", is_default=True, **settings),
        )
        self.assertEqual(expected, chosen().addons.volume_classes)

    def test_names_are_made_valid_and_types_stay(self):
        cluster = chosen(cloud=with_types("Fast_SSD", "__DEFAULT__"))
        self.assertEqual({"fast-ssd": "Fast_SSD", "default": "__DEFAULT__"}, classes(cluster))
        both = classes(chosen(cloud=with_types("Fast_SSD", "fast-ssd")))
        self.assertEqual("fast-ssd", both["fast-ssd"])

    @settings(derandomize=True, max_examples=100, deadline=None)
    @given(
        strategies.lists(
            strategies.sets(
                strategies.sampled_from(["a", "A", "a_", "share-a", "default", "x" * 70])
                | strategies.text(min_size=1),
                min_size=1,
            ),
            min_size=2,
            max_size=3,
        )
    )
    def test_any_types_give_distinct_valid_names_and_one_default(self, clouds):
        cluster = None
        for types in clouds:
            before = cluster.addons.volume_classes if cluster else ()
            cloud = with_types(*types, share_types=tuple(types))
            cluster = chosen(after=cluster, cloud=cloud, manila_csi_share_network_id=SHARE_NETWORK)
            volumes = cluster.addons.volume_classes
            names = [each.name for each in (*volumes, *cluster.addons.share_classes)]
            self.assertEqual(len(names), len(set(names)))
            for name in names:
                self.assertTrue(re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name), name)
            self.assertEqual(before, volumes[: len(before)])
            self.assertEqual(set(), types - {each.type for each in volumes})
            self.assertEqual(1, sum(each.is_default for each in volumes))

    def test_new_settings_reach_only_the_classes_of_new_types(self):
        first = chosen()
        cloud = with_types("nvme", "hdd", default_volume_type="hdd")
        second = chosen(after=first, cloud=cloud, csi_cinder_reclaim_policy="delete")
        added = VolumeClass(name="hdd", type="hdd", zone="nova", reclaim_policy="Delete")
        self.assertEqual((*first.addons.volume_classes, added), second.addons.volume_classes)

    def test_volumes_follow_the_node_where_cinder_has_several_zones(self):
        def zone(**labels):
            cloud = replace(CLOUD, volume_zones=("az1", "az2"))
            return chosen(cloud=cloud, **labels).addons.volume_classes[0].zone

        self.assertIsNone(zone())
        self.assertEqual("az2", zone(csi_cinder_availability_zone="AZ2"))
        refusal = self.assertRaises(Refusal, zone, csi_cinder_availability_zone="nova")
        self.assertIn("az1, az2", refusal.detail)

    def test_a_project_that_may_not_list_types_still_gets_a_default_class(self):
        (only,) = chosen(cloud=replace(CLOUD, volume_types=None)).addons.volume_classes
        self.assertEqual(("cinder", "", True), (only.name, only.type, only.is_default))

    def test_share_types_get_classes_only_with_a_share_network(self):
        self.assertEqual((), chosen(cloud=WITH_MANILA).addons.share_classes)
        cluster = chosen(cloud=WITH_MANILA, manila_csi_share_network_id=SHARE_NETWORK)
        self.assertEqual(["share-default"], [each.name for each in cluster.addons.share_classes])


class ManualTest(testtools.TestCase):
    def test_the_manual_shows_the_table_of_versions(self):
        manual = (Path(__file__).parents[3] / "docs/addons.md").read_text()
        for minor, row in catalogue.VERSIONS.items():
            line = re.search(rf"^\| 1\.{minor} \|.*", manual, re.MULTILINE).group()
            for name, version in row.items():
                self.assertTrue(f" {version} " in line or f"`{name}` {version}" in manual, name)
