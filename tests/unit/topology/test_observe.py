import testtools

from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.topology import observe
from magnum_capi_driver.topology.conditions import MAX_MESSAGE, tidy
from tests.unit.capi_objects import World


class ObserveTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.world = World()

    def test_endpoint_is_a_url(self):
        for endpoint, url in (
            ({"host": "203.0.113.7", "port": 6443}, "https://203.0.113.7:6443"),
            ({"host": "2001:db8::7", "port": 443}, "https://[2001:db8::7]:443"),
            ({"host": "", "port": 0}, None),
        ):
            self.world.cluster["spec"]["controlPlaneEndpoint"] = endpoint
            self.assertEqual(url, self.world.observed().cluster.endpoint)

    def test_record_is_read_or_said_to_be_unreadable(self):
        self.assertEqual(self.world.record, self.world.observed().cluster.record)
        for annotations in ({}, {names.RECORD_ANNOTATION: "{"}):
            self.world.cluster["metadata"]["annotations"] = annotations
            found = observe.cluster(self.world.cluster)
            self.assertIsNone(found.record)
            self.assertIn("damaged", found.unreadable)

    def test_machine_is_known_by_its_server_and_addresses(self):
        machine = self.world.machines["default-worker-0"]
        machine["spec"]["providerID"] = "openstack://RegionOne/0280c92c"
        machine["status"]["addresses"] = [
            {"type": "ExternalIP", "address": "203.0.113.9"},
            {"type": "InternalDNS", "address": "default-worker-0"},
            {"type": "InternalIP", "address": "10.0.0.9"},
        ]
        found = observe.reduce(kinds.MACHINE, machine)
        self.assertEqual("0280c92c", found.server_id)
        self.assertEqual(("10.0.0.9", "203.0.113.9"), found.addresses)

    def test_hook_matters_only_once_the_machine_is_deleting(self):
        machine = self.world.machines["default-master-0"]
        machine["metadata"]["annotations"][names.ADDRESS_HOOK] = ""
        self.assertFalse(observe.reduce(kinds.MACHINE, machine).waits_for_address_handover)
        self.world.begin_deleting("default-master-0")
        self.assertTrue(observe.reduce(kinds.MACHINE, machine).waits_for_address_handover)

    def test_owner(self):
        self.assertEqual({"c"}, {observe.owner(*each) for each in self.world.objects})
        self.assertIsNone(observe.owner(kinds.MACHINE, {"metadata": {"name": "stray"}}))

    def test_failed_attempt_is_forgotten_once_a_server_exists(self):
        server = self.world.fail_server("m", "Quota exceeded")
        self.assertEqual({"m": "Quota exceeded"}, self.world.observed().faults)
        server["status"]["instanceID"] = "0280c92c"
        self.assertEqual({}, self.world.observed().faults)

    def test_version_that_a_node_makes_up_is_not_passed_on(self):
        self.world.machines["default-master-0"]["status"]["nodeInfo"]["kubeletVersion"] = "x" * 999
        self.assertIsNone(self.world.progress().version)


class MessageTest(testtools.TestCase):
    def test_clouds_own_sentence_is_kept(self):
        self.assertEqual(
            "error creating Openstack instance: Quota exceeded for cores: Requested 2",
            tidy(
                "error creating Openstack instance: Expected HTTP response code [200 202] when "
                "accessing [POST https://nova.internal/v2.1/servers], but got 403 instead: "
                '{"forbidden": {"code": 403, "message": "Quota exceeded for cores: Requested 2"}}'
            ),
        )

    def test_retries_read_the_same(self):
        for message in (
            "failed (Request-ID: req-0280c92c-d614-4c93-bdce-cfe0258f70b{})",
            "Drain not completed yet (started at 2027-01-04T11:09:4{}Z):\n* Pod a: PDB",
            "read tcp 10.0.0.1:4000{}->10.0.0.2:443: connection reset",
        ):
            self.assertEqual(tidy(message.format(1)), tidy(message.format(2)))

    def test_secrets_are_removed(self):
        for message in (
            'Invalid value: "HTTP_PROXY=http://joe:hunter2@proxy:3128"',
            'Invalid value: "HTTP_PROXY=http://joe:a@hunter2@proxy:3128"',
            'refused: {"application_credential_secret": "hunter2"}',
            "content: Password=hunter2",
            "content: -----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
        ):
            self.assertNotIn("hunter2", tidy(message))
            self.assertEqual(message[:8], tidy(message)[:8])

    def test_one_short_line(self):
        self.assertEqual("a: b: c", tidy("* a:\n  * b: \x1bc"))
        self.assertLessEqual(len(tidy("word " * 800)), MAX_MESSAGE)
