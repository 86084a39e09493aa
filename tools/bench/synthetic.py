"""Any number of vectors like MiniLM's, made in seeded chunks so that they are never all held.

A vector is a real one, drawn towards the mean of some of its neighbours and moved at random by as
much as that took away: mostly within the span of those neighbours, and a little towards unrelated
vectors. The neighbours are drawn anew for every few vectors, so those round one real vector do not
lie in one flat patch, as blends do.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from .data import K, Rows, Vectors, cached, dataset, distances

NEIGHBOURHOOD = 48
NEIGHBOURS = 16  # of the neighbourhood, for each group
STRANGERS = 4
GROUP = 8  # vectors that share their neighbours, which makes them one small matrix product
CHUNK = 2000
KEPT = 0.6  # of the real vector's difference from its neighbours' mean
STRAY = 0.2  # the length of the step towards unrelated vectors
FINALISTS = 2 * K


def _largest(table: Vectors, count: int) -> Rows:
    """The columns of each row's largest values, in no order."""
    return np.argpartition(table, -count, axis=1)[:, -count:]


def _neighbourhoods(real: Vectors) -> Rows:
    def block(first: int) -> Rows:
        products = real[first : first + 500] @ real.T
        np.fill_diagonal(products[:, first:], -1)
        return _largest(products, NEIGHBOURHOOD)

    return np.vstack([block(first) for first in range(0, len(real), 500)])


class Synthetic:
    """A record's id is its place in the sequence. The vectors are of unit length."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._real = dataset("minilm").vectors
        self._near = cached("minilm-neighbourhoods", lambda: _neighbourhoods(self._real))

    def _groups(self, random: np.random.Generator, anchors: Rows) -> Vectors:
        def deviations(count: int, length: float) -> Vectors:
            """Weights that sum to zero, so that they move a vector by differences alone."""
            weights = random.standard_normal((len(anchors), GROUP, count), dtype=np.float32)
            weights -= weights.mean(axis=2, keepdims=True)
            return weights * np.float32(length / count**0.5)

        neighbours = random.permuted(self._near[anchors], axis=1)[:, :NEIGHBOURS]
        strangers = random.integers(len(self._real), size=(len(anchors), STRANGERS))
        weights = [
            np.full((len(anchors), GROUP, 1), KEPT, dtype=np.float32),
            deviations(NEIGHBOURS, (1 - KEPT**2) ** 0.5) + (1 - KEPT) / NEIGHBOURS,
            deviations(STRANGERS, STRAY),
        ]
        spans = self._real[np.column_stack([anchors, neighbours, strangers])]
        vectors: Vectors = (np.concatenate(weights, axis=2) @ spans).reshape(-1, spans.shape[2])
        vectors /= np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None]
        return vectors

    def chunks(self) -> Iterator[tuple[int, Vectors]]:
        """Each chunk's first id, and its vectors. A smaller count gives a prefix of the same."""
        for first in range(0, self.count, CHUNK):
            random = np.random.default_rng([1, first])
            vectors = self._groups(random, random.integers(len(self._real), size=CHUNK // GROUP))
            yield first, vectors[random.permutation(CHUNK)[: self.count - first]]

    def _nearest(self, queries: Vectors) -> Rows:
        """Keeps each query's best in float32, and orders those in float64."""
        scores = np.full((len(queries), FINALISTS), -np.inf, dtype=np.float32)
        ids = np.zeros(scores.shape, dtype=np.int64)
        finalists = np.ones((*scores.shape, queries.shape[1]), dtype=np.float32)
        for first, vectors in self.chunks():
            table = queries @ vectors.T
            for query in np.flatnonzero(table.max(axis=1) > scores.min(axis=1)):
                for row in np.flatnonzero(table[query] > scores[query].min()):
                    worst = query, scores[query].argmin()
                    if table[query, row] > scores[worst]:
                        scores[worst], ids[worst] = table[query, row], first + row
                        finalists[worst] = vectors[row]
        pairs = zip(queries, finalists, strict=True)
        exact = np.vstack([distances("cosine", query[None], best) for query, best in pairs])
        return np.take_along_axis(ids, np.argsort(exact, axis=1)[:, :K], axis=1)

    def truth(self, queries: Vectors) -> Rows:
        """The ids of each query's nearest, kept on disk under a digest of the data."""
        digest = zlib.crc32(queries.tobytes() + next(self.chunks())[1].tobytes())
        name = f"synthetic-truth-{self.count}-{digest:08x}"
        return cached(name, lambda: self._nearest(queries))
