"""Whether the add-on objects are written, and whether their controllers have acted on them."""

from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.addons import catalogue
from magnum_capi_driver.model.observed import AddonObject, Observed
from magnum_capi_driver.model.record import Record

# The two ClusterResourceSets: what we keep up to date, and what is the user's once it exists.
CONFIG = "config"
DEFAULTS = "defaults"

_CHART, _RELEASE = kinds.HELM_CHART_PROXY.name, kinds.HELM_RELEASE_PROXY.name
_SET = kinds.RESOURCE_SET.name
_CONTENTS = {CONFIG: "the cloud credential", DEFAULTS: "the StorageClasses"}


def object_name(cluster_name: str, addon: str) -> str:
    return f"{cluster_name}-{addon}"


def sets(record: Record) -> tuple[str, ...]:
    addons = record.addons
    any_defaults = addons.volume_classes or addons.share_classes or addons.keystone_auth
    return (DEFAULTS, CONFIG) if any_defaults else (CONFIG,)


def due(record: Record, observed: Observed) -> bool:
    if observed.cluster is None or observed.cluster.deleting:
        return False
    wanted = {(_CHART, object_name(record.name, each.name)) for each in record.addons.releases}
    wanted |= {(_SET, object_name(record.name, name)) for name in sets(record)}
    written = {
        (each.kind, each.name)
        for each in observed.addons
        if each.revision >= record.addons_revision
    }
    return not wanted <= written


def obstacles(record: Record, observed: Observed) -> list[str]:
    """Say what COMPLETE still waits for, failures first.

    The pods that use the cloud credential mount it by a name that changes with it, and Helm waits
    for them. So once nothing is left here, the old credential is out of use.
    """
    waits = [
        (f"add-on {each.name}", release_wait(record, observed, each.name))
        for each in record.addons.releases
        if each.name not in catalogue.OPTIONAL
    ]
    waits += [
        (f"delivery of {_CONTENTS[name]}", _wait(_current(record, observed, _SET, name)))
        for name in sets(record)
    ]
    return [f"waiting for {subject}: {why}" for subject, why in waits if why] + [
        f"waiting for {subject}" for subject, why in waits if why == ""
    ]


def troubles(record: Record, observed: Observed) -> list[str]:
    """Name the optional add-ons that fail, for which COMPLETE does not wait."""
    return [
        f"Add-on {each.name} is not ready: {why}"
        for each in record.addons.releases
        if each.name in catalogue.OPTIONAL and (why := release_wait(record, observed, each.name))
    ]


def _current(record: Record, observed: Observed, kind: str, addon: str) -> AddonObject | None:
    found = _find(observed, kind, object_name(record.name, addon))
    return found if found and found.revision >= record.addons_revision else None


def _find(observed: Observed, kind: str, name: str) -> AddonObject | None:
    return next((each for each in observed.addons if (each.kind, each.name) == (kind, name)), None)


def _wait(found: AddonObject | None) -> str | None:
    """Return None if it is ready, or else the complaint, which is empty until there is one."""
    if found is None:
        return ""
    return None if found.ready else found.message


def release_wait(record: Record, observed: Observed, addon: str) -> str | None:
    """Return None if the release is ready, or else its complaint, which may be empty."""
    chart = _current(record, observed, _CHART, addon)
    if chart is None:
        return ""
    # A HelmChartProxy goes on reporting its old release as ready, so ask the release itself.
    release = _find(observed, _RELEASE, chart.name)
    if release is None or release.content != chart.content:
        return chart.message
    return _wait(release)
