"""Who is calling, according to the real Keystone."""

import time
from dataclasses import dataclass

import requests

from .errors import Refusal

CACHE_SECONDS = 30


@dataclass(frozen=True)
class Caller:
    user_id: str = ""
    project_id: str = ""
    is_admin: bool = False


class Keystone:
    def __init__(self, auth_url: str) -> None:
        self._url = f"{auth_url.rstrip('/')}/auth/tokens?nocatalog"
        self._cache: dict[str, tuple[float, Caller]] = {}

    def validate(self, token: str) -> Caller:
        expiry, caller = self._cache.get(token, (0.0, Caller()))
        if expiry < time.monotonic():
            caller = self._ask(token)
            self._cache[token] = (time.monotonic() + CACHE_SECONDS, caller)
        return caller

    def _ask(self, token: str) -> Caller:
        # Any token may validate itself, so the cloud needs no service user.
        headers = {"X-Auth-Token": token, "X-Subject-Token": token}
        try:
            response = requests.get(self._url, headers=headers, timeout=60)
            if response.status_code in (401, 403, 404):
                raise Refusal(401, "The request you have made requires authentication.")
            response.raise_for_status()
        except requests.RequestException as error:
            raise Refusal(503, "The Keystone service is temporarily unavailable.") from error
        found = response.json()["token"]
        return Caller(
            user_id=found["user"]["id"],
            project_id=found.get("project", {}).get("id", ""),
            is_admin=any(role["name"] == "admin" for role in found.get("roles", [])),
        )
