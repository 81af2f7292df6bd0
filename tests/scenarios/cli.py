"""Runs the real `openstack` CLI, forked from a process that has already imported it."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.scenarios.preload", __name__])


class Result(NamedTuple):
    code: int
    stdout: str
    stderr: str


def openstack(arguments):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = FORKS.Process(target=_main, args=(arguments, outputs))
        process.start()
        process.join()
        return Result(process.exitcode, *(output.read_text() for output in outputs))


def _main(arguments, outputs):
    from openstackclient import shell

    for descriptor, output in enumerate(outputs, start=1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["openstack", *arguments]
    sys.exit(shell.main(arguments))
