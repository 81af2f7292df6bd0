"""Who talks to the cloud, and where its services are."""

import os
import re
from functools import cache, cached_property
from http.cookiejar import DefaultCookiePolicy
from typing import Any, NamedTuple

import requests
from keystoneauth1 import access as tokens
from keystoneauth1 import exceptions
from keystoneauth1.identity import BaseIdentityPlugin, v3
from keystoneauth1.identity.access import AccessInfoPlugin
from keystoneauth1.session import Session, TCPKeepAliveAdapter
from magnum.common import context as contexts
from magnum.common.keystone import KeystoneClientV3

from magnum_capi_driver.cloud.login import Login
from magnum_capi_driver.cloud.service import Service, translate
from magnum_capi_driver.conf import CONF
from magnum_capi_driver.model.errors import Refusal


class Api(NamedTuple):
    name: str
    type: str
    version: str
    group: str  # of Magnum's options
    microversion: str | None = None


# 2.15 brought the soft server group policies, and 2.61 extra specs in the list of flavors.
NOVA = Api("Nova", "compute", "v2.1", "nova_client", "compute 2.61")
GLANCE = Api("Glance", "image", "v2", "glance_client")
NEUTRON = Api("Neutron", "network", "v2.0", "neutron_client")
CINDER = Api("Cinder", "block-storage", "v3", "cinder_client")
OCTAVIA = Api("Octavia", "load-balancer", "v2", "octavia_client")
MANILA = Api("Manila", "shared-file-system", "v2", "cinder_client")


class Access:
    """A user's way into the cloud, for work on one project. It logs in on first use."""

    def __init__(self, auth: BaseIdentityPlugin, project_id: str) -> None:
        self.project_id = project_id
        self._auth = auth
        self._endpoints: dict[Api, Any] = {}
        self._session = Session(
            auth,
            session=_connections(os.getpid()),
            timeout=CONF.capi_topology.request_timeout,
            user_agent="magnum-capi-driver",
            **_tls("keystone_auth", "cafile", "certfile", "keyfile"),
        )

    @property
    def token(self) -> tokens.AccessInfo:
        try:
            return self._auth.get_access(self._session)
        except exceptions.ClientException as error:
            raise translate("Keystone", error) from None

    @property
    def user_id(self) -> str:
        return str(self.token.user_id)

    def keystone(self) -> Service:
        return Service("Keystone", _keystone_url(), self._session, {})

    def has(self, api: Api) -> bool:
        return self._endpoint(api) is not None

    def service(self, api: Api) -> Service:
        endpoint = self._endpoint(api)
        if endpoint is None:
            raise Refusal(
                f"The catalogue has no endpoint for {api.name}: "
                f"ask the operator to check the region and endpoint type in [{api.group}]"
            )
        options = _tls(api.group, "ca_file", "cert_file", "key_file")
        if api.microversion:
            options["headers"] = {"OpenStack-API-Version": api.microversion}
        return Service(api.name, versioned(endpoint.url, api.version), self._session, options)

    @property
    def region(self) -> str | None:
        endpoint = self._endpoint(NOVA)
        return endpoint.region_name if endpoint else None

    @cached_property
    def cluster_auth_url(self) -> str:
        """Keystone as clusters reach it. One Keystone often serves several regions."""
        interface = CONF.capi_topology.cluster_endpoint_interface
        for region in (self.region, None):
            if urls := self.token.service_catalog.get_urls("identity", interface, region):
                return versioned(str(urls[0]), "v3")
        raise Refusal(
            f"The catalogue has no {interface} endpoint for Keystone: ask the operator to add one"
        )

    def _endpoint(self, api: Api) -> Any:
        if api not in self._endpoints:
            options = CONF[api.group]
            region = options.region_name or CONF.nova_client.region_name
            catalogue = self.token.service_catalog
            found = catalogue.get_endpoint_data_list(api.type, options.endpoint_type, region)
            self._endpoints[api] = found[0] if found else None
        return self._endpoints[api]


def as_caller(context: Any) -> Access:
    token = tokens.create(body=context.auth_token_info, auth_token=context.auth_token)
    return Access(AccessInfoPlugin(token), context.project_id)


def as_cluster(login: Login, project_id: str) -> Access:
    auth = v3.ApplicationCredential(
        _keystone_url(),
        application_credential_id=login.credential_id,
        application_credential_secret=login.secret,
    )
    return Access(auth, project_id)


def as_service(project_id: str) -> Access:
    """Magnum's own user sees every project, so each list made with it must filter."""
    return Access(_service_auth(os.getpid()), project_id)


def versioned(url: str, version: str) -> str:
    """A catalogue lists some services with their version, and some without."""
    url = url.rstrip("/")
    return url if re.search(r"/v\d[\d.]*(/[^/]+)?$", url) else f"{url}/{version}"


def _keystone_url() -> str:
    return versioned(str(_service_auth(os.getpid()).auth_url), "v3")


def _tls(group: str, ca: str, cert: str, key: str) -> dict[str, Any]:
    options, chosen = CONF[group], dict[str, Any]()
    if getattr(options, "insecure", False):
        chosen["verify"] = False
    elif getattr(options, ca, None):
        chosen["verify"] = options[ca]
    if getattr(options, cert, None):
        chosen["cert"] = (options[cert], options[key]) if options[key] else options[cert]
    return chosen


# These two are kept by process id, because the conductor forks.
@cache
def _service_auth(pid: int) -> Any:
    return KeystoneClientV3(contexts.get_admin_context()).session.auth


@cache
def _connections(pid: int) -> requests.Session:
    session = requests.Session()
    # All users share the connections, and must share nothing else.
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=()))
    for scheme in ("http://", "https://"):
        session.mount(scheme, TCPKeepAliveAdapter(pool_maxsize=64))
    return session
