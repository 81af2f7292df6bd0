"""What every test that runs inside a sandbox has."""

import json
import os
import secrets
from pathlib import Path

import testtools

from magnum_capi_driver.sandbox import control
from magnum_capi_driver.sandbox.cloud.control import CloudControl


class SandboxedTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        if control.FOLDER_VARIABLE not in os.environ:
            self.skipTest("needs a sandbox: use tools/test")
        self.folder = Path(os.environ[control.FOLDER_VARIABLE])
        self.urls = json.loads((self.folder / "urls.json").read_text())
        self.cloud = CloudControl(self.urls["cloud"])

    def unique(self, prefix):
        return f"{prefix}-{secrets.token_hex(4)}"
