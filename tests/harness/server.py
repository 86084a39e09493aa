"""Chroma's HTTP API on a private daemon, and a plain client for it."""

import errno
import http.client
import json
import re
import signal
import subprocess

from .command import SANITIZER_REPORT, VECFS, environment
from .expect import wait_until

ANY_PORT = "listen=127.0.0.1:0"
DEFAULT_DATABASE = "/tenants/default_tenant/databases/default_database"
SECONDS = 120


def port_in(log):
    """Where the latest daemon that wrote to this log is serving."""
    ports = re.findall(r"serving Chroma's API on \S+:(\d+)\n", log)
    return int(ports[-1]) if ports else None


class Api:
    """Keeps a connection open, so it is for one thread at a time."""

    def __init__(self, port, headers=None, connection=None):
        self.port = port
        self.headers = {"Content-Type": "application/json", **(headers or {})}
        self.connection = connection or http.client.HTTPConnection("127.0.0.1", port, SECONDS)

    def send(self, method, path, body=None, headers=None):
        """The status and the parsed reply. Bytes are sent as they are; a None drops a header."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body, default=lambda array: array.tolist()).encode()
        headers = {k: v for k, v in {**self.headers, **(headers or {})}.items() if v is not None}
        try:
            self.connection.request(method, "/api/v2" + path, body, headers)
            reply = self.connection.getresponse()
            return reply.status, json.loads(reply.read() or "null")
        except (ConnectionError, http.client.HTTPException) as error:
            self.connection.close()
            raise OSError(errno.ECONNABORTED, f"the server has gone: {error!r}") from error

    def call(self, method, path, body=None):
        """The reply to a request that must succeed."""
        status, reply = self.send(method, path, body)
        assert status in (200, 201), (status, reply)
        return reply

    def refusal(self, status, method, path, body=None, headers=None):
        """The message of a request that must fail so, with Chroma's error body."""
        found, reply = self.send(method, path, body, headers)
        assert (found, sorted(reply)) == (status, ["error", "message"]), (found, reply)
        return reply["message"]

    def collection(self, name="things", database=DEFAULT_DATABASE, **members):
        """Gets or creates it."""
        body = {"name": name, "get_or_create": True, **members}
        return ApiCollection(self, database, self.call("POST", f"{database}/collections", body))


class ApiCollection:
    """`collection.add(ids=...)` posts these members to that route, and so on."""

    def __init__(self, api, database, model):
        self.api = api
        self.model = model
        self.path = f"{database}/collections/{model['id']}"

    def __getattr__(self, route):
        return lambda **members: self.api.call("POST", f"{self.path}/{route}", members)

    def refusal(self, status, route, **members):
        return self.api.refusal(status, "POST", f"{self.path}/{route}", members)

    def count(self):
        return self.api.call("GET", f"{self.path}/count")

    def modify(self, **members):
        return self.api.call("PUT", self.path, members)


class Server:
    """`vecfs serve` on a store in `root`, for `with`. `wrapper` is a command that runs it."""

    def __init__(self, root, options="", wrapper=()):
        self.store = root / "store"
        self.options = ",".join([ANY_PORT, options])
        self.wrapper = wrapper
        self._log = root / "server.log"

    def log(self):
        return self._log.read_text(errors="replace")

    def api(self, headers=None):
        return Api(self.port, headers)

    def __enter__(self):
        with open(self._log, "wb") as log:
            self.daemon = subprocess.Popen(
                [*self.wrapper, VECFS, "serve", "-o", self.options, self.store],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=environment(),
            )
        wait_until(lambda: port_in(self.log()) or self.daemon.poll() is not None, "the server")
        self.port = port_in(self.log())
        assert self.port, f"the server did not start:\n{self.log()}"
        return self

    def __exit__(self, *_):
        try:
            self.daemon.send_signal(signal.SIGTERM)
            status = self.daemon.wait(SECONDS)
        finally:
            self.daemon.kill()
        assert status == 0 and not SANITIZER_REPORT.search(self.log()), self.log()[-8000:]
