"""The databases that Keystone and Magnum can run on."""

import getpass
import secrets
import sqlite3
from pathlib import Path

from magnum_capi_driver.sandbox import programs
from magnum_capi_driver.sandbox.processes import (
    LOOPBACK,
    Processes,
    listening,
    python_module,
    script,
)


class SQLite:
    def __init__(self, processes: Processes, name: str = "magnum") -> None:
        self._processes = processes
        path = processes.folder / f"{name}.sqlite"
        # Held open, or each request would be the last to close the file and pay for a checkpoint.
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.executescript("PRAGMA journal_mode = WAL; SELECT * FROM sqlite_master")
        processes.at_exit(self._connection.close)
        self.url = f"sqlite:///{path}?timeout=60&plugin=magnum_capi_sandbox"

    def prepare_for_magnum(self, config: Path) -> None:
        self._processes.run("schema", python_module("schema", self.url))


class MySQL:
    """Stands for MariaDB too, whose server conda-forge lacks."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._port = processes.port()
        self._password = secrets.token_hex()
        self.url = f"mysql+pymysql://magnum:{self._password}@{LOOPBACK}:{self._port}/magnum"

    def prepare_for_magnum(self, config: Path) -> None:
        processes = self._processes
        accounts = processes.write(
            "mysql/accounts.sql",
            "CREATE DATABASE magnum CHARACTER SET utf8mb3;\n"
            f"CREATE USER magnum IDENTIFIED BY '{self._password}';\n"
            "GRANT ALL ON magnum.* TO magnum;\n",
        )
        server = [
            str(programs.install(programs.MYSQL) / "bin" / "mysqld"),
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={accounts.parent}/data",
            "--innodb-flush-log-at-trx-commit=0",
            "--skip-log-bin",
            "--performance-schema=OFF",
        ]
        processes.run("mysql", [*server, "--initialize", f"--init-file={accounts}"])
        processes.start(
            "mysql",
            [
                *server,
                f"--bind-address={LOOPBACK}",
                f"--port={self._port}",
                f"--socket={accounts.parent}/socket",
                "--mysqlx=OFF",
            ],
        )
        processes.wait_until(lambda: listening(self._port), "mysql")
        processes.run("schema", [script("magnum-db-manage"), "--config-file", config, "upgrade"])


DATABASES: dict[str, type[SQLite | MySQL]] = {"sqlite": SQLite, "mariadb": MySQL}
