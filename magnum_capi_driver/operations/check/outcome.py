"""What one check has found."""

import enum
from collections.abc import Collection
from dataclasses import dataclass

_MAX_LISTED = 8


class Result(enum.Enum):
    SUCCESS = "success"
    SKIPPED = "skipped"
    WARNING = "warning"  # the driver works, but some request will not
    FAILURE = "failure"


@dataclass(frozen=True)
class Outcome:
    result: Result
    detail: str
    remedy: str = ""


def success(detail: str) -> Outcome:
    return Outcome(Result.SUCCESS, detail)


def warning(detail: str, remedy: str) -> Outcome:
    return Outcome(Result.WARNING, detail, remedy)


def failure(detail: str, remedy: str) -> Outcome:
    return Outcome(Result.FAILURE, detail, remedy)


def combined(problems: Collection[Outcome], otherwise: str) -> Outcome:
    """Report every problem at once, as the worst of them."""
    if not problems:
        return success(otherwise)
    return Outcome(
        max((problem.result for problem in problems), key=list(Result).index),
        "\n".join(problem.detail for problem in problems),
        "\n".join(dict.fromkeys(problem.remedy for problem in problems)),
    )


def listed(items: Collection[str]) -> str:
    more = len(items) - _MAX_LISTED
    return ", ".join(list(items)[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
