from itertools import pairwise

import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from magnum_capi_driver.model import labels
from magnum_capi_driver.model.merge import Inheritance

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
label_sets = st.fixed_dictionaries(
    {},
    optional={
        "boot_volume_size": st.sampled_from(["40", " 40", "60", ""]),
        "audit_log_enabled": st.sampled_from(["true", "True", "false"]),
        "availability_zone": st.sampled_from(["az1", "az2", ""]),
        "team": st.sampled_from(["red", "blue"]),
    },
)
histories = st.lists(label_sets, min_size=1, max_size=4)


def follow(cluster, *templates):
    inheritance = Inheritance.at_birth(templates[0], cluster)
    for old, new in pairwise(templates):
        inheritance = inheritance.follow(old, new)
    return inheritance.labels


class MergeTest(testtools.TestCase):
    def test_inherited_labels_change_appear_and_go_with_the_template(self):
        old, new = {"a": "1", "b": "1"}, {"a": "2", "c": "1"}
        self.assertEqual(new, follow(old, old, new))

    def test_an_override_outlives_a_template_that_coincides_with_it(self):
        self.assertEqual({"a": "2"}, follow({"a": "2"}, {"a": "1"}, {"a": "2"}, {"a": "3"}))

    def test_a_cluster_that_left_a_label_out_gains_no_key(self):
        old, new = {"a": "1", "b": "1"}, {"a": "2", "b": "2", "c": "1"}
        self.assertEqual({"a": "2"}, follow({"a": "1"}, old, new))

    def test_keep_on_upgrade_keeps_the_templates_own_value(self):
        cluster = {"a": "1", "b": "1", "keep_on_upgrade": "a, c"}
        new = {"a": "2", "b": "2", "c": "2"}
        self.assertEqual(cluster | {"b": "2"}, follow(cluster, {"a": "1", "b": "1"}, new))

    def test_kube_tag_follows_even_where_the_user_chose_it(self):
        cluster = {"kube_tag": "v1.33.2", "keep_on_upgrade": "kube_tag"}
        merged = follow(cluster, {"kube_tag": "v1.33.1"}, {"kube_tag": "v1.34.0"})
        self.assertEqual("v1.34.0", merged["kube_tag"])

    def test_another_spelling_of_the_templates_value_is_no_override(self):
        old, new = {"audit_log_enabled": "true"}, {"audit_log_enabled": "false"}
        self.assertEqual(
            {"Audit_Log_Enabled": "false"}, follow({"Audit_Log_Enabled": "True"}, old, new)
        )

    def test_horizons_empty_zone_is_unset(self):
        new = {"availability_zone": "az2"}
        self.assertEqual(new, follow({"availability_zone": ""}, {}, new))

    @seeded
    @given(label_sets, label_sets)
    def test_an_equal_template_leaves_the_text_alone(self, template, added):
        cluster = template | added
        self.assertEqual(cluster, follow(cluster, template, template))

    @seeded
    @given(histories)
    def test_a_cluster_without_choices_means_what_its_template_does(self, templates):
        merged, last = follow(templates[0], *templates), templates[-1]
        for key in merged | last:
            self.assertTrue(labels.same(key, merged.get(key), last.get(key)), key)

    @seeded
    @given(label_sets, histories)
    def test_no_upgrade_changes_a_choice(self, cluster, templates):
        merged = follow(cluster, *templates)
        for key in cluster | templates[0]:
            if not labels.same(key, cluster.get(key), templates[0].get(key)):
                self.assertEqual(cluster.get(key), merged.get(key), key)

    @seeded
    @given(label_sets, histories)
    def test_labels_given_whole_never_gain_a_key(self, cluster, templates):
        templates[0] = templates[0] | {"left_out": "x"}
        self.assertLessEqual(follow(cluster, *templates).keys(), cluster.keys())

    @seeded
    @given(label_sets, histories)
    def test_the_templates_on_the_way_leave_no_trace(self, added, templates):
        cluster = templates[0] | added
        stepwise = follow(cluster, *templates)
        direct = follow(cluster, templates[0], templates[-1])
        for key in stepwise | direct:
            self.assertTrue(labels.same(key, stepwise.get(key), direct.get(key)), key)
