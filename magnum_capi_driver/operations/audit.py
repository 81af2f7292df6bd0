"""Comparing every cluster's rows, record and objects, and mending the rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from magnum_capi_driver import store
from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.audit import (
    CLUSTER,
    WHOLE,
    Declared,
    Finding,
    Remedy,
    compare,
    miscounted,
)
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.rows import Rows, Writes
from magnum_capi_driver.operations import locked, observe, sync
from magnum_capi_driver.operations.observe import Key
from magnum_capi_driver.topology import cluster_class


@dataclass(frozen=True)
class Entry:
    name: str  # for an orphan, its namespace and name
    uuid: str | None
    finding: Finding


def audit(only: Collection[str] = ()) -> list[Entry]:
    """Take no lock. What a request in flight makes look wrong is gone at the second look."""
    first = set(_look(only))
    return [entry for entry in _look(only) if entry in first] if first else []


def repair(uuid: str) -> None:
    """Make the rows say what the record says. No object and no machine changes."""
    with locked.hold(locked.existing_rows(uuid).cluster, "repair") as held:
        if cluster := locked.read_cluster(held.rows.cluster):
            # The sync would take a wrong count for a request, and wait for that to arrive.
            wrong = miscounted(held.rows, locked.record_of(cluster))
            held.write(Writes(groups={row.uuid: {"node_count": count} for row, count in wrong}))
    sync.overwrite_rows(uuid)
    sync.sync(uuid)


def _look(only: Collection[str]) -> Iterator[Entry]:
    fleet, declared, clock = observe.fleet(), _declared(), locked.clock()
    ours = dict(_ours(store.all_rows()))
    for key, rows in ours.items():
        row = rows.cluster
        if not only or row.uuid in only:
            observed = fleet.get(key, Observed(cluster=None))
            for finding in compare(rows, observed, declared.get(key, {}), clock):
                yield Entry(row.name or "", row.uuid, finding)
    if not only:
        yield from _orphans(fleet, ours)


def _ours(everything: list[Rows]) -> Iterator[tuple[Key, Rows]]:
    for rows in everything:
        if rows.cluster.is_ours:
            yield locked.locate(rows.cluster), rows


def _orphans(fleet: dict[Key, Observed], owners: dict[Key, Rows]) -> Iterator[Entry]:
    found: dict[Key, list[str]] = defaultdict(list)
    uuids = {}
    for key, observed in fleet.items():
        if observed.cluster:
            found[key].append(kinds.CLUSTER.name)
        if observed.cluster and observed.cluster.record:
            uuids[key] = observed.cluster.record.uuid
        found[key] += [kinds.MACHINE.name] * len(observed.machines)
        found[key] += [each.kind for each in observed.addons]
    for secret in client.connect().list(kinds.SECRET, None, names.UUID_LABEL, metadata_only=True):
        labels = secret["metadata"]["labels"]
        key = secret["metadata"]["namespace"], labels.get(names.CLUSTER_NAME_LABEL, "")
        found[key].append(kinds.SECRET.name)
        uuids[key] = labels[names.UUID_LABEL]

    known = {rows.cluster.uuid for rows in owners.values()}
    for key, objects in found.items():
        if objects and key not in owners and uuids.get(key) not in known:
            live = ", ".join(f"{objects.count(kind)} {kind}" for kind in dict.fromkeys(objects))
            finding = Finding(CLUSTER, "orphan", Remedy.RESTORE_ROW, row="missing", live=live)
            yield Entry("/".join(key), uuids.get(key), finding)


def _declared() -> dict[Key, Declared]:
    pages = client.connect().pages(kinds.CLUSTER, None, names.UUID_LABEL)
    return {
        (cluster["metadata"]["namespace"], cluster["metadata"]["name"]): _asked(cluster)
        for page in pages
        for cluster in page["items"]
    }


def _asked(cluster: Json) -> Declared:
    topology = cluster["spec"].get("topology", {})
    deployments = topology.get("workers", {}).get("machineDeployments", [])
    return {
        WHOLE: {"version": topology.get("version")},
        names.CONTROL_PLANE: _pool(topology.get("controlPlane", {})),
        **{entry["name"]: _pool(entry) for entry in deployments},
    }


def _pool(entry: Json) -> Json:
    overrides = entry.get("variables", {}).get("overrides", [])
    server = {each["name"]: each["value"] for each in overrides}.get(cluster_class.MACHINE, {})
    return {
        "node_count": entry.get("replicas"),
        "flavor": server.get("flavorID"),
        "image": server.get("image", {}).get("id"),
    }
