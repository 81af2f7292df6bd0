"""Cluster API in outline: a topology becomes pools, and pools replace machines one at a time.

It reads the Cluster's spec, never the driver's record. Each `yield` follows one write, so that a
schedule can show the driver any state in between.
"""

import json
import zlib

from magnum_capi_driver.model import kinds
from tests.simulation.scheduler import stamp

CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
POOL_LABEL = "topology.cluster.x-k8s.io/deployment-name"
CHART_LABEL = "helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name"
MINIMUM = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
_MACHINE_CONDITIONS = ("Ready", "NodeReady", "NodeHealthy", "InfrastructureReady")


def converge(api):
    while advance(api):
        pass


def advance(api, order=None):
    """Make the first write that is due, and return whether there was one."""
    cluster = next(iter(api.of(kinds.CLUSTER).values()), None)
    if cluster is None:
        return False
    controllers = [_topology, _pools, _machines, _addons]
    if order:
        order(controllers)
    if "deletionTimestamp" in cluster["metadata"]:
        controllers = [_deletion]
    before = api.version
    return any(api.version != before for each in controllers for _ in each(api, cluster))


def running(api):
    """Return each machine as (pool, version, image, flavor, whether it is ready)."""
    return sorted(
        (
            machine["metadata"]["labels"].get(POOL_LABEL, "control-plane"),
            *machine["runs"][:3],
            ready,
        )
        for machine in api.of(kinds.MACHINE).values()
        for ready in ["nodeRef" in machine["status"]]
    )


def _topology(api, cluster):
    topology, name = cluster["spec"]["topology"], cluster["metadata"]["name"]
    endpoint = {"controlPlaneEndpoint": {"host": "203.0.113.7", "port": 6443}}
    if "controlPlaneEndpoint" not in cluster["spec"]:
        yield api.put(kinds.CLUSTER, cluster | {"spec": cluster["spec"] | endpoint})
    version = topology["version"]
    entry = topology["controlPlane"]
    yield _pool(api, kinds.CONTROL_PLANE, cluster, name, {CONTROL_PLANE_LABEL: ""}, entry, version)
    upgrading = any(each["runs"][0] != version for each in _members(api, name))
    entries = {f"{name}-{e['name']}": e for e in topology["workers"]["machineDeployments"]}
    if not upgrading:
        for pool, entry in entries.items():
            labels = {POOL_LABEL: entry["name"]}
            yield _pool(api, kinds.MACHINE_DEPLOYMENT, cluster, pool, labels, entry, version)
    for pool in sorted(api.of(kinds.MACHINE_DEPLOYMENT).keys() - entries):
        yield api.remove(kinds.MACHINE_DEPLOYMENT, pool)
    available = ("InfrastructureReady", "ControlPlaneAvailable", "RemoteConnectionProbe")
    verdicts = dict.fromkeys(available, True) | {"TopologyReconciled": not upgrading}
    initialization = {"controlPlaneInitialized": True}
    yield _report(api, kinds.CLUSTER, cluster, verdicts, initialization=initialization)


def _pool(api, kind, cluster, name, labels, entry, version):
    old = api.of(kind).get(name) or _new(cluster, name, labels) | {"spec": {}}
    variables = entry["variables"]["overrides"]
    server = next(each["value"] for each in variables if "flavorID" in each["value"])
    shape = zlib.crc32(json.dumps(variables, sort_keys=True).encode())
    minimum = int(entry["metadata"].get("annotations", {}).get(MINIMUM, 0))
    spec = {
        "replicas": entry.get("replicas", old["spec"].get("replicas", minimum)),
        "version": version,
        "template": {"spec": {"version": version}},
        "runs": [version, server["image"]["id"], server["flavorID"], shape],
    }
    return api.put(kind, old | {"spec": spec})


def _pools(api, cluster):
    for kind in (kinds.CONTROL_PLANE, kinds.MACHINE_DEPLOYMENT):
        for name, pool in api.of(kind).items():
            spec, members = pool["spec"], _members(api, name)
            old = [machine for machine in members if machine["runs"] != spec["runs"]]
            for machine in members:
                yield _report(api, kinds.MACHINE, machine, {"UpToDate": machine not in old})
            generation = pool["metadata"]["generation"]
            yield _report(api, kind, pool, {"RollingOut": bool(old)}, observedGeneration=generation)
            if len(members) < spec["replicas"] + bool(old):
                machine = _new(cluster, f"{name}-{api.version}", pool["metadata"]["labels"])
                machine |= {"spec": {"version": spec["version"]}, "runs": spec["runs"], "of": name}
                yield api.put(kinds.MACHINE, machine)
            ready = all("nodeRef" in machine["status"] for machine in members)
            if ready and len(members) > spec["replicas"]:
                yield api.remove(kinds.MACHINE, (old or members)[0]["metadata"]["name"])


def _machines(api, cluster):
    pools = api.of(kinds.CONTROL_PLANE) | api.of(kinds.MACHINE_DEPLOYMENT)
    for name, machine in api.of(kinds.MACHINE).items():
        if machine["of"] not in pools:
            yield api.remove(kinds.MACHINE, name)
        if "nodeRef" not in machine["status"]:
            node = {"nodeRef": {"name": name}, "nodeInfo": {"kubeletVersion": machine["runs"][0]}}
            verdicts = dict.fromkeys(_MACHINE_CONDITIONS, True)
            yield _report(api, kinds.MACHINE, machine, verdicts, **node)


def _addons(api, cluster):
    charts, releases = api.of(kinds.HELM_CHART_PROXY), api.of(kinds.HELM_RELEASE_PROXY)
    for name, chart in charts.items():
        release = releases.get(name) or _new(cluster, name, {CHART_LABEL: name})
        spec = {"version": chart["spec"]["version"], "values": chart["spec"]["valuesTemplate"]}
        yield api.put(kinds.HELM_RELEASE_PROXY, release | {"spec": spec})
        yield _report(api, kinds.HELM_CHART_PROXY, chart, {"HelmReleaseProxySpecsUpToDate": True})
        yield _report(api, kinds.HELM_RELEASE_PROXY, release, {"HelmReleaseReady": True})
    for name in sorted(releases.keys() - charts.keys()):
        yield api.remove(kinds.HELM_RELEASE_PROXY, name)
    for each in api.of(kinds.RESOURCE_SET).values():
        yield _report(api, kinds.RESOURCE_SET, each, {"ResourcesApplied": True})


def _deletion(api, cluster):
    owned = (kinds.MACHINE, kinds.MACHINE_DEPLOYMENT, kinds.CONTROL_PLANE, kinds.HELM_RELEASE_PROXY)
    for kind in (*owned, kinds.CLUSTER):
        for name in api.of(kind):
            yield api.remove(kind, name)


def _members(api, pool):
    return [machine for machine in api.of(kinds.MACHINE).values() if machine["of"] == pool]


def _new(cluster, name, labels):
    owner = cluster["metadata"]
    labels = {CLUSTER_LABEL: owner["name"], **labels}
    metadata = {"namespace": owner["namespace"], "name": name, "labels": labels}
    return {"metadata": metadata, "status": {}}


def _report(api, kind, obj, verdicts, **fields):
    conditions = {each["type"]: each for each in obj["status"].get("conditions", ())}
    generation = obj["metadata"]["generation"]
    for type_, verdict in verdicts.items():
        old = conditions.get(type_, {})
        if (old.get("status"), old.get("observedGeneration")) != (str(verdict), generation):
            waits = type_ == "TopologyReconciled" and not verdict
            conditions[type_] = {
                "type": type_,
                "status": str(verdict),
                "reason": "ClusterUpgrading" if waits else type_,
                "observedGeneration": generation,
                "lastTransitionTime": stamp(),
            }
    status = obj["status"] | fields | {"conditions": list(conditions.values())}
    return obj if status == obj["status"] else api.put(kind, obj | {"status": status})
