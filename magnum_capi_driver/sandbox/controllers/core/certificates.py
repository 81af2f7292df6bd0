"""A cluster's certificate authorities, and the kubeconfig that the control plane makes."""

import base64
from datetime import datetime, timedelta, timezone

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from magnum_capi_driver.sandbox.controllers import objects
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.objects import CLUSTER_NAME, name, secret_value
from magnum_capi_driver.sandbox.controllers.scope import Scope

SECRET_TYPE = "cluster.x-k8s.io/secret"
PEM = serialization.Encoding.PEM
Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


class UnusableCertificate(Exception):
    pass


def ensure(scope: Scope, cluster: Json, control_plane: Json) -> None:
    """Make what is missing, and take ownership of the secrets that have Cluster API's type."""
    if scope.get("Secret", f"{name(cluster)}-kubeconfig"):
        return

    def create(purpose: str, data: dict[str, bytes]) -> Json:
        metadata = {"labels": {CLUSTER_NAME: name(cluster)}}
        called = f"{name(cluster)}-{purpose}"
        encoded = {key: _encoded(value) for key, value in data.items()}
        return scope.create(
            objects.new("Secret", called, control_plane, metadata, type=SECRET_TYPE, data=encoded)
        )

    found = {}
    for purpose in ("ca", "etcd", "proxy", "sa"):
        secret = scope.get("Secret", f"{name(cluster)}-{purpose}")
        found[purpose] = secret = secret or create(purpose, _generate(purpose))
        _check(secret, purpose)
        if secret["type"] == SECRET_TYPE:
            scope.adopt(secret, control_plane, controller=True)
    # Upstream reads the authority from a cache that holds only labelled secrets.
    if CLUSTER_NAME not in objects.labels(found["ca"]):
        raise UnusableCertificate(f"{name(found['ca'])} lacks the label {CLUSTER_NAME}")
    create("kubeconfig", {"value": _kubeconfig(cluster, found["ca"])})


def _check(secret: Json, purpose: str) -> None:
    try:
        public = secret_value(secret, "tls.crt")
        if purpose == "sa":
            expected = serialization.load_pem_public_key(public)
        else:
            expected = x509.load_pem_x509_certificate(public).public_key()
        if _key(secret).public_key() != expected:
            raise ValueError("tls.key does not belong to tls.crt")
    except (TypeError, ValueError) as error:
        raise UnusableCertificate(f"{name(secret)}: {error}") from error


def _key(secret: Json) -> Key:
    key = serialization.load_pem_private_key(
        secret_value(secret, "tls.key"), None, unsafe_skip_rsa_key_validation=True
    )
    if not isinstance(key, Key):
        raise TypeError("tls.key is neither an RSA nor an EC key")
    return key


def _generate(purpose: str) -> dict[str, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    if purpose == "sa":
        public = key.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    else:
        subject = x509.Name.from_rfc4514_string("CN=kubernetes")
        public = _certificate(subject, key, subject, key)
    return {"tls.crt": public, "tls.key": _private(key)}


def _certificate(subject: x509.Name, key: Key, issuer: x509.Name, signer: Key) -> bytes:
    now = datetime.now(timezone.utc)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now, now + timedelta(365)
    ).add_extension(x509.BasicConstraints(ca=key is signer, path_length=None), critical=True)
    return builder.sign(signer, hashes.SHA256()).public_bytes(PEM)


def _private(key: Key) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _encoded(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _kubeconfig(cluster: Json, authority: Json) -> bytes:
    issuer = x509.load_pem_x509_certificate(secret_value(authority, "tls.crt"))
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string("CN=kubernetes-admin,O=system:masters")
    user, context = f"{name(cluster)}-admin", f"{name(cluster)}-admin@{name(cluster)}"
    server = {
        "server": "https://{host}:{port}".format(**cluster["spec"]["controlPlaneEndpoint"]),
        "certificate-authority-data": _encoded(issuer.public_bytes(PEM)),
    }
    certificate = _certificate(subject, key, issuer.subject, _key(authority))
    credentials = {
        "client-certificate-data": _encoded(certificate),
        "client-key-data": _encoded(_private(key)),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name(cluster), "cluster": server}],
        "users": [{"name": user, "user": credentials}],
        "contexts": [{"name": context, "context": {"cluster": name(cluster), "user": user}}],
        "current-context": context,
    }
    return yaml.safe_dump(config).encode()
