"""Choosing a cluster's add-ons, at create and at upgrade. Nothing else moves their versions."""

import json
from collections.abc import Iterator
from dataclasses import replace

from magnum_capi_driver.model import versions
from magnum_capi_driver.model.addon_record import Addons, KeystoneAuth, LoadBalancers, Release
from magnum_capi_driver.model.addons import catalogue, ignored, storage
from magnum_capi_driver.model.addons.catalogue import Site
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.labels import Settings, machines, settings
from magnum_capi_driver.model.labels import addons as labels
from magnum_capi_driver.model.record import Record

# Each CNI's label, and the oldest release whose chart takes our values.
_CNIS = {
    catalogue.CALICO: (labels.CALICO_TAG, (3, 28)),
    catalogue.CILIUM: (labels.CILIUM_TAG, (1, 15)),
}
_CALICO_WITHOUT_CRDS = (3, 32)
# The first release whose kubeadm takes an authorization configuration file.
_KEYSTONE_AUTH_SINCE = 30
_KEYSTONE_POLICY = [
    {
        "users": {"projects": ["$PROJECT_ID"], "roles": ["k8s_admin"]},
        "resource_permissions": {"*/*": ["*"]},
    },
    {
        "users": {"projects": ["$PROJECT_ID"], "roles": ["member"]},
        "resource_permissions": {"default/['deployments', 'pods', 'services']": ["list"]},
    },
]


def choose(record: Record, previous: Record | None, inventory: Inventory, site: Site) -> Addons:
    chosen = settings(record)
    before = previous.addons if previous else Addons()
    minor = versions.parse(record.version).minor
    prefix = chosen[machines.CONTAINER_INFRA_PREFIX] or site.image_prefix

    addons = Addons(
        releases=(
            *_cni(record.network.driver, chosen, before, minor, site),
            *(
                _release(name, catalogue.version(name, minor, site), before, site)
                for name in _other_charts(chosen, before, inventory)
            ),
        ),
        load_balancers=_load_balancers(chosen, inventory),
        keystone_auth=_keystone_auth(
            record, before, _image(catalogue.KEYSTONE_AUTH, minor, site, prefix), site
        ),
        # This one runs in the management cluster, so no label has a say in it.
        autoscaler_image=(
            _image(catalogue.AUTOSCALER, minor, site, site.image_prefix)
            if chosen[machines.AUTO_SCALING_ENABLED]
            else None
        ),
        image_prefix=prefix,
    )
    if addons.release(catalogue.CINDER):
        addons = replace(addons, volume_classes=storage.volume_classes(chosen, before, inventory))
    if addons.release(catalogue.MANILA):
        taken = {each.name for each in addons.volume_classes}
        classes = storage.share_classes(chosen, before, inventory, taken)
        addons = replace(addons, share_classes=classes)
    return replace(addons, notices=ignored.notices(record, addons))


def _release(name: str, version: str, before: Addons, site: Site) -> Release:
    version = catalogue.spelled(name, version)
    installed = before.release(name)
    if installed and name not in catalogue.OPTIONAL:
        return replace(installed, version=version)
    chart = catalogue.CHARTS[name]
    return Release(
        name=name,
        repository=site.chart_repository or chart.repository,
        chart=chart.name,
        namespace=chart.namespace,
        version=version,
    )


def _image(name: str, minor: int, site: Site, prefix: str | None) -> str:
    tag = catalogue.spelled(name, catalogue.version(name, minor, site))
    return f"{catalogue.mirrored(catalogue.IMAGES[name], prefix)}:{tag}"


def _cni(name: str, chosen: Settings, before: Addons, minor: int, site: Site) -> Iterator[Release]:
    if name not in _CNIS:
        raise Refusal(
            "The network driver is neither calico nor cilium: use a template with one of them",
            f"It is {name!r}.",
        )
    label, oldest = _CNIS[name]
    version = chosen[label] or catalogue.version(name, minor, site)
    if _series(version) < oldest:
        raise Refusal(
            f"The label {label.name} names a release that is too old: raise it, or drop it",
            f"It is {version}, and the oldest is {oldest[0]}.{oldest[1]}.",
        )
    installed = before.release(name)
    if installed and name == catalogue.CILIUM:
        _check_cilium_step(installed.version, version)
    yield _release(name, version, before, site)

    # The operator updates its CRDs, but the chart cannot be installed until they exist.
    if crds := before.release(catalogue.CALICO_CRDS):
        yield crds
    elif not installed and name == catalogue.CALICO and _series(version) >= _CALICO_WITHOUT_CRDS:
        # The table's version, as this release never moves, and the label may hold a typing error.
        newest = catalogue.VERSIONS[max(catalogue.VERSIONS)][name]
        yield _release(catalogue.CALICO_CRDS, newest, before, site)


def _series(version: str) -> tuple[int, int]:
    parsed = versions.parse(version)
    return parsed.major, parsed.minor


def _check_cilium_step(current: str, target: str) -> None:
    major, minor = _series(current)
    if _series(target) > (major, minor + 1):
        raise Refusal(
            "Cilium cannot skip a minor release: "
            f"upgrade first to a template whose cilium_tag has minor release {minor + 1}",
            f"The cluster has Cilium {current}, and would get {target}.",
        )


def _other_charts(chosen: Settings, before: Addons, inventory: Inventory) -> list[str]:
    shares = chosen[labels.MANILA_CSI_ENABLED] and inventory.share_types is not None
    wanted = {
        catalogue.CLOUD_CONTROLLER: True,
        catalogue.CINDER: chosen[labels.CINDER_CSI_ENABLED] and inventory.has_volumes,
        catalogue.NFS: shares,
        catalogue.MANILA: shares,
        catalogue.MONITORING: chosen[labels.MONITORING_ENABLED],
        catalogue.DASHBOARD: chosen[labels.KUBE_DASHBOARD_ENABLED],
    }
    return [
        name
        for name, on in wanted.items()
        if on or (before.release(name) and name not in catalogue.OPTIONAL)
    ]


def _load_balancers(chosen: Settings, inventory: Inventory) -> LoadBalancers | None:
    if not inventory.has_load_balancers:
        return None
    provider = chosen[labels.OCTAVIA_PROVIDER]
    offered = inventory.load_balancer_providers
    # Left alone, the cloud controller asks for amphora, and not for Octavia's default.
    if not provider and offered and "amphora" not in offered:
        provider = min(offered)
    ovn = provider == "ovn"
    algorithm = chosen[labels.OCTAVIA_LB_ALGORITHM] or ("SOURCE_IP_PORT" if ovn else "ROUND_ROBIN")
    amphora = provider in (None, "amphora", "amphorav2", "octavia")
    if (ovn and algorithm != "SOURCE_IP_PORT") or (amphora and algorithm == "SOURCE_IP_PORT"):
        raise Refusal(
            f"The Octavia provider {provider or 'amphora'} cannot balance by {algorithm}: "
            "drop the label octavia_lb_algorithm"
        )
    return LoadBalancers(
        provider=provider, algorithm=algorithm, monitored=chosen[labels.OCTAVIA_LB_HEALTHCHECK]
    )


def _keystone_auth(record: Record, before: Addons, image: str, site: Site) -> KeystoneAuth | None:
    if not settings(record)[labels.KEYSTONE_AUTH_ENABLED]:
        return replace(before.keystone_auth, enabled=False) if before.keystone_auth else None
    if versions.parse(record.version).minor < _KEYSTONE_AUTH_SINCE:
        raise Refusal(
            f"Keystone authentication needs Kubernetes minor release {_KEYSTONE_AUTH_SINCE} or "
            "later: set keystone_auth_enabled to false",
            f"The cluster would run {record.version}.",
        )
    if before.keystone_auth:
        return KeystoneAuth(image=image, policy=before.keystone_auth.policy)
    policy = site.keystone_policy or json.dumps(_KEYSTONE_POLICY)
    try:
        rules = json.loads(policy.replace("$PROJECT_ID", record.project_id))
    except ValueError:
        raise Refusal(
            "The site's Keystone policy is not JSON: ask the operator to correct it",
            "It is the file that [kubernetes] keystone_auth_default_policy names.",
        ) from None
    return KeystoneAuth(image=image, policy=json.dumps(rules))
