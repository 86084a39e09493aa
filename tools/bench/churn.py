"""A collection whose records have been replaced many times, beside a fresh build of the same.

Records are overwritten through `import`. Both are then searched at the ef where the fresh build
reaches recall 0.99. Unlinks and inserts are a file each, with repair and linking included.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .bench import Bench
from .client import Collection, import_lines, number_objects
from .data import Dataset, Vectors
from .measure import by_turns, resident_mib, seconds
from .results import Figure, Row
from .searcher import MountSearcher

TITLE = "After ten rounds of replacing half the records"


def _churn(collection: Collection, vectors: Vectors) -> Vectors:
    """Half of `vectors` is stored at any time, and replacements come from the other half."""
    random = np.random.default_rng(1)
    stored, spare = np.split(np.arange(len(vectors)), 2)
    collection.load([import_lines(vectors[stored])])
    for _ in range(10):
        out, back = (random.permutation(len(stored))[: len(stored) // 2] for _ in range(2))
        stored[out], spare[back] = spare[back], stored[out]
        collection.load([import_lines(vectors[stored[out]], out)])
    return vectors[stored]


def _unlink_row(bench: Bench, collection: Collection, data: Dataset) -> Row:
    count = len(data.vectors) // 10
    shares = np.random.default_rng(2).permutation(len(data.vectors)).reshape(-1, count)
    to_unlink, to_insert = iter(shares), iter(shares)

    def unlink() -> float:
        paths = [collection.records / str(row) for row in next(to_unlink)]
        took = sum(seconds(path.unlink) for path in paths) + seconds(collection.finish)
        return 1e6 * took / count

    def insert() -> float:
        rows = next(to_insert)
        records = number_objects(data.vectors[rows])
        return 1e6 / collection.put_rate(dict(zip(rows.tolist(), records, strict=True)))

    unlinks, inserts = by_turns(bench.rounds, {"unlink": unlink, "insert": insert})
    return Row("One record, until the graph is whole", "µs", unlinks, inserts, at_most=2)


def run(bench: Bench) -> Iterator[Row]:
    source = bench.dataset("minilm")
    churned = Collection(bench.mount(), space=source.space)
    data = replace(source, vectors=_churn(churned, source.vectors))
    fresh = Collection.holding(bench.mount(), data)
    both = {"churned": MountSearcher(churned, data), "fresh": MountSearcher(fresh, data)}

    # At the default effort both find nearly everything, which would hide a worse graph.
    ef = both["fresh"].tune(both["fresh"].sweep()).ef
    note = f"{len(data.vectors):,} MiniLM records, ef {ef}"
    ours, theirs = (Figure(who, [searcher.recall(ef)]) for who, searcher in both.items())
    yield Row("Recall@10", "recall", ours, theirs, at_least=1 - 0.005 / theirs.median, note=note)

    rates = {who: partial(searcher.rate, ef, bench.time_box / 2) for who, searcher in both.items()}
    ours, theirs = by_turns(bench.rounds + 2, rates)
    yield Row("A batch of queries", "queries/s", ours, theirs, at_least=0.85)

    ours, theirs = (Figure(who, [resident_mib(both[who].collection.mount.pid)]) for who in both)
    yield Row("Anonymous memory", "MiB", ours, theirs, at_most=1.15)

    yield _unlink_row(bench, fresh, data)
