"""A store's life beside embedded Chroma: load it, query it, close it and open it again.

A single query is an open, a write, reads to the end and a close. Opening is from starting the
daemon to its first answer, beside a new Chroma client's, with Python's imports left out.
"""

import json
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

from .bench import Bench
from .chroma import Chroma
from .client import Collection, import_lines, number_objects
from .data import COMPARED, Dataset, Vectors
from .measure import by_turns, disk_mib, rate, seconds
from .results import Figure, Row
from .worker import Worker

TITLE = "Loading, single queries, disk and opening"


class _Stores:
    """Each load replaces that side's store. The last two serve the other measurements."""

    collection: Collection
    chroma: Worker[Chroma]
    chroma_folder: Path

    def __init__(self, bench: Bench, data: Dataset) -> None:
        self._bench = bench
        self._data = data
        self.with_encoding = Figure("vecfs and base64", [])
        self._ours, self._theirs = bench.scope(), bench.scope()

    def _start_chroma(self) -> None:
        make = partial(Chroma, self.chroma_folder, self._data.name, self._bench.quick)
        self.chroma = self._theirs.worker(make)

    def load_vecfs(self) -> float:
        self._ours.close()
        self.collection = Collection(self._ours.mount(), space=self._data.space)
        count, start = len(self._data.vectors), time.perf_counter()
        lines = import_lines(self._data.vectors)
        took = seconds(lambda: self.collection.load([lines]))
        self.with_encoding.samples.append(count / (time.perf_counter() - start))
        return count / took

    def load_chroma(self) -> float:
        self._theirs.close()
        self.chroma_folder = self._theirs.folder()
        self._start_chroma()
        return self.chroma.call(Chroma.load_rate)

    def reopen_vecfs(self) -> float:
        [request] = number_objects(self._data.queries[:1])
        mount = self.collection.mount
        took = seconds(mount.start) + seconds(lambda: self.collection.ask(request))
        mount.stop()
        return 1000 * took

    def reopen_chroma(self) -> float:
        self._start_chroma()
        took = self.chroma.call(Chroma.reopen_seconds)
        self.chroma.close()
        return 1000 * took


def _single_queries(bench: Bench, data: Dataset, stores: _Stores) -> Iterator[Row]:
    collection, limit = stores.collection, bench.time_box
    requests = number_objects(data.queries)
    recall = collection.ask_recall(requests, data.truth)
    yield Row(
        f"{data.name}: recall@10 at the default settings",
        "recall",
        Figure("vecfs", [recall]),
        Figure("Chroma", [stores.chroma.call(Chroma.recall)]),
    )

    def ask_from_python(vector: Vectors) -> object:
        answer = collection.ask(json.dumps(vector.tolist()).encode())
        return [json.loads(hit) for hit in answer.splitlines()]

    ours, theirs, ours_whole, theirs_bare = by_turns(
        bench.rounds,
        {
            "vecfs": lambda: collection.ask_rate(requests, limit),
            "Chroma": lambda: stores.chroma.call(Chroma.query_rate, [{}], limit),
            "vecfs and json": lambda: rate(ask_from_python, cycle(data.queries), limit),
            "Chroma, distances only": lambda: stores.chroma.call(
                Chroma.query_rate, [{"include": ["distances"]}], limit
            ),
        },
    )
    work = f"{data.name}: one query at a time"
    yield Row(work, "queries/s", ours, theirs, at_least=10, holds=recall >= 0.995)
    yield Row(work, "queries/s", ours, theirs_bare)
    yield Row(
        work, "queries/s", ours_whole, theirs, note="Python's encoding and decoding timed too"
    )


def _compare(bench: Bench, data: Dataset) -> Iterator[Row]:
    stores = _Stores(bench, data)
    ours, theirs = by_turns(
        bench.long_rounds, {"vecfs": stores.load_vecfs, "Chroma": stores.load_chroma}
    )
    yield Row(f"{data.name}: bulk load", "records/s", ours, theirs, at_least=3)
    note = "Python's encoding timed too"
    yield Row(f"{data.name}: bulk load", "records/s", stores.with_encoding, theirs, note=note)

    yield from _single_queries(bench, data, stores)

    stores.collection.mount.stop()
    stores.chroma.close()
    ours = Figure("vecfs", [disk_mib(stores.collection.mount.store)])
    theirs = Figure("Chroma", [disk_mib(stores.chroma_folder)])
    yield Row(f"{data.name}: the closed store on disk", "MiB", ours, theirs, at_most=1)

    reopen = {"vecfs": stores.reopen_vecfs, "Chroma": stores.reopen_chroma}
    ours, theirs = by_turns(bench.rounds, reopen)
    yield Row(f"{data.name}: mount to first answer", "ms", ours, theirs, at_most=1)


def run(bench: Bench) -> Iterator[Row]:
    for name in COMPARED:
        with bench.scope() as scope:
            yield from _compare(scope, bench.dataset(name))
