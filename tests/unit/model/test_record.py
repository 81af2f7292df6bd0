import json
import re
from dataclasses import replace

import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from magnum_capi_driver.model import names, record
from magnum_capi_driver.model.errors import Refusal
from tests.unit.model.planning import created, template, with_group

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
DNS_LABEL = re.compile("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
UUID = "6c1f7e0a-52b1-4d0e-9c55-0f2f3a7d9b11"


class RecordTest(testtools.TestCase):
    @seeded
    @given(st.dictionaries(st.text(), st.text(), max_size=4))
    def test_any_labels_come_back_as_they_were(self, labels):
        taints = (record.Taint(key="gpu", effect="NoSchedule"),)
        stored = replace(with_group(created(template()), "a", node_taints=taints), labels=labels)
        self.assertEqual(stored, record.decode(record.encode(stored)))

    def test_a_newer_or_damaged_record_is_refused(self):
        stored = json.loads(record.encode(created(template())))
        newer = json.dumps(stored | {"format": record.FORMAT + 1})
        self.assertIn("newer release", self.assertRaises(Refusal, record.decode, newer).summary)
        for text in ("", "[]", "null", json.dumps(stored | {"groups": [{}]})):
            self.assertIn("damaged", self.assertRaises(Refusal, record.decode, text).summary)

    def test_a_record_that_kubernetes_would_not_store_is_refused(self):
        huge = replace(created(template()), labels={"a": "x" * record.MAX_BYTES})
        self.assertRaises(Refusal, record.encode, huge)


class NameTest(testtools.TestCase):
    def test_stored_names_stay_as_they_are(self):
        self.assertEqual("my-shop-2-6c1f7e0a52b14d0e", names.cluster("My_Shop.2", UUID))
        self.assertEqual("magnum-capi-0af3", names.namespace("0af3"))
        self.assertEqual("default-worker", names.group("default-worker"))

    @seeded
    @given(st.text(max_size=255), st.text(max_size=255))
    def test_any_names_give_valid_and_distinct_ones(self, one, other):
        for derive in (names.group, names.namespace):
            self.assertTrue(DNS_LABEL.fullmatch(derive(one)))
            self.assertEqual(one == other, derive(one) == derive(other))
        self.assertTrue(DNS_LABEL.fullmatch(names.cluster(one, UUID)))
        self.assertTrue(names.is_ours(names.cluster(one, UUID), UUID))

    def test_no_group_takes_the_control_planes_name(self):
        self.assertNotEqual(names.CONTROL_PLANE, names.group(names.CONTROL_PLANE))

    def test_other_drivers_stacks_are_not_ours(self):
        for stack_id in ("kube-x7k2p", "my-shop-4gq2hzk7tm3a", UUID):
            self.assertFalse(names.is_ours(stack_id, UUID))
