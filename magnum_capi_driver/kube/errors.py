"""What the API server's answers mean to the caller."""

import json
import re
from http import HTTPStatus

from oslo_utils import strutils

from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.kinds import Json, Kind

_MAX_MESSAGE = 1000
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s@]+@")
_DENIED_BY_ADMISSION = re.compile(r"denied (the )?request")


class Conflict(Exception):
    """The object is no longer as the caller read it."""


class AlreadyExists(Conflict):
    """Also raised if an earlier attempt of the same create landed and its answer was lost."""


class Rejected(Exception):
    """Validation or admission refused the object."""


class Absent(Exception):
    """The API server knows the kind, and has no such object."""


class NoNamespace(Unavailable):
    """An object cannot be created, because its namespace does not exist."""


class NotServed(Unavailable):
    """The API server does not know the kind, which says nothing about any object."""


class Expired(Unavailable):
    """The API server no longer has the history that a watch or the next page needs."""


class Transient(Unavailable):
    """Another attempt may succeed."""


def from_answer(code: int, body: bytes | str, kind: Kind) -> Exception:
    return from_status(code, _status(body), kind)


def from_status(code: int, status: Json, kind: Kind) -> Exception:
    message = _message(status, kind) or f"HTTP {code}"
    details = status.get("details") or {}
    match code:
        case HTTPStatus.NOT_FOUND if details.get("name") and details.get("kind") == kind.plural:
            return Absent(message)
        case HTTPStatus.NOT_FOUND if details.get("kind") == kinds.NAMESPACE.plural:
            return NoNamespace(f"The management cluster has no namespace {details.get('name')}")
        case HTTPStatus.NOT_FOUND:
            return NotServed(
                f"The management cluster does not serve {kind.name} in {kind.api_version}"
            )
        case HTTPStatus.CONFLICT:
            return (AlreadyExists if status.get("reason") == "AlreadyExists" else Conflict)(message)
        case HTTPStatus.GONE:
            return Expired(f"The management cluster's history of {kind.plural} has moved on")
        case 400 | 413 | 422 if status:
            return Rejected(message)
        case HTTPStatus.FORBIDDEN if _DENIED_BY_ADMISSION.search(status.get("message", "")):
            return Rejected(message)
        case HTTPStatus.FORBIDDEN:
            return Unavailable(f"The management cluster forbids the driver's request: {message}")
        case HTTPStatus.UNAUTHORIZED:
            return Transient("The management cluster does not accept the driver's credentials")
        case _ if code == HTTPStatus.TOO_MANY_REQUESTS or code >= 500:
            return Transient(f"The management cluster is failing or overloaded: {message}")
    return Unavailable(f"The management cluster gave an unexpected answer: {message}")


def _status(body: bytes | str) -> Json:
    """Return nothing for an answer that came from a proxy or a load balancer."""
    try:
        status = json.loads(body)
    except ValueError:
        return {}
    return status if isinstance(status, dict) and status.get("kind") == "Status" else {}


def _message(status: Json, kind: Kind) -> str:
    """The API server quotes the values that it rejects, and users can read our errors."""
    message = status.get("message", "")
    if kind == kinds.SECRET and status.get("reason") != "Forbidden":
        causes = (status.get("details") or {}).get("causes", [])
        fields = ", ".join(cause["field"] for cause in causes if "field" in cause)
        return f"{status.get('reason', '')} {fields}".strip()
    masked: str = strutils.mask_password(_URL_PASSWORD.sub("***@", message))
    return masked[:_MAX_MESSAGE]
