"""The status tells the truth: progress, obstacles, deadlines, and recovery with no command."""

import time
import types

import fixtures

from magnum_capi_driver import store
from magnum_capi_driver.operations import requests
from tests import pools
from tests.operations import services
from tests.operations.outcomes import NEXT, PATCHED, OutcomeTest


class StatusTest(OutcomeTest):
    def pass_time(self, seconds):
        # Every new machine would otherwise be old enough for another try.
        self.config(server_retry_interval=100_000)
        clock = types.SimpleNamespace(time=lambda: time.time() + seconds, monotonic=time.monotonic)
        self.useFixture(fixtures.MonkeyPatch("magnum_capi_driver.operations.locked.time", clock))

    def test_upgrade_is_in_progress_and_healthy_at_every_step(self):
        uuid = self.cluster()
        old = pools.names(self.kube.machines(uuid))
        controllers = self.controllers
        controllers.pause()
        self.user.upgrade(uuid, self.template(image_id=PATCHED))
        reasons = []

        def finished():
            self.catch_up(uuid)
            self.poll(uuid)
            row, machines = self.row(uuid), self.kube.owned(uuid, "Machine")
            self.assertEqual("HEALTHY", row.health_status, row.health_status_reason)
            if row.status == "UPDATE_IN_PROGRESS":
                reasons.append(row.status_reason)
                controllers.step()
                return False
            self.assertEqual(("UPDATE_COMPLETE", 2), (row.status, len(machines)))
            self.assertEqual(set(), old & {machine["metadata"]["name"] for machine in machines})
            return True

        while not finished():
            self.assertLess(len(reasons), 200, reasons[-1])
        tallies = list(dict.fromkeys(reason.partition(";")[0] for reason in reasons))
        self.assertEqual("control plane 0/1, default-worker 0/1", tallies[0])
        self.assertEqual("control plane 1/1, default-worker 1/1", tallies[-1])

    def test_create_past_its_timeout_fails_with_the_clouds_error_and_recovers(self):
        user = self.user_with_quota(network=0)
        uuid = self.cluster(self.public_template(), user=user, wait=False, create_timeout=10)
        row = self.wait_for_reason(uuid, "Quota exceeded")
        self.assertEqual("CREATE_IN_PROGRESS", row.status)

        self.pass_time(11 * 60)
        row = self.settle(uuid, "CREATE_FAILED")
        self.assertRegex(row.status_reason, "^Timed out after 10 minutes: .*Quota exceeded")
        self.assertEqual({"CREATE_FAILED"}, {row.status for row in self.groups(uuid).values()})

        self.cloud.set_quota(user.session.get_project_id(), network=1)
        self.assertIsNone(self.settle(uuid, "CREATE_COMPLETE", through_failure=True).status_reason)
        self.assertEqual({"CREATE_COMPLETE"}, {row.status for row in self.groups(uuid).values()})

    def test_create_that_timed_out_can_be_deleted(self):
        name = self.unique("stuck")
        self.hold(name)
        uuid = self.cluster(name=name, wait=False, create_timeout=1)
        self.wait_for_reason(uuid, "its server is not running yet")
        self.pass_time(120)
        self.settle(uuid, "CREATE_FAILED")
        self.user.delete(uuid)
        self.settle(uuid, "DELETE_COMPLETE")
        self.assertEqual([], self.kube.clusters(uuid))

    def test_stalled_resize_names_the_machine_fails_and_recovers(self):
        user = self.user_with_quota()
        project = user.session.get_project_id()
        uuid = self.cluster(self.public_template(), user=user)
        [first] = pools.members(self.kube, uuid)
        self.cloud.set_quota(project, instances=2)
        user.resize(uuid, 2)

        row = self.wait_for_reason(uuid, "Quota exceeded")
        [stuck] = pools.names(pools.members(self.kube, uuid)) - {first.name}
        wanted = f"^default-worker 1/2; waiting for machine {stuck}: .*Quota exceeded for instances"
        self.assertRegex(row.status_reason, wanted)
        self.assertEqual(("UPDATE_IN_PROGRESS", "HEALTHY"), (row.status, row.health_status))

        self.catch_up(uuid)
        self.poll(uuid)
        waiting = self.state(uuid)
        self.pass_time(1800)
        self.poll(uuid)
        self.assertEqual(waiting, self.state(uuid))

        self.pass_time(3700)
        row = self.settle(uuid, "UPDATE_FAILED")
        self.assertRegex(row.status_reason, f"^Timed out .* without progress: .*{stuck}")
        statuses = {name: group.status for name, group in self.groups(uuid).items()}
        self.assertEqual(
            {"default-master": "CREATE_COMPLETE", "default-worker": "UPDATE_FAILED"}, statuses
        )

        self.cloud.set_quota(project, instances=3)
        self.config(server_retry_interval=300)
        row = self.settle(uuid, through_failure=True)
        self.assertEqual((None, 2), (row.status_reason, row.node_count))

    def test_resize_back_ends_a_failed_resize_and_allows_upgrades_again(self):
        uuid = self.cluster()
        survivors = self.kube.machines(uuid)
        rule = self.cloud.fail_servers(self.row(uuid).stack_id, "No valid host was found")
        self.user.resize(uuid, 2)
        self.wait_for_reason(uuid, "its server is in the ERROR state")
        self.pass_time(3700)
        self.settle(uuid, "UPDATE_FAILED")
        self.pass_time(0)

        self.user.resize(uuid, 1)
        self.settle(uuid)
        self.assertEqual(survivors, self.kube.machines(uuid))
        self.cloud.lift(rule)
        self.user.upgrade(uuid, self.template(NEXT))
        self.assertEqual(NEXT, self.settle(uuid).coe_version)

    def test_image_without_the_promised_version_is_named_and_can_be_repaired(self):
        uuid = self.cluster(node_count=0)
        # Nothing but its kubelet tells that this image holds another version.
        wrong = self.image(name=f"{self.unique('image')}-v1.33.5")["name"]
        self.user.upgrade(uuid, self.template(image_id=wrong, labels={"kube_tag": NEXT}))
        row = self.wait_for_reason(
            uuid, f"its kubelet is v1.33.5, so its image does not hold {NEXT}"
        )
        self.assertEqual(("UPDATE_IN_PROGRESS", "v1.33.5"), (row.status, row.coe_version))

        # Magnum refuses a second upgrade now, so this is the operator's command.
        repaired = store.template(self.template(NEXT))
        requests.upgrade(services.admin_context(), store.read(uuid).cluster, repaired)
        row = self.settle(uuid)
        self.assertEqual((NEXT, repaired.uuid), (row.coe_version, row.cluster_template_id))

    def test_silent_api_is_unhealthy_and_no_failure(self):
        uuid = self.cluster()
        self.cloud.kill_server(pools.server_id(self.kube.machines(uuid)[0]))
        self.poll_until(uuid, lambda: self.row(uuid).health_status == "UNHEALTHY", "ill health")
        self.catch_up(uuid)
        self.poll(uuid)
        row = self.row(uuid)
        self.assertEqual("CREATE_COMPLETE", row.status)
        reasons = {"api": "it does not answer the management cluster"}
        self.assertEqual(reasons, row.health_status_reason)
