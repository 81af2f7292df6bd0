"""The servers that PyPI does not have, installed from conda-forge on first use."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
from pathlib import Path

import rattler

KUBERNETES = ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd")
RABBITMQ = ("rabbitmq-server 4.*",)
MYSQL = ("mysql-server",)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "magnum-capi-driver"


def install(packages: tuple[str, ...]) -> Path:
    """Return the prefix that holds these packages, installing them if need be."""
    prefix = cache_folder() / "programs" / hashlib.sha256(repr(packages).encode()).hexdigest()[:12]
    complete = prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing {', '.join(packages)} from conda-forge", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(packages, prefix))
            complete.touch()
    return prefix


async def _install(packages: tuple[str, ...], prefix: Path) -> None:
    downloads = cache_folder() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
