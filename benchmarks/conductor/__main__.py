"""Usage: DRIVER CREDENTIALS [Magnum's options]. Answers each line of JSON with another."""

import json
import os
import resource
import sys
import traceback
from pathlib import Path

from magnum.common import service


def main() -> None:
    _, driver, credentials, *options = sys.argv
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # A thousand polls at once may each open connections.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    service.prepare_service(["magnum-conductor", *options])

    # Magnum's tasks read its options as they are imported.
    from magnum.drivers.common.driver import Driver

    from benchmarks.conductor.commands import Commands

    # As magnum-conductor does when it starts.
    list(Driver.load_entry_points())
    commands = Commands(driver, json.loads(Path(credentials).read_text()))
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            answer = {"result": getattr(commands, name)(*arguments)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)


main()
