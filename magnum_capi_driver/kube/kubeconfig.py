"""Where the management cluster is and who we are, resolved once for both client libraries."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import requests
import yaml
from oslo_log import log

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.model.errors import Unavailable

LOG = log.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Target:
    server: str
    server_name: str | None
    proxy: str | None
    ca_file: str | None  # unset if the kubeconfig turns verification off
    certificate_file: str | None
    key_file: str | None
    authorization: Callable[[], dict[str, str]]  # headers; renews a token that expires


def resolve() -> Target:
    # Imported here, as magnum-api loads the driver too and never connects.
    from kubernetes import client, config

    settings = client.Configuration()
    settings.host = ""
    settings.proxy = None
    path = _path()
    try:
        if path:
            config.load_kube_config(path, client_configuration=settings, persist_config=False)  # type: ignore[no-untyped-call]
        else:
            config.load_incluster_config(settings)  # type: ignore[no-untyped-call]
        if not settings.host:
            raise config.ConfigException("The current context names no server")
    except (config.ConfigException, OSError, ValueError, TypeError, yaml.YAMLError) as error:
        # A parser's message quotes the file, and so its secrets.
        cause = error if isinstance(error, config.ConfigException | OSError) else "it is malformed"
        LOG.error("Cannot load %s: %s", path or "the pod's service account", cause)
        raise Unavailable(
            "The driver has no usable kubeconfig for the management cluster: "
            "ask the operator to check the option kubeconfig in [capi_topology]"
        ) from None

    def authorization() -> dict[str, str]:
        token = settings.auth_settings().get("BearerToken", {}).get("value")
        return {"Authorization": token.strip()} if token else {}

    environment = requests.Session().merge_environment_settings(settings.host, {}, None, True, None)
    bundle = environment["verify"]
    ca_file = settings.ssl_ca_cert or (bundle if isinstance(bundle, str) else None)
    return Target(
        server=settings.host,
        server_name=settings.tls_server_name,
        proxy=settings.proxy or requests.utils.select_proxy(settings.host, environment["proxies"]),
        ca_file=(ca_file or requests.utils.DEFAULT_CA_BUNDLE_PATH) if settings.verify_ssl else None,
        certificate_file=settings.cert_file,
        key_file=settings.key_file,
        authorization=authorization,
    )


def _path() -> str | None:
    default = os.path.expanduser("~/.kube/config")
    return (
        CONF.capi_topology.kubeconfig
        or os.environ.get("KUBECONFIG")
        or (default if os.path.exists(default) else None)
    )
