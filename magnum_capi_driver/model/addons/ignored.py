"""Telling the user which add-on labels had no effect, and why."""

from collections.abc import Iterator, Sequence

from magnum_capi_driver.model import versions
from magnum_capi_driver.model.addon_record import Addons
from magnum_capi_driver.model.addons import catalogue
from magnum_capi_driver.model.labels import Label, Settings
from magnum_capi_driver.model.labels import addons as labels
from magnum_capi_driver.model.record import Record

_CLASS_FIELDS: dict[Label[object], str] = {
    labels.CSI_CINDER_AVAILABILITY_ZONE: "zone",
    labels.CSI_CINDER_RECLAIM_POLICY: "reclaim_policy",
    labels.CSI_CINDER_VOLUME_BINDING_MODE: "binding_mode",
    labels.CSI_CINDER_FSTYPE: "file_system",
    labels.CSI_CINDER_ALLOW_VOLUME_EXPANSION: "expandable",
}
_CINDER = (
    labels.CINDER_CSI_PLUGIN_TAG,
    labels.CSI_ATTACHER_TAG,
    labels.CSI_LIVENESS_PROBE_TAG,
    *_CLASS_FIELDS,
)
_MANILA = (labels.MANILA_CSI_PLUGIN_TAG, labels.MANILA_CSI_SHARE_NETWORK_ID)
_ANY_CSI = (
    labels.CSI_PROVISIONER_TAG,
    labels.CSI_RESIZER_TAG,
    labels.CSI_SNAPSHOTTER_TAG,
    labels.CSI_NODE_DRIVER_REGISTRAR_TAG,
)
_CILIUM = (labels.CILIUM_TAG, labels.CILIUM_HUBBLE_UI_ENABLED)
_OCTAVIA = (labels.OCTAVIA_PROVIDER, labels.OCTAVIA_LB_ALGORITHM, labels.OCTAVIA_LB_HEALTHCHECK)
_KEPT = "StorageClasses that exist keep their settings"


def notices(record: Record, addons: Addons) -> tuple[str, ...]:
    typed = Settings(record.labels)
    found = [
        f"Label {label.name} is ignored: {why}"
        for label, why in (*_idle(typed, addons), *_overruled(typed, addons))
        if label.name in typed.given
    ]
    minor = versions.parse(record.version).minor
    if (row := catalogue.nearest_row(minor)) != minor:
        found.append(f"The driver knows no add-ons for Kubernetes 1.{minor}, and uses 1.{row}'s")
    return tuple(found)


def _idle(typed: Settings, addons: Addons) -> list[tuple[Label[object], str]]:
    """Return the labels that tune something that the cluster does not have."""
    cinder, manila = addons.release(catalogue.CINDER), addons.release(catalogue.MANILA)
    needs: list[tuple[object, str, Sequence[Label[object]]]] = [
        (addons.release(catalogue.CALICO), "the CNI is not Calico", (labels.CALICO_TAG,)),
        (addons.release(catalogue.CILIUM), "the CNI is not Cilium", _CILIUM),
        (cinder, "Cinder CSI is not installed", _CINDER),
        (manila, "Manila CSI is not installed", _MANILA),
        (cinder or manila, "no CSI driver is installed", _ANY_CSI),
        (addons.load_balancers, "the cloud has no Octavia", _OCTAVIA),
    ]
    return [
        (label, why)
        for present, why, tuning in needs
        if not present
        for label in tuning
        if typed[label] != label.default
    ]


def _overruled(typed: Settings, addons: Addons) -> Iterator[tuple[Label[object], str]]:
    for switch, name, service in (
        (labels.CINDER_CSI_ENABLED, catalogue.CINDER, "Cinder"),
        (labels.MANILA_CSI_ENABLED, catalogue.MANILA, "Manila"),
    ):
        if typed[switch] and not addons.release(name):
            yield switch, f"the cloud has no {service}"
        elif not typed[switch] and addons.release(name):
            yield switch, "the driver stays, as volumes may depend on it"
    for label, field in _CLASS_FIELDS.items():
        asked = str(typed[label]).casefold()
        if any(str(getattr(each, field)).casefold() != asked for each in addons.volume_classes):
            yield label, _KEPT
    network = labels.MANILA_CSI_SHARE_NETWORK_ID
    if any(each.network_id != typed[network] for each in addons.share_classes):
        yield network, _KEPT
