"""State that a forked worker must not share with its parent."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value that is made on first use, once in each process."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}
        # A fork can copy a lock while it is held, so each process has its own.
        self._locks: dict[int, threading.Lock] = {}

    def get(self) -> T:
        pid = os.getpid()
        value = self._values.get(pid)
        if value is None:
            with self._locks.setdefault(pid, threading.Lock()):
                value = self._values.get(pid)
                if value is None:
                    value = self._values[pid] = self._make()
        return value

    def forget(self) -> T | None:
        """Return the value, if there is one. The next use makes another."""
        return self._values.pop(os.getpid(), None)
