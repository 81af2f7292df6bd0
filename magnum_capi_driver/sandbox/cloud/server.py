"""The HTTP side: authenticate, route, answer and log each request."""

import json
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import IO, Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map
from werkzeug.serving import DechunkedInput

from . import cinder, errors, glance, levers, manila, neutron, nova, octavia
from .api import Api, Call
from .errors import Refusal
from .identity import Keystone
from .store import Cloud

APIS = {
    each.api.root: each.api for each in (cinder, glance, levers, manila, neutron, nova, octavia)
}
ROUTES = Map([rule for api in APIS.values() for rule in api.rules]).bind("")


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, cloud: Cloud, keystone: Keystone) -> None:
        super().__init__(("127.0.0.1", port), Exchange)
        self.cloud = cloud
        self.keystone = keystone


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def serve(self) -> None:
        url = urlsplit(self.path)
        call = Call(
            self.server.cloud,
            origin=f"http://127.0.0.1:{self.server.server_port}",
            path=unquote(url.path).rstrip("/").removesuffix(".json"),
            query=MultiDict(parse_qsl(url.query)),
            body=self._body(),
        )
        api = APIS.get("/" + url.path.split("/")[1], levers.api)
        try:
            status, text = self._dispatch(api, call)
        except Refusal as error:
            shape = errors.keystone if error.status == 401 else api.error_body
            status, text = error.status, json.dumps(shape(error))
        if api is not levers.api:
            self._record(call, status)
        self.send_response(status)
        if api.microversions and call.version >= api.microversions.lowest:
            for name, value in api.microversions.headers(call.version).items():
                self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def log_request(self, *args: Any) -> None:
        """Requests go to the log that tests read."""

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") == "chunked":
            return DechunkedInput(cast("IO[bytes]", self.rfile)).readall()
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def _dispatch(self, api: Api, call: Call) -> tuple[int, str]:
        try:
            route, arguments = ROUTES.match(call.path, self.command)
            if not route.anonymous:
                call.caller = self.server.keystone.validate(self.headers.get("X-Auth-Token", ""))
            if api.microversions:
                call.version = api.microversions.negotiate(self.headers)
            if self.headers.get_content_type() != "application/octet-stream":
                call.body = json.loads(call.body or "null")
            with call.cloud.lock:
                if api is not levers.api:
                    levers.refuse_if_asked(call, self.command, self.path)
                answer = route.handler(call, **arguments)
                return route.status, "" if answer is None else json.dumps(answer)
        except HTTPException as error:
            raise Refusal(error.code or 500, error.description or "") from error
        except (KeyError, TypeError, ValueError) as error:
            # Handlers index the body freely, in place of the services' JSON schemas.
            traceback.print_exc()
            raise Refusal(400, f"Invalid input: {error!r}") from error

    def _record(self, call: Call, status: int) -> None:
        call.cloud.requests.append(
            {
                "method": self.command,
                "path": self.path,
                "status": status,
                "project_id": call.caller.project_id,
                "user_id": call.caller.user_id,
                "user_agent": self.headers.get("User-Agent", ""),
            }
        )
