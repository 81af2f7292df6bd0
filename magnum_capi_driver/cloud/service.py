"""Calls to one OpenStack service: timeouts, retries, paging and errors."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

from keystoneauth1 import exceptions
from keystoneauth1.session import Session

from magnum_capi_driver.model import fence
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.kinds import Json

_TEMPORARY = (429, 502, 503, 504)


class Denied(Refusal):
    """The service understood a call and said no."""

    def __init__(self, service: str, status: int, message: str) -> None:
        self.status = status
        super().__init__(f"{service} refused a request with HTTP {status}: {message[:300]}")


def translate(service: str, error: exceptions.ClientException) -> Denied | Unavailable:
    if not isinstance(error, exceptions.HttpError):
        return Unavailable(f"{service} cannot be reached ({type(error).__name__})")
    status = error.http_status
    if status >= 500 or status in _TEMPORARY:
        return Unavailable(f"{service} answers with HTTP {status}")
    return Denied(service, status, _words(error))


def _words(error: exceptions.HttpError) -> str:
    """Nova, Cinder and Neutron wrap it in the error's name. Octavia has its own key."""
    with contextlib.suppress(ValueError, AttributeError, TypeError, KeyError):
        body = error.response.json()  # type: ignore[union-attr]
        return str(body.get("faultstring") or body.popitem()[1]["message"])
    return str(error.message)


@dataclass(frozen=True)
class Service:
    name: str
    url: str
    session: Session
    options: Mapping[str, Any]  # for each request: TLS and the microversion

    def get(self, path: str, **query: Any) -> Json:
        return self._call("GET", path, params=query)

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except Denied as error:
            if error.status != 404:
                raise
            return None

    def list(self, path: str, key: str, **query: Any) -> list[Json]:
        found = []
        while True:
            page = self.get(path, **query)
            found += page[key]
            links = {link["rel"]: link["href"] for link in page.get(f"{key}_links", ())}
            following = page.get("next") or links.get("next")
            if not following or not page[key]:
                return found
            # Behind a proxy the link's host is often wrong, so only its marker is used.
            query["marker"] = parse_qs(urlsplit(following).query)["marker"][0]

    def post(self, path: str, body: Json) -> Json:
        return self._call("POST", path, json=body)

    def put(self, path: str, body: Json) -> Json:
        return self._call("PUT", path, json=body)

    def delete(self, path: str, **query: Any) -> None:
        try:
            self._call("DELETE", path, params=query)
        except Denied as error:
            if error.status != 404:
                raise

    def _call(self, method: str, path: str, **arguments: Any) -> Json:
        if method != "GET":
            fence.check()
        retries = 0 if method == "POST" else 1
        try:
            response = self.session.request(
                f"{self.url}/{path}",
                method,
                connect_retries=retries,
                status_code_retries=retries,
                retriable_status_codes=list(_TEMPORARY),
                log=False,  # at debug level the bodies, and so new secrets, would be logged
                **self.options,
                **arguments,
            )
            return {} if method == "DELETE" else dict(response.json())
        except exceptions.ClientException as error:
            raise translate(self.name, error) from None
        except ValueError:
            raise Unavailable(f"{self.name}'s endpoint does not answer in JSON") from None
