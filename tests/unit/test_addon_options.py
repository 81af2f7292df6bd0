from pathlib import Path

import fixtures
import testtools
from oslo_config import fixture

from magnum_capi_driver.conf import addons
from magnum_capi_driver.model.addons import Site
from magnum_capi_driver.model.errors import Refusal


class SiteTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.config = self.useFixture(fixture.Config()).config
        self.policy = Path(self.useFixture(fixtures.TempDir()).path, "policy.json")
        self.config(group="kubernetes", keystone_auth_default_policy=str(self.policy))

    def site(self, **options):
        self.config(group=addons.GROUP.name, **options)
        return addons.site()

    def test_nothing_has_to_be_set(self):
        self.assertEqual(Site(), self.site())

    def test_options_are_read_as_people_type_them(self):
        self.policy.write_text("[]")
        found = self.site(
            chart_repository="oci://mirror.example/charts/",
            image_prefix="Mirror.example:5000/k8s/",
            versions="Calico: v3.31.5, cinder_csi@v1.33:2.33.0",
        )
        expected = Site(
            chart_repository="oci://mirror.example/charts",
            image_prefix="mirror.example:5000/k8s",
            versions={"calico": "v3.31.5", "cinder-csi@1.33": "v2.33.0"},
            keystone_policy="[]",
        )
        self.assertEqual(expected, found)

    def test_a_wrong_option_is_named_and_not_quoted(self):
        for name, text in (
            ("versions", "flannel:1.0.0"),
            ("versions", "calico:latest"),
            ("image_prefix", "https://mirror.example"),
            ("chart_repository", "https://user:hunter2@mirror.example"),
        ):
            refusal = self.assertRaises(Refusal, self.site, **{name: text})
            self.assertIn(f"] {name} is wrong", refusal.summary)
            self.assertNotIn("hunter2", str(refusal))
            self.config(group=addons.GROUP.name, **{name: {} if name == "versions" else None})
