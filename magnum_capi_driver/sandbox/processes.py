"""The scratch folder, ports and child processes of one sandbox."""

import configparser
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil

from magnum_capi_driver.sandbox import janitor

LOOPBACK = "127.0.0.1"
START_TIMEOUT = 300

Command = Sequence[str | Path]
Sections = Mapping[str, Mapping[str, object]]


class SandboxError(Exception):
    pass


def python_module(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-m", f"magnum_capi_driver.sandbox.{name}", *arguments]


def script(name: str) -> Path:
    """Locate a command that was installed beside this interpreter."""
    return Path(sys.executable).with_name(name)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def clean_environment() -> dict[str, str]:
    """Return our environment without the settings that would lead to a real cloud or a proxy."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OS_")}
    direct = f"{LOOPBACK},localhost,{kept.get('no_proxy', kept.get('NO_PROXY', ''))}".rstrip(",")
    return kept | {"no_proxy": direct, "NO_PROXY": direct}


class Processes:
    """Starts named processes. On exit they are all killed and the folder is removed."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="magnum-capi-"))
        self._janitor = subprocess.Popen(
            python_module("janitor", self.folder), stdin=subprocess.PIPE, start_new_session=True
        )
        (self.folder / "logs").mkdir()
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._resources = ExitStack()
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *exc_info: object) -> None:
        with self._lock:
            self._closed = True
        self._janitor.communicate()
        for child in self._children.values():
            child.wait()
        self._resources.close()

    def at_exit(self, close: Callable[[], object]) -> None:
        self._resources.callback(close)

    def port(self) -> int:
        """Reserve a free port for as long as the sandbox lives.

        Linux lets a server listen beside a socket that is only bound, but offers the port to
        nobody else, not even while that server is stopped.
        """
        reservation = socket.socket()
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((LOOPBACK, 0))
        self.at_exit(reservation.close)
        return int(reservation.getsockname()[1])

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def write_ini(self, name: str, sections: Sections, extra: Path | None = None) -> Path:
        """Write an oslo.config file, in which the options of the file `extra` win."""
        parser = configparser.ConfigParser(interpolation=None, default_section="")
        parser.read_dict(sections)
        if extra:
            parser.read_string(extra.read_text())
        with (self.folder / name).open("w") as file:
            parser.write(file)
        return self.folder / name

    def spawn(self, name: str, command: Command, **options: Any) -> subprocess.Popen[bytes]:
        """Start a process with Popen's options, and hand it to the janitor."""
        with self._lock:
            if self._closed:
                raise SandboxError("the sandbox is stopping")
            child = self._children[name] = subprocess.Popen(command, **options)
            assert self._janitor.stdin
            os.write(self._janitor.stdin.fileno(), b"%d\n" % child.pid)
        return child

    def start(self, name: str, command: Command, env: Mapping[str, str] | None = None) -> None:
        """Start a server, out of the terminal's reach, with its output in logs/NAME.log."""
        with self.log(name).open("ab") as log:
            self.spawn(
                name,
                command,
                env=clean_environment() | dict(env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def run(self, name: str, command: Command, env: Mapping[str, str] | None = None) -> None:
        """Run a set-up step to its end."""
        self.start(name, command, env)
        if self._children[name].wait():
            raise self.failure(name, "failed")

    def running(self, name: str) -> bool:
        return name in self._children and self._children[name].poll() is None

    def kill(self, name: str) -> None:
        if self.running(name):
            janitor.kill([psutil.Process(self._children[name].pid)])
            self._children[name].wait()

    def wait_until(self, ready: Callable[[], object], *names: str) -> None:
        """Wait for something that these processes are about to do."""
        deadline = time.monotonic() + START_TIMEOUT
        while not ready():
            for name in names:
                if not self.running(name):
                    raise self.failure(name, "exited")
                if time.monotonic() > deadline:
                    raise self.failure(name, f"was not ready after {START_TIMEOUT} s")
            time.sleep(0.2)

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    def failure(self, name: str, what: str) -> SandboxError:
        return SandboxError(f"{name} {what}\n{tail(self.log(name))}")


def tail(log: Path, lines: int = 40) -> str:
    last = log.read_text(errors="replace").splitlines()[-lines:]
    return "\n".join([f"--- the end of {log.name}", *(line[:500] for line in last)])
