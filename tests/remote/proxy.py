"""An HTTP proxy on loopback that notes each request to a server, and can spoil the answers."""

import contextlib
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from harness.collection import decode_lines


class Request(NamedTuple):
    method: str
    route: str  # the last part of its path
    body: dict  # or a list of them, for JSON Lines
    headers: dict


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def forward(self):
        """The status and the body that the server gives to this request."""
        server = http.client.HTTPConnection("127.0.0.1", self.server.target)
        with contextlib.closing(server):
            server.request(self.command, self.path, self.body, {"Content-Type": "application/json"})
            reply = server.getresponse()
            return reply.status, reply.read()

    def answer(self, status, body, length=None):
        """With a `length` that is not the body's, the connection is then closed."""
        self.close_connection = length is not None
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = self.path.split("?")[0].rsplit("/", 1)[1]
        if "ndjson" in self.headers.get("Content-Type", ""):
            body = decode_lines(self.body)
        else:
            body = json.loads(self.body or "{}")
        request = Request(self.command, route, body, dict(self.headers))
        self.server.requests.append(request)
        with contextlib.suppress(ConnectionError):
            if not (self.server.fault and self.server.fault(self, request)):
                self.answer(*self.forward())

    do_GET = do_POST = do_PUT = do_DELETE = serve  # noqa: N815


class Proxy(ThreadingHTTPServer):
    """For `with`. `fault(handler, request)` returns true if it has dealt with the request."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target = target
        self.address = f"chroma+http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.fault = None
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that hangs up is no news."""

    def hang(self, handler, _):
        """A fault: no answer comes."""
        self.released.wait()
        handler.close_connection = True
        return True

    def sent(self, *routes):
        return [request for request in self.requests if request.route in routes]
