"""The cases, for one driver on one fleet. Each checks the status that the driver reached."""

import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.drivers import Noop, Ours, Peer, Stage
from benchmarks.fleet import BIG, HUGE, LARGE, MEDIUM, MIX, Fleet, Originals, expect, tenth
from benchmarks.session import Session, environment
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.processes import script

Samples = Iterator[tuple[str, Json]]


class Cases:
    def __init__(self, originals: Originals, fleet: str, rounds: int, requests: int) -> None:
        self._originals = originals
        self._bed = originals.bed
        self._driver = originals.driver
        self._large = fleet == LARGE
        self._fleet = Fleet(originals, fleet)
        self._rounds = rounds
        self._requests = requests
        # Requests go to a real cluster, which has its server groups, credential and Helm release.
        self._target = originals.lives[HUGE if self._large else MEDIUM][Stage.CREATED]

    def run(self) -> Samples:
        with self._fleet, Session(self._bed, self._driver) as self._session:
            yield from self._idle()
            if isinstance(self._driver, Ours):
                yield from self._audit()
            if not self._driver.obstacle:
                yield from self._changes()
            if isinstance(self._driver, Ours | Noop) and not self._large:
                yield from self._loaded()
            yield from self._busy()

    def _idle(self) -> Samples:
        for case in ["sync-cold"] + ["sync-idle"] * self._rounds:
            yield case, self._session.measure("round", "health")
            self._expect(self._fleet.members, "health_status", "HEALTHY")
            self._expect(self._fleet.members, "status", "CREATE_COMPLETE")

    def _busy(self) -> Samples:
        fleet, session = self._fleet, self._session
        fleet.move(fleet.members, Stage.ROLLING)
        if isinstance(self._driver, Ours):
            # To the one driver that remembers, every cluster has just changed.
            yield "sync-storm", session.measure("round", "status")
        for number in range(self._rounds):
            stir = partial(fleet.stir, tenth(fleet.members, number))
            yield "sync-busy", session.measure("round", "status", after=stir)
            self._expect(fleet.members, "status", "UPDATE_IN_PROGRESS")
        if not self._large:
            finished = fleet.members[: MIX.index(BIG)]
            fleet.finish(finished)
            session.call("poll", "status", fleet.uuids(finished))
            self._expect(finished, "status", "UPDATE_COMPLETE")

    def _changes(self) -> Samples:
        # The first of each pays for imports and connections, which a conductor does once.
        list(self._each_change())
        for _ in range(self._requests):
            yield from self._each_change()

    def _each_change(self) -> Samples:
        session, uuid = self._session, self._target.uuid
        if not self._large:
            used = session.measure("create", self._originals.old, MEDIUM.masters, MEDIUM.groups[0])
            yield from self._accepted("create", used, used.pop("uuid"), "CREATE_IN_PROGRESS")
        self._bed.storage.add([self._target])
        yield from self._accepted(
            "upgrade", session.measure("upgrade", uuid, self._originals.new), uuid
        )
        self._bed.storage.add([self._target])
        yield from self._accepted("resize", session.measure("resize", uuid), uuid)

    def _loaded(self) -> Samples:
        """Resize in the middle of each task's round, while a tenth of the fleet upgrades."""
        fleet, uuid = self._fleet, self._target.uuid
        upgrading = tenth(fleet.members)
        fleet.move(upgrading, Stage.ROLLING)
        self._session.call("round", "status")
        for number in range(self._rounds):
            for task in ("status", "health"):
                self._bed.storage.add([self._target])
                fleet.stir(tenth(upgrading, number))
                used = self._session.measure("resize", uuid, task)
                yield from self._accepted(f"resize-in-{task}", used, uuid)

    def _accepted(
        self, case: str, used: Json, uuid: str, status: str = "UPDATE_IN_PROGRESS"
    ) -> Samples:
        """Check a request's result, and take its cluster away again."""
        yield case, used
        if case in ("create", "upgrade") and not isinstance(self._driver, Peer):
            yield f"{case}-poll", self._session.measure("poll", "status", [uuid])
        expect(self._bed, [uuid], "status", status)
        after = self._bed.storage.snapshot(uuid)
        if self._driver.reports_status and after.specs in ([], self._target.specs):
            raise self._bed.processes.failure(
                "conductor", f"asked Kubernetes for nothing in a {case}"
            )
        self._bed.storage.remove([after])

    def _audit(self) -> Samples:
        """Time the whole command, from its start to its exit."""
        bed = self._bed
        command = [script("magnum-capi-manage"), "--config-file", bed.config, "audit"]
        requests, start = bed.kubernetes_requests(), time.perf_counter()
        with bed.processes.log("audit").open("w") as log:
            audit = bed.processes.spawn(
                "audit",
                command,
                env=environment(bed, self._driver),
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        _, status, usage = os.wait4(audit.pid, 0)
        wall = time.perf_counter() - start
        if status:
            raise bed.processes.failure("audit", "found fault with a sound fleet")
        yield (
            "audit",
            {
                "requests": bed.kubernetes_requests() - requests,
                "cpu_s": usage.ru_utime + usage.ru_stime,
                "wall_s": wall,
            },
        )

    def _expect(self, members: range, column: str, wanted: str) -> None:
        if self._driver.reports_status:
            expect(self._bed, self._fleet.uuids(members), column, wanted)
