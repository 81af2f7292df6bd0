"""Reading an object's fields and conditions, and making messages fit to show to its user."""

import re
import textwrap
from datetime import datetime
from functools import lru_cache
from typing import Any

from magnum_capi_driver.model.kinds import Json

MAX_MESSAGE = 240
_MAX_READ = 4000

_REWRITES = [
    (re.compile(pattern, re.DOTALL | re.IGNORECASE), replacement)
    for pattern, replacement in (
        # The OpenStack provider puts a whole HTTP exchange before the cloud's own sentence.
        (r'Expected HTTP response code .*?"(?:message|faultstring)": ?"((?:\\.|[^"])*)".*', r"\1"),
        # These differ at each retry, and each new reason is a write to Magnum's database.
        (r"\(?(?:Request-ID: )?req-[0-9a-f-]{36}\)?", ""),
        (r"(?:\(started|Last successful probe) at \d{4}-[\d:TZ+-]+\)?", ""),
        (r"\b(tcp|udp) \S+->", r"\1 "),
        # A webhook that refuses an object may quote it.
        (r"-----BEGIN.*", "***"),
        (r"://[^/\s]*@", "://***@"),
        (r"""(password|secret|token)(\\?["']?\s?[:=]\s?)\S+""", r"\1\2***"),
        (r"(?:^|\n)\s*\* ", " "),
        (r"[\x00-\x1f\x7f]", " "),
        (r" +(?=:)", ""),
    )
]


class Conditions:
    def __init__(self, obj: Json) -> None:
        listed = obj.get("status", {}).get("conditions") or ()
        self._by_type: dict[str, Json] = {condition["type"]: condition for condition in listed}

    def get(self, type_: str, field: str) -> object:
        return self._by_type.get(type_, {}).get(field)

    def true(self, type_: str) -> bool:
        return self.get(type_, "status") == "True"

    def false(self, type_: str) -> bool:
        return self.get(type_, "status") == "False"

    def reason(self, type_: str) -> str:
        return str(self.get(type_, "reason") or "")

    def message(self, type_: str) -> str:
        return tidy(str(self.get(type_, "message") or "")[:_MAX_READ])

    def complaint(self, type_: str, otherwise: str) -> str:
        """Return what a provider says of something that is not ready, or nothing once it is."""
        if self.true(type_):
            return ""
        message = self.message(type_)
        # This is Cluster API's filler for a provider that has nothing to say.
        return otherwise if not message or "status.initialization." in message else message

    def changed_at(self, type_: str) -> float:
        return seconds(str(self.get(type_, "lastTransitionTime") or ""))


def at(obj: Any, *path: str) -> Any:
    """Return a nested field, or None."""
    for key in path:
        if (obj := obj.get(key)) is None:
            break
    return obj


def seconds(timestamp: str | None) -> float:
    """Return seconds since the epoch, or 0 for no time."""
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp() if timestamp else 0


@lru_cache(maxsize=512)
def tidy(message: str) -> str:
    """Return one short line that holds no secret, and that a mere retry leaves the same."""
    for pattern, replacement in _REWRITES:
        message = pattern.sub(replacement, message)
    return textwrap.shorten(message, MAX_MESSAGE, placeholder=" ...")
