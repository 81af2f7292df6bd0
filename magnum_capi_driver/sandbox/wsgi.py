"""Serves Keystone or magnum-api as deployments do, by their WSGI applications.

Usage: SERVICE PORT [the service's own arguments]

The magnum-api command serves the same application, but forks for every request.
"""

import sys
import threading
from typing import Any

from werkzeug import serving

from magnum_capi_driver.sandbox import sqlite


def one_at_a_time(application: Any) -> Any:
    """Keystone keeps the caller's token on its middleware, so threads would swap identities."""
    lock = threading.Lock()

    def call(environ: Any, start_response: Any) -> Any:
        with lock:
            return application(environ, start_response)

    return call


if __name__ == "__main__":
    _, service, port, *arguments = sys.argv
    sys.argv = [service, *arguments]
    if service == "keystone":
        sqlite.enforce_foreign_keys()
        from keystone.wsgi.api import application

        application = one_at_a_time(application)
    else:
        from magnum.api.app import build_wsgi_app

        application = build_wsgi_app(sys.argv)
    serving.run_simple("127.0.0.1", int(port), application, threaded=True)
