"""What a label's declaration holds."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Generic, TypeVar

T_co = TypeVar("T_co", covariant=True)


class Effect(Enum):
    """What a new value does to an existing cluster."""

    ALL_NODES = "replaces all nodes"
    WORKERS = "replaces workers"
    CONTROL_PLANE = "replaces the control plane"
    IN_PLACE = "applies in place"
    FROZEN = "is refused"


@dataclass(frozen=True)
class Parser(Generic[T_co]):
    """Reads a label's text, and raises ValueError for text that is not `allowed`."""

    allowed: str  # completes "must be ..."; no dots, as the CLI cuts errors at the first
    convert: Callable[[str], T_co]

    def __call__(self, text: str) -> T_co:
        return self.convert(text.strip())


@dataclass(frozen=True, eq=False)
class Label(Generic[T_co]):
    name: str
    parse: Parser[T_co]
    default: T_co
    help: str
    effect: Effect
    per_group: bool = False  # whether a node group's value counts
    aliases: tuple[str, ...] = ()  # the name wins over these, and an earlier one over a later
    elsewhere: str = ""  # how magnum-cluster-api or magnum-capi-helm differ
    ignored_because: str = ""  # set for a label that is known, and only reported
