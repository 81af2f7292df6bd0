"""Turns samples into rows and tables, and keeps the performance page in step with them."""

import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from statistics import median

import psutil

from benchmarks.drivers import ClusterApi, Driver, Helm, Noop, Ours
from benchmarks.fleet import LARGE, shapes_of
from magnum_capi_driver.sandbox.controllers.api import Json

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parents[1] / "docs/performance.md"
ROUNDS = ("sync-cold", "sync-idle", "sync-busy")
REQUESTS = ("create", "upgrade", "resize")
OTHERS = ("create-poll", "upgrade-poll", "sync-storm", "resize-in-status", "resize-in-health")
FLOOR, OURS, PEERS = Noop.name, Ours.name, (Helm.name, ClusterApi.name)


@dataclass
class Run:
    """Every sample of one fleet, by case and driver."""

    fleet: str
    method: str
    samples: dict[str, dict[str, list[Json]]] = field(default_factory=dict)

    @classmethod
    def begin(cls, fleet: str, drivers: Sequence[Driver]) -> "Run":
        return cls(
            fleet, method(driver.requirements[0] for driver in drivers if driver.requirements)
        )

    @property
    def title(self) -> str:
        return "500 nodes" if self.fleet == LARGE else f"{int(self.fleet):,} clusters"

    def add(self, case: str, driver: str, sample: Json) -> None:
        rounded = {name: round(value, 4) for name, value in sample.items()}
        self.samples.setdefault(case, {}).setdefault(driver, []).append(rounded)

    def values(self, case: str, driver: str, name: str) -> list[float]:
        return [each[name] for each in self.samples.get(case, {}).get(driver, []) if name in each]

    def median(self, case: str, driver: str, name: str) -> float:
        return median(self.values(case, driver, name))

    def above_floor(self, case: str, driver: str, name: str) -> float:
        return self.median(case, driver, name) - self.median(case, FLOOR, name)

    def rows(self) -> list[Json]:
        return [
            {
                "case": case,
                "clusters": len(shapes_of(self.fleet)),
                "driver": driver,
                "requests": round(self.median(case, driver, "requests")),
                "cpu_s": round(self.median(case, driver, "cpu_s"), 4),
                "wall_s": round(self.median(case, driver, "wall_s"), 4),
                "rss_mib": round(max(self.values(case, driver, "rss_mib")), 1),
            }
            for case in ROUNDS + REQUESTS
            for driver in self.samples.get(case, {})
        ]


def method(packages: Iterable[str] = ()) -> str:
    """Name the command and the machine."""
    arguments = [Path(each).name if "/" in each else each for each in sys.argv[1:]]
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    software = [f"Python {platform.python_version()}", f"Magnum {metadata.version('magnum')}"]
    return (
        f"`{shlex.join(['tools/bench', *arguments])}` on {os.cpu_count()} cores"
        f" ({(models or [platform.machine()])[0]}) with {psutil.virtual_memory().total >> 30} GiB,"
        f" at a load average of {os.getloadavg()[0]:.1f};"
        f" {', '.join([*software, *packages]).replace('==', ' ')}."
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def tables(runs: Sequence[Run]) -> str:
    return f"{_ratios(runs)}\n\n{_details(runs)}"


def publish(runs: Sequence[Run]) -> None:
    """Replace these fleets' results. Those of other fleets stay."""
    earlier = [Run(**each) for each in json.loads(RESULTS.read_text())] if RESULTS.exists() else []
    latest = {run.fleet: run for run in [*earlier, *runs]}
    merged = sorted(latest.values(), key=lambda run: (len(run.fleet), run.fleet))
    RESULTS.write_text("[\n" + ",\n".join(json.dumps(asdict(run)) for run in merged) + "\n]\n")
    publish_section("ratios", _ratios(merged))
    publish_section("details", _details(merged))


def publish_section(name: str, text: str) -> None:
    begin, end = f"<!-- begin {name}: written by tools/bench --publish -->", f"<!-- end {name} -->"
    head, rest = PAGE.read_text().split(begin)
    PAGE.write_text(f"{head}{begin}\n{text}\n{end}{rest.split(end)[1]}")


def _ratios(runs: Sequence[Run]) -> str:
    rounds, requests = [], []
    for run in runs:
        for case in ROUNDS + REQUESTS:
            drivers = run.samples.get(case, {})
            peers = [peer for peer in PEERS if peer in drivers]
            if not (peers and FLOOR in drivers and OURS in drivers):
                continue
            cells = [run.title, f"`{case}`"]
            if case in ROUNDS:
                total = run.median(case, OURS, "cpu_s") / run.median(case, FLOOR, "cpu_s")
                cells += _versus(run, case, peers, "requests", 1)
                cells += _versus(run, case, peers, "cpu_s", 1000)
                rounds.append([*cells, f"{total:.2f}x"])
            else:
                requests.append(cells + _versus(run, case, peers, "wall_s", 1000))
    sync = ["Requests: ours / peer", "Ratio", "CPU added, ms: ours / peer", "Ratio", "Ours / floor"]
    change = ["Time added, ms: ours / peer", "Ratio"]
    return "\n\n".join(
        [table(["Fleet", "Case", *sync], rounds), table(["Fleet", "Case", *change], requests)]
    )


def _versus(run: Run, case: str, peers: Sequence[str], name: str, scale: int) -> list[str]:
    ours = run.above_floor(case, OURS, name) * scale
    best = min(run.above_floor(case, peer, name) for peer in peers) * scale
    ratio = f"{best / ours:.1f}x" if ours > 0 else "none added"
    return [f"{ours:,.0f} / {best:,.0f}", ratio]


def _details(runs: Sequence[Run]) -> str:
    header = ["Case", "Driver", "Runs", "Kubernetes", "Cloud", "SQL (writes)"]
    header += ["CPU, s", "Wall, s", "Peak MiB"]
    sections = []
    for run in runs:
        rows = [
            _detail(run, case, driver)
            for case in (*ROUNDS, *REQUESTS, *OTHERS, "audit")
            for driver in run.samples.get(case, {})
        ]
        sections += [f"### {run.title}", run.method, table(header, rows)]
    return "\n\n".join(sections)


def _detail(run: Run, case: str, driver: str) -> list[str]:
    def count(name: str) -> str:
        values = run.values(case, driver, name)
        return f"{median(values):,.0f}" if values else ""

    def seconds(name: str) -> str:
        values = run.values(case, driver, name)
        spread = f" ({min(values):.3g}-{max(values):.3g})" if len(values) > 1 else ""
        return f"{median(values):.3g}{spread}"

    cells = [f"`{case}`", driver, str(len(run.samples[case][driver]))]
    if run.values(case, driver, "round_s"):
        # The counters cannot tell the resize from the round.
        wall = f"{seconds('wall_s')} in a round of {seconds('round_s')}"
        return [*cells, "", "", "", "", wall, count("rss_mib")]
    sql = count("sql") and f"{count('sql')} ({count('sql_writes')})"
    cells += [count("requests"), count("cloud"), sql, seconds("cpu_s"), seconds("wall_s")]
    return [*cells, count("rss_mib")]
