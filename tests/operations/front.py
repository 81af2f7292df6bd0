"""A load balancer in front of the sandbox's API server, which fails when it is told to."""

import base64
import contextlib
import datetime
import http.client
import http.server
import ipaddress
import json
import re
import select
import socket
import ssl
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import fixtures
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from oslo_config import cfg

from magnum_capi_driver.kube import connection
from magnum_capi_driver.operations import observe

LOOPBACK = "127.0.0.1"
HANG = "hang"  # never answer, and do not pass the request on
DROP = "drop"  # close the connection, and do not pass the request on
LOSE = "lose"  # pass the request on, and close the connection in place of the answer
EMPTY = "empty"  # answer with success and no content, as for a watch that is closed at once
_PASSED_ON = ("Accept", "Content-Type", "User-Agent", "Date")


@dataclass
class Rule:
    pattern: str
    outcome: int | str
    times: float
    hits: int = 0


class Front(fixtures.Fixture):
    """Points the driver at itself. It accepts `token`, or its own certificate from a client."""

    def __init__(self, sandbox_folder, user="driver"):
        super().__init__()
        real = yaml.safe_load((sandbox_folder / f"{user}.kubeconfig").read_text())
        cluster = real["clusters"][0]["cluster"]
        self.upstream = urlsplit(cluster["server"]).netloc
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.upstream_tls = ssl.create_default_context(cadata=authority)
        self.upstream_token = real["users"][0]["user"]["token"]
        self.token = "front-token"
        self.requests = []  # "METHOD path?query"
        self.rules = []
        self.watches = []
        self.closed = threading.Event()

    def _setUp(self):  # noqa: N802
        self.folder = Path(self.useFixture(fixtures.TempDir()).path)
        self.certificate, self.key = self.folder / "front.crt", self.folder / "front.key"
        write_certificate(self.certificate, self.key)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.certificate)
        self.tls.load_cert_chain(self.certificate, self.key)
        self.tls.verify_mode = ssl.CERT_OPTIONAL
        self.port = self.useFixture(Server(_Handler, self)).port
        self.addCleanup(self.closed.set)
        self.addCleanup(self.drop_watches)
        self.addCleanup(connection.CURRENT.forget)
        self.addCleanup(cfg.CONF.clear_override, "kubeconfig", "capi_topology")
        self.kubeconfig = self.folder / "kubeconfig"
        cfg.CONF.set_override("kubeconfig", str(self.kubeconfig), "capi_topology")
        self.write_kubeconfig({"token": self.token})
        # Another test's watches would be renewed through the front, and counted as this one's.
        _stop_watches()
        self.addCleanup(_stop_watches)

    def write_kubeconfig(self, user, cluster=None):
        cluster = cluster or {"certificate-authority-data": encoded(self.certificate)}
        cluster = {"server": f"https://{LOOPBACK}:{self.port}", **cluster}
        config = {
            "current-context": "front",
            "clusters": [{"name": "front", "cluster": cluster}],
            "users": [{"name": "front", "user": user}],
            "contexts": [{"name": "front", "context": {"cluster": "front", "user": "front"}}],
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))
        connection.CURRENT.forget()

    def fail(self, pattern, outcome, times=float("inf")):
        """Answer requests whose "METHOD path?query" matches with a status or an outcome above."""
        self.rules.append(Rule(pattern, outcome, times))
        return self.rules[-1]

    def recover(self):
        self.rules.clear()

    def count(self, pattern):
        return sum(bool(re.search(pattern, request)) for request in self.requests)

    def drop_watches(self):
        for watch in list(self.watches):
            with contextlib.suppress(OSError):
                watch.connection.shutdown(socket.SHUT_RDWR)

    def silence_watches(self):
        """Keep the open watches' connections, and pass nothing more on."""
        for watch in list(self.watches):
            watch.silent = True

    def expire_watches(self):
        status = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}
        for watch in list(self.watches):
            watch.chunk(json.dumps({"type": "ERROR", "object": status}).encode() + b"\n")


def _stop_watches():
    if running := observe.CACHE.forget():
        running.stop()


class Proxy(fixtures.Fixture):
    """An HTTP proxy that tunnels to the front only, and notes each tunnel's login."""

    def __init__(self, front):
        super().__init__()
        self.target = LOOPBACK, front.port
        self.tunnels = []

    def _setUp(self):  # noqa: N802
        self.address = f"{LOOPBACK}:{self.useFixture(Server(_Tunnel, self)).port}"


class Server(fixtures.Fixture):
    def __init__(self, handler, owner):
        super().__init__()
        self._handler = type("Handler", (handler,), {"owner": owner})

    def _setUp(self):  # noqa: N802
        server = http.server.ThreadingHTTPServer((LOOPBACK, 0), self._handler)
        server.socket.listen(128)
        server.handle_error = lambda *_: None  # clients hang up, and refuse certificates
        self.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)


class _Quiet(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass


class _Handler(_Quiet):
    silent = False

    def setup(self):
        self.request = self.owner.tls.wrap_socket(self.request, server_side=True)
        self.upstream = http.client.HTTPSConnection(
            self.owner.upstream, context=self.owner.upstream_tls
        )
        super().setup()

    def finish(self):
        self.upstream.close()
        super().finish()
        self.request.close()

    def do_GET(self):
        front, line = self.owner, f"{self.command} {self.path}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        front.requests.append(line)
        outcome = self._outcome(line)
        if isinstance(outcome, int):
            reason = http.HTTPStatus(outcome).phrase.replace(" ", "")
            status = {"kind": "Status", "code": outcome, "reason": reason, "message": reason}
            self._answer(outcome, {}, json.dumps(status).encode())
            return
        if outcome == EMPTY:
            self._answer(200, {}, b"")
            return
        self.close_connection = bool(outcome)
        if outcome == HANG:
            front.closed.wait()
        if outcome in (HANG, DROP):
            return
        headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
        headers["Authorization"] = f"Bearer {front.upstream_token}"
        self.upstream.request(self.command, self.path, body, headers)
        response = self.upstream.getresponse()
        if "watch=true" in self.path and response.status == 200:
            self._stream(response)
        elif outcome != LOSE:
            self._answer(response.status, response.headers, response.read())

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _outcome(self, line):
        known = self.headers.get("Authorization", "").lower() == f"bearer {self.owner.token}"
        if not (known or self.request.getpeercert()):
            return 401
        for rule in list(self.owner.rules):
            if rule.hits < rule.times and re.search(rule.pattern, line):
                rule.hits += 1
                return rule.outcome
        return None

    def _answer(self, code, headers, body):
        self.send_response_only(code)
        for name in _PASSED_ON:
            if name in headers:
                self.send_header(name, headers[name])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, response):
        self.close_connection = True
        self.send_response_only(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        self.owner.watches.append(self)
        try:
            for line in response:
                if not self.silent:
                    self.chunk(line)
            self.chunk(b"")
        finally:
            self.owner.watches.remove(self)


class _Tunnel(_Quiet):
    def do_CONNECT(self):
        self.owner.tunnels.append(self.headers["Proxy-Authorization"])
        self.close_connection = True
        with socket.create_connection(self.owner.target) as far:
            self.send_response(200)
            self.end_headers()
            peers = {far: self.connection, self.connection: far}
            while True:
                for source in select.select(list(peers), [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    peers[source].sendall(data)


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def write_certificate(certificate_path, key_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, certificate_path.name)])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    hosts = [x509.IPAddress(ipaddress.ip_address(LOOPBACK)), x509.DNSName("kubernetes")]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate_path.write_bytes(certificate.public_bytes(pem))
    key_path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
