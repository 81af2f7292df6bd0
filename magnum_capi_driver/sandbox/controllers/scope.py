"""What a controller may do during one pass over a lane: read the cache, and write what differs."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from magnum_capi_driver.sandbox.controllers import conditions, objects
from magnum_capi_driver.sandbox.controllers.api import APPLY_PATCH, MERGE_PATCH, Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.controllers.objects import dig, name, namespace
from magnum_capi_driver.sandbox.controllers.store import Lane, Store

LOG = logging.getLogger(__name__)

# The prefix of the few annotations in which the stand-in keeps what upstream knows by other means.
OWN = "sandbox.cluster.x-k8s.io"
APPLIED = f"{OWN}/applied"


class Wait(Exception):
    """Nothing can be done for this object yet."""


class Retry(Exception):
    """Something outside failed, and may work later."""


class Scope:
    def __init__(self, store: Store, lane: Lane, allowance: float) -> None:
        self.store = store
        self.lane = lane
        self.transitions: list[str] = []
        self.withheld = False
        self.delay = math.inf
        self._allowance = allowance

    @contextlib.contextmanager
    def transition(self, verb: str, obj: Json) -> Iterator[None]:
        """Guard a change that `step` counts. One that fails does not count."""
        if len(self.transitions) >= self._allowance:
            self.withheld = True
            raise Wait
        yield
        self.transitions.append(f"{verb} {objects.title(obj)}")
        LOG.info("%s", self.transitions[-1])

    def again_in(self, seconds: float) -> None:
        self.delay = min(self.delay, seconds)

    def get(self, kind: str, called: str | None, inside: str | None = None) -> Json | None:
        topic = (kind, inside or self.lane[0], "name", called or "")
        return next(iter(self.store.find(topic, self.lane)), None)

    def follow(self, obj: Json, path: str) -> Json | None:
        """The object that a reference names."""
        reference = dig(obj, path)
        return self.get(reference["kind"], reference["name"]) if reference else None

    def owner(self, obj: Json, *kinds: str) -> Json | None:
        found = (self.get(o["kind"], o["name"]) for o in objects.owners(obj) if o["kind"] in kinds)
        return next(found, None)

    def members(self, kind: str) -> list[Json]:
        """This lane's objects of one kind, oldest first."""
        found = self.store.find((kind, "lane", *self.lane))
        return sorted(found, key=lambda obj: obj["metadata"]["creationTimestamp"])

    def select(self, kind: str, selector: Json) -> list[Json]:
        pair = next(iter(selector.get("matchLabels", {}).items()), None)
        topic = (kind, self.lane[0], *(("label", *pair) if pair else ()))
        return [obj for obj in self.store.find(topic, self.lane) if objects.selects(selector, obj)]

    def cluster(self) -> Json:
        """This lane's Cluster. Without one, or while it is paused, controllers do nothing."""
        cluster = self.get("Cluster", self.lane[1])
        if cluster is None or dig(cluster, "spec.paused"):
            raise Wait
        return cluster

    def create(self, obj: Json) -> Json:
        path = KINDS[obj["kind"]].path(namespace(obj))
        return self._keep(self.store.api.request("POST", path, obj))

    def differs(self, wanted: Json) -> bool:
        return not objects.covers(self._current(wanted), _stamped(wanted))

    def apply(self, wanted: Json, dry_run: bool = False, read: Json | None = None) -> Json:
        """Server-side apply, so that a field which is no longer wanted goes away.

        `read` is the version from which `wanted` has copied a value that others may change.
        """
        current = self._current(wanted)
        if current and not self.differs(wanted):
            return current
        body = _stamped(wanted)
        if current:
            body["metadata"]["resourceVersion"] = (read or current)["metadata"]["resourceVersion"]
        answer = self.store.api.request("PATCH", path_of(wanted), body, APPLY_PATCH, dry_run)
        return answer if dry_run else self._keep(answer)

    def update(self, obj: Json, changes: Json) -> Json:
        """Lay changes over an object. A list is replaced whole, if nobody wrote since."""
        current = self._current(obj) or obj
        patch = objects.merge_patch(current, objects.overlay(current, changes))
        if not patch:
            return current
        if any(isinstance(value, list) for part in patch.values() for value in part.values()):
            patch.setdefault("metadata", {})["resourceVersion"] = obj["metadata"]["resourceVersion"]
        return self._keep(self.store.api.request("PATCH", path_of(obj), patch, MERGE_PATCH))

    def report(self, obj: Json, changes: Iterable[Condition] = (), **fields: Any) -> None:
        """Set conditions and status fields that were worked out from this version of an object."""
        current = self._current(obj)
        if current is None:
            return
        status = current.get("status", {})
        fields["conditions"] = conditions.merged(current, obj, changes) or None
        if patch := objects.merge_patch(status, status | fields):
            path = f"{path_of(obj)}/status"
            self._keep(self.store.api.request("PATCH", path, {"status": patch}, MERGE_PATCH))

    def delete(self, obj: Json) -> None:
        if objects.deleting(obj):
            return
        options = {"preconditions": {"uid": objects.uid(obj)}}
        answer = self.store.api.request("DELETE", path_of(obj), options)
        if dig(answer, "metadata.finalizers"):
            self._keep(answer)
        else:
            self.store.drop(obj)

    def hold(self, obj: Json, finalizer: str) -> Json:
        held = dig(obj, "metadata.finalizers", [])
        if finalizer in held or objects.deleting(obj):
            return obj
        return self.update(obj, {"metadata": {"finalizers": [*held, finalizer]}})

    def release(self, obj: Json, finalizer: str) -> None:
        obj = self._current(obj) or obj
        if finalizer in (held := dig(obj, "metadata.finalizers", [])):
            self.update(obj, {"metadata": {"finalizers": [f for f in held if f != finalizer]}})

    def adopt(self, obj: Json, owner: Json, controller: bool = False) -> Json:
        references = objects.owners(obj)
        if any(reference["uid"] == objects.uid(owner) for reference in references):
            return obj
        references.append(objects.owner_reference(owner, controller))
        return self.update(obj, {"metadata": {"ownerReferences": references}})

    def _current(self, obj: Json) -> Json | None:
        return self.get(obj["kind"], name(obj), namespace(obj))

    def _keep(self, answer: Json) -> Json:
        gone = objects.deleting(answer) and not dig(answer, "metadata.finalizers")
        (self.store.drop if gone else self.store.put)(answer)
        return answer


Controller = tuple[str, Callable[[Scope, Json], None]]


def path_of(obj: Json) -> str:
    return f"{KINDS[obj['kind']].path(namespace(obj))}/{name(obj)}"


def _stamped(wanted: Json) -> Json:
    """Add a digest, which shows that a field was dropped. An autoscaler may change replicas."""
    stamp = objects.digest(objects.overlay(wanted, {"spec": {"replicas": None}}))
    return objects.overlay(wanted, {"metadata": {"annotations": {APPLIED: stamp}}})
