"""Which schedules there are: seeded races, and one fault at each step of each operation."""

import itertools
import random
from dataclasses import dataclass
from functools import cache

from tests.simulation.invariants import at_rest
from tests.simulation.run import FAULTS, KILL, POLLS, STALL, Run, Task, Violation
from tests.simulation.scheduler import SCHEDULER
from tests.simulation.world import WORLD

WORKERS, EXTRA = "default-worker", "extra"
_SETTLE = [("converge",), ("status_poll",)]
# Each state is an earlier one, and the tasks that lead on from it, one after another.
STATES = {
    "creating": ("nothing", [("create",), ("status_poll",), ("controllers", 9), ("status_poll",)]),
    "created": ("creating", _SETTLE),
    "complete": ("created", [("create_group", EXTRA, 1), *_SETTLE]),
    "autoscaled": (
        "nothing",
        [("create", True), *_SETTLE, *_SETTLE, ("create_group", EXTRA, 1), *_SETTLE, *_SETTLE],
    ),
    "upgrading": ("complete", [("upgrade", "patch"), ("status_poll",), ("controllers", 6)]),
    "upgraded": ("upgrading", [("converge",)]),
    "adding": ("complete", [("create_group", "new", 1)]),
    "shrunk": ("complete", [("delete_group", EXTRA), ("converge",)]),
    "rotated": ("complete", [("rotate_credential",), ("status_poll",), ("converge",)]),
    "deleting": ("complete", [("delete",)]),
    "deleted": ("deleting", [("converge",)]),
    "requested": ("nothing", [("create",)]),
}
OPERATIONS = [
    ("nothing", "create"),
    ("complete", "upgrade", "minor"),
    ("complete", "resize", WORKERS, 2),
    ("complete", "resize", "default-master", 3),
    ("autoscaled", "resize", EXTRA, 2),
    ("complete", "patch", 2),
    ("complete", "create_group", "new", 2),
    ("complete", "update_group", EXTRA, 9),
    ("complete", "delete_group", EXTRA),
    ("complete", "rotate_credential"),
    ("complete", "delete"),
    *((state, "status_poll") for state in ("requested", "upgrading", "upgraded", "shrunk")),
    *((state, "status_poll") for state in ("rotated", "deleting", "deleted")),
]


@dataclass
class Schedule:
    name: str
    state: str
    tasks: list
    seed: int = 0
    lag: float = 0  # the chance that the cache has not moved since it was last read

    def start(self):
        WORLD.restore(saved(self.state))
        return Run(self.seed, self.lag)


@cache
def saved(state):
    if state != "nothing":
        earlier, tasks = STATES[state]
        WORLD.restore(saved(earlier))
        run = Run()
        for name, *arguments in tasks:
            run.race(Task(name, tuple(arguments)))
        if state in ("created", "complete", "autoscaled") and (problems := at_rest()):
            raise Violation(f"the model cannot reach the state {state}: {problems[0]}")
        SCHEDULER.sleep(120)
    return WORLD.save()


def race(seed):
    """Two to four requests and some polls on two conductors. Half of the races have faults."""
    rng = random.Random(seed)
    others = ("nothing", "creating", "upgrading", "upgraded", "adding", "shrunk", "deleted")
    state = rng.choices(("complete", "autoscaled", rng.choice(others)), (5, 1, 4))[0]
    # Each request asks for another size, so that the end state shows whose it is.
    sizes = iter(rng.sample(range(2, 6), 4))
    requests = [_request(rng, next(sizes)) for _ in range(rng.choice((2, 2, 3, 4)))]
    if state == "nothing":
        requests = [("create",), *rng.choice(([("delete",)], requests[:1]))]
    work = [*requests, *((rng.choice(POLLS),) for _ in range(rng.randint(1, 3)))]
    tasks = [Task(name, tuple(arguments), rng.randrange(2)) for name, *arguments in work]
    for _ in range(rng.choice((0, 0, 0, 1, 1, 2))):
        rng.choice(tasks).faults[int(rng.expovariate(1 / 10))] = rng.choice(FAULTS)
    tasks += [Task("controllers", (rng.randrange(12),)), *[Task("converge")] * rng.randrange(2)]
    # The late ones meet what a dead or stalled holder has left.
    late = 0.3 * any(task.faults for task in tasks)
    spread = rng.choice((0.05, 0.2, 0.6))
    for task in tasks[1:]:
        task.delay = rng.uniform(0, spread) + (rng.choice((25, 60)) if rng.random() < late else 0)
        # Magnum refuses most requests whose snapshot shows another in progress.
        if task in tasks[: len(requests)] and state != "nothing" and rng.random() < 0.7:
            task.delay, task.queued = 0, task.delay + 0.05
    return Schedule(f"race {seed}", state, tasks, seed, rng.choice((0, 0.5, 1)))


def single_faults(faults):
    for state, name, *arguments in OPERATIONS if faults else ():
        rehearsal = Task(name, tuple(arguments))
        Schedule("rehearsal", state, []).start().race(rehearsal)
        for (number, step), fault in itertools.product(enumerate(rehearsal.steps), faults):
            where = "before" if fault == KILL else "at"
            title = f"{fault} {where} step {number} ({step}) of {rehearsal} when {state}"
            for meanwhile, others in (_rivals() if fault == STALL else {"": []}).items():
                task = Task(name, tuple(arguments), faults={number: fault})
                yield Schedule(title + meanwhile, state, [task, *others])


def _rivals():
    """What another conductor does once the lease of a stalled one has run out."""

    def then(*first):
        work = [first, *_SETTLE, *_SETTLE]
        return [Task(it[0], it[1:], 1, delay=25 + 10 * index) for index, it in enumerate(work)]

    return {", with a resize": then("resize", WORKERS, 3), ", with a delete": then("delete")}


def _request(rng, size):
    weighted = {
        ("upgrade", rng.choice(("larger", "patch", "minor"))): 5,
        ("resize", WORKERS, size): 4,
        ("resize", EXTRA, size): 2,
        ("resize", "default-master", 3): 1,
        ("patch", size): 2,
        ("create_group", rng.choice(("new", EXTRA)), size): 3,
        ("update_group", rng.choice((WORKERS, EXTRA)), 10 + size): 2,
        ("delete_group", rng.choice((EXTRA, EXTRA, "new"))): 3,
        ("rotate_credential",): 1,
        ("delete",): 2,
    }
    return rng.choices(list(weighted), list(weighted.values()))[0]
