"""A client of a mounted collection. Encoding is apart from sending, so each can be timed."""

import base64
import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .data import Dataset, Rows, Vectors, recall
from .measure import MIB, rate
from .mount import PATIENCE, Mount

Metadata = Mapping[str, int]


def _base64(vectors: Vectors) -> Iterator[bytes]:
    return (base64.b64encode(vector.astype("<f4").tobytes()) for vector in vectors)


def _members(members: Mapping[str, object]) -> bytes:
    return "".join(f',"{key}":{json.dumps(value)}' for key, value in members.items()).encode()


def import_lines(
    vectors: Vectors, ids: Iterable[int] | None = None, metadata: Sequence[Metadata] | None = None
) -> bytes:
    """Records for `import`, with base64 vectors. Without `ids`, a record's id is its row."""
    names = range(len(vectors)) if ids is None else ids
    return b"".join(
        b'{"id":"%d","embedding":"%s"%s}\n'
        % (name, text, _members({"metadata": metadata[row]}) if metadata else b"")
        for row, (name, text) in enumerate(zip(names, _base64(vectors), strict=True))
    )


def batch_request(queries: Vectors, **members: object) -> bytes:
    """One request a line, with base64 vectors, for ids and distances alone."""
    rest = _members({"include": [], **members})
    return b"".join(b'{"embedding":"%s"%s}\n' % (text, rest) for text in _base64(queries))


def number_objects(vectors: Vectors, **members: object) -> list[bytes]:
    """A request or a record for each vector, in JSON numbers that keep every bit."""
    rest = _members(members)
    numbers = ",".join(["%.9g"] * vectors.shape[1]).encode()
    return [b'{"embedding":[%s]%s}\n' % (numbers % tuple(row.tolist()), rest) for row in vectors]


def hit_rows(answer: bytes) -> list[list[int]]:
    """The ids of each query's hits."""
    hits: dict[int, list[int]] = {}
    for line in answer.splitlines():
        hit = json.loads(line)
        hits.setdefault(hit["query"], []).append(int(hit["id"]))
    return list(hits.values())


def _write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def write_durably(path: Path, chunks: Iterable[bytes]) -> None:
    fd = os.open(path, os.O_WRONLY)
    try:
        for chunk in chunks:
            _write_all(fd, chunk)
        os.fsync(fd)
    finally:
        os.close(fd)


class Collection:
    """Makes the collection `name`, with `config` as its settings."""

    def __init__(self, mount: Mount, name: str = "records", **config: object) -> None:
        self.mount = mount
        self.path: Path = mount.path / "bench" / "main" / name
        self.records = self.path / "records"
        self._query = str(self.path / "query")
        self.path.mkdir(parents=True)
        if config:
            (self.path / "config.json").write_text(json.dumps(config))

    @staticmethod
    def holding(
        mount: Mount, data: Dataset, name: str = "records", **config: object
    ) -> "Collection":
        collection = Collection(mount, name, space=data.space, **config)
        collection.load([import_lines(data.vectors)])
        return collection

    def stats(self) -> Any:
        return json.loads((self.path / "stats.json").read_bytes())

    def control(self, command: str) -> None:
        (self.path / "ctl").write_text(command + "\n")

    def control_durably(self, command: str) -> None:
        write_durably(self.path / "ctl", [f"{command}\n".encode()])

    def wait_for_index(self, patience: float = PATIENCE) -> None:
        """Returns when every vector is linked into the graph."""
        start = time.monotonic()
        while True:
            stats = self.stats()
            if stats["index_backlog"] == 0 and stats["index_state"] == "ready":
                return
            waited = time.monotonic() - start
            if waited > patience:
                raise RuntimeError(f"the index did not become ready: {stats}")
            if stats["index_state"] == "unloaded":  # it is loaded on first use
                self.ask(json.dumps([1] * stats["dimension"]).encode())
            time.sleep(max(0.01, waited / 200))

    def finish(self) -> None:
        """Returns when all changes so far are durable, erased and linked."""
        self.control("sync")
        self.wait_for_index()

    def load(self, chunks: Iterable[bytes]) -> None:
        """Writes to `import`, and returns when the records are durable and linked."""
        write_durably(self.path / "import", chunks)
        self.wait_for_index()

    def put(self, name: object, record: bytes) -> None:
        fd = os.open(f"{self.records}/{name}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        try:
            _write_all(fd, record)
        finally:
            os.close(fd)

    def put_rate(self, records: Mapping[int, bytes]) -> float:
        """Records a second, written a file each, until all are durable and linked."""
        start = time.perf_counter()
        for name, record in records.items():
            self.put(name, record)
        self.finish()
        return len(records) / (time.perf_counter() - start)

    def ask_rate(self, requests: Iterable[bytes], limit: float) -> float:
        return rate(self.ask, itertools.cycle(requests), limit)

    def ask_recall(self, requests: Iterable[bytes], truth: Rows) -> float:
        return recall([rows for request in requests for rows in hit_rows(self.ask(request))], truth)

    def ask(self, request: bytes) -> bytes:
        """Opens `query`, writes, reads to the end of the file, and closes."""
        size = MIB if len(request) > MIB // 16 else MIB // 16
        fd = os.open(self._query, os.O_RDWR)
        try:
            _write_all(fd, request)
            return b"".join(iter(lambda: os.read(fd, size), b""))
        finally:
            os.close(fd)
