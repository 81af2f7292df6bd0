"""Orders of two conductors' steps, forced. These also run on MariaDB."""

import contextlib
import threading
from types import SimpleNamespace
from unittest import mock

from magnum.common import exception
from oslo_config import cfg
from testtools.matchers import MismatchError

from magnum_capi_driver import store
from magnum_capi_driver.kube import lock
from magnum_capi_driver.operations import observe
from tests.operations import services
from tests.operations.base import PATIENCE
from tests.operations.interference import InterferenceTest

WORKERS = "default-worker"


class RaceTest(InterferenceTest):
    def setUp(self):
        super().setUp()
        self.config(lock_timeout=PATIENCE)
        self.old, self.new = self.template("v1.33.5"), self.template("v1.34.1")


class StalePollTest(RaceTest):
    """A poll that is about to report COMPLETE meets an upgrade."""

    def setUp(self):
        super().setUp()
        self.uuid = self.cluster(self.old)
        self.let_servers_boot = self.hold_servers(self.uuid)
        self.upgrade = self.user.later.upgrade(self.uuid, self.new)
        # This changes no machine, and leaves UPDATE_IN_PROGRESS for the next poll to end.
        self.user.resize(self.uuid, 1)
        self.catch_up(self.uuid)

    def assert_upgrade_survives(self):
        row = self.row(self.uuid)
        self.assertEqual(self.new, self.record(self.uuid).template_id)
        self.assertEqual((self.new, "UPDATE_IN_PROGRESS"), (row.cluster_template_id, row.status))

    def upgrade_before_the_poll_locks(self):
        poll = self.background(services.status_poll(self.uuid), pause="kube POST Lease")
        self.upgrade()
        return poll

    def upgrade_before_the_poll_writes(self):
        poll = self.background(services.status_poll(self.uuid), pause="store write")
        upgrade = self.background(self.upgrade)
        # It has either found the lock taken, or gone past it.
        signs = {"kube GET Lease", "magnum update_cluster"}
        self.until(lambda: signs & set(upgrade.later_steps), "the upgrade")
        if "kube GET Lease" not in upgrade.later_steps:
            upgrade.finish()
        poll.finish()
        upgrade.finish()

    def test_an_upgrade_survives_a_poll_that_loaded_the_cluster_before_it(self):
        self.upgrade_before_the_poll_locks().finish()
        self.assert_upgrade_survives()
        self.let_servers_boot()
        self.settle(self.uuid)
        self.assertEqual((self.new, {WORKERS: 1}), self.state(self.uuid))

    def test_it_would_not_without_the_fresh_read(self):
        rows, observed = store.read(self.uuid), observe.cached(*self.key(self.uuid))
        poll = self.upgrade_before_the_poll_locks()
        with (
            mock.patch.object(store, "read", return_value=rows),
            mock.patch.object(observe, "fresh", return_value=observed),
        ):
            poll.finish()
        error = self.assertRaises(MismatchError, self.assert_upgrade_survives)
        self.assertIn("UPDATE_COMPLETE", str(error))

    def test_an_upgrade_waits_for_a_poll_that_has_read_the_cluster(self):
        self.upgrade_before_the_poll_writes()
        self.assert_upgrade_survives()

    def test_it_would_not_without_the_lock(self):
        nothing = contextlib.nullcontext(SimpleNamespace(check=lambda: None))
        with mock.patch.object(lock, "hold", return_value=nothing):
            self.upgrade_before_the_poll_writes()
        error = self.assertRaises(MismatchError, self.assert_upgrade_survives)
        self.assertIn("UPDATE_COMPLETE", str(error))

    def test_a_poll_that_stalls_past_its_lease_writes_no_row(self):
        self.config(lease_duration=4)
        poll = self.background(services.status_poll(self.uuid), pause="store write")
        self.renewing = False
        self.config(lease_duration=600)
        self.upgrade()
        poll.finish()
        self.assert_upgrade_survives()

    def test_a_poll_that_stalls_inside_its_transaction_is_not_overtaken(self):
        checked, resume, write = threading.Event(), threading.Event(), store.write

        def stalling(seen, writes, check_lock, *rest):
            return write(seen, writes, lambda: (check_lock(), checked.set(), resume.wait()), *rest)

        self.addCleanup(resume.set)
        with mock.patch.object(store, "write", stalling):
            poll = self.background(services.status_poll(self.uuid))
            self.until(checked.is_set, "the poll's transaction")
        self.pass_time(self.uuid)
        upgrade = self.background(self.upgrade)
        # This is where it has to wait. SQLite has no locking read.
        step = "store write" if cfg.CONF.database.connection.startswith("sqlite") else "store read"
        self.until(lambda: step in upgrade.later_steps, "the upgrade")
        resume.set()
        poll.finish()
        upgrade.finish()
        self.assert_upgrade_survives()


class RoundTest(RaceTest):
    def setUp(self):
        super().setUp()
        self.uuids = [self.cluster(self.old, wait=False) for _ in range(2)]
        for uuid in self.uuids:
            self.settle(uuid, "CREATE_COMPLETE")
            self.catch_up(uuid)
            self.poll(uuid)

    def test_an_idle_round_reads_the_node_groups_once_and_sends_nothing(self):
        ctx = services.admin_context()
        polls = [services.health_poll(uuid, ctx) for uuid in self.uuids]
        round_ = self.background(lambda: [poll() for poll in polls])
        round_.finish()
        ours = [step for step in round_.later_steps if not step.startswith("magnum ")]
        self.assertEqual(["store groups_by_cluster"], ours)

    def test_a_resize_survives_a_round_that_read_its_node_groups_before_it(self):
        ctx, uuid = services.admin_context(), self.uuids[1]
        first, second = (services.health_poll(each, ctx) for each in self.uuids)
        first()
        self.hold_servers(uuid)
        self.user.resize(uuid, 2)
        self.catch_up(uuid)
        second()
        workers = self.groups(uuid)[WORKERS]
        self.assertEqual((2, "UPDATE_IN_PROGRESS"), (workers.node_count, workers.status))
        self.assertNotIn("not applied", self.row(uuid).status_reason)


class RequestsTest(RaceTest):
    def test_requests_and_polls_side_by_side_all_take_effect(self):
        uuid, later = self.cluster(self.old), self.user.later
        self.user.create_group(uuid, "old", node_count=1)
        self.settle(uuid)
        requests = [
            later.upgrade(uuid, self.new),
            later.resize(uuid, 2),
            later.create_group(uuid, "new", node_count=1),
            later.update_group(uuid, WORKERS, max_node_count=7),
            later.delete_group(uuid, "old"),
        ]
        polls = [lambda: [self.poll(uuid) for _ in range(5)]] * 2
        for running in [self.background(job) for job in (*requests, *polls)]:
            running.finish()
        self.settle(uuid)
        self.assertEqual((self.new, {WORKERS: 2, "new": 1}), self.state(uuid))
        self.assertEqual(7, self.groups(uuid)[WORKERS].max_node_count)

    def test_a_request_that_stalls_past_its_lease_writes_nothing(self):
        uuid = self.cluster(self.old)
        # The last is past every check of the lock, as if the write were already on the wire.
        for size, step in enumerate(("kube GET Cluster", "kube PUT Cluster"), start=2):
            self.renewing = True
            self.config(lease_duration=4)
            upgrade = self.background(self.user.later.upgrade(uuid, self.new), pause=step)
            self.renewing = False
            self.config(lease_duration=600)
            self.user.resize(uuid, size)
            self.assertRaises(exception.NotSupported, upgrade.finish)
            self.settle(uuid)
            self.assertEqual((self.old, {WORKERS: size}), self.state(uuid))

    def test_a_group_that_is_being_deleted_is_not_brought_back(self):
        uuid, later = self.cluster(self.old), self.user.later
        self.user.create_group(uuid, "old", node_count=1)
        self.settle(uuid)
        upgrade, resize = later.upgrade(uuid, self.new), later.resize(uuid, 2, nodegroup="old")
        self.user.delete_group(uuid, "old")
        upgrade()
        self.assertRaises(exception.NotSupported, resize)
        self.settle(uuid, through_failure=True)
        self.assertEqual((self.new, {WORKERS: 1}), self.state(uuid))
        self.assertNotIn("old", self.groups(uuid))

    def test_polls_during_a_create_leave_it_alone(self):
        create = self.later_create(self.old)
        uuid = create.answer["uuid"]
        creating = self.background(create, pause="kube POST Lease")
        name = self.row(uuid).stack_id
        self.assertEqual(set(), self.remains(uuid, name))
        self.poll(uuid)
        self.assertEqual("CREATE_IN_PROGRESS", self.row(uuid).status)
        polls = self.background(lambda: [self.poll(uuid) for _ in range(20)])
        creating.finish()
        polls.finish()
        self.assertEqual(name, self.settle(uuid, "CREATE_COMPLETE").stack_id)
        self.assertEqual(name, self.kube.cluster(uuid)["metadata"]["name"])

    def test_a_delete_outlasts_the_saves_of_requests_that_it_overtook(self):
        uuid, later = self.cluster(self.old), self.user.later
        name, addition = self.key(uuid)[1], later.create_group(uuid, "new", node_count=1)
        resize = self.background(later.resize(uuid, 2), pause="magnum update_cluster")
        self.user.delete(uuid)
        resize.finish()
        self.assertRaises(exception.NotSupported, addition)
        self.assertEqual("UPDATE_FAILED", self.row(uuid).status)
        self.settle(uuid, "DELETE_COMPLETE", through_failure=True)
        self.assertEqual(set(), self.remains(uuid, name))

    def test_a_delete_that_arrives_before_the_node_groups_exist_is_kept(self):
        create = self.later_create(self.old)
        uuid = create.answer["uuid"]
        creating = self.background(create, pause="magnum create_nodegroup")
        services.Message(services.admin_context(), "cluster_delete", uuid=uuid)()
        self.assertRaises(exception.NotSupported, creating.finish)
        self.settle(uuid, "DELETE_COMPLETE", through_failure=True)

    def test_a_delete_outlasts_refusals_that_overwrite_the_status_of_every_row(self):
        uuid, later = self.cluster(self.old), self.user.later
        name = self.key(uuid)[1]
        requests = later.resize(uuid, 2), later.resize(uuid, 3, nodegroup="default-master")
        self.user.delete(uuid)
        for request in requests:
            self.assertRaises(exception.NotSupported, request)
        rows = [self.row(uuid), *self.groups(uuid).values()]
        self.assertEqual({"UPDATE_FAILED"}, {row.status for row in rows})
        self.settle(uuid, "DELETE_COMPLETE", through_failure=True)
        self.assertEqual(set(), self.remains(uuid, name))
