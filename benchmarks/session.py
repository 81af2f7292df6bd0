"""Starts a conductor with one driver, gives it commands, and adds what the servers counted."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import programs
from benchmarks.bed import Bed
from benchmarks.drivers import DRIVERS, Driver
from magnum_capi_driver.sandbox.controllers.api import Json

NAME = "conductor"


class Session:
    """A context manager around one conductor process."""

    def __init__(self, bed: Bed, driver: Driver) -> None:
        self._bed = bed
        processes = bed.processes
        credentials = json.dumps(bed.keystone.credentials("demo", "demo"))
        command = [
            programs.python_with(driver.requirements),
            "-m",
            "benchmarks.conductor",
            driver.entry_point,
            processes.write("demo.json", credentials),
            f"--config-file={bed.config}",
        ]
        with processes.log(NAME).open("w") as log:
            self._process = processes.spawn(
                NAME,
                command,
                env=environment(bed, driver),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def __enter__(self) -> "Session":
        self.call("log_in")
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._bed.processes.kill(NAME)

    def call(self, name: str, *arguments: object) -> Any:
        print(json.dumps([name, arguments]), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline() or '{"error": "it exited"}')
        if "error" in answer:
            raise self._bed.processes.failure(NAME, f"failed in {name}: {answer['error']}")
        return answer["result"]

    def measure(self, name: str, *arguments: object, after: Callable[[], None] = bool) -> Json:
        """Run a command. What the driver does about `after`, which comes first, counts too."""
        self.call("mark")
        before = self._served()
        after()
        used = self.call(name, *arguments)
        return dict(used | {key: count - before[key] for key, count in self._served().items()})

    def _served(self) -> dict[str, int]:
        return {"requests": self._bed.kubernetes_requests(), "cloud": self._bed.cloud_requests()}


def environment(bed: Bed, driver: Driver) -> dict[str, str]:
    """Inherit nothing: a proxy or a CA bundle would override the kubeconfig for some clients."""
    plugin = bed.processes.write(
        "plugins/noop-0.dist-info/entry_points.txt",
        "[magnum.drivers]\nnoop = benchmarks.conductor.noop:Driver\n",
    )
    plugin.with_name("METADATA").write_text("Name: noop\nVersion: 0\n")
    home = bed.processes.write("home/.keep", "").parent
    others = [other.entry_point for other in DRIVERS if other.name != driver.name]
    return {
        "HOME": str(home),
        "TMPDIR": str(home),
        "KUBECONFIG": str(bed.kubernetes.driver_kubeconfig),
        "PATH": os.pathsep.join([str(programs.helm().parent), os.defpath]),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), str(plugin.parents[1])]),
        "OS_DRIVERS__DISABLED_DRIVERS": ",".join(others),
        "OS_DRIVERS__DEFAULT_DRIVER": driver.entry_point,
        **driver.environment(bed),
    }
