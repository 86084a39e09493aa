"""Chroma's HTTP API: vecfs beside `chroma run`, with the same client, whose time is included.

Both are on loopback, at their default settings. The records are the first dimensions of
fashion-rotated, with one metadata key, which the filters compare with a bound. Batched adds fill a
new collection and end with a query, by when every record can be found. The plain client is
http.client, with bodies made beforehand and replies not parsed.
"""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from .bench import Bench
from .client import Collection
from .data import K, Rows, Vectors, nearest, recall
from .measure import by_turns, rate
from .mount import PATIENCE, Mount
from .results import Figure, Row

TITLE = "Chroma's HTTP API"
HOST = "127.0.0.1"
DATABASE = "/api/v2/tenants/bench/databases/main"
RECORDS = 48_000
DIMENSION = 384
QUERIES = 200
SHARES = [0.01, 0.1, 0.5]


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as taken:
        port: int = taken.getsockname()[1]
        return port


def start_chroma(bench: Bench) -> int:
    port = _free_port()
    command = [str(Path(sys.executable).with_name("chroma")), "run", "--path", str(bench.folder())]
    chroma = subprocess.Popen(
        [*command, "--host", HOST, "--port", str(port)],
        stdout=subprocess.DEVNULL,
        env={**os.environ, "ANONYMIZED_TELEMETRY": "False"},
    )
    bench.enter_context(chroma)
    bench.callback(chroma.terminate)
    deadline = time.monotonic() + PATIENCE
    while chroma.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError), socket.create_connection((HOST, port)):
            return port
        time.sleep(0.05)
    raise RuntimeError("chroma run did not start")


class _Side:
    """One server's collection, through the official client and through a plain one."""

    def __init__(self, port: int, vectors: Vectors, ranks: Rows) -> None:
        import chromadb

        self._vectors = vectors
        self._metadata = [{"rank": int(rank)} for rank in ranks]
        self._plain = http.client.HTTPConnection(HOST, port)
        self._post("/api/v2/tenants", b'{"name":"bench"}')
        self._post("/api/v2/tenants/bench/databases", b'{"name":"main"}')
        settings = chromadb.Settings(anonymized_telemetry=False)
        client = chromadb.HttpClient(HOST, port, settings=settings, tenant="bench", database="main")
        self._batch = client.get_max_batch_size()
        self._client = client
        self._collection: Any = None
        self._added = 0

    def _post(self, path: str, body: bytes) -> tuple[int, bytes]:
        self._plain.request("POST", path, body, {"Content-Type": "application/json"})
        reply = self._plain.getresponse()
        return reply.status, reply.read()

    def add(self, count: int) -> None:
        """The next records of the data set, in one call."""
        rows = slice(self._added, self._added + count)
        ids = [str(row) for row in range(rows.start, rows.stop)]
        self._collection.add(ids, self._vectors[rows], self._metadata[rows])
        self._added += count

    def load_seconds(self, name: str, count: int) -> float:
        """Fills a new collection in the largest batches, until a query has been answered."""
        self._collection = self._client.get_or_create_collection(name, embedding_function=None)
        self._added = 0
        start = time.perf_counter()
        for first in range(0, count, self._batch):
            self.add(min(self._batch, count - first))
        self.query(self._vectors[self._added - 1])
        return time.perf_counter() - start

    def query(self, vector: Vectors, where: object = None) -> Any:
        return self._collection.query(vector[None], n_results=K, where=where)["ids"][0]

    def query_plainly(self, body: bytes) -> None:
        status, reply = self._post(f"{DATABASE}/collections/{self._collection.id}/query", body)
        if status != 200:
            raise RuntimeError(f"a query failed: {reply!r}")

    def plain_rate(self, bodies: list[bytes], limit: float) -> float:
        self._plain.close()  # The server may have closed it as idle.
        return rate(self.query_plainly, cycle(bodies), limit)

    def query_rate(self, queries: Vectors, where: object, limit: float) -> float:
        return rate(partial(self.query, where=where), cycle(queries), limit)

    def add_rate(self, most: int, limit: float) -> float:
        return rate(self.add, [1] * most, limit)


def _batched_adds(
    bench: Bench, sides: list[_Side], mount: Mount, queries: Vectors, count: int
) -> Iterator[Row]:
    answered, linked, early = (Figure("vecfs", []) for _ in range(3))
    theirs, their_early = (Figure("chroma run", []) for _ in range(2))
    for number in range(bench.long_rounds):
        name = f"records-{number}"
        files = Collection(mount, name)
        start = time.perf_counter()
        answered.samples.append(count / sides[0].load_seconds(name, count))
        early.samples.append(sides[0].query_rate(queries, None, bench.time_box))
        files.finish()
        linked.samples.append(count / (time.perf_counter() - start))
        theirs.samples.append(count / sides[1].load_seconds(name, count))
        their_early.samples.append(sides[1].query_rate(queries, None, bench.time_box))
    yield Row("Batched adds", "records/s", answered, theirs, at_least=5)
    yield Row("Batched adds, until all is durable and linked", "records/s", linked, theirs)
    yield Row("Queries right after them", "queries/s", early, their_early, note="while it links")


def run(bench: Bench) -> Iterator[Row]:
    def both(measure: Callable[[_Side], float]) -> list[Figure]:
        names = ["vecfs", "chroma run"]
        return by_turns(
            bench.rounds, {name: partial(measure, sides[i]) for i, name in enumerate(names)}
        )

    def queries_row(work: str, where: object, among: Rows | None, at_least: float) -> Row:
        truth = nearest("l2", queries, vectors[:count], among)
        found = recall([sides[0].query(query, where) for query in queries], truth)
        ours, theirs = both(lambda side: side.query_rate(queries, where, bench.time_box))
        note = f"recall {found:.4f}"
        return Row(work, "queries/s", ours, theirs, at_least, holds=found >= 0.99, note=note)

    data, count = bench.dataset("fashion-rotated"), bench.scaled(RECORDS)
    vectors = np.ascontiguousarray(data.vectors[:, :DIMENSION])
    queries = np.ascontiguousarray(data.queries[:QUERIES, :DIMENSION])
    ranks = np.random.default_rng(1).permutation(len(vectors))
    port = _free_port()
    mount = bench.mount(f"listen={HOST}:{port}")
    sides = [_Side(each, vectors, ranks) for each in (port, start_chroma(bench))]

    yield from _batched_adds(bench, sides, mount, queries, count)
    yield queries_row("Queries", None, None, 2)
    for share in SHARES:
        bound = round(share * len(ranks))
        among = np.flatnonzero(ranks[:count] < bound)
        yield queries_row(f"Queries, {share:.0%} match", {"rank": {"$lt": bound}}, among, 10)

    bodies = [json.dumps({"query_embeddings": [query.tolist()]}).encode() for query in queries]
    ours, theirs = both(lambda side: side.plain_rate(bodies, bench.time_box))
    yield Row("Queries from a plain keep-alive client", "queries/s", ours, theirs, at_least=4)

    most = (len(vectors) - count) // bench.rounds
    ours, theirs = both(lambda side: side.add_rate(most, bench.time_box))
    yield Row("Single adds", "records/s", ours, theirs, at_least=4)
