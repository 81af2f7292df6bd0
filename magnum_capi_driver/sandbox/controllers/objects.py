"""Pure helpers for Kubernetes objects held as JSON."""

import base64
import hashlib
import json
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.kinds import KINDS

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"


def dig(value: Any, path: str, default: Any = None) -> Any:
    """Follow a dotted path, which may end early."""
    for key in path.split("."):
        if not isinstance(value, dict) or value.get(key) is None:
            return default
        value = value[key]
    return value


def name(obj: Json) -> str:
    return str(obj["metadata"]["name"])


def namespace(obj: Json) -> str:
    return str(obj["metadata"]["namespace"])


def uid(obj: Json) -> str:
    return str(obj["metadata"]["uid"])


def title(obj: Json) -> str:
    return f"{obj['kind']} {namespace(obj)}/{name(obj)}"


def labels(obj: Json) -> dict[str, str]:
    return dict(dig(obj, "metadata.labels", {}))


def annotations(obj: Json) -> dict[str, str]:
    return dict(dig(obj, "metadata.annotations", {}))


def owners(obj: Json) -> list[Json]:
    return list(dig(obj, "metadata.ownerReferences", []))


def deleting(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def cluster_name(obj: Json) -> str | None:
    return name(obj) if obj["kind"] == "Cluster" else labels(obj).get(CLUSTER_NAME)


def is_control_plane(machine: Json) -> bool:
    return CONTROL_PLANE in labels(machine)


def new(kind: str, called: str, owner: Json, metadata: Json, **body: Any) -> Json:
    """Build an object in its owner's namespace. It is controlled by any owner but a Cluster."""
    return {
        "apiVersion": KINDS[kind].api_version,
        "kind": kind,
        "metadata": compact(metadata)
        | {
            "name": called,
            "namespace": namespace(owner),
            "ownerReferences": [owner_reference(owner, owner["kind"] != "Cluster")],
        },
        **body,
    }


def owner_reference(owner: Json, controller: bool = False) -> Json:
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": name(owner), "uid": uid(owner)}
    return reference | ({"controller": True, "blockOwnerDeletion": True} if controller else {})


def reference(kind: str, called: str) -> Json:
    return {"apiGroup": KINDS[kind].group, "kind": kind, "name": called}


def compact(value: Json) -> Json:
    """Drop what is unset or empty, as Go does: the schemas refuse empty objects and lists."""
    pairs = ((k, compact(v) if isinstance(v, dict) else v) for k, v in value.items())
    return {key: item for key, item in pairs if item not in (None, {}, [])}


def pick(value: Json, keys: Iterable[str]) -> Json:
    return {key: value[key] for key in keys if key in value}


def omit(value: Json, keys: Iterable[str]) -> Json:
    return pick(value, sorted(value.keys() - set(keys)))


def overlay(base: Json, top: Json) -> Json:
    """Merge objects at every depth. Anything else in `top` replaces what is below it."""
    return base | {
        key: overlay(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in top.items()
    }


def covers(actual: Any, wanted: Any) -> bool:
    """Whether `actual` holds all of `wanted`. It may hold more, such as defaults."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(covers(actual.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list) and actual != wanted:
        return all(any(covers(have, want) for have in actual) for want in wanted)
    return bool(actual == wanted)


def merge_patch(old: Json, wanted: Json) -> Json:
    """The smallest merge patch that turns one object into another."""
    patch: Json = dict.fromkeys(old.keys() - wanted.keys())
    for key, value in wanted.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if nested else value
    return patch


def selects(selector: Json, obj: Json) -> bool:
    have = labels(obj)
    for expression in selector.get("matchExpressions", []):
        key, operator = expression["key"], expression["operator"]
        found = key in have and (
            operator.endswith(("Exists", "Exist")) or have[key] in expression["values"]
        )
        if found != (operator in ("In", "Exists")):
            return False
    return covers(have, selector.get("matchLabels", {}))


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def scaled(value: int | str, total: int, round_up: bool = False) -> int:
    """Resolve a number or a percentage."""
    if isinstance(value, int):
        return value
    return (int(value.rstrip("%")) * total + (99 if round_up else 0)) // 100


def secret_value(secret: Json, key: str) -> bytes:
    return base64.b64decode(dig(secret, "data", {}).get(key, ""))


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def age(timestamp: str) -> float:
    """Seconds since a Kubernetes timestamp."""
    return (datetime.now(timezone.utc) - datetime.strptime(timestamp, TIME_FORMAT)).total_seconds()
