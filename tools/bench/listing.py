"""Counting, paging and updating 200,000 records, beside embedded Chroma.

The records are random, in graphs that are sparse because nothing here searches them. No filter
comes twice in a row. Chroma's pages slow down with their offset, so it reads a few that are spread
evenly.

An update of scattered records changes most pages of the table, so vecfs writes about the whole
table to the -wal file and then to the database. Chroma does not erase the old values, so the row
without `sync` is the like one.
"""

import itertools
import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .bench import Bench
from .chroma import NAME, open_client
from .client import Collection, Metadata, import_lines
from .data import Vectors
from .measure import by_turns, rate, seconds
from .paths import CACHE
from .results import Row

TITLE = "Counting, paging and updating"
DIMENSION = 32
EF_CONSTRUCTION = 10  # none of this uses the graph, so both sides load with little effort
GROUPS = 40
PAGE = 100
CHROMA_STRIDE = 100  # reading all its pages takes many minutes


def _records(count: int) -> tuple[Vectors, list[Metadata]]:
    random = np.random.default_rng(1)
    ranks = random.permutation(count).tolist()
    vectors = random.random((count, DIMENSION), dtype=np.float32)
    return vectors, [{"group": rank % GROUPS, "rank": rank} for rank in ranks]


def _expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise RuntimeError(f"{what} gave {found}, and not {wanted}")


class _Side:
    """The same work for both. No filter comes twice in a row, and every update changes a value."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._turns = itertools.count(1)

    def count(self, where: object) -> int:
        raise NotImplementedError

    def page(self, offset: int) -> list[str]:
        raise NotImplementedError

    def update(self, ids: list[str], metadata: Metadata) -> None:
        raise NotImplementedError

    def count_milliseconds(self, kind: str, limit: float) -> float:
        def step(turn: int) -> None:
            if kind == "range":
                bound = self._count // 2 + turn % 1000
                _expect("a count", self.count({"rank": {"$lt": bound}}), bound)
            else:
                _expect("a count", self.count({"group": turn % GROUPS}), self._count // GROUPS)

        step(0)
        return 1000 / rate(step, self._turns, limit)

    def paging_seconds(self, stride: int) -> float:
        """For all the pages, from one in every `stride`, spread evenly."""
        offsets = range(stride // 2 * PAGE, self._count, stride * PAGE)
        ids: set[str] = set()

        def read() -> None:
            for offset in offsets:
                ids.update(self.page(offset))

        self.page(0)
        took = seconds(read)
        _expect("paging", len(ids), len(offsets) * PAGE)
        return took * stride

    def update_milliseconds(self) -> float:
        turn = next(self._turns)
        ids = [str(row) for row in range(turn % GROUPS, self._count, GROUPS)]
        took = seconds(lambda: self.update(ids, {"seen": turn}))
        _expect("an update", self.count({"seen": turn}), len(ids))
        return 1000 * took


class _Ours(_Side):
    def __init__(self, bench: Bench, count: int) -> None:
        super().__init__(count)
        vectors, metadata = _records(count)
        self._collection = Collection(bench.mount(), hnsw={"ef_construction": EF_CONSTRUCTION})
        self._collection.load([import_lines(vectors, metadata=metadata)])
        self._erases = False

    def count(self, where: object) -> int:
        request = json.dumps({"count": True, "where": where}).encode()
        return int(json.loads(self._collection.ask(request))["count"])

    def page(self, offset: int) -> list[str]:
        answer = self._collection.ask(json.dumps({"limit": PAGE, "offset": offset}).encode())
        return [json.loads(line)["id"] for line in answer.splitlines()]

    def update(self, ids: list[str], metadata: Metadata) -> None:
        command = f"update {json.dumps({'ids': ids, 'metadata': metadata})}"
        self._collection.control_durably(f"{command}\nsync" if self._erases else command)

    def milliseconds_until(self, erased: bool) -> float:
        self._erases = erased
        took = self.update_milliseconds()
        self._collection.control("sync")  # so that none of its work runs into the next sample
        return took


def _load_chroma(folder: Path, count: int) -> None:
    vectors, metadata = _records(count)
    client = open_client(folder)
    graph = {"hnsw": {"ef_construction": EF_CONSTRUCTION}}
    records = client.create_collection(NAME, configuration=graph, embedding_function=None)
    ids = [str(row) for row in range(count)]
    step = client.get_max_batch_size()
    for first in range(0, count, step):
        rows = slice(first, first + step)
        records.add(ids[rows], vectors[rows], metadata[rows])


def _chroma_store(bench: Bench, count: int) -> Path:
    """A copy of a store that is loaded once, since that takes minutes."""
    kept = CACHE / "data" / f"chroma-listing-{count}"
    if not kept.exists():
        with bench.scope() as scope:
            loaded = scope.folder() / "store"
            scope.worker(partial(_load_chroma, loaded, count)).close()
            kept.parent.mkdir(parents=True, exist_ok=True)
            loaded.rename(kept)
    return Path(shutil.copytree(kept, bench.folder() / "store"))


class _Theirs(_Side):
    def __init__(self, folder: Path, count: int) -> None:
        super().__init__(count)
        self._client = open_client(folder)
        self._records = self._client.get_collection(NAME, embedding_function=None)

    def count(self, where: object) -> int:
        return len(self._records.get(where=where, include=[])["ids"])

    def page(self, offset: int) -> list[str]:
        return list(self._records.get(limit=PAGE, offset=offset)["ids"])

    def update(self, ids: list[str], metadata: Metadata) -> None:
        self._records.update(ids, metadatas=[metadata] * len(ids))


def run(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(200_000)
    ours = _Ours(bench, count)
    theirs = bench.worker(partial(_Theirs, _chroma_store(bench, count), count))

    for kind, share in [("equality", f"{100 / GROUPS:g}%"), ("range", "half")]:
        vecfs, chroma = by_turns(
            bench.rounds,
            {
                "vecfs": partial(ours.count_milliseconds, kind, bench.time_box / 2),
                "Chroma": partial(theirs.call, _Side.count_milliseconds, kind, bench.time_box),
            },
        )
        note = "Chroma has no such count, so it gets the ids"
        work = f"`count` of {count:,} by {kind}, {share} match"
        yield Row(work, "ms", vecfs, chroma, at_most=0.1, note=note)

    vecfs, chroma = by_turns(
        bench.long_rounds,
        {
            "vecfs": partial(ours.paging_seconds, 1),
            "Chroma": partial(theirs.call, _Side.paging_seconds, CHROMA_STRIDE),
        },
    )
    work = "Paging through all of them by hundreds, with metadata"
    note = f"Chroma's is one page in {CHROMA_STRIDE}, scaled up; Python's decoding timed too"
    yield Row(work, "s", vecfs, chroma, at_most=0.1, note=note)

    vecfs, erased, chroma = by_turns(
        2 * bench.rounds + 1,  # the disk makes these vary
        {
            "vecfs": partial(ours.milliseconds_until, erased=False),
            "vecfs and `sync`": partial(ours.milliseconds_until, erased=True),
            "Chroma": partial(theirs.call, _Side.update_milliseconds),
        },
    )
    work = f"`update` of one key in {count // GROUPS:,} scattered records"
    yield Row(work, "ms", vecfs, chroma, at_most=1 / 3, note="until `fsync` returns")
    yield Row("The same, until the old values are erased", "ms", erased, chroma, at_most=1 / 3)
