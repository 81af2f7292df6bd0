"""A record's add-ons, as objects for the management cluster."""

import json

from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.addon_record import Release
from magnum_capi_driver.model.addons import catalogue, delivery
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.topology.addons import (
    autoscaler,
    cloud_config,
    keystone_auth,
    metadata,
    storage_classes,
    values,
)

KINDS = (
    kinds.DEPLOYMENT,
    kinds.ROLE_BINDING,
    kinds.SERVICE_ACCOUNT,
    kinds.HELM_CHART_PROXY,
    kinds.RESOURCE_SET,
    kinds.SECRET,
)
# Helm waits for these charts' pods, so that a ready release means that the credential is in use.
_HOLD_THE_CREDENTIAL = (catalogue.CLOUD_CONTROLLER, catalogue.CINDER)


def render(record: Record, login: cloud_config.Login) -> list[Json]:
    addons = record.addons
    secret = cloud_config.secret(record, login)
    secret_name = secret["metadata"]["name"]

    config, defaults = [secret], storage_classes.manifests(addons)
    if addons.release(catalogue.MANILA):
        config.append(cloud_config.manila_secret(login))
    if addons.keystone_auth:
        config += keystone_auth.manifests(addons.keystone_auth, login, secret_name)
        defaults.append(keystone_auth.policy(addons.keystone_auth))

    objects = [_chart(record, release, secret_name) for release in addons.releases]
    if addons.autoscaler_image:
        objects += autoscaler.objects(record, addons.autoscaler_image)
    if defaults:
        objects += _resource_set(record, delivery.DEFAULTS, "ApplyOnce", defaults)
    # A set passes over content that it has applied before, even if other content came between.
    again = f"-{record.addons_revision}"
    return objects + _resource_set(record, delivery.CONFIG, "Reconcile", config, again)


def template(chart_values: Json) -> str:
    """Return YAML that the add-on provider's Go template engine passes through unchanged.

    JSON has two opening braces in a row only inside a string, where an escape can replace one.
    """
    return json.dumps(chart_values, indent=2, sort_keys=True).replace("{{", "{\\u007b")


def _chart(record: Record, release: Release, secret_name: str) -> Json:
    spec = {
        "clusterSelector": metadata.cluster_selector(record),
        "repoURL": release.repository,
        "chartName": release.chart,
        "version": release.version,
        "releaseName": release.name,
        "namespace": release.namespace,
        "valuesTemplate": template(values.of(release.name, record, secret_name)),
        "options": {
            "install": {"createNamespace": True},
            "wait": release.name in _HOLD_THE_CREDENTIAL,
            # Waiting occupies one of the provider's workers, and it tries again afterwards.
            "timeout": "5m0s",
        },
    }
    return metadata.new(kinds.HELM_CHART_PROXY, record, release.name) | {"spec": spec}


def _resource_set(
    record: Record, name: str, strategy: str, manifests: list[Json], suffix: str = ""
) -> list[Json]:
    """Name the source for its content, so that the set's generation shows what it has applied."""
    text = json.dumps(manifests, sort_keys=True)
    source = metadata.new(kinds.SECRET, record, name, f"{suffix}-{metadata.digest(text)}")
    source |= {
        "type": "addons.cluster.x-k8s.io/resource-set",
        "data": {"manifests.json": cloud_config.encoded(text)},
    }
    spec = {
        "clusterSelector": metadata.cluster_selector(record),
        "strategy": strategy,
        "resources": [{"kind": "Secret", "name": source["metadata"]["name"]}],
    }
    return [source, metadata.new(kinds.RESOURCE_SET, record, name) | {"spec": spec}]
