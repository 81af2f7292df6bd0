"""The message queue between magnum-api and the conductors."""

import os
import secrets

import amqp

from magnum_capi_driver.sandbox import programs
from magnum_capi_driver.sandbox.processes import LOOPBACK, Processes, listening

# One scheduler that sleeps when idle, where Erlang would spin on every core.
ERLANG_FLAGS = "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none"


class RabbitMQ:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._port = processes.port()
        self._password = secrets.token_hex()
        self.url = f"rabbit://magnum:{self._password}@{LOOPBACK}:{self._port}/"

    def start(self) -> None:
        processes = self._processes
        programs_folder = programs.install(programs.RABBITMQ) / "bin"
        config = processes.write(
            "rabbitmq/rabbitmq.conf",
            f"listeners.tcp.1 = {LOOPBACK}:{self._port}\n"
            f"distribution.listener.interface = {LOOPBACK}\n"
            "default_user = magnum\n"
            f"default_pass = {self._password}\n"
            "heartbeat = 0\n"
            "deprecated_features.permit.transient_nonexcl_queues = true\n",
        )
        epmd_port = processes.port()
        env = {
            "HOME": str(config.parent),
            "PATH": f"{programs_folder}{os.pathsep}{os.environ['PATH']}",
            "ERL_CRASH_DUMP_SECONDS": "0",
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(epmd_port),
            # Or RabbitMQ's helper nodes would start an epmd that detaches, and listen everywhere.
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_CONFIG_FILE": str(config),
            "RABBITMQ_CONF_ENV_FILE": f"{config.parent}/rabbitmq-env.conf",
            "RABBITMQ_DIST_PORT": str(processes.port()),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(processes.write("rabbitmq/plugins", "[].")),
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_LOG_BASE": str(config.parent),
            "RABBITMQ_MNESIA_BASE": f"{config.parent}/data",
            "RABBITMQ_NODENAME": "sandbox@localhost",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": ERLANG_FLAGS,
        }
        processes.start("epmd", [programs_folder / "epmd"], env)
        processes.wait_until(lambda: listening(epmd_port), "epmd")
        processes.start("rabbitmq", [programs_folder / "rabbitmq-server"], env)
        processes.wait_until(lambda: listening(self._port), "rabbitmq")

    def consumers(self, queue: str) -> int:
        with amqp.Connection(f"{LOOPBACK}:{self._port}", "magnum", self._password) as connection:
            try:
                return int(connection.channel().queue_declare(queue, passive=True).consumer_count)
            except amqp.NotFound:
                return 0
