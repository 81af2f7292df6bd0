"""Run schedules, and print the shortest for each kind of violation."""

import argparse
import collections
import contextlib
import itertools
import re
import sys
from types import SimpleNamespace

from magnum_capi_driver.kube import lock
from magnum_capi_driver.operations import observe
from tests.simulation import run, schedules

_READ = re.compile(r"\w+ (GET|get|list|read|groups|template)[^<]*$")
_UNLOCKED = contextlib.nullcontext(SimpleNamespace(check=lambda: None))
# Taking one of these out must bring violations, or the checks are blind.
SAFEGUARDS = {
    "lock": (lock, "hold", lambda *_: _UNLOCKED),
    "lease-check": (lock.Lock, "check", lambda _: None),
    "fresh-read": (observe, "fresh", observe.cached),
}


def main():
    options = _parser().parse_args()
    run.install()
    for state in ("nothing", *schedules.STATES):
        schedules.saved(state)
    if options.without:
        setattr(*SAFEGUARDS[options.without])
    seeds = range(options.first, options.first + options.races)
    every = itertools.chain(schedules.single_faults(options.fault), map(schedules.race, seeds))
    totals, violations = collections.Counter(), collections.defaultdict(list)
    with contextlib.suppress(KeyboardInterrupt):
        for schedule in (each for each in every if re.search(options.only, each.name)):
            current = schedule.start()
            try:
                current.race(*schedule.tasks)
                current.come_to_rest()
                if any(task.faults for task in schedule.tasks):
                    current.clear_away()
            except run.Violation as violation:
                kind = re.split(r"[:\n]", str(violation))[0]
                violations[kind].append((schedule, violation, current.trace))
                print(f"{schedule.name}: {kind}", flush=True)
            totals.update(_counts(schedule))
            if totals["schedules"] % 500 == 0:
                print(totals["schedules"], "schedules so far", flush=True)
            if violations and options.without:
                break

    for kind, found in violations.items():
        schedule, violation, trace = min(found, key=lambda each: len(each[2]))
        print(f"== {len(found)} x {kind}. In {schedule.name}, from {schedule.state}: {violation}")
        for moment, task, text in trace:
            if options.trace or not _READ.match(text):
                print(f"   {moment - trace[0][0]:7.2f}  {task}: {text}")
    totals["violations"] = sum(map(len, violations.values()))
    print(", ".join(f"{count} {name}" for name, count in totals.items()))
    return bool(violations)


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--races", type=int, default=0, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--fault", nargs="+", choices=run.FAULTS, default=(), help="try these at every step"
    )
    parser.add_argument("--only", default="", help="a regular expression for schedules' names")
    parser.add_argument("--without", choices=SAFEGUARDS, help="and stop at the first violation")
    parser.add_argument("--trace", action="store_true", help="print the reads too")
    return parser


def _counts(schedule):
    tasks = schedule.tasks
    faults = [fault for task in tasks for at, fault in task.faults.items() if at < len(task.steps)]
    return {
        "schedules": 1,
        "steps": sum(len(task.steps) for task in tasks),
        "requests": sum(bool(task.request) for task in tasks),
        "accepted": sum(task.accepted for task in tasks),
        "takeovers": sum(task.deposed for task in tasks),
        **{f"x {fault}": faults.count(fault) for fault in run.FAULTS},
    }


if __name__ == "__main__":
    sys.exit(main())
