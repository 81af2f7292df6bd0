"""Reading and writing objects, with timeouts and a bounded number of attempts."""

from __future__ import annotations

import builtins
import json
import math
from collections.abc import Iterator
from dataclasses import replace

import tenacity

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import connection, errors
from magnum_capi_driver.kube.connection import AGENT, JSON, Answer, Request
from magnum_capi_driver.model import fence, kinds
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.kinds import Json, Kind

ATTEMPTS = 4
PAGE_SIZE = 250
BACKOFF: tenacity.wait.wait_base = tenacity.wait_exponential_jitter(0.2, jitter=0.2)


def connect() -> Client:
    """Return a client. All in a process share its connections, which open on first use."""
    return Client()


class Client:
    def get(self, kind: Kind, namespace: str | None, name: str) -> Json | None:
        """Return None only if the API server says that this object is absent."""
        return _if_present(Request("GET", kind, namespace, name))

    def list(
        self, kind: Kind, namespace: str | None, selector: str = "", metadata_only: bool = False
    ) -> builtins.list[Json]:
        pages = self.pages(kind, namespace, selector, metadata_only)
        return [item for page in pages for item in page["items"]]

    def pages(
        self, kind: Kind, namespace: str | None, selector: str = "", metadata_only: bool = False
    ) -> Iterator[Json]:
        query = {"limit": str(PAGE_SIZE), "labelSelector": selector}
        accept = metadata_type("PartialObjectMetadataList") if metadata_only else JSON
        while True:
            page = decode(send(Request("GET", kind, namespace, query=query, accept=accept)))
            page["items"] = page.get("items") or []
            for item in page["items"]:
                # Lists of built-in kinds and of metadata do not say what their items are.
                item.update(apiVersion=kind.api_version, kind=kind.name)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query = {**query, "continue": token}

    def create(self, obj: Json, dry_run: bool = False) -> Json:
        return decode(send(replace(_write("POST", obj, dry_run), name=None)))

    def replace(self, obj: Json, dry_run: bool = False) -> Json:
        """Write the object if it still has the resourceVersion that it carries."""
        try:
            return decode(send(_write("PUT", obj, dry_run)))
        except errors.Absent as error:
            raise errors.Conflict(str(error)) from None

    def apply(self, obj: Json) -> Json:
        request = _write("PATCH", obj)
        query = {**request.query, "force": "true"}
        return decode(
            send(replace(request, query=query, content_type="application/apply-patch+yaml"))
        )

    def patch(self, kind: Kind, namespace: str | None, name: str, merge_patch: Json) -> Json | None:
        content_type = "application/merge-patch+json"
        return _if_present(
            Request("PATCH", kind, namespace, name, _write_options(), merge_patch, content_type)
        )

    def delete(
        self, kind: Kind, namespace: str | None, name: str, preconditions: Json | None = None
    ) -> bool:
        """Return whether the object was there."""
        options = {"propagationPolicy": "Background", "preconditions": preconditions or {}}
        return _if_present(Request("DELETE", kind, namespace, name, body=options)) is not None


def send(request: Request) -> Answer:
    """Every request can be repeated: a second create or replace fails with a Conflict."""

    def attempt() -> Answer:
        # A Lease has preconditions of its own, and one that is lost must not hinder a release.
        if request.method != "GET" and request.kind != kinds.LEASE:
            fence.check()
        return connection.send(request)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(errors.Transient),
        stop=tenacity.stop_after_attempt(ATTEMPTS)
        | tenacity.stop_after_delay(CONF.capi_topology.request_timeout),
        wait=BACKOFF,
        reraise=True,
    )(attempt)


def decode(answer: Answer) -> Json:
    try:
        obj: Json = json.loads(answer.body)
    except ValueError:
        raise Unavailable("The management cluster's answer is not JSON") from None
    return obj


def metadata_type(name: str) -> str:
    return f"{JSON};as={name};g=meta.k8s.io;v=v1"


def _if_present(request: Request) -> Json | None:
    if not request.name:
        raise ValueError(f"A request for one {request.kind.name} needs a name")
    try:
        return decode(send(request))
    except (errors.Absent, errors.NoNamespace):
        return None


def _write(method: str, obj: Json, dry_run: bool = False) -> Request:
    metadata = obj["metadata"]
    query = {**_write_options(), **({"dryRun": "All"} if dry_run else {})}
    kind = kinds.BY_NAME[obj["kind"]]
    return Request(method, kind, metadata.get("namespace"), metadata.get("name"), query, obj)


def _write_options() -> dict[str, str]:
    # With the timeout, the API server abandons a write that we have given up on.
    timeout = f"{math.ceil(CONF.capi_topology.request_timeout)}s"
    return {"fieldManager": AGENT, "fieldValidation": "Strict", "timeout": timeout}
