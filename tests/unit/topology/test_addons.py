import configparser
import copy
import json
import re
from dataclasses import replace

import testtools
import yaml
from hypothesis import given, settings, strategies

from magnum_capi_driver.model import addons, kinds, labels
from magnum_capi_driver.model.observed import Cluster, Observed
from magnum_capi_driver.topology.addons import objects, observe
from tests.unit.addon_records import (
    CLOUD,
    EVERYTHING,
    LOGIN,
    SHARE_NETWORK,
    UUID,
    WITH_MANILA,
    chosen,
    decoded,
    delivered,
)


def values(rendered):
    return {
        obj["spec"]["releaseName"]: yaml.safe_load(obj["spec"]["valuesTemplate"])
        for obj in rendered
        if obj["kind"] == "HelmChartProxy"
    }


def cloud_conf(record, login=LOGIN):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(decoded(delivered(objects.render(record, login), "Secret")[0])["cloud.conf"])
    return {name: {k: json.loads(v) for k, v in parser[name].items()} for name in parser.sections()}


class RenderTest(testtools.TestCase):
    def test_cloud_resources_are_named_for_magnums_cluster(self):
        found = values(objects.render(chosen(cloud=WITH_MANILA), LOGIN))
        self.assertEqual(UUID, found["cloud-controller"]["cluster"]["name"])
        self.assertEqual(UUID, found["cinder-csi"]["clusterID"])
        self.assertEqual(UUID, found["manila-csi"]["csimanila"]["clusterID"])

    def test_only_secrets_hold_the_credential(self):
        rendered = objects.render(chosen(cloud=WITH_MANILA, **EVERYTHING), LOGIN)
        in_clear = [obj["metadata"] if obj["kind"] == "Secret" else obj for obj in rendered]
        self.assertNotIn(LOGIN.secret, json.dumps(in_clear))
        config, manila = map(decoded, delivered(rendered, "Secret"))
        self.assertIn(LOGIN.secret, config["cloud.conf"])
        self.assertEqual(LOGIN.secret, manila["os-applicationCredentialSecret"])

    def test_pods_restart_onto_a_new_credential_or_authority(self):
        names = set()
        for login in (LOGIN, replace(LOGIN, secret="second"), replace(LOGIN, ca="PEM")):
            rendered = objects.render(chosen(), login)
            (secret,) = delivered(rendered, "Secret")
            names.add(name := secret["metadata"]["name"])
            charts = {o["spec"].get("releaseName"): o["spec"] for o in rendered if "spec" in o}
            for user in ("cloud-controller", "cinder-csi"):
                self.assertEqual(name, values(rendered)[user]["secret"]["name"])
                self.assertTrue(charts[user]["options"]["wait"])
        self.assertEqual(3, len(names))

    def test_the_sites_authority_reaches_every_client_of_the_cloud(self):
        login = replace(LOGIN, ca="PEM")
        record = chosen(cloud=WITH_MANILA, **EVERYTHING)
        rendered = objects.render(record, login)
        config, manila = delivered(rendered, "Secret")
        self.assertEqual("/etc/config/ca.crt", cloud_conf(record, login)["Global"]["ca-file"])
        self.assertEqual("PEM", decoded(config)["ca.crt"])
        self.assertEqual("PEM", decoded(manila)["os-certAuthority"])
        pod = delivered(rendered, "DaemonSet")[0]["spec"]["template"]["spec"]
        self.assertIn("--keystone-ca-file=/etc/config/ca.crt", pod["containers"][0]["args"])
        self.assertEqual(config["metadata"]["name"], pod["volumes"][-1]["secret"]["secretName"])
        self.assertNotIn("ca-file", cloud_conf(record)["Global"])

    def test_services_on_ovn_get_their_node_ports_opened(self):
        expected = {
            "lb-provider": "ovn",
            "lb-method": "SOURCE_IP_PORT",
            "create-monitor": "true",
            "floating-network-id": "ext",
            "manage-security-groups": "true",
        }
        self.assertEqual(expected, cloud_conf(chosen(octavia_provider="ovn"))["LoadBalancer"])
        self.assertEqual("false", cloud_conf(chosen())["LoadBalancer"]["manage-security-groups"])

    def test_the_cloud_controller_is_told_when_there_is_no_octavia(self):
        record = chosen(cloud=replace(CLOUD, has_load_balancers=False))
        self.assertEqual({"enabled": "false"}, cloud_conf(record)["LoadBalancer"])

    def test_text_cannot_add_a_line_to_the_cloud_configuration(self):
        region = 'one" ; \\\n[Global]\ntls-insecure = true'
        found = cloud_conf(chosen(), replace(LOGIN, region=region))["Global"]
        self.assertEqual((region, "false"), (found["region"], found["tls-insecure"]))

    @settings(derandomize=True, max_examples=200, deadline=None)
    @given(strategies.text('{}"\\ u7b\n:#.$-'))
    def test_text_in_values_stays_text(self, text):
        chart_values = {"a": {text: [{"b": text}, {}]}}
        template = objects.template(chart_values)
        self.assertNotIn("{{", template)
        self.assertEqual(chart_values, yaml.safe_load(template))

    def test_a_storage_class_passes_its_type_unchanged(self):
        record = chosen(cloud=replace(CLOUD, volume_types=("Fast_SSD",)), csi_cinder_fstype="XFS")
        (found,) = delivered(objects.render(record, LOGIN), "StorageClass")
        expected = {"type": "Fast_SSD", "availability": "nova", "csi.storage.k8s.io/fstype": "xfs"}
        self.assertEqual(("fast-ssd", expected), (found["metadata"]["name"], found["parameters"]))
        self.assertEqual("true", cloud_conf(record)["BlockStorage"]["ignore-volume-az"])

    def test_a_webhook_that_was_switched_off_runs_nowhere(self):
        on = chosen(keystone_auth_enabled="true")
        selectors = [
            delivered(objects.render(record, LOGIN), "DaemonSet")[0]["spec"]["template"]["spec"][
                "nodeSelector"
            ]
            for record in (on, chosen(after=on))
        ]
        self.assertEqual(["node-role.kubernetes.io/control-plane"], list(selectors[0]))
        self.assertIn("magnum.openstack.org/switched-off", selectors[1])

    def test_no_public_registry_is_left_once_a_prefix_is_set(self):
        site = addons.Site(image_prefix="mirror.example")
        for cni in ("calico", "cilium"):
            record = chosen(cni=cni, cloud=WITH_MANILA, site=site, **EVERYTHING)
            rendered = objects.render(record, LOGIN)
            text = json.dumps([rendered, delivered(rendered, "DaemonSet")])
            self.assertIsNone(re.search(r"registry\.k8s\.io|quay\.io", text))
            for name, found in values(rendered).items():
                self.assertIn("mirror.example", json.dumps(found), name)

    def test_every_label_changes_what_is_delivered(self):
        samples = {
            "calico_tag": "v3.30.1",
            "cilium_tag": "v1.17.1",
            "csi_cinder_reclaim_policy": "Delete",
            "csi_cinder_volume_binding_mode": "Immediate",
            "csi_cinder_availability_zone": "az2",
            "manila_csi_share_network_id": SHARE_NETWORK,
            "octavia_lb_algorithm": "SOURCE_IP",
        }
        cloud = replace(WITH_MANILA, volume_zones=("az1", "az2"))
        for label in labels.addons.LABELS:
            other = str(not label.default) if isinstance(label.default, bool) else "other"
            cni = "cilium" if label.name.startswith("cilium") else "calico"
            changed = chosen(cni=cni, cloud=cloud, **{label.name: samples.get(label.name, other)})
            plain = objects.render(chosen(cni=cni, cloud=cloud), LOGIN)
            self.assertNotEqual(plain, objects.render(changed, LOGIN), label.name)
            self.assertEqual([], labels.notices(changed))


class Management:
    """Add-on objects, with the statuses that upstream's controllers give them."""

    def __init__(self, record):
        self.objects = {}
        self.write(record)

    def write(self, record, login=LOGIN):
        self.record = record
        for obj in objects.render(record, login):
            if obj["kind"] in ("HelmChartProxy", "ClusterResourceSet"):
                self._store(obj["kind"], obj["metadata"]["labels"], obj)

    def propagate(self):
        """Copy each HelmChartProxy's spec to its HelmReleaseProxy."""
        for (kind, _), chart in list(self.objects.items()):
            if kind == "HelmChartProxy":
                owner = "helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name"
                spec = chart["spec"]
                release = {
                    "metadata": {"name": "random", "labels": {owner: chart["metadata"]["name"]}},
                    "spec": {"version": spec["version"], "values": spec["valuesTemplate"]},
                }
                self._store("HelmReleaseProxy", chart["metadata"]["labels"], release)

    def succeed(self):
        self.propagate()
        for kind, addon in self.objects:
            type_ = "ResourcesApplied" if kind == "ClusterResourceSet" else "HelmReleaseReady"
            self.report(kind, addon, type_, "True")

    def report(self, kind, addon, type_, status, message=""):
        obj = self.objects[kind, addon]
        condition = {"type": type_, "status": status, "message": message}
        obj["status"] = {
            "conditions": [condition | {"observedGeneration": obj["metadata"]["generation"]}]
        }

    def ask(self, question):
        cluster = Cluster(name="", resource_version="", generation=1, record=self.record)
        found = [observe.reduce(kinds.BY_NAME[kind], o) for (kind, _), o in self.objects.items()]
        return question(self.record, Observed(cluster=cluster, addons=tuple(found)))

    def _store(self, kind, object_labels, obj):
        key = kind, object_labels["magnum.openstack.org/addon"]
        old = self.objects.get(key, {"metadata": {"generation": 0}})
        self.objects[key] = new = old | copy.deepcopy(obj)
        moved = old.get("spec") != new["spec"]
        new["metadata"]["generation"] = old["metadata"]["generation"] + moved


class DeliveryTest(testtools.TestCase):
    def ready(self, **labels):
        management = Management(chosen(**labels))
        management.succeed()
        self.assertEqual([], management.ask(addons.obstacles))
        self.assertFalse(management.ask(addons.due))
        return management

    def test_objects_without_a_status_are_waited_for(self):
        management = Management(chosen())
        self.assertFalse(management.ask(addons.due))
        self.assertEqual(5, len(management.ask(addons.obstacles)))

    def test_any_missing_object_is_due_and_waited_for(self):
        for key in Management(chosen()).objects:
            management = self.ready()
            del management.objects[key]
            self.assertTrue(management.ask(addons.due), key)
            self.assertEqual(1, len(management.ask(addons.obstacles)), key)

    def test_a_cluster_without_storage_waits_for_no_classes(self):
        self.assertNotIn(
            ("ClusterResourceSet", "defaults"), self.ready(cinder_csi_enabled="false").objects
        )

    def test_the_old_credential_is_in_use_until_the_last_step(self):
        management = self.ready()
        management.record = rotated = replace(management.record, addons_revision=2)
        self.assertTrue(management.ask(addons.due))
        self.assertNotEqual([], management.ask(addons.obstacles))

        expected = [
            "waiting for add-on cloud-controller",
            "waiting for add-on cinder-csi",
            "waiting for delivery of the cloud credential",
        ]
        management.write(rotated, replace(LOGIN, credential_id="second"))
        self.assertEqual(expected, management.ask(addons.obstacles))
        management.propagate()
        self.assertEqual(expected, management.ask(addons.obstacles))
        management.report("HelmReleaseProxy", "cinder-csi", "Ready", "True")
        self.assertEqual(expected, management.ask(addons.obstacles))
        management.succeed()
        self.assertEqual([], management.ask(addons.obstacles))

    def test_a_failure_is_named_first(self):
        management = Management(chosen())
        management.propagate()
        management.report("HelmReleaseProxy", "cinder-csi", "HelmReleaseReady", "False", "no chart")
        first = management.ask(addons.obstacles)[0]
        self.assertEqual("waiting for add-on cinder-csi: no chart", first)

    def test_a_failing_optional_addon_is_named_and_holds_nothing_up(self):
        management = self.ready(monitoring_enabled="true")
        self.assertEqual([], management.ask(addons.troubles))
        management.report("HelmReleaseProxy", "monitoring", "HelmReleaseReady", "False", "no chart")
        self.assertEqual([], management.ask(addons.obstacles))
        expected = ["Add-on monitoring is not ready: no chart"]
        self.assertEqual(expected, management.ask(addons.troubles))
