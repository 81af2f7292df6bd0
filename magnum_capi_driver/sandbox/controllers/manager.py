"""Decide when each lane is reconciled: at once while running, or one transition per step."""

import logging
import math
import threading
import time
from collections.abc import Callable

from magnum_capi_driver.sandbox.controllers.api import Api, ApiError, Unreachable
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.controllers.objects import name, title
from magnum_capi_driver.sandbox.controllers.scope import Controller, Retry, Scope, Wait
from magnum_capi_driver.sandbox.controllers.store import Lane, Store

LOG = logging.getLogger(__name__)

WORKERS = 4
RETRY_SECONDS = 2
# An object changed or went while we worked on it. Its watch is about to say so.
STALE_CODES = (404, 409)
STALE_SECONDS = 0.2


def in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Manager:
    def __init__(self, api: Api) -> None:
        self._store = Store(api, self.wake)
        self._controllers: list[Controller] = []
        self._changed = threading.Condition()
        self._commands = threading.RLock()
        self._running = threading.Event()
        self._due: dict[Lane, float] = {}
        self._busy: set[Lane] = set()
        self._withheld: set[Lane] = set()

    def start(self, controllers: list[Controller]) -> None:
        self._controllers = controllers
        self._refresh()
        self.resume()
        for kind in KINDS.values():
            in_background(self._store.follow, kind, self._running)
        for _ in range(WORKERS):
            in_background(self._work)

    def wake(self, lane: Lane, delay: float = 0) -> None:
        with self._changed:
            due = time.monotonic() + delay
            if due < self._due.get(lane, math.inf):
                self._due[lane] = due
                self._changed.notify_all()

    def pause(self) -> None:
        with self._commands, self._changed:
            self._running.clear()
            self._changed.wait_for(lambda: not self._busy)

    def resume(self) -> None:
        with self._commands, self._changed:
            self._running.set()
            while self._withheld:
                self.wake(self._withheld.pop())
            self._changed.notify_all()

    def step(self) -> str | None:
        with self._commands:
            self.pause()
            # The caller's last write may not have come through the watches yet.
            self._refresh()
            with self._changed:
                self._due = dict.fromkeys(self._due, 0)
            self._settle()
            made: list[str] = []
            for lane in sorted(self._withheld):
                if made := self._reconcile(lane, allowance=1):
                    break
            self._settle()
            return made[0] if made else None

    def _refresh(self) -> None:
        for kind in KINDS.values():
            self._store.refresh(kind)

    def _settle(self) -> None:
        """Bring every status up to date, without making a transition."""
        while lane := self._take():
            self._reconcile(lane, allowance=0)

    def _take(self) -> Lane | None:
        with self._changed:
            lane, wait = self._next()
            if lane is None or wait > 0:
                return None
            del self._due[lane]
            return lane

    def _next(self) -> tuple[Lane | None, float]:
        lane = min(self._due.keys() - self._busy, key=self._due.__getitem__, default=None)
        return lane, self._due[lane] - time.monotonic() if lane else 0

    def _work(self) -> None:
        while True:
            with self._changed:
                while not (self._running.is_set() and (lane := self._take())):
                    upcoming, wait = self._next()
                    self._changed.wait(wait if upcoming and self._running.is_set() else None)
                self._busy.add(lane)
            self._reconcile(lane, allowance=math.inf)
            with self._changed:
                self._busy.remove(lane)
                self._changed.notify_all()

    def _reconcile(self, lane: Lane, allowance: float) -> list[str]:
        scope = Scope(self._store, lane, allowance)
        for kind, reconcile in self._controllers:
            for member in scope.members(kind):
                try:
                    # Work on an earlier member may have changed or removed this one.
                    if current := scope.get(kind, name(member)):
                        reconcile(scope, current)
                except Wait:
                    pass
                except Exception as error:
                    stale = isinstance(error, ApiError) and error.code in STALE_CODES
                    scope.again_in(STALE_SECONDS if stale else RETRY_SECONDS)
                    if not stale:
                        bug = not isinstance(error, ApiError | Retry | Unreachable)
                        LOG.warning("%s: %s", title(member), error, exc_info=bug)
        (self._withheld.add if scope.withheld else self._withheld.discard)(lane)
        self.wake(lane, scope.delay)
        return scope.transitions
