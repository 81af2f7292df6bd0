"""Writing a cluster's add-on objects, and removing them."""

from collections.abc import Collection
from functools import partial

from magnum_capi_driver.kube import client
from magnum_capi_driver.model import names
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.operations import credentials, parallel
from magnum_capi_driver.topology.addons import metadata, objects


def apply(record: Record) -> None:
    login = credentials.read(record.namespace, record.name).login
    if login is None:
        raise Refusal(
            "The cluster's cloud credential is missing: run openstack coe credential rotate",
            f"It belongs in the Secret {record.namespace}/{names.cloud_secret(record.name)}.",
        )
    kube = client.connect()
    *others, last = wanted = objects.render(record, login)
    for obj in others:
        kube.apply(obj)
    keep = {(obj["kind"], obj["metadata"]["name"]) for obj in wanted}
    _delete(record.namespace, record.name, keep)
    # The add-ons are due until this one is written, so a crash leaves nothing half done.
    kube.apply(last)


def remove(namespace: str, name: str) -> None:
    """Call this once the Cluster is gone: while it exists, the provider would uninstall its CNI."""
    _delete(namespace, name, keep=())


def _delete(namespace: str, name: str, keep: Collection[tuple[str, str]]) -> None:
    kube = client.connect()
    selector = metadata.selector(name)
    listings = parallel.together(
        *(
            partial(kube.list, kind, namespace, selector, metadata_only=True)
            for kind in objects.KINDS
        )
    )
    for kind, found in zip(objects.KINDS, listings, strict=True):
        for obj in found:
            if (kind.name, obj["metadata"]["name"]) not in keep:
                kube.delete(kind, namespace, obj["metadata"]["name"])
