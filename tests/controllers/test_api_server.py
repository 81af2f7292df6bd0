"""The real kubeadm turns our configuration into a command, and the real API server runs it."""

import base64
import json
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import jwt
import requests
import testtools
import yaml
from cryptography.hazmat.primitives.asymmetric import rsa

from magnum_capi_driver.model.labels import kubernetes
from magnum_capi_driver.sandbox import programs
from magnum_capi_driver.sandbox.processes import LOOPBACK, Processes, listening
from tests.unit.topology import planned

PREFIX = "{{ 7*7 }} $(HOME) 'é\": "
KEY = rsa.generate_private_key(65537, 2048)
KEYSTONE_USER = {"username": "demo", "extra": {"alpha.kubernetes.io/identity/project/id": ["1"]}}
SUITE = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


class Identities(BaseHTTPRequestHandler):
    """An OpenID Connect issuer, and a webhook that knows one token and allows it everything."""

    def do_GET(self):
        issuer = f"https://{LOOPBACK}:{self.server.server_port}"
        key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
        self.answer({"issuer": issuer, "jwks_uri": issuer, "keys": [key]})

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = review["spec"].get("token") == "keystone"
        status = {"authenticated": known, "user": KEYSTONE_USER}
        is_login = review["kind"] == "TokenReview"
        self.answer(review | {"status": status if is_login else {"allowed": True}})

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class ApiServerTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.processes = Processes()
        self.addCleanup(self.processes.__exit__)
        self.root = self.processes.folder
        self.bin = programs.install(programs.KUBERNETES) / "bin"
        self.authority = str(self.root / "etc/kubernetes/pki/ca.crt")
        self.identities = ThreadingHTTPServer((LOOPBACK, 0), Identities)
        self.addCleanup(self.identities.server_close)
        self.issuer = f"https://{LOOPBACK}:{self.identities.server_port}"
        self.port = self.processes.port()
        self.session = requests.Session()
        self.session.trust_env = False
        self.addCleanup(self.session.close)

    def test_every_option_takes_effect(self):
        labels = {
            "admission_control_list": ",".join(kubernetes.ADMISSION_PLUGINS),
            "api_server_cert_sans": f"{LOOPBACK},*.example.com",
            "api_server_tls_cipher_suites": f"{SUITE},TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
            "audit_log_enabled": "true",
            "keystone_auth_enabled": "true",
            "oidc_client_id": "it's: #1",
            "oidc_groups_claim": "groups",
            "oidc_groups_prefix": "id:",
            "oidc_issuer_url": self.issuer,
            "oidc_username_prefix": f"{PREFIX}-",
        }
        self.start(self.command(planned.view(labels).kubeadm(planned.MASTERS)))

        claims = {"iss": self.issuer, "aud": "it's: #1", "sub": "user", "groups": ["team"]}
        token = jwt.encode(claims | {"exp": time.time() + 3600}, KEY, "RS256")
        # The API server fetches the issuer's keys, and makes its own roles, after it has started.
        self.processes.wait_until(lambda: self.call("POST", WHO_AM_I, token).ok, "kube-apiserver")
        user = self.call("POST", WHO_AM_I, token).json()["status"]["userInfo"]
        self.assertEqual(f"{PREFIX}-user", user["username"])
        self.assertIn("id:team", user["groups"])

        # The webhook would allow anyone, and is asked about Keystone's users alone.
        self.assertEqual(200, self.call("GET", "/api/v1/nodes", "keystone").status_code)
        self.assertEqual(403, self.call("GET", "/api/v1/nodes", token).status_code)
        self.assertEqual(401, self.call("GET", "/api/v1/nodes", "unknown").status_code)

        audit = self.root / "var/log/kubernetes/audit/audit.log"
        self.processes.wait_until(
            lambda: '"username":"demo"' in audit.read_text(), "kube-apiserver"
        )
        self.assertNotIn("requestObject", audit.read_text())
        self.assertEqual("ECDHE-RSA-AES128-GCM-SHA256", self.negotiate("ECDHE+AESGCM"))
        self.assertRaises(ssl.SSLError, self.negotiate, "ECDHE-RSA-AES256-GCM-SHA384")

    def test_every_cipher_suite_that_a_label_may_name_is_known(self):
        usage = subprocess.check_output([self.bin / "kube-apiserver", "--help"], text=True)
        named = usage.replace(",", " ").replace(".", " ").split()
        self.assertEqual([], [suite for suite in kubernetes.SUITES if suite not in named])

    def command(self, spec):
        """Do what a first control plane node does, with our folder as the file system's root."""

        def moved(text):
            text = text.replace(f"https://{LOOPBACK}:8443", self.issuer)
            return text.replace('"/etc/', f'"{self.root}/etc/').replace(
                '"/var/', f'"{self.root}/var/'
            )

        for file in spec["files"]:
            self.processes.write(
                file["path"][1:], moved(base64.b64decode(file["content"]).decode())
            )
        version = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
        start = spec["initConfiguration"] | {"localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}}
        start["nodeRegistration"] |= {"name": "node", "criSocket": f"unix://{self.root}/none"}
        cluster = spec["clusterConfiguration"] | {"kubernetesVersion": "v1.34.1"}
        cluster["certificatesDir"] = "/etc/kubernetes/pki"
        documents = [
            version | {"kind": "InitConfiguration", **start},
            version | {"kind": "ClusterConfiguration", **cluster},
        ]
        text = "\n---\n".join(moved(json.dumps(document)) for document in documents)
        config = f"--config={self.processes.write('kubeadm.yaml', text)}"

        kubeadm = self.bin / "kubeadm"
        self.processes.run("kubeadm", [kubeadm, "config", "validate", config])
        self.processes.run("kubeadm", [kubeadm, "init", "phase", "certs", "all", config])
        self.processes.run(
            "kubeadm",
            [kubeadm, "init", "phase", "control-plane", "apiserver", "--dry-run", config],
            {"KUBEADM_INIT_DRYRUN_DIR": str(self.root / "manifests")},
        )
        (manifest,) = self.root.glob("manifests/**/kube-apiserver.yaml")
        (container,) = yaml.safe_load(manifest.read_text())["spec"]["containers"]
        mounted = tuple(mount["mountPath"] for mount in container["volumeMounts"])
        flags = [flag.replace("$$", "$") for flag in container["command"][1:]]
        paths = [path for flag in flags if (path := flag.partition("=")[2]).startswith("/")]
        self.assertEqual([], [path for path in paths if not path.startswith(mounted)])
        return flags

    def start(self, flags):
        pki = self.root / "etc/kubernetes/pki"
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pki / "apiserver.crt", pki / "apiserver.key")
        self.identities.socket = context.wrap_socket(self.identities.socket, server_side=True)
        threading.Thread(target=self.identities.serve_forever, daemon=True).start()
        self.addCleanup(self.identities.shutdown)

        etcd = f"http://{LOOPBACK}:{self.processes.port()}"
        urls = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"]
        storage = [f"--data-dir={self.root}/etcd", "--unsafe-no-fsync"]
        peers = f"--listen-peer-urls=http://{LOOPBACK}:0"
        self.processes.start("etcd", [self.bin / "etcd", *urls, *storage, peers])
        self.processes.wait_until(lambda: listening(urlsplit(etcd).port), "etcd")

        local = [
            f"--etcd-servers={etcd}",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={self.port}",
        ]
        kept = [flag for flag in flags if not flag.startswith("--etcd-")]
        command = [self.bin / "kube-apiserver", *kept, *local]
        self.processes.start("kube-apiserver", command, {"SSL_CERT_FILE": self.authority})
        self.processes.wait_until(lambda: listening(self.port), "kube-apiserver")

    def call(self, method, path, token):
        return self.session.request(
            method,
            f"https://{LOOPBACK}:{self.port}{path}",
            json={} if method == "POST" else None,
            headers={"Authorization": f"Bearer {token}"},
            verify=self.authority,
            timeout=60,
        )

    def negotiate(self, ciphers):
        context = ssl.create_default_context(cafile=self.authority)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(ciphers)
        with context.wrap_socket(socket.socket(), server_hostname="k8s.example.com") as connection:
            connection.connect((LOOPBACK, self.port))
            return connection.cipher()[0]
