"""Values before and after, for people to read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Difference:
    subject: str  # "cluster", or a node group's name
    name: str
    before: str | None
    after: str | None
    kept_because: str | None = None  # set where the template would have changed the value


def between(subject: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Difference]:
    old, new = flatten(before), flatten(after)
    return [
        Difference(subject, name, old.get(name), new.get(name))
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def flatten(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the values that are set, with each label as one of its own."""
    flat = {name: value for name, value in values.items() if name != "labels"}
    flat |= {f"label {key}": value for key, value in values.get("labels", {}).items()}
    return {name: str(value) for name, value in flat.items() if value is not None}
