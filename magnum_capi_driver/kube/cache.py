"""What the management cluster holds, kept current by one list-and-watch for each kind.

Only the part that `reduce` returns is kept of an object. A reader gets an answer only while every
watch is known to be alive.
"""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from oslo_log import log

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import client, connection, errors
from magnum_capi_driver.kube.connection import JSON, Request
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.kinds import Json, Kind

LOG = log.getLogger(__name__)

T = TypeVar("T")

# A quiet kind gets no bookmarks, so the end of each watch is the API server's sign of life.
WATCH_SECONDS = 55
SILENCE_SECONDS = WATCH_SECONDS + 15
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 8.0
# How many request timeouts a reader waits for a list's next page. A large fleet has many.
_LIST_PATIENCE = 3
_FRUITLESS_WATCHES = 4


@dataclass(frozen=True)
class Source:
    kind: Kind
    selector: str = ""
    metadata_only: bool = False
    optional: bool = False  # if its CRD is not installed, there are no such objects


# Returns the key of the object's owner and the part to keep, or None to ignore the object.
Reduce = Callable[[Kind, Json], tuple[Hashable, Any] | None]
# A part for each object, by its namespace and name.
Parts = dict[tuple[str, str], Any]


class Cache(Generic[T]):
    def __init__(
        self, sources: Iterable[Source], reduce: Reduce, assemble: Callable[[list[Any]], T]
    ) -> None:
        self._assemble = assemble
        self._assembled: dict[Hashable, T] = {}
        self._lock = threading.Lock()
        self._mirrors = [_Mirror(s, reduce, self._lock, self._assembled) for s in sources]
        for mirror in self._mirrors:
            name = f"watch-{mirror.source.kind.plural}"
            threading.Thread(target=mirror.run, name=name, daemon=True).start()

    def get(self, key: Hashable) -> T:
        """Return the same object for as long as none of its parts changes."""
        for mirror in self._mirrors:
            mirror.require_current()
        with self._lock:
            if key in self._assembled:
                return self._assembled[key]
            parts = [part for mirror in self._mirrors for part in mirror.parts_of(key)]
            whole = self._assemble(parts)
            # Nothing would ever evict the answer for a cluster that is gone.
            if parts:
                self._assembled[key] = whole
            return whole

    def stop(self) -> None:
        """Each thread ends when it next hears from the API server."""
        for mirror in self._mirrors:
            mirror.stopped.set()


class _Mirror:
    def __init__(
        self, source: Source, reduce: Reduce, lock: threading.Lock, assembled: dict[Hashable, Any]
    ) -> None:
        self.source = source
        self.stopped = threading.Event()
        self._reduce, self._lock, self._assembled = reduce, lock, assembled
        self._parts: dict[Hashable, Parts] = {}
        self._owners: dict[tuple[str, str], Hashable] = {}
        self._current_until = 0.0
        # Clear during a list that should succeed, which readers therefore wait for.
        self._settled = threading.Event()
        self._pages = 0
        self._trouble = ""
        self._pid = os.getpid()

    def parts_of(self, key: Hashable) -> list[Any]:
        return [part for _, part in sorted(self._parts.get(key, {}).items())]

    def require_current(self) -> None:
        if time.monotonic() < self._current_until:
            return
        patience, pages = _LIST_PATIENCE * CONF.capi_topology.request_timeout, self._pages
        while not self._settled.wait(patience) and self._pages != pages:
            pages = self._pages
        if time.monotonic() >= self._current_until:
            raise Unavailable(self._trouble or "The management cluster does not answer")

    def run(self) -> None:
        pause = FIRST_PAUSE
        while self._running():
            started = time.monotonic()
            try:
                self._follow(self._list())
            except Exception as error:
                lasted = time.monotonic() - started > LONGEST_PAUSE
                if lasted and isinstance(error, errors.Expired):
                    self._settled.clear()
                    self._current_until = 0
                    continue
                pause = FIRST_PAUSE if lasted else min(2 * pause, LONGEST_PAUSE)
                self.stopped.wait(max(pause, self._fail(error)))

    def _running(self) -> bool:
        # A green thread can outlive a fork.
        return os.getpid() == self._pid and not self.stopped.is_set()

    def _fail(self, error: Exception) -> float:
        """Return the least time to wait before the next list."""
        if self.source.optional and isinstance(error, errors.NotServed):
            self._replace({})
            return WATCH_SECONDS
        self._current_until = 0
        expected = isinstance(error, Unavailable)
        trouble = str(error) if expected else f"Cannot read the {self.source.kind.plural}"
        if trouble != self._trouble:
            LOG.warning(
                "Lost sight of %s: %s", self.source.kind.plural, error, exc_info=not expected
            )
        self._trouble = trouble
        self._settled.set()
        return 0

    def _list(self) -> str:
        source, found = self.source, {}
        pages = client.connect().pages(source.kind, None, source.selector, source.metadata_only)
        for page in pages:
            self._pages += 1
            found.update({_name(obj): self._reduce(source.kind, obj) for obj in page["items"]})
        self._replace(found)
        return str(page["metadata"]["resourceVersion"])

    def _replace(self, found: dict[tuple[str, str], tuple[Hashable, Any] | None]) -> None:
        with self._lock:
            for name in self._owners.keys() | found.keys():
                self._store(name, found.get(name))
        self._heard()
        self._trouble = ""
        self._settled.set()

    def _follow(self, version: str) -> None:
        """Resume a watch that was closed. After any failure only a new list can be trusted."""
        source, fruitless = self.source, 0
        accept = client.metadata_type("PartialObjectMetadata") if source.metadata_only else JSON
        while self._running():
            query = {
                "watch": "true",
                "allowWatchBookmarks": "true",
                "labelSelector": source.selector,
                "resourceVersion": version,
                "timeoutSeconds": str(WATCH_SECONDS),
            }
            opened, asked = time.monotonic(), version
            request = Request("GET", source.kind, query=query, accept=accept)
            events = connection.stream(request, SILENCE_SECONDS)
            self._heard()
            for event in events:
                if not self._running():
                    return
                version = self._apply(event["type"], event["object"])
            # A burst makes the API server close a watch, at times before its first event.
            if version != asked or time.monotonic() - opened >= FIRST_PAUSE:
                fruitless = 0
            elif (fruitless := fruitless + 1) < _FRUITLESS_WATCHES:
                self.stopped.wait(FIRST_PAUSE)
            else:
                raise Unavailable("The management cluster closes the driver's watches at once")

    def _apply(self, change: str, obj: Json) -> str:
        kind = self.source.kind
        if change == "ERROR":
            raise errors.from_status(obj.get("code", 500), obj, kind)
        if change != "BOOKMARK":
            obj.update(apiVersion=kind.api_version, kind=kind.name)
            reduced = None if change == "DELETED" else self._reduce(kind, obj)
            with self._lock:
                self._store(_name(obj), reduced)
        self._heard()
        return str(obj["metadata"]["resourceVersion"])

    def _heard(self) -> None:
        self._current_until = time.monotonic() + SILENCE_SECONDS

    def _store(self, name: tuple[str, str], reduced: tuple[Hashable, Any] | None) -> None:
        if name in self._owners:
            owner = self._owners[name]
            if reduced == (owner, self._parts[owner][name]):
                return
            del self._owners[name], self._parts[owner][name]
            if not self._parts[owner]:
                del self._parts[owner]
            self._assembled.pop(owner, None)
        if reduced:
            owner, part = reduced
            self._owners[name] = owner
            self._parts.setdefault(owner, {})[name] = part
            self._assembled.pop(owner, None)


def _name(obj: Json) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
