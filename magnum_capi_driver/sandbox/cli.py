"""The magnum-capi-sandbox command."""

import argparse
import os
import signal
import sys
from pathlib import Path

from magnum_capi_driver.sandbox import control
from magnum_capi_driver.sandbox.processes import SandboxError, python_module

HELP = {
    "controllers": "hold Cluster API's stand-in, let it go on, or have it make one transition",
    "conductors": "send SIGKILL to the conductors, or start them again",
    "kubernetes": "take the management API away, or bring it back with its data",
    "magnum": "restart the API and the conductors, to load changed code or options",
}


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(description="A complete Magnum on one machine.")
    commands = root.add_subparsers(dest="name", required=True)
    commands.add_parser("demo", help="create, upgrade, resize and delete a cluster")
    run = commands.add_parser("run", help="start everything, run a command, stop everything")
    run.add_argument("--crds", type=Path, metavar="DIR", help="load upstream's CRDs from here")
    run.add_argument("--conductors", type=int, default=1, metavar="N", help="default: 1")
    run.add_argument("--config", type=Path, metavar="FILE", help="more options for magnum.conf")
    run.add_argument(
        "--database",
        choices=("sqlite", "mariadb"),
        default="sqlite",
        help="Magnum's database; mariadb is served by MySQL (default: sqlite)",
    )
    run.add_argument(
        "--no-controllers", action="store_true", help="leave out Cluster API's stand-in"
    )
    run.add_argument("command", nargs="*", metavar="COMMAND", help="after --; default: a shell")
    for part, actions in control.ACTIONS.items():
        inside = commands.add_parser(part, help=f"inside a sandbox: {HELP[part]}")
        inside.add_argument("action", choices=actions)
    return root


def supervise(arguments: argparse.Namespace) -> int:
    # Imported here so that a script can afford `controllers step` in a loop.
    from magnum_capi_driver.sandbox.runtime import Options, Sandbox

    if arguments.name == "demo":
        options, command = Options(), python_module("demo")
    else:
        options = Options(
            crds=arguments.crds,
            conductors=arguments.conductors,
            config=arguments.config,
            database=arguments.database,
            controllers=not arguments.no_controllers,
        )
        command = arguments.command or [os.environ.get("SHELL", "sh")]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    print("Starting the sandbox", file=sys.stderr)
    with Sandbox(options) as sandbox:
        print(f"The sandbox is up; its logs are in {sandbox.folder}/logs", file=sys.stderr)
        code = sandbox.run(command)
        if code and arguments.name == "demo":
            print(sandbox.log_tails(), file=sys.stderr)
        return code


def main() -> int:
    arguments = parser().parse_args()
    try:
        if arguments.name in control.ACTIONS:
            control.send(arguments.name, arguments.action)
            return 0
        return supervise(arguments)
    except (SandboxError, OSError) as error:
        print(f"magnum-capi-sandbox: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
