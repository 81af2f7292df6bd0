"""What the benchmark needs beyond the sandbox, installed on first use and cached."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from magnum_capi_driver.sandbox import programs
from magnum_capi_driver.sandbox.processes import SandboxError

ETCD_MODULE = Path(__file__).with_name("etcd")


def helm() -> Path:
    return programs.install(("kubernetes-helm 3.*",)) / "bin" / "helm"


def etcd() -> Path:
    """Build a current etcd.

    On conda-forge's 3.4, kube-apiserver cannot answer a list from its cache, and decodes a whole
    namespace for each. A driver that lists once a cluster would be charged for that.
    """

    def build(folder: Path) -> None:
        if not shutil.which("go"):
            raise SandboxError("the benchmark needs Go on PATH, to build etcd")
        command = ["go", "-C", ETCD_MODULE, "build", "-buildvcs=false", "-o", folder / "etcd"]
        environment = os.environ | {"CGO_ENABLED": "0"}
        subprocess.run([*command, "go.etcd.io/etcd/server/v3"], env=environment, check=True)

    return _cached("etcd", (ETCD_MODULE / "go.mod").read_text(), build) / "etcd"


def python_with(requirements: tuple[str, ...]) -> Path:
    """Return the interpreter of an environment that adds these packages to the running one.

    So every driver runs on the very same Magnum, SQLAlchemy and requests.
    """
    if not requirements:
        return Path(sys.executable)
    ours = sysconfig.get_path("purelib")
    magnum = f"magnum=={metadata.version('magnum')}"

    def build(folder: Path) -> None:
        venv.create(folder, with_pip=True, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        (packages / "shared.pth").write_text(f"import site; site.addsitedir({ours!r})\n")
        install = [folder / "bin/python", "-m", "pip", "install", "--quiet", magnum, *requirements]
        subprocess.run(install, stdout=sys.stderr, check=True)

    name = requirements[0].partition("=")[0]
    return _cached(name, repr((ours, magnum, requirements)), build) / "bin/python"


def _cached(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder = programs.cache_folder() / "bench" / f"{name}-{digest}"
    if not (folder / ".complete").exists():
        print(f"Installing {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / ".complete").touch()
    return folder
