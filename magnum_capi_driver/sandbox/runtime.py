"""Starts the parts of the sandbox, each as soon as those that it needs are up."""

import json
import os
import shlex
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from magnum_capi_driver.sandbox import control
from magnum_capi_driver.sandbox.controllers.crds import install_crds
from magnum_capi_driver.sandbox.databases import DATABASES
from magnum_capi_driver.sandbox.identity import Keystone
from magnum_capi_driver.sandbox.magnum import Magnum
from magnum_capi_driver.sandbox.management import ManagementCluster
from magnum_capi_driver.sandbox.processes import (
    Command,
    Processes,
    clean_environment,
    script,
    tail,
)
from magnum_capi_driver.sandbox.rabbitmq import RabbitMQ
from magnum_capi_driver.sandbox.stand_ins import Cloud, Controllers


@dataclass(frozen=True)
class Options:
    """The options of `magnum-capi-sandbox run`."""

    crds: Path | None = None
    conductors: int = 1
    config: Path | None = None
    database: str = "sqlite"
    controllers: bool = True


class Sandbox:
    """A context manager: everything is ready on entry, and gone on exit."""

    def __init__(self, options: Options) -> None:
        self._options = options

    def __enter__(self) -> "Sandbox":
        with ExitStack() as stack:
            # The pool closes last: killing the processes is what ends its threads' waiting.
            pool = stack.enter_context(ThreadPoolExecutor(max_workers=16))
            self.processes = stack.enter_context(Processes())
            self.folder = self.processes.folder
            self._configure()
            self._start(pool)
            control.serve(self.processes, self._actions())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()

    def run(self, command: Command) -> int:
        """Run a command inside, and return its exit code as a shell would."""
        code = self.processes.spawn("command", command, env=self.environment).wait()
        return code if code >= 0 else 128 - code

    def log_tails(self) -> str:
        patterns = ("magnum-api.log", "conductor-*.log", "controllers.log", "cloud.log")
        logs = self.folder / "logs"
        return "\n".join(tail(log) for pattern in patterns for log in sorted(logs.glob(pattern)))

    def _configure(self) -> None:
        options, processes = self._options, self.processes
        self.kubernetes = ManagementCluster(processes)
        self.rabbitmq = RabbitMQ(processes)
        self.keystone = Keystone(processes)
        self.database = DATABASES[options.database](processes)
        self.cloud = Cloud(processes)
        self.controllers = Controllers(processes)
        self.magnum = Magnum(processes, self.rabbitmq, options.conductors)
        self.magnum.configure(
            self.keystone, self.database.url, self.kubernetes.driver_kubeconfig, options.config
        )
        urls = {
            "cloud": self.cloud.url,
            "keystone": self.keystone.url,
            "kubernetes": self.kubernetes.url,
            "magnum": self.magnum.url,
        }
        if options.controllers:
            urls["controllers"] = self.controllers.url
        processes.write("urls.json", json.dumps(urls, indent=2))
        path = [str(script("python").parent), str(self.kubernetes.bin), os.environ["PATH"]]
        variables = {
            control.FOLDER_VARIABLE: str(self.folder),
            "KUBECACHEDIR": str(self.kubernetes.cache),
            "KUBECONFIG": str(self.kubernetes.admin_kubeconfig),
            "MAGNUM_CONFIG_FILE": str(self.magnum.config),
            "OS_CLIENT_CONFIG_FILE": str(self.keystone.write_clouds_yaml()),
            "OS_CLOUD": "demo",
            "PATH": os.pathsep.join(path),
            # `openstack coe cluster config` fails without it.
            "SHELL": os.environ.get("SHELL", "/bin/sh"),
        }
        self.environment = clean_environment() | variables
        # For a second terminal to source.
        exports = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        processes.write("env.sh", "".join(exports))

    def _start(self, pool: ThreadPoolExecutor) -> None:
        steps: list[Future[None]] = []

        def step(start: Callable[[], None], *after: Future[None]) -> Future[None]:
            def run() -> None:
                for needed in after:
                    needed.result()
                start()

            steps.append(pool.submit(run))
            return steps[-1]

        catalogue = [("container-infra", "magnum", self.magnum.url), *self.cloud.catalogue()]
        step(lambda: self.keystone.start(catalogue))
        step(lambda: self.cloud.start(self.keystone.url))
        kubernetes = step(self.kubernetes.start)
        crds = step(self._prepare_kubernetes, kubernetes)
        rabbitmq = step(self.rabbitmq.start)
        database = step(lambda: self.database.prepare_for_magnum(self.magnum.config))
        step(self.magnum.start_api, database)
        step(self.magnum.start_conductors, database, rabbitmq)
        if self._options.controllers:
            step(lambda: self.controllers.start(self.kubernetes.admin_kubeconfig), crds)
        for finished in as_completed(steps):
            finished.result()

    def _prepare_kubernetes(self) -> None:
        self.kubernetes.authorize_driver()
        if self._options.controllers or self._options.crds:
            install_crds(self.kubernetes.admin_kubeconfig, self._options.crds)

    def _actions(self) -> dict[str, Callable[[], object]]:
        actions: dict[str, Callable[[], object]] = {
            "conductors kill": self.magnum.kill_conductors,
            "conductors start": self.magnum.start_conductors,
            "kubernetes stop": self.kubernetes.stop_api,
            "kubernetes start": self.kubernetes.start_api,
            "magnum restart": self.magnum.restart,
        }
        if self._options.controllers:
            actions |= {
                "controllers pause": self.controllers.control.pause,
                "controllers resume": self.controllers.control.resume,
                "controllers step": self.controllers.control.step,
            }
        return actions
