"""Recall at the default settings holds for many hits as it does for ten."""

import numpy as np
import pytest

from harness.vectors import packed, wait_for_index

pytestmark = pytest.mark.large

# The search must use the graph at k = 100 with the filter, or a scan would hide any fault.
RECORDS = 20_000
DIMENSION = 96


def test_recall_does_not_fall_as_k_grows(collection, rng):
    # Like embeddings, the vectors fill fewer dimensions than they have.
    rows = rng.standard_normal((RECORDS + 20, 12)) @ rng.standard_normal((12, DIMENSION))
    vectors, queries = np.split(rows.astype(np.float32), [RECORDS])
    collection.load(
        {"id": str(row), "embedding": packed(vector), "metadata": {"digit": row % 10}}
        for row, vector in enumerate(vectors)
    )
    wait_for_index(collection)
    orders = [np.argsort(np.square(vectors - query).sum(axis=1)) for query in queries]
    filtered = {"where": {"digit": {"$ne": 0}}}

    def recall(k, **members):
        answers = collection.query_batch(
            [{"embedding": packed(query), "k": k, "include": [], **members} for query in queries]
        )
        found = 0
        for hits, order in zip(answers, orders, strict=True):
            nearest = order[order % 10 != 0] if "where" in members else order
            found += len({int(hit["id"]) for hit in hits} & set(nearest[:k].tolist()))
        return found / (k * len(queries))

    for k in (10, 50, 100, 150, 500):
        assert recall(k) >= 0.99, k
        assert recall(k, **filtered) >= 0.99, k
    # `ef` still sets the effort when it is below k.
    assert recall(100, ef=10) < recall(100, ef=40)
