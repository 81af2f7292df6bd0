"""Kills the sandbox's processes and removes its folder once the supervisor is gone.

The supervisor writes each child's pid to our input. The input ends however the supervisor does,
so an orderly exit, a crash and SIGKILL all take this one path.
"""

import shutil
import sys
import time
from contextlib import suppress

import psutil


def kill(roots: list[psutil.Process]) -> None:
    """Send SIGKILL to these processes and their descendants, and wait until they are dead."""
    doomed = []
    for root in roots:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            root.suspend()  # or it could replace a child between the listing and the kill
            doomed += [root, *root.children(recursive=True)]
    killed = []
    for process in doomed:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            process.kill()
            killed.append(process)
    for process in killed:
        with suppress(psutil.NoSuchProcess):
            # Not wait(): a container may have no init to reap an orphan.
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)


def main(folder: str) -> None:
    children = []
    for line in sys.stdin:
        with suppress(psutil.NoSuchProcess):
            children.append(psutil.Process(int(line)))
    kill(children)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1])
