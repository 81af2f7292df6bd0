"""Run schedules, and print the shortest for each kind of violation."""

import argparse
import collections
import re
import sys

from tests.simulation import run, schedules


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--races", type=int, default=0, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--fault", action="append", choices=run.FAULTS, help="at every step")
    parser.add_argument("--only", default="", help="a regular expression for schedules' names")
    parser.add_argument("--trace", action="store_true", help="print every step of a violation")
    options = parser.parse_args()

    run.install()
    schedules.saved("nothing")
    seeds = range(options.first, options.first + options.races)
    totals, violations = collections.Counter(), collections.defaultdict(list)
    for source in (
        schedules.single_faults(options.fault) if options.fault else (),
        map(schedules.race, seeds),
    ):
        for schedule in source:
            if not re.search(options.only, schedule.name):
                continue
            current = schedule.start()
            try:
                current.race(*schedule.tasks)
                current.come_to_rest()
            except run.Violation as violation:
                kind = re.split(r"[:\n]", str(violation))[0]
                violations[kind].append((schedule, violation, current.trace))
            totals.update(_counts(schedule))

    for kind, found in violations.items():
        schedule, violation, trace = min(found, key=lambda each: len(each[2]))
        print(f"== {len(found)} x {kind}. In {schedule.name}, from {schedule.state}: {violation}")
        print("   Others:", "; ".join(each[0].name for each in found[:8]))
        for moment, task, text in trace:
            if options.trace or not re.match(
                r"\w+ (GET|get|list|read|groups|template)[^<]*$", text
            ):
                print(f"   {moment - trace[0][0]:7.2f}  {task}: {text}")
    print(", ".join(f"{count} {name}" for name, count in totals.items()), end=", ")
    print(f"{sum(map(len, violations.values()))} violations")
    return bool(violations)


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
