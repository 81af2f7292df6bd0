"""Runs the two parts that are not real: the cloud and Cluster API's controllers."""

from pathlib import Path

import requests

from magnum_capi_driver.sandbox.cloud.catalogue import SERVICES
from magnum_capi_driver.sandbox.controllers.control import ControllersControl
from magnum_capi_driver.sandbox.processes import LOOPBACK, Processes, python_module


class Cloud:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._port = processes.port()
        self.url = f"http://{LOOPBACK}:{self._port}"

    def catalogue(self) -> list[tuple[str, str, str]]:
        return [(service.type, service.name, self.url + service.path) for service in SERVICES]

    def start(self, auth_url: str) -> None:
        command = python_module("cloud", f"--port={self._port}", f"--auth-url={auth_url}")
        self._processes.start("cloud", command)
        self._processes.wait_until(lambda: _answers(f"{self.url}/compute/"), "cloud")


class Controllers:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._port = processes.port()
        self.url = f"http://{LOOPBACK}:{self._port}"
        self.control = ControllersControl(self.url)

    def start(self, kubeconfig: Path) -> None:
        command = python_module("controllers", f"--port={self._port}", f"--kubeconfig={kubeconfig}")
        self._processes.start("controllers", command)
        self._processes.wait_until(lambda: _answers(f"{self.url}/ready"), "controllers")


def _answers(url: str) -> bool:
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.get(url, timeout=10).ok
        except requests.RequestException:
            return False
