"""These tests change the sandbox's installation, so they run one at a time in their own."""

import os
import subprocess
from pathlib import Path

import fixtures

from magnum_capi_driver.sandbox import control
from tests.manage import Managing
from tests.scenarios.base import Scenario

ROOT = Path(__file__).parents[2]


class Installation(Managing, Scenario):
    def setUp(self):
        super().setUp()
        self.scratch = Path(self.useFixture(fixtures.TempDir()).path)
        self.config = self.folder / "magnum.conf"

    def shell(self, script, **variables):
        """Run a script in the scratch folder, as the cloud's administrator."""
        result = subprocess.run(
            ["bash", "-o", "errexit", "-o", "pipefail", "-c", script],
            cwd=self.scratch,
            env=os.environ | {"OS_CLOUD": "admin"} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(0, result.returncode, f"{script}\n{result.stdout}\n{result.stderr}")
        return result.stdout

    def issue_tokens(self):
        """Run the one controller that fills in service account tokens."""
        keys = self.folder / "kubernetes"
        manager = subprocess.Popen(
            [
                "kube-controller-manager",
                f"--kubeconfig={os.environ['KUBECONFIG']}",
                "--controllers=serviceaccount-token-controller",
                f"--service-account-private-key-file={keys / 'signing.key'}",
                "--leader-elect=false",
                "--secure-port=0",
            ],
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(manager.wait)
        self.addCleanup(manager.kill)

    def restart_magnum(self):
        control.send("magnum", "restart")
