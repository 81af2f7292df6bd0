"""Records every state that a cluster's objects of one kind pass through."""

import threading

from magnum_capi_driver.sandbox.controllers.api import ApiError, Unreachable
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.rows import until


class Recorder:
    def __init__(self, objects, uuid, kind):
        cluster = objects.cluster(uuid)["metadata"]
        self._api = objects.api
        self._cluster = cluster["name"]
        self._path = KINDS[kind].path(cluster["namespace"])
        self._first, version = self._list()
        self._events = []
        self._error = None
        self._stopped = False
        threading.Thread(target=self._watch, args=(version,), daemon=True).start()

    def stop(self):
        self._stopped = True

    def events(self):
        """Return ("ADDED" | "MODIFIED" | "DELETED", object) for each change up to now."""

        def caught_up():
            present, _ = self._list()
            events = list(self._events)
            if _versions(self._replay(events)[-1]) == _versions(present):
                return (events,)
            if self._error:
                raise self._error
            return None

        return until(caught_up, lambda: f"the watch on {self._path} lags")[0]

    def names(self, event_type):
        """Return the names of the objects that were, say, ADDED, in order."""
        return [item["metadata"]["name"] for what, item in self.events() if what == event_type]

    def states(self):
        """Return the list of objects as it was at first, and after each change."""
        return self._replay(self.events())

    def _replay(self, events):
        current = {item["metadata"]["name"]: item for item in self._first}
        states = [self._first]
        for what, item in events:
            current[item["metadata"]["name"]] = item
            if what == "DELETED":
                del current[item["metadata"]["name"]]
            states.append(list(current.values()))
        return states

    def _list(self):
        listing = self._api.request("GET", self._path)
        items = [item for item in listing["items"] if self._belongs(item)]
        return items, listing["metadata"]["resourceVersion"]

    def _watch(self, version):
        try:
            for event in self._api.watch(self._path, version):
                if self._stopped:
                    return
                if event["type"] != "BOOKMARK" and self._belongs(event["object"]):
                    self._events.append((event["type"], event["object"]))
        except (ApiError, Unreachable) as error:
            self._error = error

    def _belongs(self, item):
        metadata = item["metadata"]
        owner = metadata.get("labels", {}).get("cluster.x-k8s.io/cluster-name", metadata["name"])
        return owner == self._cluster


def _versions(items):
    return {item["metadata"]["resourceVersion"] for item in items}
