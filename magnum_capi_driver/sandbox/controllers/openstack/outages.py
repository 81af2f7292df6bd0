"""Hear of servers that stop. In life a kubelet falls silent; here the fake cloud tells us."""

import time
import urllib.parse
from collections.abc import Callable

import urllib3

from magnum_capi_driver.sandbox.controllers.api import Unreachable
from magnum_capi_driver.sandbox.controllers.manager import RETRY_SECONDS, in_background
from magnum_capi_driver.sandbox.controllers.store import Lane


class Outages:
    def __init__(self, wake: Callable[[Lane], None]) -> None:
        self._wake = wake
        self._lanes: dict[str, Lane] = {}
        self._clouds: dict[str, str] = {}
        self._stopped: set[str] = set()

    def is_watched(self, server_id: str) -> bool:
        return server_id in self._lanes

    def has_stopped(self, server_id: str) -> bool:
        return server_id in self._stopped

    def watch(self, endpoint: str, server_id: str, lane: Lane) -> None:
        self._lanes[server_id] = lane
        # Of several threads, only the one whose server got in starts the listener.
        if self._clouds.setdefault(endpoint, server_id) == server_id:
            in_background(self._listen, urllib.parse.urljoin(endpoint, "/control/outages"))

    def _listen(self, url: str) -> None:
        seen = 0
        while True:
            try:
                answer = urllib3.request("GET", f"{url}?after={seen}", timeout=None, retries=False)
                stopped = answer.json()
            except (Unreachable, ValueError):
                time.sleep(RETRY_SECONDS)
                continue
            seen += len(stopped)
            self._stopped.update(stopped)
            for server_id in stopped:
                if lane := self._lanes.get(server_id):
                    self._wake(lane)
