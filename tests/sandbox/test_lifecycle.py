"""The sandbox keeps to itself, and leaves nothing behind however it ends."""

import ipaddress
import os
import signal
import subprocess
from pathlib import Path

import fixtures
import psutil
import testtools

from magnum_capi_driver.sandbox.processes import script
from magnum_capi_driver.sandbox.rows import until

SANDBOX = script("magnum-capi-sandbox")
# Says where it is, then runs the lines that it is sent.
COMMAND = ["sh", "-c", 'echo "$MAGNUM_CAPI_SANDBOX" && exec sh -e']


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Running:
    """A sandbox, started as a terminal would start it."""

    def __init__(self, test, *options, env=None):
        self._test = test
        self.supervisor = subprocess.Popen(
            [SANDBOX, "run", *options, "--", *COMMAND],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=env,
            start_new_session=True,
            # A background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        test.addCleanup(self.supervisor.__exit__, None, None, None)
        test.addCleanup(self.supervisor.kill)

    def wait_until_up(self):
        folder = self.supervisor.stdout.readline().strip()
        self._test.assertTrue(folder, "the sandbox did not start")
        self.folder = Path(folder)

    def ask(self, line):
        print(line, file=self.supervisor.stdin, flush=True)
        return self.supervisor.stdout.readline().strip()

    def processes(self):
        """Find its processes, with any that left the tree but kept the folder's name."""
        family = set(psutil.Process(self.supervisor.pid).children(recursive=True))
        return family | {
            process
            for process in psutil.process_iter(["environ"])
            if str(self.folder) in str(process.info["environ"])
        }


class LifecycleTest(testtools.TestCase):
    def test_two_run_side_by_side_and_end_by_exit_and_by_sigkill(self):
        first, second = Running(self), Running(self, "--conductors=0", "--no-controllers")
        first.wait_until_up()
        second.wait_until_up()

        first.ask("kubectl create namespace first")
        self.assertEqual("0", second.ask("kubectl get namespace -o name | grep -c first || :"))
        for sandbox in (first, second):
            self.assertEqual("[]", sandbox.ask("openstack coe cluster list -f json"))
            self.assert_on_loopback(sandbox.processes())

        processes = second.processes()
        second.supervisor.kill()
        until(lambda: not second.folder.exists(), lambda: "the folder is still there")
        until(lambda: not any(map(alive, processes)), lambda: f"{processes} are not all dead")

        self.assert_parts_stop_and_return(first)
        processes = first.processes()
        first.ask("exit 7")
        self.assertEqual(7, first.supervisor.wait())
        self.assertEqual([], list(filter(alive, processes)))
        self.assertFalse(first.folder.exists())

    def test_ctrl_c_while_starting(self):
        scratch = self.useFixture(fixtures.TempDir()).path
        sandbox = Running(self, env=os.environ | {"TMPDIR": scratch})
        log = until(
            lambda: next(Path(scratch).glob("*/logs/conductor-0.log"), None),
            lambda: "no conductor was started",
        )
        sandbox.folder = log.parents[1]
        processes = sandbox.processes()

        os.killpg(sandbox.supervisor.pid, signal.SIGINT)

        self.assertEqual(130, sandbox.supervisor.wait())
        self.assertEqual([], list(filter(alive, processes)))
        self.assertFalse(sandbox.folder.exists())

    def test_control_commands_need_a_sandbox(self):
        result = subprocess.run(
            [SANDBOX, "conductors", "kill"], env={}, capture_output=True, text=True
        )
        self.assertEqual(1, result.returncode)
        self.assertIn("only inside", result.stderr)

    def assert_on_loopback(self, processes):
        addresses = [
            ipaddress.ip_address(connection.laddr.ip)
            for process in filter(alive, processes)
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        self.assertGreaterEqual(len(addresses), 9)
        self.assertEqual([], [address for address in addresses if not address.is_loopback])

    def assert_parts_stop_and_return(self, sandbox):
        def conductors():
            return [p for p in sandbox.processes() if alive(p) and "magnum-conduct" in p.name()]

        namespace = "kubectl get namespace first -o name 2>/dev/null || echo unreachable"
        stopped = sandbox.ask(f"magnum-capi-sandbox kubernetes stop; {namespace}")
        self.assertEqual("unreachable", stopped)
        started = sandbox.ask(f"magnum-capi-sandbox kubernetes start; {namespace}")
        self.assertEqual("namespace/first", started)

        self.assertEqual("ok", sandbox.ask("magnum-capi-sandbox conductors kill; echo ok"))
        self.assertEqual([], conductors())
        self.assertEqual("ok", sandbox.ask("magnum-capi-sandbox conductors start; echo ok"))
        self.assertNotEqual([], conductors())
