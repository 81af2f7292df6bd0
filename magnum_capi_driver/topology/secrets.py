"""Magnum's certificate authorities, as the secrets that Cluster API looks for."""

import base64

from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.record import Record

Pair = tuple[bytes, bytes]  # a certificate and its unencrypted key, both PEM


def authorities(record: Record, ca: Pair, etcd: Pair, front_proxy: Pair) -> list[Json]:
    """The control plane provider makes the key that signs service account tokens itself."""
    pairs = {"ca": ca, "etcd": etcd, "proxy": front_proxy}
    return [_secret(record, purpose, pair) for purpose, pair in pairs.items()]


def _secret(record: Record, purpose: str, pair: Pair) -> Json:
    certificate, key = (base64.b64encode(pem).decode() for pem in pair)
    return {
        "apiVersion": kinds.SECRET.api_version,
        "kind": kinds.SECRET.name,
        "metadata": {
            "name": f"{record.name}-{purpose}",
            "namespace": record.namespace,
            "labels": {names.CLUSTER_NAME_LABEL: record.name, names.UUID_LABEL: record.uuid},
        },
        "type": "cluster.x-k8s.io/secret",
        "data": {"tls.crt": certificate, "tls.key": key},
    }
