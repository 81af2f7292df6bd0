"""Requests and polls while the management cluster, Keystone or the database fails."""

import tenacity
from magnum.common import exception

from magnum_capi_driver.kube import cache, client
from tests.operations import front, services
from tests.operations.interference import InterferenceTest

WORKERS = "default-worker"
COMMIT = "PUT .*/clusters/"


class OutageTest(InterferenceTest):
    def setUp(self):
        super().setUp()
        self.patch(client, "BACKOFF", tenacity.wait_none())
        self.old, self.new = self.template(), self.template(flavor_id="m1.large")

    def assert_refused_without_trace(self, uuid, upgrade):
        before = self.record(uuid), self.row(uuid).status
        error = self.assertRaises(exception.NotSupported, upgrade)
        self.recover(uuid)
        self.assertEqual(before, (self.record(uuid), self.row(uuid).status))
        return str(error)

    def recover(self, uuid):
        self.pass_time(uuid)


class ManagementClusterTest(OutageTest):
    def setUp(self):
        super().setUp()
        self.front = self.useFixture(front.Front(self.folder))
        self.patch(cache, "LONGEST_PAUSE", 0.5)
        self.uuid = self.cluster(self.old)

    def recover(self, uuid):
        self.front.recover()
        super().recover(uuid)

    def test_an_upgrade_is_refused_whole_or_lands_once(self):
        uuid = self.uuid
        failures = [
            *((pattern, 503) for pattern in ("/leases", "namespaces/.*/machines")),
            *((COMMIT, outcome) for outcome in (409, 429, 500, front.DROP)),
        ]
        for pattern, outcome in failures:

            def upgrade(pattern=pattern, outcome=outcome):
                self.front.fail(pattern, outcome)
                self.user.upgrade(uuid, self.new)

            self.assert_refused_without_trace(uuid, upgrade)

        revision = self.record(uuid).revision
        for outcome in (409, 429, 503, front.LOSE):
            last = self.front.fail(COMMIT, outcome, times=1)
        self.user.upgrade(uuid, self.new)
        self.assertEqual((1, revision + 1), (last.hits, self.record(uuid).revision))
        self.settle(uuid)
        self.assertEqual((self.new, {WORKERS: 1}), self.state(uuid))

    def test_a_request_that_hangs_blocks_no_other_cluster_and_times_out(self):
        other = self.cluster(self.old)
        upgrade = self.user.later.upgrade(self.uuid, self.new)
        rule = self.front.fail(f"{COMMIT}{self.key(self.uuid)[1]}", front.HANG)
        hanging = self.background(upgrade)
        self.until(lambda: rule.hits, "the commit to hang")
        self.user.resize(other, 2)
        self.assertEqual(2, self.record(other).default_workers.count)
        self.assertRaises(exception.NotSupported, hanging.finish)
        self.assertEqual((self.old, {WORKERS: 1}), self.state(self.uuid))

    def test_health_is_unknown_and_a_delete_waits_for_as_long_as_it_lasts(self):
        uuid, name = self.uuid, self.key(self.uuid)[1]
        self.poll_until(uuid, lambda: self.row(uuid).health_status == "HEALTHY", "health")
        self.front.fail("", front.DROP)
        self.front.drop_watches()
        self.poll_until(uuid, lambda: self.row(uuid).health_status == "UNKNOWN", "no health")
        self.assertEqual("CREATE_COMPLETE", self.row(uuid).status)

        self.user.delete(uuid)
        for pattern in ("", "/clusters"):
            for outcome in (front.DROP, 401, 403, 404, 429, 500, 503):
                self.front.recover()
                self.front.fail(pattern, outcome)
                self.poll(uuid)
                self.assertEqual("DELETE_IN_PROGRESS", self.row(uuid).status)
        self.assertLessEqual({"Cluster", "servers", "credentials"}, self.remains(uuid, name))
        self.recover(uuid)
        self.settle(uuid, "DELETE_COMPLETE")
        self.assertEqual(set(), self.remains(uuid, name))


class KeystoneAndDatabaseTest(OutageTest):
    def test_the_database_fails_before_and_after_the_commit(self):
        uuid = self.cluster(self.old)
        upgrade = self.user.later.upgrade(uuid, self.new)
        self.assert_refused_without_trace(uuid, lambda: self.failing(upgrade, "store read"))
        self.failing(upgrade, "store write")
        self.assertEqual(self.old, self.row(uuid).cluster_template_id)
        self.settle(uuid)
        self.assertEqual((self.new, {WORKERS: 1}), self.state(uuid))

    def test_the_poll_that_would_remove_a_groups_row_fails(self):
        uuid = self.cluster(self.old)
        self.user.create_group(uuid, "old", node_count=2)
        self.settle(uuid)
        self.user.delete_group(uuid, "old")
        self.until(lambda: len(self.kube.owned(uuid, "Machine")) == 2, "the machines to go")

        def forgotten():
            self.catch_up(uuid)
            self.killed(services.status_poll(uuid), pattern="store write")
            self.pass_time(uuid)
            return not self.record(uuid).operation

        self.until(forgotten, "the record to forget the group")
        self.assertIn("old", self.groups(uuid))
        self.catch_up(uuid)
        self.poll(uuid)
        self.assertEqual((1, "UPDATE_COMPLETE"), (self.row(uuid).node_count, self.row(uuid).status))
        self.assertNotIn("old", self.groups(uuid))

    def test_keystone_fails_during_a_create(self):
        create = self.later_create(self.old)
        uuid = create.answer["uuid"]
        self.assertRaises(exception.NotSupported, self.failing, create, "cloud POST Keystone .*")
        self.assertEqual("CREATE_FAILED", self.row(uuid).status)
        self.assertEqual(set(), self.remains(uuid, self.key(uuid)[1]))

    def test_a_delete_waits_until_keystone_has_revoked_the_credential(self):
        uuid = self.cluster(self.old)
        name = self.key(uuid)[1]
        self.user.delete(uuid)
        self.until(lambda: not self.remains(uuid, name) & {"Cluster", "servers"}, "the Cluster")
        self.failing(services.status_poll(uuid), "cloud .* Keystone .*")
        self.assertEqual("DELETE_IN_PROGRESS", self.row(uuid).status)
        self.assertLessEqual({"Secret", "credentials"}, self.remains(uuid, name))
        self.settle(uuid, "DELETE_COMPLETE")
        self.assertEqual(set(), self.remains(uuid, name))
