import testtools
from hypothesis import given, settings, strategies
from oslo_config import fixture

from magnum_capi_driver import conf
from magnum_capi_driver.model import labels
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.labels import Settings, machines, values
from tests.unit.topology import planned
from tests.unit.topology.label_changes import GCM, NEW_VALUES
from tools import label_page

AS_TYPED = {
    "audit_log_enabled": (True, ["true", "True", " YES ", "1", "on"]),
    "boot_volume_size": (50, ["50", " 50 ", "050", "+50"]),
    "min_node_count": (0, ["0"]),
    "kube_tag": ("v1.33.5", ["v1.33.5", "1.33.5", " V1.33.5"]),
    "server_group_policies": ("anti-affinity", ["Anti-Affinity", "anti_affinity"]),
    "container_infra_prefix": ("mirror.lan:5000/k8s", ["Mirror.lan:5000/k8s/"]),
    "dns_cluster_domain": ("example.internal", ["Example.Internal."]),
    "fixed_subnet_cidr": ("10.9.0.0/24", ["10.9.0.1/24", "10.9.0.0/255.255.255.0"]),
    "admission_control_list": (("AlwaysPullImages", "Priority"), ["priority, alwayspullimages,"]),
    "api_server_cert_sans": (("*.a.example", "192.0.2.1"), ["192.0.2.1;*.A.example"]),
    "extra_network_names": (("b", "a"), ["b a", "b,a", " b , a , b"]),
    "api_master_lb_allowed_cidrs": (("10.0.0.0/8", "192.0.2.1/32"), ["192.0.2.1 10.0.0.0/8"]),
}
WRONG = {
    "api_master_lb_allowed_cidrs": ["2001:db8::/32", "everyone"],
    "audit_log_enabled": ["maybe"],
    "boot_volume_size": ["-1", "4.5", "lots", "9" * 5000],
    "kube_tag": ["latest", "1.33"],
    "server_group_policies": ["spread", "affinity,anti-affinity"],
    "container_infra_prefix": ["https://mirror", "mirror/'; id; '", "a|b"],
    "calico_ipv4pool": ["10.0.0.0/25", "fd00::/48", "10.0.0"],
    "service_cluster_ip_range": ["10.0.0.0/8"],
    "admission_control_list": ["PodSecurityPolicy", "EventRateLimit", ","],
    "api_server_tls_cipher_suites": ["TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", f"{GCM},ROT13"],
    "api_server_cert_sans": ["a..b", "under_score", "{{a}}"],
    "oidc_issuer_url": ["http://id.example", "https://id.example?a=b", "https://id.example:x"],
    "oidc_client_id": ["two\nlines", "x" * 256],
}


class ParsingTest(testtools.TestCase):
    def test_values_and_names_as_people_type_them(self):
        for name, (expected, spellings) in AS_TYPED.items():
            for text in spellings:
                for key in (name, name.upper(), f" {name.replace('_', '-')}"):
                    self.assertEqual(expected, Settings({key: text})[labels.ALL[name]], text)
                self.assertTrue(labels.same(name, text, values.show(expected)), text)

    def test_a_wrong_value_is_refused_with_what_is_allowed(self):
        for name, texts in WRONG.items():
            for text in texts:
                refusal = self.assertRaises(Refusal, labels.validate, {name: text})
                self.assertIn(f"{name} must be {labels.ALL[name].parse.allowed}", refusal.summary)
                self.assertFalse(labels.same(name, text, NEW_VALUES.get(name)))

    @settings(derandomize=True, deadline=None, max_examples=50)
    @given(strategies.text() | strategies.sampled_from(sorted(NEW_VALUES.values())))
    def test_any_text_is_refused_or_has_a_form_that_reads_the_same(self, text):
        for name, label in labels.ALL.items():
            try:
                value = Settings({name: text})[label]
            except Refusal:
                continue
            self.assertEqual(value, Settings({name: values.show(value)})[label], name)

    def test_every_default_is_a_value_that_could_be_typed(self):
        for label in labels.ALL.values():
            if text := values.show(label.default):
                self.assertEqual(label.default, label.parse(text), label.name)

    def test_later_layers_win_and_an_empty_value_is_unset(self):
        size = machines.ETCD_VOLUME_SIZE
        self.assertEqual(
            2, Settings({"etcd_blockdevice_size": "1"}, {"etcd_volume_size": "2"})[size]
        )
        self.assertEqual(1, Settings({"etcd_blockdevice_size": "1", "etcd_volume_size": "2"})[size])
        self.assertEqual(1, Settings({"etcd_volume_size": "1"}, {"etcd_volume_size": " "})[size])

    def test_unknown_labels_pass_within_the_limits(self):
        labels.validate({"mine": "{{ anything }}", "other": "x" * 16384})
        for raw in (
            {"mine": "x" * 16385},
            {"x" * 256: "1"},
            {str(number): "1" for number in range(501)},
            {"boot_volume_size": "1", "BOOT_VOLUME_SIZE": "2"},
        ):
            self.assertRaises(Refusal, labels.validate, raw)


class NoticeTest(testtools.TestCase):
    def test_a_known_label_without_effect_is_reported(self):
        ignored = {
            "capi_helm_chart_version": "0.10.1",
            "cilium_ipv4pool": "10.200.0.0/16",
            "fixed_subnet_cidr": "10.9.0.0/24",
            "oidc_client_id": "kubernetes",
            "api_server_lb_flavor": "ha",
            "audit_log_max_age": "7",
            "docker_volume_type": "nvme",
            "etcd_blockdevice_type": "local",
        }
        source = planned.template(
            ignored | {"mine": "1", "boot_volume_size": "40"},
            fixed_network="shared",
            master_lb_enabled=False,
        )
        reported = [notice.split()[1] for notice in labels.notices(planned.created(source))]
        self.assertEqual(sorted(ignored), reported)


class SiteTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.config = self.useFixture(fixture.Config(conf.CONF)).config

    def test_the_label_wins_over_our_option_and_that_over_magnums(self):
        size = machines.BOOT_VOLUME_SIZE
        self.config(group="cinder", default_boot_volume_size=30)
        self.assertEqual(30, Settings(conf.labels.site_defaults())[size])
        self.config(group="capi_topology_labels", boot_volume_size="0")
        site = conf.labels.site_defaults()
        self.assertEqual(0, Settings(site)[size])
        record = planned.created(planned.template({"boot_volume_size": "50"}), site=site)
        self.assertEqual(50, labels.settings(record)[size])

    def test_a_wrong_default_blames_the_site(self):
        self.config(group="capi_topology_labels", audit_log_enabled="perhaps")
        refusal = self.assertRaises(Refusal, conf.labels.site_defaults)
        self.assertIn("ask the operator", refusal.summary)
        self.assertIn("audit_log_enabled", refusal.detail)

    def test_an_upgrade_takes_up_new_defaults_but_for_those_that_cannot_change(self):
        source = planned.template()
        site = {"dns_cluster_domain": "new.internal", "boot_volume_size": "70"}
        chosen = labels.settings(planned.upgraded(planned.created(source), source, source, site))
        self.assertEqual(70, chosen[machines.BOOT_VOLUME_SIZE])
        self.assertEqual("cluster.local", chosen[machines.DNS_CLUSTER_DOMAIN])


class PageTest(testtools.TestCase):
    def test_the_page_is_current(self):
        self.assertEqual(
            label_page.render(), label_page.PATH.read_text(), "run `python -m tools.label_page`"
        )
