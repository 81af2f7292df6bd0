"""The management cluster: etcd and kube-apiserver, with no nodes."""

import base64
import secrets
import subprocess
from pathlib import Path

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from magnum_capi_driver.sandbox import programs
from magnum_capi_driver.sandbox.processes import (
    LOOPBACK,
    Processes,
    SandboxError,
    clean_environment,
    listening,
)

# The account that rbac.yaml binds to the role.
DRIVER_USER = "system:serviceaccount:magnum-capi-driver:magnum-capi-driver"
RBAC = Path(__file__).parents[1] / "rbac.yaml"
# Collect garbage less often: a sandbox is shorter of CPU than of memory.
GO_SETTINGS = {"GOGC": "300"}


class ManagementCluster:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._port, self._etcd_port = processes.port(), processes.port()
        self._folder = processes.folder / "kubernetes"
        self._tokens = {user: secrets.token_hex() for user in ("admin", DRIVER_USER)}
        self.url = f"https://{LOOPBACK}:{self._port}"
        self.admin_kubeconfig = processes.folder / "admin.kubeconfig"
        self.driver_kubeconfig = processes.folder / "driver.kubeconfig"
        self.cache = self._folder / "cache"
        self.bin = programs.install(programs.KUBERNETES) / "bin"

    def start(self) -> None:
        self._start_etcd()
        self._write_secrets()
        self.start_api()

    def start_api(self) -> None:
        if self._processes.running("kube-apiserver"):
            return
        self._processes.start(
            "kube-apiserver",
            [
                self.bin / "kube-apiserver",
                f"--bind-address={LOOPBACK}",
                f"--advertise-address={LOOPBACK}",
                f"--secure-port={self._port}",
                f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
                f"--cert-dir={self._folder}",
                f"--token-auth-file={self._folder}/tokens.csv",
                f"--service-account-key-file={self._folder}/signing.key",
                f"--service-account-signing-key-file={self._folder}/signing.key",
                f"--service-account-issuer={self.url}",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--authorization-mode=RBAC",
                "--endpoint-reconciler-type=none",
            ],
            GO_SETTINGS,
        )

        # It signs a certificate for itself, and writes the key last.
        self._processes.wait_until((self._folder / "apiserver.key").exists, "kube-apiserver")
        self._write_kubeconfig(self.admin_kubeconfig, "admin")
        self._write_kubeconfig(self.driver_kubeconfig, DRIVER_USER)
        self._processes.wait_until(self._ready, "kube-apiserver")

    def stop_api(self) -> None:
        self._processes.kill("kube-apiserver")

    def authorize_driver(self) -> None:
        """Give the driver the role that operators are told to give it, and no more."""
        self.kubectl("apply", "--server-side", f"--filename={RBAC}")

    def kubectl(self, *arguments: str) -> str:
        result = subprocess.run(
            [self.bin / "kubectl", f"--kubeconfig={self.admin_kubeconfig}", *arguments],
            env=clean_environment() | {"KUBECACHEDIR": str(self.cache)},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise SandboxError(f"kubectl {' '.join(arguments)}: {result.stderr}")
        return result.stdout

    def _ready(self) -> bool:
        try:
            self.kubectl("get", "--raw=/readyz", "--request-timeout=10s")
        except SandboxError:
            return False
        return True

    def _start_etcd(self) -> None:
        clients = f"http://{LOOPBACK}:{self._etcd_port}"
        self._processes.start(
            "etcd",
            [
                self.bin / "etcd",
                f"--data-dir={self._folder}/etcd",
                f"--listen-client-urls={clients}",
                f"--advertise-client-urls={clients}",
                f"--listen-peer-urls=http://{LOOPBACK}:0",
                "--unsafe-no-fsync",
            ],
            GO_SETTINGS,
        )
        self._processes.wait_until(lambda: listening(self._etcd_port), "etcd")

    def _write_secrets(self) -> None:
        self._processes.write(
            "kubernetes/tokens.csv",
            f"{self._tokens['admin']},admin,admin,system:masters\n"
            f"{self._tokens[DRIVER_USER]},{DRIVER_USER},{DRIVER_USER}\n",
        )
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        self._processes.write("kubernetes/signing.key", key.decode())

    def _write_kubeconfig(self, path: Path, user: str) -> None:
        if path.exists():
            return
        authority = base64.b64encode((self._folder / "apiserver.crt").read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
        }
        path.write_text(yaml.safe_dump(config))
