"""Threads that run one at a time, on a clock that moves only when they do."""

import contextlib
import time
from datetime import datetime, timezone
from types import SimpleNamespace

import greenlet
from oslo_utils import timeutils

from magnum_capi_driver.kube import lock
from magnum_capi_driver.operations import parallel
from tests.operations.steps import Killed

EPOCH = 1_800_000_000.0
STEP_SECONDS = 0.01


class Thread(greenlet.greenlet):
    def __init__(self, work, task):
        super().__init__(work, parent=SCHEDULER.main)
        self.task = task  # a lock's renewer shares that of its holder
        self.wakes_at = 0.0


class Scheduler:
    def __init__(self):
        self.main = greenlet.getcurrent()
        self._now = EPOCH
        self.threads = []

    @property
    def now(self):
        return self._now

    @now.setter
    def now(self, seconds):
        self._now = seconds
        # The rows' timestamps come from here.
        timeutils.set_time_override(
            datetime.fromtimestamp(seconds, timezone.utc).replace(tzinfo=None)
        )

    @property
    def task(self):
        """Return the task that is running, or None for the test's own code."""
        return getattr(greenlet.getcurrent(), "task", None)

    def spawn(self, work, task):
        self.threads.append(Thread(work, task))

    def sleep(self, seconds=0):
        """Let any other thread run."""
        if not self.task:
            self.now += seconds
            return
        if self.task.killed:
            raise Killed
        greenlet.getcurrent().wakes_at = self.now + seconds
        self.main.switch()

    def run(self, choose):
        """Run until every thread has ended or is killed. `choose` picks among those that can."""
        while waiting := [each for each in self.threads if not (each.dead or each.task.killed)]:
            due = {each: max(each.wakes_at, each.task.stalled_until) for each in waiting}
            self.now = max(self.now + STEP_SECONDS, min(due.values()))
            choose([each for each in waiting if due[each] <= self.now]).switch()
        self.clear()

    def clear(self):
        threads, self.threads = self.threads, []
        for thread in threads:
            if thread:
                thread.task.killed = True
                with contextlib.suppress(Killed):
                    thread.throw(Killed)


class _Event:
    def __init__(self):
        self._set = False

    def set(self):
        self._set = True

    def is_set(self):
        return self._set

    def wait(self, seconds):
        if not self._set:
            SCHEDULER.sleep(seconds)
        return self._set


def _renewer(target, **_):
    return SimpleNamespace(start=lambda: SCHEDULER.spawn(target, SCHEDULER.task))


def _inline(target, args, **_):
    return SimpleNamespace(start=lambda: target(*args), join=lambda: None)


SCHEDULER = Scheduler()


def install():
    """Take over this process's clock, and the driver's threads."""
    SCHEDULER.now = EPOCH
    time.time = time.monotonic = lambda: SCHEDULER.now
    # oslo.db calls sleep(0) inside a transaction, and all our threads share one connection.
    time.sleep = lambda seconds: seconds and SCHEDULER.sleep(seconds)
    lock.threading = SimpleNamespace(Event=_Event, Thread=_renewer)
    parallel.threading = SimpleNamespace(Thread=_inline)


def stamp():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(SCHEDULER.now))
