"""Independent requests, sent side by side."""

import contextvars
import threading
from collections.abc import Callable
from typing import Any

from oslo_context import context as oslo_context


def together(*calls: Callable[[], Any]) -> list[Any]:
    """Return the calls' results in order. All have ended before the first one's error is raised.

    The first call runs in the caller's thread. The others' are new each time: a pool would not
    survive a fork, and would let one cluster's slow requests hold up another's.
    """
    results: list[Any] = [None] * len(calls)
    failures: dict[int, BaseException] = {}
    request = oslo_context.get_current()

    def run(index: int) -> None:
        try:
            if request:
                request.update_store()  # for the request id in log lines
            results[index] = calls[index]()
        except BaseException as error:
            failures[index] = error

    # The context carries the lock that the client checks before it writes.
    threads = [
        threading.Thread(target=contextvars.copy_context().run, args=(run, index), daemon=True)
        for index in range(1, len(calls))
    ]
    for thread in threads:
        thread.start()
    if calls:
        run(0)
    for thread in threads:
        thread.join()
    if failures:
        raise failures[min(failures)]
    return results
