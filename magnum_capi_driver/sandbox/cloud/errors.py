"""A refusal, and the shape that each service gives it."""

from http import HTTPStatus
from typing import Any

FAULT_NAMES = {
    400: "badRequest",
    403: "forbidden",
    404: "itemNotFound",
    409: "conflictingRequest",
    413: "overLimit",
    429: "overLimit",
    503: "serviceUnavailable",
}


class Refusal(Exception):
    def __init__(self, status: int, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.title = HTTPStatus(status).phrase
        self.kind = kind or "HTTP" + self.title.replace(" ", "")


def keystone(error: Refusal) -> dict[str, Any]:
    return {"error": {"code": error.status, "title": error.title, "message": error.message}}


def glance(error: Refusal) -> dict[str, Any]:
    return {"code": f"{error.status} {error.title}", "title": error.title, "message": error.message}


def nova(error: Refusal) -> dict[str, Any]:
    """Cinder and Manila inherited this shape."""
    name = FAULT_NAMES.get(error.status, "computeFault")
    return {name: {"code": error.status, "message": error.message}}


def neutron(error: Refusal) -> dict[str, Any]:
    return {"NeutronError": {"type": error.kind, "message": error.message, "detail": ""}}


def octavia(error: Refusal) -> dict[str, Any]:
    side = "Client" if error.status < 500 else "Server"
    return {"faultcode": side, "faultstring": error.message, "debuginfo": None}
