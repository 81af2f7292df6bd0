"""The objects that a Cluster's topology and its class ask for."""

from magnum_capi_driver.sandbox.controllers import objects
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.core import patches
from magnum_capi_driver.sandbox.controllers.core.patches import TopologyError
from magnum_capi_driver.sandbox.controllers.core.upgrades import (
    DEFER,
    HOLD,
    TOPOLOGY_NAME,
    target_version,
)
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.controllers.objects import (
    CLUSTER_NAME,
    CONTROL_PLANE,
    annotations,
    compact,
    dig,
    digest,
    name,
    omit,
    overlay,
    pick,
    reference,
)
from magnum_capi_driver.sandbox.controllers.scope import OWN, Scope

OWNED = "topology.cluster.x-k8s.io/owned"
DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name"
CLONED_FROM = "cluster.x-k8s.io/cloned-from-name"
AUTOSCALER_SIZES = tuple(
    f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size" for end in ("min", "max")
)
CONTENT = f"{OWN}/content"
FIXED_SIZE = f"{OWN}/replicas-from-topology"
DEFAULT_NAME = "{{ .cluster.name }}-{{ .random }}"
DEFAULT_WORKER_NAME = "{{ .cluster.name }}-{{ .machineDeployment.topologyName }}-{{ .random }}"


def cloned_from(template: Json) -> dict[str, str]:
    kind = KINDS[template["kind"]]
    return {
        CLONED_FROM: name(template),
        "cluster.x-k8s.io/cloned-from-groupkind": f"{kind.name}.{kind.group}",
    }


def generated_name(template: str, values: Json, random: str) -> str:
    text = patches.expand(template, values | {"random": random[:5]})
    return text if len(text) <= 63 else text[:58] + random[:5]


def autoscaled_replicas(marks: dict[str, str], current: int | None) -> int:
    """What upstream's webhook fills in when replicas are, or become, unset."""
    if not all(key in marks for key in AUTOSCALER_SIZES):
        return 1
    low, high = (int(marks[key]) for key in AUTOSCALER_SIZES)
    return low if current is None else min(max(current, low), high)


class Desired:
    """Each method lists its objects in the order of writing: templates before their user.

    Random name endings are digests, so that a write which is tried again makes no second object.
    """

    def __init__(self, scope: Scope, cluster: Json, cluster_class: Json) -> None:
        self._scope = scope
        self._cluster = cluster
        self._class = cluster_class
        self._topology = cluster["spec"]["topology"]
        self._version = target_version(cluster)
        self._labels = {CLUSTER_NAME: name(cluster), OWNED: ""}
        builtin = pick(cluster["metadata"], ("name", "namespace", "uid")) | {
            "topology": {"version": self._version, "class": name(cluster_class)}
        }
        self._values = patches.variable_values(cluster_class, self._topology.get("variables", []))
        self._values["builtin"] = {"cluster": builtin}

    def infrastructure(self, current: Json | None) -> Json:
        holder = self._class["spec"]["infrastructure"]
        template = self._template(holder)
        content = patches.patched(template, self._class, self._values, "infrastructureCluster")
        return self._instance(template, self._name(holder, current), content)

    def control_plane(self, current: Json | None) -> list[Json]:
        holder, wanted = self._class["spec"]["controlPlane"], self._topology.get("controlPlane", {})
        called = self._name(holder, current)
        builtin = {"name": called, "version": self._version} | pick(wanted, ["replicas"])
        values = self._overridden(wanted, {"controlPlane": builtin})
        machines = self._rotated(
            holder["machineInfrastructure"],
            dig(current, "spec.machineTemplate.spec.infrastructureRef.name"),
            values,
        )
        template = self._template(holder)
        content = patches.patched(template, self._class, values, "controlPlane")
        settings = overlay(holder, wanted)
        metadata = overlay(settings.get("metadata", {}), {"labels": self._labels})
        machine_spec = pick(settings, ("deletion", "readinessGates", "taints"))
        machine_spec["infrastructureRef"] = reference(machines["kind"], name(machines))
        ours = {
            "version": self._version,
            "replicas": wanted.get("replicas", dig(current, "spec.replicas", 1)),
            "rollout": wanted.get("rollout"),
            "machineTemplate": {"metadata": metadata, "spec": machine_spec},
        }
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}
        content = overlay({"spec": {"rollout": {"strategy": strategy}}}, content)
        content = overlay(content, {"metadata": metadata, "spec": compact(ours)})
        check = self._health_check(called, holder, wanted, {CONTROL_PLANE: "", OWNED: ""})
        return [machines, self._instance(template, called, content), *check]

    def deployment(self, wanted: Json, current: Json | None) -> list[Json]:
        classes = dig(self._class, "spec.workers.machineDeployments", [])
        holder = next((each for each in classes if each["class"] == wanted["class"]), None)
        if holder is None:
            raise TopologyError(f"MachineDeployment class {wanted['class']} not found")
        called = self._name(holder, current, wanted["name"])
        builtin = {"name": called, "topologyName": wanted["name"], "version": self._version}
        builtin |= pick(wanted, ("class", "replicas"))
        values = self._overridden(wanted, {"machineDeployment": builtin})
        before = dig(current, "spec.template.spec")
        bootstrap = self._rotated(
            holder["bootstrap"], dig(before, "bootstrap.configRef.name"), values, wanted
        )
        machines = self._rotated(
            holder["infrastructure"], dig(before, "infrastructureRef.name"), values, wanted
        )

        settings = overlay(holder, wanted)
        selector = self._labels | {TOPOLOGY_NAME: wanted["name"]}
        marks = omit(annotations(settings), (DEFER, HOLD))
        labels = objects.labels(settings) | selector
        deletion = settings.get("deletion", {})
        strategy = {"type": "RollingUpdate"} | dig(
            rollout := wanted.get("rollout") or holder.get("rollout", {}), "strategy", {}
        )
        if strategy["type"] == "RollingUpdate":
            strategy = overlay({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}, strategy)
        replicas = wanted.get("replicas", dig(current, "spec.replicas"))
        if "replicas" not in wanted and (current is None or FIXED_SIZE in annotations(current)):
            replicas = autoscaled_replicas(marks, replicas)
        spec = {
            "clusterName": name(self._cluster),
            "replicas": replicas,
            "rollout": rollout | {"strategy": strategy},
            "deletion": pick(deletion, ["order"]),
            "remediation": pick(dig(settings, "healthCheck.remediation", {}), ["maxInFlight"]),
            "selector": {"matchLabels": selector},
            "template": {
                "metadata": {"labels": labels, "annotations": marks},
                "spec": {
                    "clusterName": name(self._cluster),
                    "version": self._version,
                    "bootstrap": {"configRef": reference(bootstrap["kind"], name(bootstrap))},
                    "infrastructureRef": reference(machines["kind"], name(machines)),
                    "deletion": omit(deletion, ["order"]),
                    **pick(
                        settings, ("failureDomain", "minReadySeconds", "readinessGates", "taints")
                    ),
                },
            },
        }
        own = {FIXED_SIZE: ""} if "replicas" in wanted else {}
        metadata = {"labels": labels, "annotations": marks | own}
        result = objects.new(
            "MachineDeployment", called, self._cluster, metadata, spec=compact(spec)
        )
        check = self._health_check(called, holder, wanted, omit(selector, [CLUSTER_NAME]))
        return [bootstrap, machines, result, *check]

    def _template(self, holder: Json) -> Json:
        ref = holder["templateRef"]
        template = self._scope.get(ref["kind"], ref["name"], objects.namespace(self._class))
        if template is None:
            raise TopologyError(f'failed to retrieve {ref["kind"]} "{ref["name"]}": not found')
        return template

    def _overridden(self, wanted: Json, builtin: Json) -> Json:
        given = dig(wanted, "variables.overrides", [])
        overrides = patches.variable_values(self._class, given, overrides=True)
        return self._values | overrides | {"builtin": self._values["builtin"] | builtin}

    def _name(self, holder: Json, current: Json | None, worker: str = "") -> str:
        if current:
            return name(current)
        template = dig(holder, "naming.template", DEFAULT_WORKER_NAME if worker else DEFAULT_NAME)
        values = self._values["builtin"] | {"machineDeployment": {"topologyName": worker}}
        return generated_name(template, values, digest(objects.uid(self._cluster), holder, worker))

    def _instance(self, template: Json, called: str, content: Json) -> Json:
        ours = {"labels": self._labels, "annotations": cloned_from(template)}
        metadata = overlay(content.get("metadata", {}), ours)
        kind = template["kind"].removesuffix("Template")
        return objects.new(kind, called, self._cluster, metadata, spec=content["spec"])

    def _rotated(
        self, holder: Json, called: str | None, values: Json, worker: Json | None = None
    ) -> Json:
        """The cluster's own copy of a template. It gets a new name when its content changes."""
        template = self._template(holder)
        role = ("machineDeploymentClass", worker["class"]) if worker else ("controlPlane", "")
        content = patches.patched(template, self._class, values, *role)
        labels = self._labels | ({TOPOLOGY_NAME: worker["name"]} if worker else {})
        stamp = digest(content)
        current = self._scope.get(template["kind"], called)
        if called is None or current is None or annotations(current).get(CONTENT) != stamp:
            prefix = f"{name(self._cluster)}-{worker['name'] + '-' if worker else ''}"
            called = prefix[:58] + digest(labels, template["kind"], called, stamp)[:5]
        metadata = {"labels": labels, "annotations": cloned_from(template) | {CONTENT: stamp}}
        spec = {"template": content}
        return objects.new(template["kind"], called, self._cluster, metadata, spec=spec)

    def _health_check(self, called: str, holder: Json, wanted: Json, labels: Json) -> list[Json]:
        def definition(source: Json) -> Json:
            found = pick(source.get("healthCheck", {}), ("checks", "remediation"))
            return compact(overlay(found, {"remediation": {"maxInFlight": None}}))

        spec = definition(wanted) or definition(holder)
        if not spec or dig(wanted, "healthCheck.enabled") is False:
            return []
        spec = overlay({"checks": {"nodeStartupTimeoutSeconds": 600}}, spec)
        spec |= {"clusterName": name(self._cluster), "selector": {"matchLabels": labels}}
        metadata = {"labels": self._labels}
        return [objects.new("MachineHealthCheck", called, self._cluster, metadata, spec=spec)]
