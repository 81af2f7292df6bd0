"""Reads Magnum's rows from inside a sandbox, and waits for them to change."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from keystoneauth1 import adapter, session
from keystoneauth1.identity import v3

from magnum_capi_driver.sandbox.processes import SandboxError

Json = dict[str, Any]
T = TypeVar("T")

TIMEOUT = 900


def log_in(cloud: str) -> session.Session:
    clouds = yaml.safe_load(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]
    return session.Session(v3.Password(**clouds[cloud]["auth"]), timeout=TIMEOUT)


def until(condition: Callable[[], T | None], describe: Callable[[], str]) -> T:
    """Return the condition's first true value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise SandboxError(f"Gave up after {TIMEOUT} s: {describe()}")
        time.sleep(1)
    return value


class Rows:
    def __init__(self, user: session.Session) -> None:
        # The newest microversion that every supported Magnum has.
        version = {"OpenStack-API-Version": "container-infra 1.11"}
        self.api = adapter.Adapter(user, service_type="container-infra", additional_headers=version)

    def cluster(self, uuid: str) -> Json:
        """Return the row. Magnum keeps none once a delete is complete, nor before a create."""
        # Magnum cannot show a row in the moments when it has no node groups, first and last.
        retries: Json = {"retriable_status_codes": [400, 500], "status_code_retries": 5}
        response = self.api.get(f"/clusters/{uuid}", raise_exc=False, **retries)
        if response.status_code == 404:
            return {"status": "DELETE_COMPLETE", "status_reason": "there is no such row"}
        response.raise_for_status()
        return dict(response.json())

    def nodegroup(self, uuid: str, name: str) -> Json:
        return dict(self.api.get(f"/clusters/{uuid}/nodegroups/{name}").json())

    def wait_for_status(self, uuid: str, status: str, *, through_failure: bool = False) -> Json:
        """Return the row once it has this status. A failed operation ends the wait at once."""

        def reached() -> Json | None:
            row = self.cluster(uuid) if through_failure else self._unless_failed(uuid, status)
            return row if row["status"] == status else None

        return until(reached, lambda: self._describe(self.cluster(uuid), status))

    def wait_for_size(self, uuid: str, size: int, nodegroup: str = "default-worker") -> Json:
        """Wait for a resize, which the cluster's status does not show at first."""

        def resized() -> bool:
            self._unless_failed(uuid, "UPDATE_COMPLETE")
            group = self.nodegroup(uuid, nodegroup)
            return bool(group["node_count"] == size and group["status"].endswith("_COMPLETE"))

        until(resized, lambda: self._describe(self.cluster(uuid), f"{size} in {nodegroup}"))
        return self.wait_for_status(uuid, "UPDATE_COMPLETE")

    def _unless_failed(self, uuid: str, wanted: str) -> Json:
        row = self.cluster(uuid)
        # A delete is cast, so an earlier operation's failure shows for a moment longer.
        fatal = "DELETE_FAILED" if wanted.startswith("DELETE") else "_FAILED"
        if row["status"] != wanted and row["status"].endswith(fatal):
            raise SandboxError(self._describe(row, wanted))
        return row

    @staticmethod
    def _describe(row: Json, wanted: str) -> str:
        return f"wanted {wanted}, but the cluster is {row['status']}: {row['status_reason']}"
