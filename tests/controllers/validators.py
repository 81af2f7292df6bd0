"""The programs that read bootstrap data on a real machine."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.controllers.upstream import CACHE

# cloud-init is not on PyPI. The others are what it imports and Magnum does not bring.
PACKAGES = ("cloud-init", "python3-configobj", "python3-jinja2", "python3-six")
ROOT = CACHE / "cloud-init"


def install():
    """Unpack the distribution's cloud-init into the cache, which takes no root."""
    if ROOT.exists():
        return
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)
        (folder / "partial").mkdir()
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}", f"-oDir::Cache={folder}"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", *PACKAGES], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder / "root"], check=True)
        (folder / "root").rename(ROOT)


def cloud_init_schema(text):
    command = [sys.executable, ROOT / "usr/bin/cloud-init", "schema", "--config-file"]
    return _check(command, text, PYTHONPATH=str(ROOT / "usr/lib/python3/dist-packages"))


def kubeadm_config_validate(text):
    return _check(["kubeadm", "config", "validate", "--config"], text)


def _check(command, text, **environment):
    """Return the program's complaint, or None if it accepts the text."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        result = subprocess.run(
            [*command, file.name], env=os.environ | environment, capture_output=True, text=True
        )
    return result.stdout + result.stderr if result.returncode else None
