"""A cache of the management cluster, fed by watches and by the answers to our own writes."""

import logging
import threading
import time
from collections.abc import Callable

from magnum_capi_driver.sandbox.controllers.api import Api, ApiError, Json, Unreachable
from magnum_capi_driver.sandbox.controllers.kinds import KINDS, Kind
from magnum_capi_driver.sandbox.controllers.objects import (
    cluster_name,
    labels,
    name,
    namespace,
    uid,
)

LOG = logging.getLogger(__name__)

# Objects that are reconciled together and by one thread: all of a cluster's, or else a single one.
Lane = tuple[str, str]
# A question that the cache answers from an index. It starts with a kind.
Topic = tuple[str, ...]


def lane_of(obj: Json) -> Lane:
    return namespace(obj), cluster_name(obj) or f"{obj['kind']}/{name(obj)}"


def _topics(obj: Json | None) -> set[Topic]:
    if obj is None:
        return set()
    everything = (obj["kind"], namespace(obj))
    return {
        everything,
        (*everything, "name", name(obj)),
        (obj["kind"], "lane", *lane_of(obj)),
        *((*everything, "label", *pair) for pair in labels(obj).items()),
    }


def _revision(obj: Json) -> int:
    return int(obj["metadata"]["resourceVersion"])


class Store:
    """Cached objects are shared between threads: nobody may change one."""

    def __init__(self, api: Api, wake: Callable[[Lane], None]) -> None:
        self.api = api
        self._wake = wake
        self._lock = threading.RLock()
        self._objects: dict[str, dict[tuple[str, str], Json]] = {kind: {} for kind in KINDS}
        self._index: dict[Topic, dict[str, Json]] = {}
        self._readers: dict[Topic, set[Lane]] = {}
        # A watch lags behind our writes, and must not bring back what we saw go.
        self._gone: set[str] = set()

    def find(self, topic: Topic, reader: Lane | None = None) -> list[Json]:
        """Answer a question. The reader is woken when the answer next changes."""
        with self._lock:
            if reader:
                self._readers.setdefault(topic, set()).add(reader)
            return list(self._index.get(topic, {}).values())

    def put(self, obj: Json) -> None:
        obj["metadata"].pop("managedFields", None)
        with self._lock:
            old = self._objects[obj["kind"]].get((namespace(obj), name(obj)))
            if uid(obj) not in self._gone and (old is None or _revision(old) < _revision(obj)):
                self._objects[obj["kind"]][namespace(obj), name(obj)] = obj
                self._reindex(name(obj), old, obj)

    def drop(self, obj: Json) -> None:
        with self._lock:
            self._gone.add(uid(obj))
            old = self._objects[obj["kind"]].get((namespace(obj), name(obj)))
            if old and uid(old) == uid(obj):
                del self._objects[obj["kind"]][namespace(obj), name(obj)]
                self._reindex(name(obj), old, None)

    def refresh(self, kind: Kind) -> str:
        """List a kind, and return the resource version to watch from."""
        listing = self.api.request("GET", kind.path())
        listed = {uid(item) for item in listing["items"]}
        with self._lock:
            for old in list(self._objects[kind.name].values()):
                if uid(old) not in listed and _revision(old) <= _revision(listing):
                    self.drop(old)
            for item in listing["items"]:
                self.put(item | {"kind": kind.name, "apiVersion": kind.api_version})
        return str(_revision(listing))

    def follow(self, kind: Kind, may_request: threading.Event) -> None:
        """Keep one kind up to date, for ever."""
        while may_request.wait():
            try:
                for event in self.api.watch(kind.path(), self.refresh(kind)):
                    (self.drop if event["type"] == "DELETED" else self.put)(event["object"])
            except (ApiError, Unreachable) as error:
                LOG.debug("Cannot watch %s: %s", kind.plural, error)
            time.sleep(1)

    def _reindex(self, key: str, old: Json | None, obj: Json | None) -> None:
        before, after = _topics(old), _topics(obj)
        for topic in before - after:
            del self._index[topic][key]
            if not self._index[topic]:
                del self._index[topic]
        if obj:
            for topic in after:
                self._index.setdefault(topic, {})[key] = obj
        lanes = {lane_of(version) for version in (old, obj) if version}
        for lane in lanes.union(*(self._readers.pop(topic, ()) for topic in before | after)):
            self._wake(lane)
