"""Recall at the default settings: on Fashion-MNIST, and on data that is hard on 8-bit codes.

Each k is asked with no filter, and under five: 10%, 50% and 90% of the records at random, five
classes, and nine.
"""

from collections.abc import Iterator

import numpy as np

from .bench import Bench
from .client import Collection, batch_request, hit_rows, import_lines
from .data import Dataset, K, fashion_classes, nearest, recall
from .results import Figure, Row

TITLE = "Recall at the default settings"
QUERIES = 500
KS = [10, 30, 100, 200, 500, 1000, 2000]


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
        collection.wait_for_index()
        found = hit_rows(collection.ask(batch_request(data.queries)))
    truth = nearest(data.space, data.queries, data.vectors, order[deleted:])
    return Figure("vecfs", [recall(found, truth)])


def _fashion_at_each_k(bench: Bench) -> Iterator[Row]:
    """Every query with no filter, and the first few under each filter."""
    data = bench.dataset("fashion")
    rank = np.random.default_rng(1).permutation(len(data.vectors)) % 100
    classes = fashion_classes()[0][: len(data.vectors)]
    metadata = [{"rank": int(r), "class": int(c)} for r, c in zip(rank, classes, strict=True)]
    filters = [
        ({"rank": {"$lt": 10}}, rank < 10),
        ({"rank": {"$lt": 50}}, rank < 50),
        ({"rank": {"$lt": 90}}, rank < 90),
        ({"class": {"$lt": 5}}, classes < 5),
        ({"class": {"$ne": 1}}, classes != 1),
    ]
    few = data.queries[: QUERIES // 2]
    truth = nearest(data.space, data.queries, data.vectors, k=max(KS))
    filtered_truths = [
        (where, nearest(data.space, few, data.vectors, np.flatnonzero(matches), max(KS)))
        for where, matches in filters
    ]
    with bench.scope() as scope:
        collection = Collection(scope.mount(), space=data.space)
        collection.load([import_lines(data.vectors, metadata=metadata)])
        for k in KS:
            parts = np.array_split(data.queries, 10)  # an answer's size is limited
            plain = collection.ask_recall([batch_request(q, k=k) for q in parts], truth[:, :k])
            least = 0.995 if k == K else 0.99
            yield Row(f"Fashion-MNIST, k = {k}", "recall", Figure("vecfs", [plain]), at_least=least)
            worst = min(
                collection.ask_recall([batch_request(few, k=k, where=where)], rows[:, :k])
                for where, rows in filtered_truths
            )
            work = f"Fashion-MNIST, k = {k}, filtered"
            note = f"the worst of {len(filters)} filters"
            yield Row(work, "recall", Figure("vecfs", [worst]), at_least=0.99, note=note)


def run(bench: Bench) -> Iterator[Row]:
    yield from _fashion_at_each_k(bench)
    count = bench.scaled(30_000)
    for data in _shapes(count):
        figure = _recall_after_deleting(bench, data, count // 5)
        note = f"k = {K}; {count:,} records, a fifth then deleted"
        yield Row(data.name, "recall", figure, at_least=0.98, note=note)
