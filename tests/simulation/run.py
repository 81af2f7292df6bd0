"""One schedule: its tasks run under its faults, then the cluster must come to rest by itself."""

import random
import traceback
from dataclasses import dataclass, field

from magnum.common import exception

from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.sync import reasons
from magnum_capi_driver.topology import observe as reducing
from tests.operations import services, steps
from tests.simulation import controllers, invariants, requests
from tests.simulation.scheduler import SCHEDULER
from tests.simulation.world import CLUSTER, WORLD, record_of

KILL, STALL, OUTAGE, LOST_ANSWER = FAULTS = ("kill", "stall", "outage", "lost-answer")
POLLS = ("status_poll", "health_poll")
STALL_SECONDS = 90  # beyond the lease, and beyond the time that a poll gives a request to arrive
_ROUNDS_TO_REST = 8
_GOING = ("DELETE_IN_PROGRESS", None)


class Violation(Exception):
    pass


@dataclass(eq=False)
class Task:
    name: str  # a function in `requests`, a poll, "controllers" or "converge"
    arguments: tuple = ()
    conductor: int = 0
    delay: float = 0
    queued: float = 0  # between the API's snapshots, or a poll's, and the conductor's start
    faults: dict = field(default_factory=dict)  # by the number of the step

    request: requests.Request | None = None
    steps: list = field(default_factory=list)
    killed: bool = False
    stalled_until: float = 0
    down: set = field(default_factory=set)  # services that fail for the rest of the task
    lease: str | None = None
    deposed: bool = False  # its Lease was taken over
    committed: bool = False
    accepted: bool = False
    saw: list = field(default_factory=list)  # the facts at each moment while it ran

    def __str__(self):
        return " ".join(map(str, (self.name, *self.arguments)))


class Run:
    current = None

    def __init__(self, seed=0, lag=0):
        Run.current = self
        random.seed(seed)
        self.random = random.Random(seed)
        self.tasks, self.trace, self.problems = [], [], []
        self._last, self._switching = None, self.random.choice((0.03, 0.1, 0.3, 1))
        self._orphans = False
        self._lag, self._cached = lag, None
        self._status, self._facts = WORLD.status(), invariants.facts(WORLD.record())
        WORLD.api.on_change, WORLD.cached = self._on_change, self._read_cache
        self._read_cache(None)

    def race(self, *tasks):
        self.tasks += tasks
        for task in tasks:
            SCHEDULER.spawn(lambda task=task: self._perform(task), task)
        SCHEDULER.run(self._choose)
        if self.problems:
            raise Violation(self.problems[0])

    def come_to_rest(self):
        """Only the controllers and Magnum's polls act from here on."""
        self._lag = 0
        deleted = any(task.name == "delete" and task.accepted for task in self.tasks)
        # Nobody can find certificates whose references Magnum has failed to save.
        self._orphans |= any(
            task.name == "create"
            and (task.killed or steps.MAGNUM in task.down)
            and "kube POST Lease" not in map(str, task.steps)
            for task in self.tasks
        )
        for _ in range(_ROUNDS_TO_REST):
            SCHEDULER.sleep(60)
            controllers.converge(WORLD.api)
            polled = (WORLD.status() or "").endswith("_IN_PROGRESS")
            self.race(Task("status_poll" if polled else "health_poll"))
            if not (problems := invariants.at_rest(deleted, self._orphans)):
                return
        raise Violation(problems[0])

    def clear_away(self):
        """Whatever a fault has left must go with the cluster."""
        if WORLD.status():
            self.race(Task("delete"))
            self.come_to_rest()

    def _choose(self, threads):
        if self._last not in threads or self.random.random() < self._switching:
            self._last = self.random.choice(threads)
        return self._last

    def _perform(self, task):
        SCHEDULER.sleep(task.delay)
        if task.name == "converge":
            controllers.converge(WORLD.api)
        elif task.name == "controllers":
            for _ in range(*task.arguments):
                controllers.advance(WORLD.api, self.random.shuffle)
                SCHEDULER.sleep(0.03)
        else:
            try:
                self._poll(task) if task.name in POLLS else self._handle(task)
            except (requests.NotAccepted, steps.Killed):
                pass
            except Exception as error:
                self._failed(task, error)

    def _poll(self, task):
        job = getattr(services, task.name)(CLUSTER)
        SCHEDULER.sleep(task.queued)
        job()

    def _handle(self, task):
        task.request = getattr(requests, task.name)(*task.arguments)
        SCHEDULER.sleep(task.queued)
        task.saw = [self._facts]
        task.request.message()
        task.accepted = True
        self._note(task, "is accepted")
        for key, value in task.request.wants.items():
            if not any(facts.get(key) == value for facts in task.saw) and not self._overtaken(task):
                self.problems.append(f"an accepted change is lost: {task}")
        if task.committed and (WORLD.status() or "").endswith("_COMPLETE"):
            self._check_complete()

    def _overtaken(self, task):
        """Magnum passes a PATCH's count, and a new group, through a row that others write too."""
        rivals = {"patch": ("patch", "resize"), "create_group": ("delete_group", "delete")}
        return any(
            other is not task
            and other.request
            and other.name in rivals.get(task.name, ())
            and other.request.wants.keys() <= task.request.wants.keys()
            and other.steps
            for other in self.tasks
        )

    def _failed(self, task, error):
        self._note(task, f"fails: {type(error).__name__}: {error}")
        # Magnum itself fails if its database does, or if a row goes while it works on it.
        magnums = steps.MAGNUM in task.down or isinstance(error, exception.ResourceNotFound)
        magnums |= isinstance(error, IndexError) and not WORLD.rows("nodegroup")
        if magnums:
            return
        if not isinstance(error, exception.MagnumException) and not (
            task.down and isinstance(error, Unavailable)
        ):
            where = "".join(traceback.format_tb(error.__traceback__)[-3:])
            self.problems.append(f"{task.name} raises {type(error).__name__}: {error}\n{where}")
        elif isinstance(error.__cause__, Unavailable) and not any(it.faults for it in self.tasks):
            self.problems.append(f"a request fails for nothing but a race: {task}: {error}")
        elif task.committed and reasons.UNCONFIRMED not in str(error):
            self.problems.append(f"a refused request has changed the cluster: {task}")

    def step(self, step, call):
        task = SCHEDULER.task
        # The API's own reads come before the request exists.
        if not task or not (task.request or task.name in POLLS):
            return call()
        SCHEDULER.sleep()
        fault = task.faults.get(len(task.steps))
        task.steps.append(step)
        self._note(task, f"{step}{f'  <- {fault}' if fault else ''}")
        # A write that is already on the wire cannot be recalled, so it has to be conditional.
        in_flight = fault == STALL and str(step) in ("kube PUT Cluster", "store write")
        if in_flight:
            self._stall(task)
        elif fault == KILL:
            for each in self.tasks:
                each.killed |= each.conductor == task.conductor and bool(each.steps)
            raise steps.Killed
        elif fault == OUTAGE:
            task.down.add(step.service)
        if step.service in task.down:
            raise step.outage()
        result = self._checked(task, step, call, in_flight)
        if fault == STALL and not in_flight:
            self._stall(task)
        elif fault == LOST_ANSWER:
            task.down |= {step.service} - {steps.KUBE}  # the client sends it again
            raise step.outage()
        return result

    def _checked(self, task, step, call, in_flight):
        version, changes = WORLD.api.version, WORLD.database.total_changes
        # Magnum inserts rows without asking whether the cluster is still there.
        if task.name.startswith("create") and str(step) != "magnum create_cluster":
            self._orphans |= step.service == steps.MAGNUM and self._status in _GOING
        result = call()
        wrote = (version, changes) != (WORLD.api.version, WORLD.database.total_changes)
        wrote |= step.service == steps.CLOUD and step.writes
        on_the_wire = in_flight and step.service == steps.KUBE
        fenced = step.service != steps.MAGNUM and not on_the_wire and "Lease" not in step.action
        # Marking the rows for deletion is the one write that needs no lock.
        marks = str(step) == "store write" and WORLD.status() == "DELETE_IN_PROGRESS"
        if wrote and fenced and task.deposed and not (marks and task.name in ("create", "delete")):
            self.problems.append(f"a holder writes after losing its lease: {step} by {task}")
        if step.writes and (status := WORLD.status()) != self._status:
            self._status = status
            self._note(task, f"  status {status}")
            if status in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
                self._check_complete()
        return result

    def _stall(self, task):
        task.stalled_until = SCHEDULER.now + STALL_SECONDS
        SCHEDULER.sleep()

    def _check_complete(self):
        if (record := WORLD.record()) and (differ := invariants.machines_differ(record)):
            self.problems.append(f"COMPLETE is untrue: {differ[0]}")

    def _on_change(self, kind, old, new):
        task = SCHEDULER.task
        if kind == kinds.LEASE:
            self._on_lease(task, old, new)
        elif kind == kinds.CLUSTER and new and task and task.steps:
            before, self._facts = self._facts, invariants.facts(record_of(new))
            request = task.request or requests.Request(None)
            for key in before.keys() | self._facts.keys():
                if before.get(key) != self._facts.get(key):
                    task.committed = True
                    if key not in request.wants and not {*key, requests.ANY} & {
                        *request.may_change
                    }:
                        self.problems.append(f"{task.name} changes what it does not name: {key[1]}")
            for each in self.tasks:
                each.saw.append(self._facts)

    def _on_lease(self, task, old, new):
        if (new or old)["metadata"]["name"] == "cluster-classes":
            return
        if not old:
            task.lease, task.deposed = new["metadata"]["uid"], False
        elif not new:
            for each in self.tasks:
                each.deposed |= each is not task and each.lease == old["metadata"]["uid"]

    def _read_cache(self, key):
        """The watches may lag by any amount."""
        if not self._cached or self.random.random() >= self._lag:
            self._cached = reducing.assemble(
                reducing.reduce(kind, obj)
                for kind in reducing.KINDS
                for obj in WORLD.api.of(kind).values()
            )
        return self._cached

    def _note(self, task, text):
        self.trace.append((SCHEDULER.now, task, text))


def install():
    WORLD.install()
    steps.Steps(lambda step, call: Run.current.step(step, call) if Run.current else call()).setUp()
