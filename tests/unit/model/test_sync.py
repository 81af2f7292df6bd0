from dataclasses import replace

import testtools

from magnum_capi_driver.model import columns
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.plans import groups, operation
from magnum_capi_driver.model.rows import GroupRow, Rows
from magnum_capi_driver.model.sync import Clock, Scale, decide, deletion, reasons
from tests.unit.model.planning import (
    NOW,
    created,
    requested,
    rows_of,
    running,
    template,
    upgraded,
    with_group,
    with_machine,
)

OLD, NEW = template(), template("k34", flavor_id="large")
GRACE, TIMEOUT = 45, 3600


def clock(later=0):
    return Clock(NOW + later, TIMEOUT, GRACE)


def written(rows, writes):
    kept = (row for row in rows.groups if row.uuid not in writes.destroy)
    return Rows(
        replace(rows.cluster, **writes.cluster),
        tuple(replace(row, **writes.groups.get(row.uuid, {})) for row in kept),
    )


def saved(rows, uuid=None, **values):
    """Return the rows after one of Magnum's own saves."""
    values["changed_at"] = NOW
    if uuid is None:
        return replace(rows, cluster=replace(rows.cluster, **values))
    changed = (replace(row, **values) if row.uuid == uuid else row for row in rows.groups)
    return replace(rows, groups=tuple(changed))


def under(observed, record):
    return replace(observed, cluster=replace(observed.cluster, record=record))


class SyncTestCase(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.record = created(OLD)
        self.rows, self.observed = rows_of(self.record), running(self.record)

    def poll(self, rows, observed=None, later=0):
        """Return the rows after a poll, which must leave the next one nothing to write."""
        observed = observed or self.observed
        verdict = decide(rows, observed, clock(later))
        rows = written(rows, verdict.writes)
        observed = under(observed, verdict.record) if verdict.record else observed
        self.assertFalse(decide(rows, observed, clock(later)).writes)
        return rows

    def commit(self, after, replaced=()):
        after = operation.begin("test", self.record, after, NOW, replaced)
        after = replace(after, replaces=columns.digest(self.rows, after))
        return after, written(self.rows, columns.after_commit(self.rows, self.record, after))


class AtRestTest(SyncTestCase):
    def test_nothing_is_to_be_done(self):
        self.assertFalse(decide(self.rows, self.observed, clock()))

    def test_a_dead_node_is_no_matter_of_status(self):
        sick = with_machine(self.observed, "worker-0", ready=False)
        self.assertFalse(decide(self.rows, sick, clock(10 * TIMEOUT)))

    def test_a_refused_request_leaves_the_true_status_and_its_reason(self):
        rows = self.poll(saved(self.rows, status="UPDATE_FAILED", status_reason="Too few. Really"))
        self.assertEqual("CREATE_COMPLETE", rows.cluster.status)
        self.assertEqual("Last request not applied: Too few. Really", rows.cluster.status_reason)

    def test_a_request_that_changed_nothing_completes(self):
        rows = self.poll(saved(self.rows, status="UPDATE_IN_PROGRESS"))
        self.assertEqual("UPDATE_COMPLETE", rows.cluster.status)

    def test_an_edited_row_is_reported_and_not_overwritten(self):
        cluster = self.poll(saved(self.rows, flavor_id="gpu")).cluster
        self.assertEqual("gpu", cluster.flavor_id)
        self.assertIn("differs from the cluster in flavor_id", cluster.status_reason)

    def test_a_missing_cluster_fails_and_recovers_without_a_trace(self):
        failed = self.poll(self.rows, Observed(cluster=None))
        self.assertEqual(reasons.MISSING, failed.cluster.status_reason)
        self.assertFalse(decide(self.rows, Observed(cluster=None), clock()).undo_create)
        self.assertEqual(self.rows, self.poll(failed))


class LostRequestTest(SyncTestCase):
    def test_a_saved_count_gets_its_time_to_arrive_and_is_then_taken_back(self):
        rows = saved(self.rows, "worker", node_count=5, status="UPDATE_IN_PROGRESS")
        self.assertEqual(rows, self.poll(rows, later=GRACE - 1))
        rows = self.poll(rows, later=GRACE)
        self.assertEqual(2, rows.group("worker").node_count)
        self.assertIn(reasons.LOST, rows.cluster.status_reason)

    def test_a_group_that_never_arrived_fails_and_counts_for_nothing(self):
        row = GroupRow(uuid="new", name="new", role="worker", node_count=3, changed_at=NOW)
        rows = replace(self.rows, groups=(*self.rows.groups, row))
        self.assertEqual(rows, self.poll(rows))
        failed = self.poll(rows, later=GRACE).group("new")
        self.assertEqual(("CREATE_FAILED", 0), (failed.status, failed.node_count))

    def test_a_create_that_never_committed_fails_and_is_undone(self):
        rows, nothing = saved(requested(OLD)), Observed(cluster=None)
        self.assertFalse(decide(rows, nothing, clock()))
        self.assertTrue(decide(rows, nothing, clock(GRACE)).undo_create)
        self.assertEqual("CREATE_FAILED", self.poll(rows, nothing, GRACE).cluster.status)

    def test_a_commit_leaves_the_count_of_a_request_that_waits_for_the_lock(self):
        self.rows = saved(self.rows, "worker", node_count=7)
        _, rows = self.commit(self.record.with_group(replace(self.record.default_workers, count=3)))
        self.assertEqual(7, rows.group("worker").node_count)


class OperationTest(SyncTestCase):
    def upgrade(self):
        return self.commit(upgraded(self.record, OLD, NEW), ["control-plane", "default-worker"])

    def test_rows_that_a_crash_left_behind_catch_up(self):
        after, rows = self.upgrade()
        repaired = self.poll(self.rows, under(self.observed, after))
        self.assertEqual([], columns.drift(repaired, after))
        self.assertEqual(rows.cluster.status, repaired.cluster.status)

    def test_the_status_in_the_row_does_not_count(self):
        after, rows = self.upgrade()
        for status in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_FAILED"):
            polled = self.poll(saved(rows, status=status), under(self.observed, after)).cluster
            self.assertEqual(("UPDATE_IN_PROGRESS", "v1.33.1"), (polled.status, polled.coe_version))

    def test_a_stalled_update_fails_and_then_completes_by_itself(self):
        after, rows = self.upgrade()
        rows = self.poll(rows, under(self.observed, after), later=TIMEOUT + 1)
        self.assertEqual({"UPDATE_FAILED"}, {row.status for row in (rows.cluster, *rows.groups)})
        rows = self.poll(rows, running(after), later=2 * TIMEOUT)
        self.assertEqual(
            {("UPDATE_COMPLETE", None)},
            {(row.status, row.status_reason) for row in (rows.cluster, *rows.groups)},
        )

    def test_a_failed_chore_keeps_the_operation_open_and_is_named(self):
        after, rows = self.upgrade()
        verdict = decide(rows, running(after), clock(), obstacle="Keystone does not answer")
        self.assertIsNone(verdict.record)
        cluster = written(rows, verdict.writes).cluster
        self.assertEqual("UPDATE_IN_PROGRESS", cluster.status)
        self.assertIn("Keystone does not answer", cluster.status_reason)

    def test_a_machine_that_the_cloud_refused_gets_another_try_after_a_while(self):
        after, rows = self.upgrade()
        observed = running(after)
        for name, node in (("worker-0", None), ("worker-1", "joined")):
            observed = with_machine(observed, name, node_name=node, server_name=name, ready=False)
        observed = replace(observed, given_up=frozenset(["worker-0", "worker-1"]))
        for later, doomed in ((299, ()), (301, ("worker-0",))):
            verdict = decide(rows, observed, replace(clock(later), server_retry_interval=300))
            self.assertEqual(doomed, verdict.chores.delete_machines)

    def test_a_deleted_group_keeps_its_row_for_as_long_as_its_machines(self):
        self.record = with_group(self.record, "extra")
        self.rows = rows_of(self.record)
        after, rows = self.commit(groups.remove(self.record, "extra"))
        rows = self.poll(rows, under(running(self.record), after))
        self.assertEqual("DELETE_IN_PROGRESS", rows.group("extra").status)
        self.assertIsNone(self.poll(rows, running(after)).group("extra"))
        # The poll died after it had stored the record.
        self.assertIsNone(self.poll(rows, running(replace(after, operation=None))).group("extra"))


class AutoscalerTest(SyncTestCase):
    def setUp(self):
        super().setUp()
        self.record = created(template(labels={"auto_scaling_enabled": "1", "max_node_count": "9"}))
        self.rows = rows_of(self.record)

    def scaled_to(self, count, **values):
        workers = replace(self.record.default_workers, count=count, **values)
        return under(running(self.record.with_group(workers)), self.record)

    def test_the_count_follows_and_the_replicas_are_left_alone(self):
        self.assertEqual((), decide(self.rows, self.scaled_to(7), clock()).chores.scale)
        rows = self.poll(self.rows, self.scaled_to(7))
        self.assertEqual((7, None), (rows.group("worker").node_count, rows.cluster.status_reason))

    def test_a_group_is_given_its_size_once(self):
        verdict = decide(self.rows, self.scaled_to(0, sized_at=0), clock())
        self.assertEqual((Scale("pool-default-worker", 2, 1),), verdict.chores.scale)


class DeletionTest(SyncTestCase):
    def test_a_delete_outlasts_handlers_that_overwrite_every_status(self):
        rows = written(self.rows, deletion.begin(self.rows))
        for uuid in ("master", "worker", None):
            rows = saved(rows, uuid, status="UPDATE_FAILED")
        self.assertTrue(rows.deleting)

    def test_a_blocked_delete_fails_in_time_and_goes_on_once_it_is_free(self):
        rows = self.rows
        for uuid in ("master", "worker", None):
            rows = saved(rows, uuid, status="DELETE_IN_PROGRESS")
        self.assertEqual(
            {"status_reason": "a port"}, deletion.waiting(rows, "a port", clock()).cluster
        )
        rows = written(rows, deletion.waiting(rows, "a port", clock(TIMEOUT + 1)))
        self.assertEqual("DELETE_FAILED", rows.cluster.status)
        rows = written(rows, deletion.waiting(rows, None, clock(TIMEOUT + 2)))
        self.assertEqual("DELETE_IN_PROGRESS", rows.cluster.status)
