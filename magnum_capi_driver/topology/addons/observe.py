"""Reducing the add-on objects to what decides whether the add-ons are in place."""

from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.kinds import Json, Kind
from magnum_capi_driver.model.observed import AddonObject
from magnum_capi_driver.topology.addons import metadata
from magnum_capi_driver.topology.conditions import Conditions

KINDS = (kinds.HELM_CHART_PROXY, kinds.HELM_RELEASE_PROXY, kinds.RESOURCE_SET)

_CHART_LABEL = "helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name"
_VERDICTS = {
    kinds.HELM_CHART_PROXY: "HelmReleaseProxySpecsUpToDate",
    # Not Ready, which gets a new generation even when it sums up older conditions.
    kinds.HELM_RELEASE_PROXY: "HelmReleaseReady",
    kinds.RESOURCE_SET: "ResourcesApplied",
}


def owner(kind: Kind, obj: Json) -> str | None:
    name: str | None = obj["metadata"].get("labels", {}).get(names.CLUSTER_NAME_LABEL)
    return name


def reduce(kind: Kind, obj: Json) -> AddonObject:
    meta, spec = obj["metadata"], obj.get("spec", {})
    conditions = Conditions(obj)

    def says(type_: str, status: str) -> bool:
        current = conditions.get(type_, "observedGeneration") == meta.get("generation")
        return current and conditions.get(type_, "status") == status

    complaints = (
        conditions.message(cause)
        for cause in (_VERDICTS[kind], "ClusterAvailable")
        # A set says this, and "check controller logs", until a new cluster's API is up.
        if says(cause, "False") and conditions.reason(cause) != "InternalError"
    )
    revision = meta.get("annotations", {}).get(metadata.REVISION_ANNOTATION, "")
    # Our values hold no template actions, so a release has exactly its chart's text.
    values = spec.get("valuesTemplate") or spec.get("values", "")
    return AddonObject(
        kind=kind.name,
        # A release's own name is random, so it goes by its chart's.
        name=meta.get("labels", {}).get(_CHART_LABEL, meta["name"]),
        revision=int(revision) if revision.isdecimal() else 0,
        ready=says(_VERDICTS[kind], "True") and "deletionTimestamp" not in meta,
        message=next(complaints, ""),
        content=metadata.digest(f"{spec.get('version')} {values}"),
    )
