"""The Helm add-on provider. It installs nothing, and keeps a history of what it would have."""

import re

from magnum_capi_driver.sandbox.controllers import conditions, objects
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition
from magnum_capi_driver.sandbox.controllers.objects import (
    CLUSTER_NAME,
    annotations,
    deleting,
    dig,
    name,
    namespace,
    pick,
)
from magnum_capi_driver.sandbox.controllers.scope import OWN, Controller, Scope

CHART_FINALIZER = "helmchartproxy.addons.cluster.x-k8s.io"
RELEASE_FINALIZER = "helmreleaseproxy.addons.cluster.x-k8s.io"
CHART_LABEL = f"{RELEASE_FINALIZER}/helmchartproxy-name"
INSTALLED = f"{RELEASE_FINALIZER}/release-successfully-installed"
DEPLOYED = f"{OWN}/deployed"
# A change to one of these uninstalls the release. Only a change to version or values upgrades it.
IDENTITY = ("chartName", "repoURL", "releaseName", "namespace")
SETTINGS = ("version", "reconcileStrategy", "options", "credentials", "tlsConfig")
SPECS_UP_TO_DATE = Condition("HelmReleaseProxySpecsUpToDate", True, "Ready")
RELEASE_READY = Condition("HelmReleaseReady", True, "Ready")
CLUSTER_AVAILABLE = Condition("ClusterAvailable", True, "Ready")
ESCAPED_BRACES = re.compile(r'\{\{\s*"\{\{"\s*\}\}')


def render_values(template: str) -> str:
    pieces = ESCAPED_BRACES.split(template)
    # A brace just before an escape would open an action too.
    if any("{{" in piece for piece in pieces) or any(p.endswith("{") for p in pieces[:-1]):
        raise ValueError("valuesTemplate holds a template action, which the sandbox cannot run")
    return "{{".join(pieces)


def _once(obj: Json) -> bool:
    return bool(obj["spec"].get("reconcileStrategy") == "InstallOnce")


def reconcile_chart(scope: Scope, chart: Json) -> None:
    releases = scope.select("HelmReleaseProxy", {"matchLabels": {CHART_LABEL: name(chart)}})
    chart = scope.hold(chart, CHART_FINALIZER)
    clusters = [] if deleting(chart) else scope.select("Cluster", chart["spec"]["clusterSelector"])
    existing = {release["spec"]["clusterRef"]["name"]: release for release in releases}
    if not _once(chart):
        for orphan in existing.keys() - {name(cluster) for cluster in clusters}:
            scope.delete(existing[orphan])
    if deleting(chart):
        if _once(chart) or not releases:
            scope.release(chart, CHART_FINALIZER)
        return
    results = [
        _write_release(scope, chart, cluster, existing.get(name(cluster)))
        for cluster in clusters
        if not deleting(cluster)
    ]
    specs = next((result for result in results if not result.status), SPECS_UP_TO_DATE)
    parts = [specs]
    # Upstream leaves the old verdict in place while a release lags behind its spec.
    releases = scope.select("HelmReleaseProxy", {"matchLabels": {CHART_LABEL: name(chart)}})
    if releases and all(
        dig(release, "status.observedGeneration") == release["metadata"]["generation"]
        for release in releases
    ):
        parts.append(conditions.aggregate("HelmReleaseProxiesReady", releases, "Ready"))
    ready = parts[1] if parts[1:] else conditions.read(chart, "HelmReleaseProxiesReady")
    scope.report(
        chart,
        [*parts, conditions.summary("Ready", [specs, ready])],
        matchingClusters=[_reference(cluster) for cluster in clusters] or None,
        observedGeneration=chart["metadata"]["generation"],
    )


def _reference(cluster: Json) -> Json:
    return pick(cluster, ("apiVersion", "kind")) | pick(cluster["metadata"], ("name", "namespace"))


def _write_release(scope: Scope, chart: Json, cluster: Json, release: Json | None) -> Condition:
    spec = {"namespace": "default"} | chart["spec"]
    if release and _once(chart) and INSTALLED in annotations(release):
        return SPECS_UP_TO_DATE
    if release and (deleting(release) or pick(release["spec"], IDENTITY) != pick(spec, IDENTITY)):
        scope.delete(release)
        message = (
            f"HelmReleaseProxy on cluster '{name(cluster)}' successfully deleted, "
            "preparing to reinstall"
        )
        return Condition(SPECS_UP_TO_DATE.type, False, "HelmReleaseProxyReinstalling", message)
    try:
        values = render_values(spec.get("valuesTemplate", ""))
    except ValueError as error:
        return Condition(SPECS_UP_TO_DATE.type, False, "ValueParsingFailed", str(error))
    wanted = pick(spec, IDENTITY + SETTINGS) | {"clusterRef": _reference(cluster)}
    wanted |= {"values": values} if values else {}
    if release is None or _content(release["spec"]) != _content(wanted):
        suffix = objects.digest(objects.uid(chart), objects.uid(cluster))[:5]
        called = name(release) if release else f"{spec['chartName']}-{name(cluster)}-"[:58] + suffix
        metadata = {"labels": {CLUSTER_NAME: name(cluster), CHART_LABEL: name(chart)}}
        scope.apply(objects.new("HelmReleaseProxy", called, chart, metadata, spec=wanted))
    return SPECS_UP_TO_DATE


def _content(spec: Json) -> str:
    return objects.digest(pick(spec, ("version", "values")))


class Helm:
    def __init__(self) -> None:
        self.history: list[dict[str, str]] = []
        self.controllers: list[Controller] = [
            ("HelmChartProxy", reconcile_chart),
            ("HelmReleaseProxy", self.reconcile_release),
        ]

    def reconcile_release(self, scope: Scope, release: Json) -> None:
        cluster = scope.get("Cluster", release["spec"]["clusterRef"]["name"])
        if deleting(release):
            self._uninstall(scope, release, cluster)
            return
        release = scope.hold(release, RELEASE_FINALIZER)
        if dig(cluster, "status.initialization.controlPlaneInitialized"):
            parts = [CLUSTER_AVAILABLE, self._deploy(scope, release, cluster)]
        else:
            reason = "WaitingForControlPlaneAvailable"
            parts = [Condition(CLUSTER_AVAILABLE.type, False, reason)]
        scope.report(
            release,
            [*parts, conditions.summary("Ready", parts)],
            observedGeneration=release["metadata"]["generation"],
        )

    def _deploy(self, scope: Scope, release: Json, cluster: Json | None) -> Condition:
        spec, deployed = release["spec"], annotations(release).get(DEPLOYED)
        if deployed == _content(spec):
            return RELEASE_READY
        failed = Condition(RELEASE_READY.type, False, "HelmInstallOrUpgradeFailed")
        if not conditions.is_true(cluster, "RemoteConnectionProbe"):
            return failed._replace(message="Kubernetes cluster unreachable")
        if spec.get("version", "").endswith("-missing"):
            return failed._replace(
                message=f'chart "{spec["chartName"]}" version "{spec["version"]}" '
                f"not found in {spec['repoURL']} repository"
            )
        with scope.transition("upgraded" if deployed else "installed", release):
            marks = {DEPLOYED: _content(spec), INSTALLED: "true"}
            scope.update(release, {"metadata": {"annotations": marks}})
            self._record("upgrade" if deployed else "install", release)
            scope.report(
                release, status="deployed", revision=dig(release, "status.revision", 0) + 1
            )
        return RELEASE_READY

    def _uninstall(self, scope: Scope, release: Json, cluster: Json | None) -> None:
        if cluster is None or _once(release):
            scope.release(release, RELEASE_FINALIZER)
        elif not conditions.is_true(cluster, "RemoteConnectionProbe"):
            message = "failed to get kubeconfig for cluster"
            blocked = Condition(CLUSTER_AVAILABLE.type, False, "GetKubeconfigFailed", message)
            scope.report(release, [blocked, conditions.summary("Ready", [blocked])])
        elif RELEASE_FINALIZER in release["metadata"]["finalizers"]:
            with scope.transition("uninstalled", release):
                scope.release(release, RELEASE_FINALIZER)
                if DEPLOYED in annotations(release):
                    self._record("uninstall", release)

    def _record(self, action: str, release: Json) -> None:
        spec = release["spec"]
        self.history.append(
            {
                "action": action,
                "namespace": namespace(release),
                "cluster": spec["clusterRef"]["name"],
                "release": spec.get("releaseName", name(release)),
                "chart": spec["chartName"],
                "version": spec.get("version", ""),
            }
        )
