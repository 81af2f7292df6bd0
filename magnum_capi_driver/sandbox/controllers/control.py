"""The client that pauses, steps and resumes the running controllers."""

from typing import Any

import urllib3

TIMEOUT_SECONDS = 120


class ControllersControl:
    def __init__(self, url: str) -> None:
        self._url = url

    def pause(self) -> None:
        """Return once nothing is in flight."""
        self._call("POST", "pause")

    def resume(self) -> None:
        self._call("POST", "resume")

    def step(self) -> str | None:
        """Pause, make one transition and describe it. None means that there was none to make."""
        transition: str | None = self._call("POST", "step")["transition"]
        return transition

    def releases(self) -> list[dict[str, str]]:
        """Every Helm install, upgrade and uninstall so far, oldest first."""
        return list(self._call("GET", "releases"))

    def _call(self, method: str, action: str) -> Any:
        response = urllib3.request(
            method, f"{self._url}/{action}", timeout=TIMEOUT_SECONDS, retries=False
        )
        if response.status != 200:
            raise RuntimeError(f"The controllers could not {action}: {response.data.decode()}")
        return response.json()
