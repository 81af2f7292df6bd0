"""How a command inside the sandbox asks its supervisor to stop or start a part."""

import os
import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from magnum_capi_driver.sandbox.processes import Processes, SandboxError

FOLDER_VARIABLE = "MAGNUM_CAPI_SANDBOX"
ACTIONS = {
    "controllers": ("pause", "resume", "step"),
    "conductors": ("kill", "start"),
    "kubernetes": ("stop", "start"),
    "magnum": ("restart",),
}
SOCKET = "control.sock"
DONE = "done"


def send(part: str, action: str) -> None:
    """Return once the action has taken effect."""
    if FOLDER_VARIABLE not in os.environ:
        raise SandboxError("this works only inside `magnum-capi-sandbox run`")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(Path(os.environ[FOLDER_VARIABLE], SOCKET)))
        connection.sendall(f"{part} {action}\n".encode())
        with connection.makefile() as replies:
            reply = replies.read()
    if reply != DONE:
        raise SandboxError(reply or "the supervisor did not answer")


def serve(processes: Processes, actions: Mapping[str, Callable[[], object]]) -> None:
    """Carry out requests such as "conductors kill", one at a time, until the sandbox stops."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            request = self.rfile.readline().decode().strip()
            try:
                if request not in actions:
                    raise SandboxError(f"this sandbox cannot do `{request}`")
                actions[request]()
                reply = DONE
            except SandboxError as error:
                reply = str(error)
            self.wfile.write(reply.encode())

    server = socketserver.UnixStreamServer(str(processes.folder / SOCKET), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    processes.at_exit(server.server_close)
    processes.at_exit(server.shutdown)
