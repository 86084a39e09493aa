"""Recall at the default settings: on Fashion-MNIST, and on data that is hard on 8-bit codes."""

from collections.abc import Iterator

import numpy as np

from .bench import Bench
from .client import Collection, batch_request, hit_rows
from .data import Dataset, nearest, recall
from .results import Figure, Row

TITLE = "Recall@10 at the default settings"
QUERIES = 500


def _shapes(count: int) -> Iterator[Dataset]:
    random = np.random.default_rng(1)
    total = count + QUERIES

    # Like embeddings, it has clusters and fills fewer dimensions than it has.
    centres = random.standard_normal((50, 16))[random.integers(50, size=total)]
    plain = (centres + random.standard_normal((total, 16))) @ random.standard_normal((16, 64)) / 4
    plain += 0.1 * random.standard_normal((total, 64))
    age = np.concatenate([np.linspace(0, 1, count), random.random(QUERIES)])[:, None]
    shapes = [
        ("A large common offset", "l2", plain + 1000),
        ("A large common offset, cosine", "cosine", plain + 20),
        ("One dominant dimension", "l2", plain * np.array([1000] + [1] * 63)),
        ("Very unequal norms, ip", "ip", plain * 10 ** random.uniform(-2, 2, (total, 1))),
        ("Two dimensions", "l2", random.random((total, 2))),
        ("Three dimensions", "l2", random.random((total, 3))),
        ("A drifting distribution", "l2", plain * (1 + 9 * age) + 500 * age),
    ]
    for name, space, rows in shapes:
        vectors = rows.astype(np.float32)
        yield Dataset(name, space, vectors[:count], vectors[count:])


def _recall_after_deleting(bench: Bench, data: Dataset, deleted: int) -> Figure:
    order = np.random.default_rng(2).permutation(len(data.vectors))
    with bench.scope() as scope:
        collection = Collection.holding(scope.mount(), data)
        for row in order[:deleted]:
            (collection.records / str(row)).unlink()
        collection.settle()
        found = hit_rows(collection.ask(batch_request(data.queries)))
    truth = nearest(data.space, data.queries, data.vectors, order[deleted:])
    return Figure("vecfs", [recall(found, truth)])


def run(bench: Bench) -> Iterator[Row]:
    fashion = _recall_after_deleting(bench, bench.dataset("fashion"), 0)
    yield Row("Fashion-MNIST", "recall", fashion, at_least=0.995)
    count = bench.scaled(30_000)
    for data in _shapes(count):
        figure = _recall_after_deleting(bench, data, count // 5)
        note = f"{count:,} records, a fifth then deleted"
        yield Row(data.name, "recall", figure, at_least=0.98, note=note)
