"""An upgrade that changes one label does what the label's declaration says."""

import testtools

from magnum_capi_driver.model import labels
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.labels import Effect, machines
from magnum_capi_driver.topology import cluster
from tests.unit.topology import planned
from tests.unit.topology.label_changes import (
    CHANGEABLE,
    FROZEN,
    NEW_VALUES,
    REPLACES,
    template_with,
)
from tests.unit.topology.planned import MASTERS, WORKERS, View


def replaced(old, new):
    record = planned.created(old)
    before = cluster.render(record)
    after = planned.render_upgrade(planned.upgraded(record, old, new), before)
    return cluster.replaced(before, after)


class LabelEffectTest(testtools.TestCase):
    def test_the_table_has_every_label_that_can_reach_a_machine(self):
        declared = {label.name for label in machines.LABELS}
        declared |= {n for n, label in labels.ALL.items() if label.effect is not Effect.IN_PLACE}
        # A new version needs a new image, and the scenarios of upgrades bring both.
        self.assertEqual({"kube_tag"}, declared - set(NEW_VALUES))

    def test_setting_or_dropping_a_label_replaces_the_declared_machines(self):
        for name in CHANGEABLE:
            expected = REPLACES[labels.ALL[name].effect]
            self.assertEqual(expected, replaced(template_with(), template_with(name)), name)
            self.assertEqual(expected, replaced(template_with(name), template_with()), name)

    def test_a_frozen_label_is_refused_by_name(self):
        for name in FROZEN:
            driver = "cilium" if name.startswith("cilium") else "calico"
            old, new = (template_with(*n, network_driver=driver) for n in ((), (name,)))
            self.assertIn(name, self.assertRaises(Refusal, replaced, old, new).summary)

    def test_a_frozen_label_that_means_nothing_to_the_cluster_may_change(self):
        self.assertEqual(set(), replaced(template_with(), template_with("cilium_ipv4pool")))

    def test_another_spelling_replaces_nothing(self):
        old = {"etcd_volume_size": "10", "audit_log_enabled": "true", "api_server_cert_sans": "a,b"}
        new = {"etcd_blockdevice_size": " 10", "Audit_Log_Enabled": "Yes"}
        new["api_server_cert_sans"] = "B, a."
        self.assertEqual(set(), replaced(planned.template(old), planned.template(new)))

    def test_a_groups_own_label_reaches_that_group_alone(self):
        source = template_with()
        record = planned.with_group(planned.created(source), source, "twin")
        plain = View(cluster.render(planned.with_group(record, source, "own")))
        for name in CHANGEABLE:
            label = labels.ALL[name]
            own = planned.with_group(record, source, "own", {name: NEW_VALUES[name]})
            seen = View(cluster.render(own))
            for pool in (MASTERS, WORKERS, "twin"):
                self.assertEqual(plain.pools[pool], seen.pools[pool], name)
            shapes_workers = WORKERS in REPLACES[label.effect]
            self.assertEqual(shapes_workers, plain.variables("own") != seen.variables("own"), name)
            reported = any(f"{name} of node group own" in text for text in labels.notices(own))
            self.assertEqual(not label.per_group, reported, name)
