"""What every add-on object in the management cluster carries."""

import hashlib

from magnum_capi_driver.model import names
from magnum_capi_driver.model.addons import delivery
from magnum_capi_driver.model.kinds import Json, Kind
from magnum_capi_driver.model.record import Record

ADDON_LABEL = "magnum.openstack.org/addon"
REVISION_ANNOTATION = "magnum.openstack.org/addons-revision"


def new(kind: Kind, record: Record, addon: str, suffix: str = "") -> Json:
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {
            "name": delivery.object_name(record.name, addon) + suffix,
            "namespace": record.namespace,
            "labels": {
                names.CLUSTER_NAME_LABEL: record.name,
                names.UUID_LABEL: record.uuid,
                ADDON_LABEL: addon,
            },
            "annotations": {REVISION_ANNOTATION: str(record.addons_revision)},
        },
    }


def selector(cluster_name: str) -> str:
    """Select a cluster's add-on objects."""
    return f"{names.CLUSTER_NAME_LABEL}={cluster_name},{ADDON_LABEL}"


def cluster_selector(record: Record) -> Json:
    return {"matchLabels": {names.UUID_LABEL: record.uuid}}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
