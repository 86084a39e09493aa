"""The data sets, made once and kept as .npy files, and the brute-force truth about them."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import passages
from .paths import CACHE

Vectors = NDArray[np.float32]
Rows = NDArray[np.int64]

K = 10
QUERIES = 2000
MINILM_RECORDS = 50_000
COMPARED = ["fashion-rotated", "minilm"]
FASHION = Path("/usr/share/datasets/fashion-mnist")


def distances(space: str, queries: NDArray[Any], vectors: NDArray[Any]) -> NDArray[np.float64]:
    """Every query against every vector, in float64, as the manual defines each space."""
    left, right = queries.astype(np.float64), vectors.astype(np.float64)
    if space == "cosine":
        left /= np.linalg.norm(left, axis=1, keepdims=True)
        right /= np.linalg.norm(right, axis=1, keepdims=True)
    result: NDArray[np.float64] = left @ right.T
    if space == "l2":
        result *= -2
        result += np.square(left).sum(axis=1, keepdims=True)
        result += np.square(right).sum(axis=1)
        return result
    return 1 - result


def nearest(
    space: str, queries: Vectors, vectors: Vectors, among: Rows | None = None, k: int = K
) -> Rows:
    """The rows of each query's k nearest vectors, nearest first, by brute force."""
    among = np.arange(len(vectors)) if among is None else among
    rows, found = [], []
    for block in np.array_split(among, -(-len(among) // 10_000)):
        table = distances(space, queries, vectors[block])
        best = np.argpartition(table, min(k, len(block)) - 1, axis=1)[:, :k]
        rows.append(block[best])
        found.append(np.take_along_axis(table, best, axis=1))
    order = np.argsort(np.hstack(found), axis=1)[:, :k]
    return np.take_along_axis(np.hstack(rows), order, axis=1)


def recall(found: Any, truth: Rows) -> float:
    """The share of the true neighbours that were found, given a list of rows for each query."""
    pairs = zip(found, truth.tolist(), strict=True)
    return sum(len({int(row) for row in got} & set(want)) for got, want in pairs) / truth.size


def cached(name: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    path = CACHE / "data" / f"{name}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.npy")
        np.save(unfinished, make())
        unfinished.rename(path)
    array: NDArray[Any] = np.load(path, mmap_mode="r")
    return np.asarray(array)


@dataclass(frozen=True)
class Dataset:
    """A record's id is its row in `vectors`. No query is among the records."""

    name: str
    space: str
    vectors: Vectors
    queries: Vectors

    @cached_property
    def truth(self) -> Rows:
        return nearest(self.space, self.queries, self.vectors)


def _idx(name: str, header: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)


def fashion_classes() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The class of each record and of each query."""
    return _idx("train-labels-idx1-ubyte.gz", 8), _idx("t10k-labels-idx1-ubyte.gz", 8)


def _fashion() -> Vectors:
    queries = _idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:QUERIES]
    records = _idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return np.vstack([queries, records]).astype(np.float32)


def _rotated_fashion() -> Vectors:
    rotation, _ = np.linalg.qr(np.random.default_rng(1).standard_normal((784, 784)))
    rotated: Vectors = (_fashion() @ rotation).astype(np.float32)
    return rotated


def _minilm() -> Vectors:
    # A few passages differ only in what the tokeniser drops.
    vectors = passages.embed(passages.passages(QUERIES + MINILM_RECORDS + 100))
    distinct = np.sort(np.unique(vectors, axis=0, return_index=True)[1])
    chosen: Vectors = vectors[distinct[: QUERIES + MINILM_RECORDS]]
    return chosen


_SOURCES = {
    "fashion": ("l2", _fashion),
    "fashion-rotated": ("l2", _rotated_fashion),
    "minilm": ("cosine", _minilm),
}


def dataset(name: str, quick: bool = False) -> Dataset:
    """One of fashion, fashion-rotated and minilm; a tenth of it if `quick`."""
    space, make = _SOURCES[name]
    rows = cached(name, make)
    queries, vectors = rows[:QUERIES], rows[QUERIES:]
    share = 10 if quick else 1
    return Dataset(name, space, vectors[: len(vectors) // share], queries[: QUERIES // share])


def blended(count: int) -> Vectors:
    """Up to a million vectors like MiniLM's, each a random blend of four real neighbours."""

    def make() -> Vectors:
        real = dataset("minilm").vectors
        near = np.vstack([nearest("cosine", part, real) for part in np.array_split(real, 25)])
        random = np.random.default_rng(1)
        result = np.empty((1_000_000, real.shape[1]), dtype=np.float32)
        for block in np.array_split(result, 100):
            picks = random.permuted(random.choice(near, len(block)), axis=1)[:, :4]
            weights = random.dirichlet(np.ones(4), len(block))
            block[:] = np.einsum("np,npd->nd", weights, real[picks])
            block /= np.linalg.norm(block, axis=1, keepdims=True)
        return result

    return cached("minilm-blended", make)[:count]
