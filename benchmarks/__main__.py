"""Measure this driver beside magnum-cluster-api, magnum-capi-helm and one that does nothing."""

import argparse
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import bed, programs, report, soak
from benchmarks.cases import Cases
from benchmarks.drivers import DRIVERS, Driver, Helm, Ours
from benchmarks.fleet import LARGE, Originals, shapes_of
from benchmarks.results import Run
from magnum_capi_driver.sandbox.processes import SandboxError

FLEETS = ["10", "100", "1000", LARGE]
MOST = 5000
STARTED = time.monotonic()


def count(text: str) -> int:
    if not 1 <= int(text) <= MOST:
        raise argparse.ArgumentTypeError(f"must be from 1 to {MOST}")
    return int(text)


def fleet(text: str) -> str:
    return LARGE if text.lower() == LARGE else str(count(text))


def chart(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add(
        "--clusters",
        type=fleet,
        nargs="+",
        metavar="N",
        help=f"fleet sizes; {LARGE} is one cluster of 500 nodes (default: {' '.join(FLEETS)})",
    )
    add("--drivers", nargs="+", choices=[each.name for each in DRIVERS], help="default: all")
    add("--rounds", type=count, default=3, help="repeats of each round of polls (default: 3)")
    add("--requests", type=count, default=3, help="repeats of each request (default: 3)")
    add("--chart", type=chart, help="magnum-capi-helm's openstack-cluster chart, packaged")
    add("--json", action="store_true", help="print a list of rows, and no tables")
    add("--publish", action="store_true", help="put the results into docs/performance.md")
    add("--soak", action="store_true", help="give our driver an hour's polls (default fleet: 100)")
    add("--real-time", action="store_true", help="let the soak take its hour")
    return parser.parse_args()


def say(text: str) -> None:
    print(f"{time.monotonic() - STARTED:4.0f} s  {text}", file=sys.stderr, flush=True)


def install(drivers: list[Driver]) -> None:
    with ThreadPoolExecutor() as pool:
        steps = [pool.submit(programs.python_with, driver.requirements) for driver in drivers]
        for step in [*steps, pool.submit(programs.etcd), pool.submit(programs.helm)]:
            step.result()


def measure(options: argparse.Namespace, drivers: list[Driver]) -> list[Run]:
    fleets = options.clusters or FLEETS
    shapes = dict.fromkeys(shape for name in fleets for shape in shapes_of(name))
    runs = []
    with bed.running() as servers:
        originals = []
        for driver in drivers:
            say(f"{driver.name}: taking a cluster of each size through create and upgrade")
            originals.append(Originals(servers, driver, shapes))
        for name in fleets:
            runs.append(Run.begin(name, drivers))
            for each in originals:
                for case, sample in Cases(each, name, options.rounds, options.requests).run():
                    figures = ", ".join(f"{key} {value:.4g}" for key, value in sample.items())
                    say(f"{each.driver.name}, {name}, {case}: {figures}")
                    runs[-1].add(case, each.driver.name, sample)
            if options.publish:
                report.publish(runs)
    return runs


def main() -> None:
    options = parse()
    names = [Ours.name] if options.soak else options.drivers
    drivers = [
        Helm(options.chart) if each is Helm else each()
        for each in DRIVERS
        if not names or each.name in names
    ]
    install(drivers)
    if options.soak:
        table = soak.run((options.clusters or ["100"])[0], options.real_time)
        print(table)
        if options.publish:
            report.publish_section("soak", table)
        return
    for driver in drivers:
        if driver.obstacle:
            say(f"{driver.name}: no create, upgrade or resize, since {driver.obstacle}")
    runs = measure(options, drivers)
    if options.json:
        print(json.dumps([row for run in runs for row in run.rows()], indent=1))
    else:
        print(report.tables(runs))


try:
    main()
except SandboxError as error:
    sys.exit(f"The benchmark failed: {error}")
