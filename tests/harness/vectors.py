"""Vectors to store, and brute force to judge the answers by."""

import base64

import numpy as np

from .expect import wait_until

SPACES = ["l2", "ip", "cosine"]
# Enough records that a search walks the graph; test_search.py shows that it does.
GRAPH_RECORDS = 4000


def random_vectors(rng, count, dimension):
    return rng.standard_normal((count, dimension)).astype(np.float32)


def embedding_like(rng, count, dimension):
    """Vectors that vary in fewer directions than they have values."""
    return random_vectors(rng, count, 12) @ random_vectors(rng, 12, dimension) / 4


def packed(vector):
    return base64.b64encode(np.asarray(vector, "<f4").tobytes()).decode()


def named(vectors, prefix="r"):
    return {f"{prefix}{number:06}": vector for number, vector in enumerate(vectors)}


def load_vectors(collection, vectors, **members):
    """Imports a map from id to vector. Every record gets `members` too."""
    collection.load({"id": id, "embedding": packed(v), **members} for id, v in vectors.items())


def wait_for_index(collection):
    """Loads the index and waits until its graph has every vector. Returns the stats."""

    def ready():
        stats = collection.stats()
        return stats if stats["index_state"] == "ready" and stats["index_backlog"] == 0 else None

    collection.query(embedding=[1] * collection.stats()["dimension"], k=1)
    return wait_until(ready, "the index", seconds=200)


def distances(space, query, vectors):
    query = np.asarray(query, np.float32).astype(np.float64)
    matrix = np.asarray(vectors, np.float32).astype(np.float64).reshape(-1, len(query))
    if space == "l2":
        return ((matrix - query) ** 2).sum(axis=1)
    if space == "ip":
        return 1 - matrix @ query
    norms = np.linalg.norm(matrix, axis=1) * np.linalg.norm(query)
    return 1 - matrix @ query / np.where(norms == 0, 1, norms)


def recall(hits, vectors, query, k, space="l2"):
    """The share of the k nearest that are in `hits`, which must be well formed in any case."""
    assert len({hit["id"] for hit in hits}) == len(hits) == min(k, len(vectors))
    if not hits:
        return 1
    shown = [hit["distance"] for hit in hits]
    true = distances(space, query, [vectors[hit["id"]] for hit in hits])
    assert shown == sorted(shown)
    np.testing.assert_allclose(shown, true, rtol=1e-5, atol=1e-5)
    last = np.sort(distances(space, query, list(vectors.values())))[len(hits) - 1]
    return np.mean(true <= last + 1e-6 * (1 + abs(last)))


def not_finding_themselves(collection, vectors):
    """The ids whose own vector, at default settings, gives another record first."""
    requests = [{"embedding": packed(v), "k": 1, "include": []} for v in vectors.values()]
    answers = collection.query_batch(requests)
    return [id for id, hits in zip(vectors, answers, strict=True) if hits[0]["id"] != id]
