"""The cloud credential, in the forms that the workload cluster's programs read."""

import base64
from typing import Protocol

from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.topology.addons import metadata

NAMESPACE = "kube-system"
FOLDER = "/etc/config"
CA_KEY = "ca.crt"
# PersistentVolumes name this one, and the driver reads it for each call, so it keeps its name.
MANILA_SECRET = "csi-manila-secrets"


class Login(Protocol):
    @property
    def auth_url(self) -> str: ...
    @property
    def credential_id(self) -> str: ...
    @property
    def secret(self) -> str: ...
    @property
    def region(self) -> str | None: ...
    @property
    def interface(self) -> str: ...
    @property
    def verify(self) -> bool: ...
    @property
    def ca(self) -> str | None: ...


def secret(record: Record, login: Login) -> Json:
    """Return the Secret of the cloud controller and Cinder CSI, named for its content.

    A new name restarts their pods, which cannot start until the new Secret is there. So it does
    not matter whether Helm or the ClusterResourceSet comes first.
    """
    data = {"cloud.conf": _cloud_conf(record, login), CA_KEY: login.ca}
    return _secret(f"cloud-config-{metadata.digest(repr(data))}", data)


def manila_secret(login: Login) -> Json:
    data = {
        "os-authURL": login.auth_url,
        "os-applicationCredentialID": login.credential_id,
        "os-applicationCredentialSecret": login.secret,
        "os-region": login.region,
        "os-endpointType": login.interface,
        "os-certAuthority": login.ca,
        "os-TLSInsecure": _text(not login.verify),
    }
    return _secret(MANILA_SECRET, data)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _secret(name: str, data: dict[str, str | None]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "data": {key: encoded(text) for key, text in data.items() if text},
    }


def _cloud_conf(record: Record, login: Login) -> str:
    sections: dict[str, Json] = {
        "Global": {
            "auth-url": login.auth_url,
            "application-credential-id": login.credential_id,
            "application-credential-secret": login.secret,
            "region": login.region,
            "os-endpoint-type": login.interface,
            "ca-file": f"{FOLDER}/{CA_KEY}" if login.ca else None,
            "tls-insecure": not login.verify,
        },
        # A node with extra networks must still be reached at its address on the cluster's.
        "Networking": {"address-sort-order": record.network.subnet_cidr},
        "LoadBalancer": _load_balancers(record),
        # A volume in a zone that no node has would tie its pods to no node.
        "BlockStorage": {"ignore-volume-az": any(c.zone for c in record.addons.volume_classes)},
    }
    return "\n".join(
        f"[{section}]\n"
        + "".join(
            f"{key} = {_quoted(value)}\n" for key, value in options.items() if value is not None
        )
        for section, options in sections.items()
    )


def _load_balancers(record: Record) -> Json:
    chosen = record.addons.load_balancers
    if chosen is None:
        return {"enabled": False}
    return {
        "lb-provider": chosen.provider,
        "lb-method": chosen.algorithm,
        "create-monitor": chosen.monitored,
        "floating-network-id": record.network.external_network_id,
        # OVN keeps the client's address, which the nodes' own security groups do not admit.
        "manage-security-groups": chosen.provider == "ovn",
    }


def _text(value: str | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else value


_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})


def _quoted(value: str | bool) -> str:
    """Quote for gcfg, which reads git's configuration syntax."""
    return f'"{_text(value).translate(_ESCAPES)}"'
