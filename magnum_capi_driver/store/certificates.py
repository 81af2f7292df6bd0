"""The certificate authorities that Magnum makes for each cluster."""

from collections.abc import Iterable
from typing import Any

from cryptography.hazmat.primitives import serialization
from magnum import objects
from magnum.common import cert_manager
from magnum.common.context import make_admin_context
from oslo_log import log
from oslo_utils.encodeutils import to_utf8

LOG = log.getLogger(__name__)

AUTHORITIES = ("ca_cert_ref", "etcd_ca_cert_ref", "front_proxy_ca_cert_ref")
ALL = (*AUTHORITIES, "magnum_cert_ref")
# Magnum deletes only the other two with the cluster.
FORGOTTEN_BY_MAGNUM = ("etcd_ca_cert_ref", "front_proxy_ca_cert_ref")


def authorities(context: Any, cluster: Any) -> list[tuple[bytes, bytes]]:
    """Return the PEM certificate and plain key of each authority."""
    pairs = []
    for field in AUTHORITIES:
        stored = _backend().get_cert(cluster[field], resource_ref=cluster.uuid, context=context)
        key = serialization.load_pem_private_key(
            to_utf8(stored.get_private_key()),
            to_utf8(stored.get_private_key_passphrase()),
            # Magnum has just generated it, and the primality tests would dominate a create.
            unsafe_skip_rsa_key_validation=True,
        )
        plain = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        pairs.append((to_utf8(stored.get_certificate()), plain))
    return pairs


def discard_unsaved(context: Any, cluster: Any) -> None:
    """Delete the certificates that Magnum has put on the object, and keep it from saving them."""
    unsaved = [field for field in ALL if field in cluster.obj_what_changed()]
    cluster.obj_reset_changes(ALL)
    _delete(context, cluster, unsaved)


def delete(uuid: str, fields: Iterable[str]) -> None:
    context = make_admin_context(all_tenants=True)
    _delete(context, objects.Cluster.get_by_uuid(context, uuid), fields)


def _delete(context: Any, cluster: Any, fields: Iterable[str]) -> None:
    for field in filter(cluster.__getitem__, fields):
        try:
            _backend().delete_cert(cluster[field], resource_ref=cluster.uuid, context=context)
        except Exception as error:
            # Each backend has its own error for a certificate that is already gone.
            LOG.warning("Cluster %s: could not delete %s: %s", cluster.uuid, field, error)


def _backend() -> Any:
    return cert_manager.get_backend().CertManager
