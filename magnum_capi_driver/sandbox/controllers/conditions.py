"""Conditions, as Cluster API reads, sums up and stores them."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from magnum_capi_driver.sandbox.controllers import kinds
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.objects import dig, name, now

STATUSES = {True: "True", False: "False", None: "Unknown"}


class Condition(NamedTuple):
    type: str
    status: bool | None
    reason: str = ""
    message: str = ""


NOT_PAUSED = Condition("Paused", False, "NotPaused")


def stored(obj: Json | None, type_: str) -> Json:
    return next((c for c in dig(obj, "status.conditions", []) if c["type"] == type_), {})


def read(obj: Json | None, type_: str) -> Condition:
    found = stored(obj, type_)
    if not found:
        return Condition(type_, None, "NotYetReported", f"Condition {type_} not yet reported")
    status = {"True": True, "False": False}.get(found["status"])
    return Condition(type_, status, found.get("reason", ""), found.get("message", ""))


def is_true(obj: Json | None, type_: str) -> bool:
    return read(obj, type_).status is True


def flag(type_: str, status: bool | None, message: str = "", word: str = "") -> Condition:
    """A condition whose reason is a word, by default its type: Ready, NotReady or ReadyUnknown."""
    word = word or type_
    reason = {True: word, False: f"Not{word}", None: f"{word}Unknown"}[status]
    return Condition(type_, status, reason, message)


def mirror(type_: str, source: Json | None, source_type: str, fallback: Condition) -> Condition:
    if not stored(source, source_type):
        return fallback._replace(type=type_)
    found = read(source, source_type)
    return found._replace(type=type_, reason=found.reason or source_type)


def summary(type_: str, parts: Iterable[Condition], word: str = "") -> Condition:
    """True if all parts are. The message lists those that are not."""
    issues = [part for part in parts if not part.status]
    status = False if any(part.status is False for part in issues) else None if issues else True
    return flag(type_, status, "\n".join(_bullet(part) for part in issues), word)


def aggregate(type_: str, sources: Iterable[Json], source_type: str) -> Condition:
    """Sum up one condition of several objects."""
    parts = (read(s, source_type)._replace(type=f"{s['kind']} {name(s)}") for s in sources)
    return summary(type_, parts, source_type)


def _bullet(part: Condition) -> str:
    if part.message.startswith("* "):
        return f"* {part.type}:\n{textwrap.indent(part.message, '  ')}"
    return f"* {part.type}: {part.message or part.reason}"


def merged(current: Json, observed: Json, changes: Iterable[Condition]) -> list[Json]:
    """The conditions of `current` after changes that were worked out from `observed`."""
    result = {c["type"]: c for c in dig(current, "status.conditions", [])}
    for change in changes:
        old = result.get(change.type, {})
        status = STATUSES[change.status]
        entry: Json = {
            "type": change.type,
            "status": status,
            "reason": change.reason,
            "message": change.message,
            "lastTransitionTime": old["lastTransitionTime"]
            if old.get("status") == status
            else now(),
        }
        if kinds.KINDS[current["kind"]].group == kinds.INFRASTRUCTURE:
            # The OpenStack provider still has the older form: no generation, no empty fields.
            entry = {key: value for key, value in entry.items() if value}
        else:
            entry["observedGeneration"] = observed["metadata"]["generation"]
        result[change.type] = entry
    return list(result.values())
