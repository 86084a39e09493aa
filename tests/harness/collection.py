"""A collection as a program sees it: through ordinary calls on its files."""

import json
import os


def encode(value):
    """Bytes and text stand for themselves; the rest becomes a line of JSON, numpy's types too."""
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        value = json.dumps(value, default=lambda array: array.tolist()) + "\n"
    return value.encode()


def decode_lines(data):
    return [json.loads(line) for line in data.split(b"\n") if line]


def write_all(file, data):
    view = memoryview(data)
    while view:
        view = view[file.write(view) :]


def write_file(path, value):
    """Raises the error of open, write or close."""
    with open(path, "wb", buffering=0) as file:
        write_all(file, encode(value))


class Live:
    """The files that both the root and a collection have in .live/. `self / name` is a path."""

    def __init__(self, path):
        self.path = path

    def __truediv__(self, name):
        return self.path / name

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def ctl(self, command):
        write_file(self / ".live/ctl", command)

    def command(self, text):
        """The results that a handle of `ctl` reads."""
        with open(self / ".live/ctl", "r+b", buffering=0) as file:
            write_all(file, text.encode() + b"\n")
            return decode_lines(file.readall())

    def stats(self):
        return json.loads((self / ".live/stats.json").read_bytes())

    def errors(self):
        """The lines of `errors`, oldest first."""
        return (self / ".live/errors").read_text().splitlines()


class Collection(Live):
    """Records are named by file name. Values go through `encode`."""

    def config(self):
        return json.loads((self / "config.json").read_bytes())

    def configure(self, **settings):
        write_file(self / "config.json", settings)

    def put(self, name, record):
        write_file(self / "records" / name, record)

    def get(self, name):
        return json.loads((self / "records" / name).read_bytes())

    def delete(self, name):
        os.unlink(self / "records" / name)

    def names(self):
        return sorted(os.listdir(self / "records"))

    def load(self, records):
        """Writes records, each with its id, to `import`."""
        write_file(self / "import", b"".join(map(encode, records)))

    def export(self):
        return decode_lines((self / "export").read_bytes())

    def wal(self):
        names = sorted(os.listdir(self / "wal"))
        return [json.loads((self / "wal" / name).read_bytes()) for name in names]

    def ask(self, *requests):
        """The bytes that `query` answers to one batch, on a handle of its own."""
        with open(self / "query", "r+b", buffering=0) as file:
            write_all(file, b"".join(map(encode, requests)))
            return file.readall()

    def query(self, request=None, **members):
        """The hits of one request: `query([1, 0])` or `query(embedding=[1, 0], k=3)`."""
        return decode_lines(self.ask(members if request is None else request))

    def query_batch(self, requests):
        """A list of hits for each request."""
        answers = [[] for _ in requests]
        for hit in decode_lines(self.ask(*requests)):
            answers[hit["query"]].append(hit)
        return answers

    def ids(self, request=None, **members):
        return [hit["id"] for hit in self.query(request, **members)]
