"""Plain JSON requests to the management cluster."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kubernetes
import urllib3

Json = dict[str, Any]

TIMEOUT_SECONDS = 60
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
MANAGER = "sandbox-controllers"

Unreachable = urllib3.exceptions.HTTPError


class ApiError(Exception):
    """The API server said no."""

    def __init__(self, status: Json) -> None:
        super().__init__(status["message"])
        self.code: int = status["code"]


class Api:
    def __init__(self, kubeconfig: Path) -> None:
        config: Any = kubernetes.client.Configuration()
        load: Any = kubernetes.config.load_kube_config
        load(str(kubeconfig), client_configuration=config)
        self._host = config.host
        self._headers = {"User-Agent": MANAGER} | {
            setting["key"]: setting["value"] for setting in config.auth_settings().values()
        }
        self._pool = urllib3.PoolManager(
            maxsize=64,
            retries=False,
            ca_certs=config.ssl_ca_cert,
            cert_file=config.cert_file,
            key_file=config.key_file,
        )

    def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        media: str = "application/json",
        dry_run: bool = False,
    ) -> Json:
        """Send one request. Unknown fields in a write are errors, and never pruned."""
        if method in ("POST", "PUT", "PATCH"):
            path += f"?fieldValidation=Strict&fieldManager={MANAGER}"
            path += "&force=true" if media == APPLY_PATCH else ""
            path += "&dryRun=All" if dry_run else ""
        response = self._pool.request(
            method,
            self._host + path,
            body=None if body is None else json.dumps(body),
            headers=self._headers | {"Content-Type": media},
            timeout=TIMEOUT_SECONDS,
        )
        _raise_for_status(response)
        answer: Json = json.loads(response.data)
        return answer

    def watch(self, path: str, since: str) -> Iterator[Json]:
        """Yield the events after a resource version, until the server closes the stream."""
        response = self._pool.request(
            "GET",
            f"{self._host}{path}?watch=true&resourceVersion={since}",
            headers=self._headers,
            timeout=urllib3.Timeout(connect=TIMEOUT_SECONDS, read=None),
            preload_content=False,
        )
        try:
            _raise_for_status(response)
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"])
                yield event
        finally:
            response.close()


def _raise_for_status(response: urllib3.BaseHTTPResponse) -> None:
    if response.status < 400:
        return
    if response.headers.get("Content-Type") == "application/json":
        raise ApiError(json.loads(response.data))
    raise ApiError({"code": response.status, "message": response.data.decode()})
