"""A cluster's objects in the shapes that Cluster API's controllers write."""

from datetime import datetime, timezone

from magnum_capi_driver.model import health, kinds, names, progress, record
from magnum_capi_driver.model.record import Group, Operation, Record
from magnum_capi_driver.model.resources import Flavor, Image, Network
from magnum_capi_driver.topology import observe

START = 1_800_000_000
VERSION = "v1.33.5"
POOL_LABEL = "topology.cluster.x-k8s.io/deployment-name"
SILENT = "* Node.Ready: Kubelet stopped posting node status."


def stamp(seconds):
    return f"{datetime.fromtimestamp(START + seconds, timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def set_condition(obj, type_, status, reason="", message="", at=0):
    others = [c for c in obj["status"].get("conditions", []) if c["type"] != type_]
    condition = {
        "type": type_,
        "status": {True: "True", False: "False", None: "Unknown"}[status],
        "reason": reason or type_,
        "message": message,
        "lastTransitionTime": stamp(at),
        "observedGeneration": obj["metadata"]["generation"],
    }
    obj["status"]["conditions"] = [*others, condition]


def group(name, count, version=VERSION, **fields):
    """The group's uuid is its name."""
    return Group(
        uuid=name,
        name=name,
        role="master" if name == "default-master" else "worker",
        version=version,
        image=Image(ref="image", id="image", distro="ubuntu"),
        flavor=Flavor(ref="flavor", id="flavor", vcpus=2, ram_mib=4096, disk_gib=40),
        count=count,
        **fields,
    )


class World:
    """Objects that have converged on the groups, with an operation open on all of them."""

    def __init__(self, *groups, version=VERSION):
        groups = groups or (group("default-master", 3), group("default-worker", 2))
        self.record = Record(
            format=record.FORMAT,
            revision=2,
            uuid="uuid",
            project_id="project",
            name="c",
            template_id="template",
            version=version,
            labels={},
            defaults={},
            network=Network(driver="calico", load_balancer=True, floating_ip=True),
            groups=groups,
            operation=Operation(
                name="upgrade", started_at=START, groups=tuple(each.uuid for each in groups)
            ),
        )
        self.objects = []
        self.cluster = self.add(kinds.CLUSTER, "c")
        self.cluster["spec"]["controlPlaneEndpoint"] = {"host": "203.0.113.7", "port": 6443}
        self.cluster["status"]["initialization"] = {"controlPlaneInitialized": True}
        for type_ in ("TopologyReconciled", "InfrastructureReady", "ControlPlaneAvailable"):
            set_condition(self.cluster, type_, True)
        set_condition(self.cluster, "RemoteConnectionProbe", True)
        self.pools, self.machines = {}, {}
        for each in groups:
            self._add_pool(each)
            for index in range(each.count):
                self.add_machine(each.name, f"{each.name}-{index}", each.version)

    def add(self, kind, name, **metadata):
        metadata = {
            "name": name,
            "generation": 1,
            "resourceVersion": "1",
            "creationTimestamp": stamp(-86400),
            "labels": {names.CLUSTER_NAME_LABEL: "c"},
            "annotations": {},
        } | metadata
        obj = {"metadata": metadata, "spec": {}, "status": {"observedGeneration": 1}}
        self.objects.append((kind, obj))
        return obj

    def remove(self, name):
        self.objects = [each for each in self.objects if each[1]["metadata"]["name"] != name]

    def add_machine(self, pool, name, version=VERSION, at=-86400, stage="ready"):
        """The stages are new, booting, joining, starting and ready."""
        machine = self.machines[name] = self.add(kinds.MACHINE, name, creationTimestamp=stamp(at))
        master = pool == "default-master"
        label = {"cluster.x-k8s.io/control-plane": ""} if master else {POOL_LABEL: pool}
        machine["metadata"]["labels"] |= label
        machine["spec"] = {"version": version, **references(name, name, suffix="")}
        wanted = self.machine_spec(pool)
        cloned = "cluster.x-k8s.io/cloned-from-name"
        origin = {cloned: wanted["infrastructureRef"]["name"]}
        self.add(kinds.OPENSTACK_MACHINE, name, annotations=origin)
        origin = {} if master else {cloned: wanted["bootstrap"]["configRef"]["name"]}
        self.add(kinds.KUBEADM_CONFIG, name, annotations=origin)
        if stage == "new":
            del machine["status"]
            return machine
        set_condition(machine, "UpToDate", True, at=at)
        set_condition(machine, "BootstrapConfigReady", True, at=at)
        filler = "OpenStackMachine status.initialization.provisioned is false"
        booted = stage != "booting"
        set_condition(machine, "InfrastructureReady", booted, "", "" if booted else filler, at)
        if stage in ("booting", "joining"):
            for type_ in ("Ready", "NodeReady", "NodeHealthy"):
                set_condition(machine, type_, None, "InspectionFailed", at=at)
            return machine
        machine["status"] |= {"nodeRef": {"name": name}, "nodeInfo": {"kubeletVersion": version}}
        self.set_node(name, stage == "ready", at)
        return machine

    def set_node(self, name, ready, at=0):
        machine = self.machines[name]
        reason = {True: "NodeReady", False: "NodeNotReady", None: "NodeReadyUnknown"}[ready]
        message = {True: "", False: "* Node.Ready: cni plugin not initialized", None: SILENT}[ready]
        set_condition(machine, "NodeReady", ready, reason, message, at)
        set_condition(machine, "NodeHealthy", ready, "", message, at)
        set_condition(machine, "Ready", ready, "", message, at)

    def begin_deleting(self, name, at=0, reason="DrainingNode", message="Drain not completed yet"):
        self.machines[name]["metadata"]["deletionTimestamp"] = stamp(at)
        set_condition(self.machines[name], "Deleting", True, reason, message, at)

    def fail_server(self, name, message, reason="InstanceCreateFailed"):
        server = self.add(kinds.OPENSTACK_SERVER, name)
        set_condition(server, "InstanceReady", False, reason, message)
        return server

    def machine_spec(self, pool):
        spec = self.pools[pool]["spec"]
        return (spec.get("machineTemplate") or spec["template"])["spec"]

    def observed(self):
        self.cluster["metadata"]["annotations"][names.RECORD_ANNOTATION] = record.encode(
            self.record
        )
        return observe.assemble(observe.reduce(kind, obj) for kind, obj in self.objects)

    def progress(self, *addon_obstacles):
        return progress.assess(self.record, self.observed(), addon_obstacles)

    def health(self):
        return health.assess(self.observed())

    def _add_pool(self, wanted):
        kind = kinds.CONTROL_PLANE if wanted.is_control_plane else kinds.MACHINE_DEPLOYMENT
        pool = self.pools[wanted.name] = self.add(kind, f"c-{wanted.name}")
        machine = references("server-1", "config-1")
        if wanted.is_control_plane:
            del machine["bootstrap"]
            pool["spec"] = {"version": wanted.version, "machineTemplate": {"spec": machine}}
        else:
            pool["metadata"]["labels"][POOL_LABEL] = wanted.topology_name
            pool["metadata"]["annotations"][names.SIZED_AT_ANNOTATION] = str(wanted.sized_at)
            pool["spec"] = {"template": {"spec": {"version": wanted.version, **machine}}}
        pool["spec"]["replicas"] = wanted.count


def references(server, config, suffix="Template"):
    return {
        "infrastructureRef": {"kind": f"OpenStackMachine{suffix}", "name": server},
        "bootstrap": {"configRef": {"kind": f"KubeadmConfig{suffix}", "name": config}},
    }
