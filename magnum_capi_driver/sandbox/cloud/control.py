"""A test's handle on the fake cloud.

Every disturbance is limited to a server name prefix, a path or a project, so that tests can
share one cloud.
"""

from typing import Any
from urllib.parse import urljoin

import requests


class CloudControl:
    def __init__(self, url: str) -> None:
        """`url` is any endpoint of the cloud."""
        self._base = urljoin(url, "/control/")

    def hold_servers(self, prefix: str) -> str:
        """Keep new servers in BUILD until the returned rule is lifted."""
        return self._add_rule(action="hold", prefix=prefix)

    def fail_servers(self, prefix: str, message: str) -> str:
        """Put new servers in ERROR until the returned rule is lifted."""
        return self._add_rule(action="fail", prefix=prefix, message=message)

    def hold_load_balancer_deletions(self, prefix: str) -> str:
        """Keep deleted load balancers in PENDING_DELETE until the returned rule is lifted."""
        return self._add_rule(action="linger", prefix=prefix)

    def refuse(
        self,
        method: str,
        path: str,
        status: int,
        project_id: str | None = None,
        times: int | None = None,
    ) -> str:
        """Answer with `status` where the expression `path` is found in a call's path and query."""
        rule = {"method": method, "path": path, "status": status, "times": times}
        return self._add_rule(action="refuse", project_id=project_id, **rule)

    def lift(self, rule: str) -> None:
        self._call("DELETE", f"rules/{rule}")

    def kill_server(self, server_id: str) -> None:
        self._call("POST", f"servers/{server_id}/kill")

    def set_quota(self, project_id: str, **limits: int) -> None:
        self._call("PUT", f"quotas/{project_id}", json=limits)

    def inventory(self, project_id: str | None = None) -> dict[str, list[dict[str, Any]]]:
        return dict(self._call("GET", "inventory", params={"project_id": project_id}).json())

    def attachments(self, address: str) -> list[dict[str, str | None]]:
        """Each port and server that a floating IP has pointed at, oldest first."""
        return list(self._call("GET", f"attachments/{address}").json())

    def _add_rule(self, **rule: Any) -> str:
        return str(self._call("POST", "rules", json=rule).json()["id"])

    def _call(self, method: str, path: str, **arguments: Any) -> requests.Response:
        response = requests.request(method, self._base + path, timeout=60, **arguments)
        response.raise_for_status()
        return response

    def requests(self, project_id: str | None = None) -> list[dict[str, Any]]:
        """The calls answered so far, oldest first."""
        return list(self._call("GET", "requests", params={"project_id": project_id}).json())
