"""Runs magnum-capi-manage as an operator would, inside a sandbox."""

import json
import os
import subprocess

from magnum_capi_driver.sandbox.processes import script
from magnum_capi_driver.sandbox.rows import TIMEOUT


class Managing:
    """A mixin for test cases. `config` is a file whose options win over the sandbox's."""

    def manage(self, *arguments, code=0, answer="", config=None):
        files = filter(None, [os.environ["MAGNUM_CONFIG_FILE"], config])
        result = subprocess.run(
            [script("magnum-capi-manage"), *(f"--config-file={f}" for f in files), *arguments],
            input=answer,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        self.assertEqual(code, result.returncode, f"{arguments}: {result.stdout}{result.stderr}")
        self.assertNotIn("Traceback", result.stderr)
        return result

    def table(self, *arguments, **options):
        return json.loads(self.manage(*arguments, "--format=json", **options).stdout)

    def refusal(self, *arguments, **options):
        result = self.manage(*arguments, code=1, **options)
        self.assertEqual("", result.stdout)
        return result.stderr
