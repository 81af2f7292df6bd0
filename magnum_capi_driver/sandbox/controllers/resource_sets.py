"""ClusterResourceSets. There is no workload cluster, so the binding is all that is applied."""

import hashlib

from magnum_capi_driver.sandbox.controllers import objects
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import NOT_PAUSED, Condition, is_true
from magnum_capi_driver.sandbox.controllers.objects import deleting, dig, name, uid
from magnum_capi_driver.sandbox.controllers.scope import Controller, Scope

FINALIZER = "addons.cluster.x-k8s.io"
SECRET_TYPE = "addons.cluster.x-k8s.io/resource-set"
BINDING = "ClusterResourceSetBinding"
APPLIED = Condition("ResourcesApplied", True, "Applied")
ERROR = Condition(APPLIED.type, False, "InternalError", "Please check controller logs for errors")


def content_hash(source: Json) -> str:
    data = source.get("data", {})
    values = (
        objects.secret_value(source, key) if source["kind"] == "Secret" else data[key].encode()
        for key in sorted(data)
    )
    return f"sha256:{hashlib.sha256(b''.join(values)).hexdigest()}"


def reconcile(scope: Scope, resource_set: Json) -> None:
    selected = scope.select("Cluster", resource_set["spec"]["clusterSelector"])
    clusters = [cluster for cluster in selected if not deleting(cluster)]
    if deleting(resource_set):
        for cluster in clusters:
            _unbind(scope, resource_set, cluster)
        scope.release(resource_set, FINALIZER)
        return
    resource_set = scope.hold(resource_set, FINALIZER)
    results = [_apply(scope, resource_set, cluster) for cluster in clusters]
    generation = resource_set["metadata"]["generation"]
    scope.report(resource_set, [NOT_PAUSED, *results], observedGeneration=generation)


def _apply(scope: Scope, resource_set: Json, cluster: Json) -> Condition:
    sources = []
    for resource in resource_set["spec"].get("resources", []):
        source = scope.get(resource["kind"], resource["name"])
        if source and source["kind"] == "Secret" and source["type"] != SECRET_TYPE:
            message = f"Secret type of resource {name(source)} is not supported"
            return Condition(APPLIED.type, False, "WrongSecretType", message)
        # Upstream passes over a missing source, and still reports success.
        if source:
            sources.append(scope.adopt(source, resource_set))
    spec = {"clusterName": name(cluster)}
    binding = scope.get(BINDING, name(cluster)) or scope.create(
        objects.new(BINDING, name(cluster), cluster, {}, spec=spec)
        | {"metadata": objects.pick(cluster["metadata"], ("name", "namespace"))}
    )
    binding = scope.adopt(binding, resource_set)
    if not is_true(cluster, "RemoteConnectionProbe"):
        return ERROR

    entries = {e["clusterResourceSetName"]: e for e in dig(binding, "spec.bindings", [])}
    done = {
        (r["kind"], r["name"]): r for r in dig(entries.get(name(resource_set)), "resources", [])
    }
    again = resource_set["spec"].get("strategy") == "Reconcile"
    changes = {
        key: {
            "kind": source["kind"],
            "name": name(source),
            "hash": content_hash(source),
            "applied": True,
            "lastAppliedTime": objects.now(),
        }
        for source in sources
        if (key := (source["kind"], name(source))) not in done
        or (again and done[key]["hash"] != content_hash(source))
    }
    if changes:
        entries[name(resource_set)] = {
            "clusterResourceSetName": name(resource_set),
            "resources": list((done | changes).values()),
        }
        with scope.transition("applied", resource_set):
            scope.update(binding, {"spec": {"bindings": list(entries.values())}})
    return APPLIED


def _unbind(scope: Scope, resource_set: Json, cluster: Json) -> None:
    binding = scope.get(BINDING, name(cluster))
    if binding is None:
        return
    entries = dig(binding, "spec.bindings", [])
    if rest := [e for e in entries if e["clusterResourceSetName"] != name(resource_set)]:
        references = [o for o in objects.owners(binding) if o["uid"] != uid(resource_set)]
        changes = {"metadata": {"ownerReferences": references}, "spec": {"bindings": rest}}
        scope.update(binding, changes)
    else:
        scope.delete(binding)


def collect_binding(scope: Scope, binding: Json) -> None:
    cluster = scope.get("Cluster", binding["spec"]["clusterName"])
    if cluster is None or deleting(cluster):
        scope.delete(binding)


CONTROLLERS: list[Controller] = [("ClusterResourceSet", reconcile), (BINDING, collect_binding)]
