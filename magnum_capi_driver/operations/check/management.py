"""Checks of the management cluster, made with the driver's own account."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import resources
from typing import NamedTuple

import yaml

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import client, errors, kubeconfig
from magnum_capi_driver.model import kinds, versions
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.kinds import Json, Kind
from magnum_capi_driver.operations.check import outcome
from magnum_capi_driver.operations.check.outcome import Outcome, Result, failure, listed, success
from magnum_capi_driver.topology import cluster_class

_ROLE = "magnum-capi-driver"
_NAMESPACE = "default"  # for requests that store nothing; every cluster has it
_HELM_KINDS = (kinds.HELM_CHART_PROXY, kinds.HELM_RELEASE_PROXY)
_PROVIDER_LABEL = "cluster.x-k8s.io/provider"
_INSTALL = "clusterctl init --infrastructure openstack --addon helm, with CLUSTER_TOPOLOGY=true"


class _Provider(NamedTuple):
    labels: tuple[str, ...]  # as clusterctl sets it, and as the provider's own manifests do
    oldest: str = "v0.0.0"


_PROVIDERS = (
    _Provider(("cluster-api",), "v1.13.0"),
    _Provider(("bootstrap-kubeadm",), "v1.13.0"),
    _Provider(("control-plane-kubeadm",), "v1.13.0"),
    _Provider(("infrastructure-openstack",)),
    _Provider(("addon-helm", "helm")),
)


def connection() -> Outcome:
    path = CONF.capi_topology.kubeconfig
    try:
        server = kubeconfig.resolve().server
    except Unavailable:
        return failure(
            f"{path} is missing, unreadable or malformed" if path else "No kubeconfig was found",
            "Write one with etc/write-kubeconfig, let Magnum's user read it, "
            "and set [capi_topology] kubeconfig to its path",
        )
    try:
        _allowed({"verb": "list", "resource": "secrets"})
    except Unavailable as error:
        return failure(
            ": ".join(str(part) for part in (server, error, error.__cause__) if part),
            "Check the kubeconfig's address, CA and token, and the proxy variables",
        )
    return success(f"{server} accepts the credentials")


def permissions() -> Outcome:
    wanted = list(_permissions_of_role())
    denied = [f"{each['verb']} {each['resource']}" for each in wanted if not _allowed(each)]
    if denied:
        return failure(
            f"The account may not {listed(denied)}",
            "Apply this release's etc/rbac.yaml, and use its service account",
        )
    return success(f"The account has all {len(wanted)} permissions of the role {_ROLE}")


def definitions() -> Outcome:
    needed = [
        kind
        for kind in kinds.BY_NAME.values()
        if "cluster.x-k8s.io/" in kind.api_version
        and kind not in _HELM_KINDS
        # Nothing reads these, and the account may not.
        and kind != kinds.RESOURCE_SET_BINDING
    ]
    if missing := _not_served(needed):
        return failure(
            f"Not served: {listed(missing)}",
            f"Install or upgrade Cluster API and its OpenStack provider: {_INSTALL}",
        )
    return success(f"All {len(needed)} kinds are served in the versions that the driver uses")


def addon_provider() -> Outcome:
    if missing := _not_served(_HELM_KINDS):
        return failure(
            f"Not served: {listed(missing)}. No cluster would get its network add-on",
            "Install Cluster API's Helm provider: clusterctl init --addon helm",
        )
    return success("HelmChartProxy and HelmReleaseProxy are served")


def controllers() -> Outcome:
    deployments = {
        deployment["metadata"]["labels"][_PROVIDER_LABEL]: deployment
        for deployment in client.connect().list(kinds.DEPLOYMENT, None, _PROVIDER_LABEL)
    }
    if not deployments:
        return Outcome(
            Result.SKIPPED,
            f"No Deployment has the label {_PROVIDER_LABEL}, so the versions are unknown",
            f"Unless the controllers run elsewhere: {_INSTALL}",
        )
    problems, running = [], []
    for provider in _PROVIDERS:
        name = provider.labels[0]
        deployment = next(filter(None, map(deployments.get, provider.labels)), None)
        if deployment is None:
            problems.append(failure(f"{name} is not installed", f"Run {_INSTALL}"))
            continue
        tag = _tag(deployment)
        running.append(f"{name} {tag}")
        if not deployment.get("status", {}).get("availableReplicas"):
            namespace = deployment["metadata"]["namespace"]
            remedy = f"Look at kubectl --namespace {namespace} get pods"
            problems.append(failure(f"{name} has no available pod", remedy))
        # A site's own build may have any tag.
        with suppress(ValueError):
            if versions.parse(tag).finalize_version() < versions.parse(provider.oldest):
                detail = f"{name} is {tag}, and the driver needs {provider.oldest} or later"
                problems.append(failure(detail, "Run clusterctl upgrade plan"))
    return outcome.combined(problems, listed(running))


def topology_gate() -> Outcome:
    """Each manager whose gate is off refuses its part of a class, also in a dry run."""
    for obj in cluster_class.objects(_NAMESPACE):
        try:
            with suppress(errors.AlreadyExists):
                client.connect().create(obj, dry_run=True)
        except errors.Rejected as error:
            remedy = (
                "Set --feature-gates=ClusterTopology=true on the core and control-plane managers"
                if "ClusterTopology" in str(error)
                else "Use the provider versions that the install page names"
            )
            return failure(f"The driver's {obj['kind']} is refused: {error}", remedy)
    return success("The driver's ClusterClass and its templates pass a dry run")


def _permissions_of_role() -> Iterator[Json]:
    text = resources.files("magnum_capi_driver").joinpath("rbac.yaml").read_text()
    role = next(
        each
        for each in yaml.safe_load_all(text)
        if (each["kind"], each["metadata"]["name"]) == ("ClusterRole", _ROLE)
    )
    for rule in role["rules"]:
        for group, resource, verb, name in itertools.product(
            rule["apiGroups"], rule["resources"], rule["verbs"], rule.get("resourceNames", [""])
        ):
            yield {"group": group, "resource": resource, "verb": verb, "name": name}


def _allowed(attributes: Json) -> bool:
    review = {
        "apiVersion": kinds.ACCESS_REVIEW.api_version,
        "kind": kinds.ACCESS_REVIEW.name,
        "metadata": {},
        "spec": {"resourceAttributes": attributes},
    }
    return bool(client.connect().create(review)["status"]["allowed"])


def _not_served(needed: Iterable[Kind]) -> list[str]:
    missing = []
    for kind in needed:
        try:
            client.connect().list(kind, _NAMESPACE, metadata_only=True)
        except errors.NotServed:
            missing.append(f"{kind.name} ({kind.api_version})")
    return missing


def _tag(deployment: Json) -> str:
    image: str = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
    return image.partition("@")[0].rpartition(":")[2]
