"""Every command in the docs' code blocks is one that the real programs accept."""

import contextlib
import io
import re
import shlex
from pathlib import Path

import testtools
from cliff.commandmanager import CommandManager
from openstackclient.shell import OpenStackShell

from magnum_capi_driver.cmd.main import Manage

ROOT = Path(__file__).parents[2]
GROUPS = ("common", "compute.v2", "container_infra.v1", "identity.v3", "image.v2", "network.v2")


def documented(program):
    for page in (ROOT / "README.md", ROOT / "devstack/README.md", *ROOT.glob("docs/*.md")):
        for block in re.findall(r"```\w*\n(.*?)```", page.read_text(), re.DOTALL):
            for line in re.findall(rf"^(?:\$ )?{program} (.*)", block.replace("\\\n", " "), re.M):
                yield page.name, shlex.split(line, comments=True)


class DocumentedCommandsTest(testtools.TestCase):
    def assert_accepted(self, program, app, commands):
        found = list(documented(program))
        self.assertGreater(len(found), 3)
        for page, arguments in found:
            if arguments[0].startswith("--"):
                arguments = app.parser.parse_known_args(arguments)[1]
            command, name, rest = commands.find_command(arguments)
            with contextlib.redirect_stderr(io.StringIO()) as complaint:
                try:
                    command(app, None).get_parser(name).parse_args(rest)
                except SystemExit:
                    self.fail(f"{page}: {program} {shlex.join(arguments)}\n{complaint.getvalue()}")

    def test_magnum_capi_manage(self):
        app = Manage()
        self.assert_accepted("magnum-capi-manage", app, app.command_manager)

    def test_openstack(self):
        commands = CommandManager("openstack.cli")
        for group in GROUPS:
            commands.add_command_group(f"openstack.{group}")
        self.assert_accepted("openstack", OpenStackShell(), commands)
