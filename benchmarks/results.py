"""The samples of a run, and how they were taken."""

import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from statistics import median

import psutil

from benchmarks.drivers import ClusterApi, Driver, Helm, Noop, Ours
from benchmarks.fleet import LARGE, shapes_of
from magnum_capi_driver.sandbox.controllers.api import Json

ROUNDS = ("sync-cold", "sync-idle", "sync-busy")
REQUESTS = ("create", "upgrade", "resize")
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
