"""Holding, failing and killing a request or a poll at a chosen step, against the real servers."""

import contextvars
import re
import threading
from dataclasses import replace

from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds
from magnum_capi_driver.operations import locked
from tests.operations.base import PATIENCE, OperationsTest
from tests.operations.steps import Killed, Steps

# Threads that the driver starts for a request inherit it. A lock's renewer does not.
_HOOK = contextvars.ContextVar("hook", default=None)


class Background:
    """A job in a thread of its own, which waits before its first step that matches `pause`."""

    def __init__(self, job, pause=None):
        self.error = None
        self.later_steps = []
        self._pause = pause
        self._stopped, self._resumed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(job,), daemon=True)
        self._thread.start()
        if pause:
            self._stopped.wait(PATIENCE)
            if self._pause:
                raise AssertionError(f"the job never came to the step {pause}") from self.error

    def wait(self):
        """Stop the job here until it is finished."""
        self._pause = None
        self._stopped.set()
        self._resumed.wait(PATIENCE)

    def finish(self):
        """Let the job end, and raise what it raised."""
        self.end()
        if self.error:
            raise self.error

    def end(self):
        self._resumed.set()
        self._thread.join(PATIENCE)

    def _run(self, job):
        _HOOK.set(self._step)
        try:
            job()
        except Exception as error:
            self.error = error
        self._stopped.set()

    def _step(self, step, call):
        if self._pause and re.fullmatch(self._pause, str(step)):
            self.wait()
        self.later_steps.append(str(step))
        return call()


class InterferenceTest(OperationsTest):
    def setUp(self):
        super().setUp()
        self.renewing = True
        self.useFixture(Steps(self._step))

    def background(self, job, pause=None):
        running = Background(job, pause)
        self.addCleanup(running.end)
        return running

    def failing(self, job, pattern):
        """Run the job while every step that matches meets an outage."""
        failed = []

        def hook(step, call):
            if re.fullmatch(pattern, str(step)):
                failed.append(step)
                raise step.outage()
            return call()

        try:
            _run(job, hook)
        finally:
            self.assertTrue(failed, f"the job has no step {pattern}")

    def killed(self, job, number=0, pattern=".*"):
        """Kill the job before one of its writes, and return that step. None if it has fewer."""
        writes = []

        def hook(step, call):
            if step.writes and re.fullmatch(pattern, str(step)):
                writes.append(step)
            if len(writes) > number:
                raise Killed
            return call()

        try:
            _run(job, hook)
        except Killed:
            return writes[number]
        return None

    def pass_time(self, uuid):
        """Skip the wait for a dead conductor's Lease, and for a request that is on its way."""
        client.connect().delete(kinds.LEASE, *self.key(uuid))
        clock = locked.clock
        self.patch(locked, "clock", lambda: replace(clock(), request_grace=-1))

    def hold_servers(self, uuid):
        """Keep the cluster's new servers from booting, until the result is called."""
        rules = [self.cloud.hold_servers(self.key(uuid)[1])]

        def lift():
            while rules:
                self.cloud.lift(rules.pop())

        self.addCleanup(lift)
        return lift

    def state(self, uuid):
        """Return the template and the groups, once rows, record and machines agree on them."""
        row, record, rows = self.row(uuid), self.record(uuid), self.groups(uuid)
        self.assertEqual(
            (record.template_id, record.version, None),
            (row.cluster_template_id, row.coe_version, record.operation),
        )
        self.assertEqual(
            {group.name: (group.count, group.image.ref) for group in record.groups},
            {
                name: (each.node_count, each.image_id)
                for name, each in rows.items()
                if (each.status, each.node_count) != ("CREATE_FAILED", 0)
            },
        )
        self.assertEqual(
            [(record.version, record.control_plane.image.ref)]
            * (row.node_count + row.master_count),
            [(machine.version, machine.image) for machine in self.kube.machines(uuid)],
        )
        return record.template_id, {group.name: group.count for group in record.workers}

    def remains(self, uuid, name):
        """Return the kinds of thing that exist for the cluster, apart from its rows."""
        selector = f"magnum.openstack.org/cluster-uuid={uuid}"
        found = {kind: self.kube.find(kind, selector) for kind in _KINDS}
        inventory = self.cloud.inventory(self.user.session.get_project_id())
        for kind in ("servers", "server_groups"):
            found[kind] = [each for each in inventory[kind] if each["name"].startswith(name)]
        path = f"/users/{self.user.session.get_user_id()}/application_credentials"
        listed = self.user.session.get(self.urls["keystone"].removesuffix("/v3") + f"/v3{path}")
        credentials = listed.json()["application_credentials"]
        found["credentials"] = [each for each in credentials if uuid in each["name"]]
        return {kind for kind, things in found.items() if things}

    def _step(self, step, call):
        if hook := _HOOK.get():
            return hook(step, call)
        if not self.renewing and str(step) == "kube PATCH Lease":
            raise step.outage()
        return call()


_KINDS = ("Cluster", "Secret", "HelmChartProxy", "ClusterResourceSet")


def _run(job, hook):
    token = _HOOK.set(hook)
    try:
        job()
    finally:
        _HOOK.reset(token)
