"""Keeps a holder that has lost its lock from writing, however deep in a call it has stalled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CHECKS: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("fence", default=())


def check() -> None:
    """Raise if any lock that the caller holds is lost. Clients call this before each write."""
    for each in _CHECKS.get():
        each()


@contextmanager
def guarded_by(check_lock: Callable[[], None]) -> Iterator[None]:
    token = _CHECKS.set((*_CHECKS.get(), check_lock))
    try:
        yield
    finally:
        _CHECKS.reset(token)
