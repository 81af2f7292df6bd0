"""The API server's rules for versions, conflicts and deletion, behind the driver's real client."""

import email.utils
import json

from magnum_capi_driver.kube.connection import Answer
from magnum_capi_driver.model import kinds
from tests.simulation.scheduler import SCHEDULER, stamp


class Failure(Exception):
    pass


class ApiServer:
    """A stored object is never changed, so a shallow copy is a snapshot. It has one namespace."""

    def __init__(self, other=None):
        self.objects = {kind: dict(found) for kind, found in other.objects.items()} if other else {}
        self.version = other.version if other else 0
        self.on_change = lambda kind, old, new: None

    def of(self, kind):
        return self.objects.setdefault(kind.name, {})

    def put(self, kind, obj):
        old = self.of(kind).get(obj["metadata"]["name"])
        if obj == old:
            return old
        self.version += 1
        known = old["metadata"] if old else {"uid": str(self.version), "creationTimestamp": stamp()}
        changed = not old or old.get("spec") != obj.get("spec")
        metadata = obj["metadata"] | {
            **{key: known[key] for key in _SERVERS_OWN if key in known},
            "resourceVersion": str(self.version),
            "generation": known.get("generation", 0) + changed,
        }
        if kind == kinds.LEASE:
            metadata["managedFields"] = [{"time": stamp()}]
        new = self.of(kind)[metadata["name"]] = obj | {"metadata": metadata}
        self.on_change(kind, old, new)
        return new

    def remove(self, kind, name):
        self.version += 1
        self.on_change(kind, self.of(kind).pop(name), None)

    def send(self, request):
        try:
            code, body = 200, getattr(self, f"_{request.method.lower()}")(request)
        except Failure as failure:
            code, reason = failure.args
            details = {"name": request.name, "kind": request.kind.plural}
            body = {"kind": "Status", "reason": reason, "message": reason, "details": details}
        return Answer(code, json.dumps(body), email.utils.formatdate(SCHEDULER.now, usegmt=True))

    def _get(self, request):
        if request.name:
            return self._existing(request)
        terms = [term.partition("=") for term in request.query["labelSelector"].split(",") if term]
        items = [
            {"metadata": obj["metadata"]} if "PartialObject" in request.accept else obj
            for obj in self.of(request.kind).values()
            if _selected(obj["metadata"].get("labels", {}), terms)
        ]
        return {"metadata": {"resourceVersion": str(self.version)}, "items": items}

    def _post(self, request):
        if request.body["metadata"]["name"] in self.of(request.kind):
            raise Failure(409, "AlreadyExists")
        return self._write(request, request.body, {})

    def _put(self, request):
        version = request.body["metadata"]["resourceVersion"]
        old = self._existing(request, {"resourceVersion": version})
        return self._write(request, request.body, old)

    def _patch(self, request):
        if "apply" in request.content_type:
            return self._write(request, request.body, self.of(request.kind).get(request.name, {}))
        old = self._existing(request, request.body.get("metadata", {}))
        return self._write(request, _merged(old, request.body), old)

    def _delete(self, request):
        old = self._existing(request, request.body["preconditions"])
        if request.kind == kinds.CLUSTER:  # it has a finalizer
            return self.put(
                request.kind, _merged(old, {"metadata": {"deletionTimestamp": stamp()}})
            )
        self.remove(request.kind, request.name)
        return old

    def _write(self, request, obj, old):
        obj = json.loads(json.dumps(obj)) | {"status": old.get("status", {})}
        return obj if "dryRun" in request.query else self.put(request.kind, obj)

    def _existing(self, request, preconditions=None):
        if not (obj := self.of(request.kind).get(request.name)):
            raise Failure(404, "NotFound")
        for key in {"uid", "resourceVersion"} & set(preconditions or ()):
            if obj["metadata"][key] != preconditions[key]:
                raise Failure(409, "Conflict")
        return obj


_SERVERS_OWN = ("uid", "creationTimestamp", "deletionTimestamp")


def _selected(labels, terms):
    return all(key in labels and value in ("", labels[key]) for key, _, value in terms)


def _merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    new = old | {key: _merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in new.items() if value is not None}
