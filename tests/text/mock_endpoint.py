"""A stand-in for an OpenAI-compatible embedding server, on loopback.

    with MockEndpoint() as endpoint:
        mount = make_mount(endpoint.mount_options(tmp_path))

Its vectors are bags of hashed words, so a text is near to those that share its words.
"""

import contextlib
import json
import math
import re
import threading
import time
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "mock"


def vector_of(text, dimension=64):
    values = [0.0] * dimension
    for word in re.findall(r"\w+", text.lower()) or [""]:
        code = zlib.crc32(word.encode())
        values[code % dimension] += 1 + (code >> 24) / 256
    length = math.hypot(*values)
    return [round(value / length, 6) for value in values]


@dataclass
class Reply:
    """`body` is bytes or JSON. A status of None closes the connection without a word."""

    status: int | None
    body: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: object
    body: dict
    time: float
    connection: int


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def send(self, reply):
        if reply.status is None:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, body):
        request = Request(self.path, self.headers, body, time.monotonic(), self.client_address[1])
        self.server.requests.append(request)
        self.send(self.server.reply_to(request))

    def do_GET(self):
        self.answer(None)

    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """Answers each request with `reply_to(request)`, and keeps them all in `requests`."""

    request_queue_size = 128

    def __init__(self, reply_to):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply_to = reply_to
        self.requests = []
        self.address = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class MockEndpoint(Server):
    """The next requests get what `script` holds, one each; later ones get `default`, if it is set.

    Each is a Reply, or a function that changes the right reply's JSON in place.
    """

    def __init__(self, dimension=64):
        super().__init__(self._reply_to)
        self.dimension = dimension
        self.url = f"{self.address}/v1/embeddings"
        self.script = []
        self.default = None
        self._open = threading.Event()
        self._open.set()

    def mount_options(self, folder, **members):
        """Writes an embedders file in `folder`. The options make this the default embedder."""
        file = folder / "embedders.json"
        file.write_text(json.dumps({NAME: {"url": self.url, "model": "words", **members}}))
        return f"embedder={NAME},embedders={file}"

    def texts(self):
        """All that it has been asked to embed."""
        return [text for request in self.requests for text in request.body["input"]]

    @contextlib.contextmanager
    def held(self):
        """Within the block, requests are recorded but not answered."""
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    def _reply_to(self, request):
        self._open.wait()
        step = self.script.pop(0) if self.script else self.default
        if isinstance(step, Reply):
            return step
        data = [
            {"object": "embedding", "index": index, "embedding": vector_of(text, self.dimension)}
            for index, text in enumerate(request.body["input"])
        ]
        body = {"object": "list", "data": data, "model": request.body["model"]}
        if step:
            step(body)
        return Reply(200, body)
