"""One request and its answer: by pykube-ng for objects, by `kubernetes` for Leases and watches."""

import contextlib
import json
import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

import urllib3
from oslo_log import log

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import errors, kubeconfig
from magnum_capi_driver.kube.process import PerProcess
from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.kinds import Json, Kind

LOG = log.getLogger(__name__)

AGENT = "magnum-capi-driver"
JSON = "application/json"
_POOL_SIZE = 64  # Magnum's default number of RPC threads
# The kernel ends a watch whose peer has vanished within 25 seconds.
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}


@dataclass(frozen=True)
class Request:
    method: str
    kind: Kind
    namespace: str | None = None
    name: str | None = None
    query: Mapping[str, str] = field(default_factory=dict)
    body: Json | None = field(default=None, repr=False)
    content_type: str = JSON
    accept: str = JSON

    @property
    def path(self) -> str:
        parts = ["apis" if "/" in self.kind.api_version else "api", self.kind.api_version]
        if self.kind.namespaced and self.namespace:
            parts += ["namespaces", self.namespace]
        parts += [self.kind.plural, self.name] if self.name else [self.kind.plural]
        return "/" + "/".join(parts)


@dataclass(frozen=True)
class Answer:
    code: int
    body: bytes | str = field(repr=False)
    date: str = ""  # the API server's clock, as an HTTP date


class Connection:
    def __init__(self) -> None:
        self._target = kubeconfig.resolve()

    def send(self, request: Request) -> Answer:
        timeout = CONF.capi_topology.request_timeout
        if request.kind == kinds.LEASE:
            response = self.open(request, timeout)
            if isinstance(response, Answer):
                return response
            return Answer(response.status, response.data, response.headers.get("Date", ""))
        response = self._pykube.session.request(
            request.method,
            self._target.server + request.path,
            params=request.query,
            data=None if request.body is None else _encode(request.body),
            headers={**self._headers(request), "Content-Type": request.content_type},
            timeout=timeout,
            allow_redirects=False,
        )
        return Answer(response.status_code, response.content, response.headers.get("Date", ""))

    def open(self, request: Request, read_timeout: float) -> Any:
        """Return the unread response, or the Answer if it is an error."""
        from kubernetes.client import ApiException

        try:
            return self._kubernetes.request(
                request.method,
                request.path,
                body=request.body,
                query_params=list(request.query.items()),
                header_params=self._headers(request),
                content_type=request.content_type,
                serialize=False,
                _request_timeout=(CONF.capi_topology.request_timeout, read_timeout),
            )
        except ApiException as error:
            if not error.status:
                raise urllib3.exceptions.SSLError(error.reason) from None
            return Answer(error.status, error.body or "")

    def _headers(self, request: Request) -> dict[str, str]:
        return {"Accept": request.accept, **self._target.authorization()}

    @cached_property
    def _pykube(self) -> Any:
        import pykube

        target = self._target
        cluster = {
            "server": target.server,
            "certificate-authority": target.ca_file,
            "insecure-skip-tls-verify": not target.ca_file,
            "tls-server-name": target.server_name,
        }
        # Always files: pykube-ng would write an embedded key where any user can read it.
        user = {"client-certificate": target.certificate_file, "client-key": target.key_file}
        config = pykube.KubeConfig(
            {
                "clusters": [{"name": AGENT, "cluster": {k: v for k, v in cluster.items() if v}}],
                "users": [{"name": AGENT, "user": {k: v for k, v in user.items() if v}}],
                "contexts": [{"name": AGENT, "context": {"cluster": AGENT, "user": AGENT}}],
                "current-context": AGENT,
            }
        )
        adapter = pykube.http.KubernetesHTTPAdapter(config, pool_maxsize=_POOL_SIZE)
        client = pykube.HTTPClient(config, http_adapter=adapter)
        client.session.headers["User-Agent"] = AGENT
        # The target already reflects the environment, and ~/.netrc must not replace our token.
        client.session.trust_env = False
        client.session.proxies = {"all": target.proxy} if target.proxy else {}
        return client

    @cached_property
    def _kubernetes(self) -> Any:
        from kubernetes import client, dynamic

        target = self._target
        settings = client.Configuration(host=target.server)
        settings.tls_server_name = target.server_name
        settings.verify_ssl = bool(target.ca_file)
        settings.ssl_ca_cert = target.ca_file
        settings.cert_file, settings.key_file = target.certificate_file, target.key_file
        settings.proxy, settings.no_proxy = target.proxy, ""
        if target.proxy and (login := urllib3.util.parse_url(target.proxy).auth):
            settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(login))
        settings.retries = False
        settings.connection_pool_maxsize = _POOL_SIZE
        settings.socket_options = [
            (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
            (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
            *((socket.IPPROTO_TCP, getattr(socket, n), value) for n, value in _KEEPALIVE.items()),
        ]
        api = client.ApiClient(settings)
        api.user_agent = AGENT
        return dynamic.DynamicClient(api, discoverer=lambda *_: None)  # type: ignore[no-untyped-call]


CURRENT = PerProcess(Connection)


def send(request: Request) -> Answer:
    with _reconnecting():
        answer = CURRENT.get().send(request)
    return _successful(request, answer)


def stream(request: Request, silence: float) -> Iterator[Json]:
    """Open a watch and return its events, which end when it is closed or dropped."""
    with _reconnecting():
        response = CURRENT.get().open(request, silence)
    if isinstance(response, Answer):
        _successful(request, response)
    return _events(response)


def _encode(body: Json) -> bytes:
    """Return JSON that means the same as YAML, which is how server-side apply parses it.

    YAML has no escaped surrogate pairs, and folds or refuses several characters below them.
    """
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return re.sub("[\x7f-\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def _events(response: Any) -> Iterator[Json]:
    from kubernetes.watch.watch import iter_resp_lines

    try:
        # Load balancers drop idle connections as a matter of course. Silence is a failure.
        with _reconnecting(), contextlib.suppress(urllib3.exceptions.ProtocolError):
            lines = iter_resp_lines(response)  # type: ignore[no-untyped-call]
            yield from (json.loads(line) for line in lines if line)
    finally:
        response.close()
        response.release_conn()


def _successful(request: Request, answer: Answer) -> Answer:
    if answer.code < HTTPStatus.MULTIPLE_CHOICES:
        return answer
    if answer.code == HTTPStatus.UNAUTHORIZED:
        CURRENT.forget()
    raise errors.from_answer(answer.code, answer.body, request.kind)


@contextlib.contextmanager
def _reconnecting() -> Iterator[None]:
    try:
        yield
    except (OSError, urllib3.exceptions.HTTPError) as error:
        # Other pooled connections may be dead too, and the kubeconfig may have been renewed.
        CURRENT.forget()
        LOG.warning("No answer from the management cluster: %s", error)
        raise errors.Transient("The management cluster does not answer") from error
