"""Run the controllers, with a small HTTP interface on loopback to pause and step them."""

import argparse
import json
import logging
from collections.abc import Callable
from pathlib import Path

from werkzeug import Request, Response
from werkzeug.exceptions import NotFound
from werkzeug.serving import make_server

from magnum_capi_driver.sandbox.controllers import core, garbage, openstack, resource_sets
from magnum_capi_driver.sandbox.controllers.api import Api
from magnum_capi_driver.sandbox.controllers.helm import Helm
from magnum_capi_driver.sandbox.controllers.manager import Manager

PARTS = ("core", "openstack", "helm", "resource-sets", "garbage")


def _parts(text: str) -> list[str]:
    parts = text.split(",")
    if unknown := set(parts) - set(PARTS):
        raise argparse.ArgumentTypeError(f"unknown parts: {', '.join(sorted(unknown))}")
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", type=Path, required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--only", type=_parts, default=PARTS, help=f"some of {','.join(PARTS)}")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("werkzeug").setLevel(logging.WARNING)

    manager = Manager(Api(arguments.kubeconfig))
    helm = Helm()
    parts = {
        "core": core.CONTROLLERS,
        "openstack": openstack.controllers(manager.wake),
        "helm": helm.controllers,
        "resource-sets": resource_sets.CONTROLLERS,
        "garbage": garbage.CONTROLLERS,
    }
    manager.start([each for part in PARTS if part in arguments.only for each in parts[part]])

    actions: dict[tuple[str, str], Callable[[], object]] = {
        ("GET", "/ready"): lambda: True,
        ("GET", "/releases"): lambda: helm.history,
        ("POST", "/pause"): manager.pause,
        ("POST", "/resume"): manager.resume,
        ("POST", "/step"): lambda: {"transition": manager.step()},
    }

    @Request.application
    def application(request: Request) -> Response:
        if action := actions.get((request.method, request.path)):
            return Response(json.dumps(action()), mimetype="application/json")
        raise NotFound

    make_server("127.0.0.1", arguments.port, application, threaded=True).serve_forever()


if __name__ == "__main__":
    main()
