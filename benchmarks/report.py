"""Turns runs into tables, and keeps the performance page in step with them."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median

from benchmarks.results import FLOOR, OURS, PEERS, REQUESTS, ROUNDS, Run

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parents[1] / "docs/performance.md"
OTHERS = ("create-poll", "upgrade-poll", "sync-storm", "resize-in-status", "resize-in-health")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return nothing for a table without rows."""
    body = list(rows)
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def tables(runs: Sequence[Run]) -> str:
    written = (write(runs) for write in (_rounds, _requests, _scale, _details))
    return "\n\n".join(filter(None, written))


def publish(runs: Sequence[Run]) -> None:
    """Replace these fleets' results. Those of other fleets stay."""
    earlier = [Run(**each) for each in json.loads(RESULTS.read_text())] if RESULTS.exists() else []
    latest = {run.fleet: run for run in [*earlier, *runs]}
    merged = sorted(latest.values(), key=lambda run: (len(run.fleet), run.fleet))
    RESULTS.write_text("[\n" + ",\n".join(json.dumps(asdict(run)) for run in merged) + "\n]\n")
    for write in (_rounds, _requests, _scale, _details):
        publish_section(write.__name__.lstrip("_"), write(merged))


def publish_section(name: str, text: str) -> None:
    begin, end = f"<!-- begin {name}: written by tools/bench --publish -->", f"<!-- end {name} -->"
    head, rest = PAGE.read_text().split(begin)
    PAGE.write_text(f"{head}{begin}\n{text}\n{end}{rest.split(end)[1]}")


def _rounds(runs: Sequence[Run]) -> str:
    rows = []
    for run, case in _compared(runs, ROUNDS):
        fewer, requests = _versus(run, case, "requests", 1)
        less, cpu = _versus(run, case, "cpu_s", 1000)
        total = run.median(case, OURS, "cpu_s") / run.median(case, FLOOR, "cpu_s")
        met = fewer >= 10 and less >= 5 and (total <= 1.3 or case != "sync-idle")
        verdict = "none" if case == "sync-cold" else _verdict(met)
        rows.append([run.title, f"`{case}`", *requests, *cpu, f"{total:.2f}x", verdict])
    header = ["Requests: ours / peer", "Ratio", "CPU added, ms: ours / peer", "Ratio"]
    return table(["Fleet", "Case", *header, "CPU: ours over floor", "Target"], rows)


def _requests(runs: Sequence[Run]) -> str:
    rows = []
    for run, case in _compared(runs, REQUESTS):
        sooner, wall = _versus(run, case, "wall_s", 1000)
        poll = f"{case}-poll"
        later = (
            f"{run.above_floor(poll, OURS, 'wall_s') * 1000:,.0f}" if poll in run.samples else ""
        )
        rows.append([run.title, f"`{case}`", *wall, _verdict(sooner >= 5), later])
    header = ["Time added, ms: ours / peer", "Ratio", "Target", "Our first poll adds, ms"]
    return table(["Fleet", "Case", *header], rows)


def _scale(runs: Sequence[Run]) -> str:
    fleets = [run for run in runs if {FLOOR, OURS} <= set(run.samples.get("resize-in-health", {}))]

    def pair(case: str, name: str, form: str = ".2f") -> list[str]:
        return [
            f"{run.median(case, OURS, name):{form}} ({run.median(case, FLOOR, name):{form}})"
            for run in fleets
        ]

    rows = [
        ["CPU of an idle round, s", *pair("sync-idle", "cpu_s")],
        ["Peak memory, MiB", *pair("sync-busy", "rss_mib", ".0f")],
        ["Status round, s (every 10 s)", *pair("resize-in-status", "round_s")],
        ["Health round, s (every 60 s)", *pair("resize-in-health", "round_s")],
        ["Resize during the status round, s", *pair("resize-in-status", "wall_s")],
        ["Resize during the health round, s", *pair("resize-in-health", "wall_s")],
        [
            "`magnum-capi-manage audit`, s",
            *(f"{run.median('audit', OURS, 'wall_s'):.1f}" for run in fleets),
        ],
    ]
    return table(["Ours (floor)", *(run.title for run in fleets)], rows if fleets else [])


def _compared(runs: Sequence[Run], cases: Sequence[str]) -> Iterator[tuple[Run, str]]:
    for run in runs:
        for case in cases:
            drivers = set(run.samples.get(case, {}))
            if {FLOOR, OURS} <= drivers and drivers.intersection(PEERS):
                yield run, case


def _versus(run: Run, case: str, name: str, scale: int) -> tuple[float, list[str]]:
    """Compare what we add to the floor with what the better peer adds."""
    ours = run.above_floor(case, OURS, name) * scale
    peers = set(run.samples[case]).intersection(PEERS)
    best = min(run.above_floor(case, peer, name) for peer in peers) * scale
    ratio = best / ours if ours > 0 else math.inf
    unmeasurable = "we send none" if name == "requests" else "ours is lost in the spread"
    return ratio, [f"{ours:,.0f} / {best:,.0f}", f"{ratio:.1f}x" if ours > 0 else unmeasurable]


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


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
