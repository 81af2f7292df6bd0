"""magnum-api and the conductors."""

import sys
from pathlib import Path

from magnum_capi_driver.sandbox.identity import REGION, Keystone
from magnum_capi_driver.sandbox.processes import (
    LOOPBACK,
    Processes,
    listening,
    python_module,
    script,
)
from magnum_capi_driver.sandbox.rabbitmq import RabbitMQ

DRIVER = "k8s_topology_v1"
CLIENTS = ("cinder", "glance", "magnum", "neutron", "nova", "octavia")
LOG_LEVELS = (
    "magnum_capi_driver=DEBUG",
    "oslo.messaging.notification=INFO",
    "amqp=WARN",
    "keystoneauth=WARN",
    "keystonemiddleware=WARN",
    "oslo.messaging=WARN",
    "sqlalchemy=WARN",
    "stevedore=WARN",
)


class Magnum:
    def __init__(self, processes: Processes, rabbitmq: RabbitMQ, conductors: int) -> None:
        self._processes = processes
        self._rabbitmq = rabbitmq
        self._port = processes.port()
        self._conductors = [f"conductor-{number}" for number in range(conductors)]
        self.url = f"http://{LOOPBACK}:{self._port}/v1"
        self.config = processes.folder / "magnum.conf"

    def configure(
        self, keystone: Keystone, database_url: str, kubeconfig: Path, extra: Path | None
    ) -> None:
        # Any other driver that is installed must not find its way to the user's own clusters.
        self._environment = {"KUBECONFIG": str(kubeconfig)}
        service_user = {"auth_type": "password", **keystone.credentials("magnum", "service")}
        sections: dict[str, dict[str, object]] = {
            "DEFAULT": {
                "default_log_levels": ",".join(LOG_LEVELS),
                "use_stderr": True,
                "rpc_response_timeout": 300,
                "transport_url": self._rabbitmq.url,
            },
            "api": {"api_paste_config": Path(sys.prefix, "etc/magnum/api-paste.ini")},
            "capi_topology": {"kubeconfig": kubeconfig},
            "certificates": {"cert_manager_type": "x509keypair"},
            "cluster_template": {
                "kubernetes_allowed_network_drivers": "calico,cilium",
                "kubernetes_default_network_driver": "calico",
            },
            "conductor": {"workers": 1},
            "database": {"connection": database_url, "sqlite_synchronous": False},
            "drivers": {"default_driver": DRIVER},
            "keystone_auth": {**service_user},
            "keystone_authtoken": {**service_user, "www_authenticate_uri": keystone.url},
            "kubernetes": {"health_polling_interval": 5},
            "oslo_concurrency": {"lock_path": self._processes.folder / "locks"},
            "oslo_messaging_notifications": {"driver": "log"},
            # A starved process misses heartbeats, and loopback needs none.
            "oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 0},
            "quotas": {"max_clusters_per_project": 10000},
            "trust": {**keystone.trust_options()},
            **{f"{client}_client": {"region_name": REGION} for client in CLIENTS},
        }
        self._processes.write_ini(self.config.name, sections, extra)

    def start_api(self) -> None:
        self._processes.start(
            "magnum-api",
            python_module("wsgi", "magnum-api", str(self._port), "--config-file", self.config),
            self._environment,
        )
        self._processes.wait_until(lambda: listening(self._port), "magnum-api")

    def start_conductors(self) -> None:
        for name in self._conductors:
            if not self._processes.running(name):
                command = [str(script("magnum-conductor")), f"--config-file={self.config}"]
                self._processes.start(name, command, self._environment | {"OS_DEFAULT__HOST": name})
        self._processes.wait_until(
            lambda: self._rabbitmq.consumers("magnum-conductor") >= len(self._conductors),
            *self._conductors,
        )

    def restart(self) -> None:
        self.kill_conductors()
        self._processes.kill("magnum-api")
        self.start_api()
        self.start_conductors()

    def kill_conductors(self) -> None:
        for name in self._conductors:
            self._processes.kill(name)
        # Or the broker could still hand the next request to a dead one.
        self._processes.wait_until(
            lambda: not self._rabbitmq.consumers("magnum-conductor"), "rabbitmq"
        )
