"""hnswlib, faiss and usearch behind one interface, each for a Worker.

The cosine data is of unit length, so each library gets its cheaper inner product.
"""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from .data import K, dataset
from .measure import THREADS, rate, resident_mib

# The defaults of both vecfs and Chroma.
MAX_NEIGHBORS = 16
EF_CONSTRUCTION = 100


class Library(ABC):
    def __init__(self, data_name: str, quick: bool) -> None:
        self._data = dataset(data_name, quick)
        self._is_l2 = self._data.space == "l2"
        self._index = self._create(self._data.vectors.shape[1])
        self._memory_before = resident_mib(os.getpid())
        self._add()

    @abstractmethod
    def _create(self, dimension: int) -> Any: ...

    @abstractmethod
    def _add(self) -> None: ...

    @abstractmethod
    def _search(self, ef: int) -> Any:
        """One call, on all threads."""

    def batch(self, ef: int) -> Any:
        """The rows found for each query."""
        return self._search(ef)

    def batch_rate(self, ef: int, limit: float) -> float:
        return rate(self._search, itertools.repeat(ef), limit) * len(self._data.queries)

    def memory_mib(self) -> float:
        """Anonymous memory, less that of the interpreter and its modules."""
        return resident_mib(os.getpid()) - self._memory_before


class Hnswlib(Library):
    def _create(self, dimension: int) -> Any:
        import hnswlib

        return hnswlib.Index("l2" if self._is_l2 else "ip", dimension)

    def _add(self) -> None:
        self._index.init_index(len(self._data.vectors), MAX_NEIGHBORS, EF_CONSTRUCTION)
        self._index.add_items(self._data.vectors, num_threads=THREADS)

    def _search(self, ef: int) -> Any:
        self._index.set_ef(ef)
        return self._index.knn_query(self._data.queries, K, num_threads=THREADS)[0]


class Faiss(Library):
    def __init__(self, storage: str, data_name: str, quick: bool) -> None:
        self._storage = storage
        super().__init__(data_name, quick)

    def _create(self, dimension: int) -> Any:
        import faiss

        faiss.omp_set_num_threads(THREADS)
        metric = faiss.METRIC_L2 if self._is_l2 else faiss.METRIC_INNER_PRODUCT
        index = graph = faiss.index_factory(
            dimension, f"HNSW{MAX_NEIGHBORS},{self._storage}", metric
        )
        if isinstance(index, faiss.IndexRefine):
            index.k_factor = 1.5
            graph = faiss.downcast_index(index.base_index)
        self._graph = graph.hnsw
        self._graph.efConstruction = EF_CONSTRUCTION
        return index

    def _add(self) -> None:
        self._index.train(self._data.vectors)
        self._index.add(self._data.vectors)

    def _search(self, ef: int) -> Any:
        self._graph.efSearch = ef
        return self._index.search(self._data.queries, K)[1]


class Usearch(Library):
    def __init__(self, scalar: str, data_name: str, quick: bool) -> None:
        self._scalar = scalar
        super().__init__(data_name, quick)

    def _create(self, dimension: int) -> Any:
        from usearch.index import Index

        angular = "cos" if self._scalar == "i8" else "ip"  # its i8 codes are not of unit length
        return Index(
            ndim=dimension,
            metric="l2sq" if self._is_l2 else angular,
            dtype=self._scalar,
            connectivity=MAX_NEIGHBORS,
            expansion_add=EF_CONSTRUCTION,
        )

    def _add(self) -> None:
        self._index.add(None, self._data.vectors, threads=THREADS)

    def _search(self, ef: int) -> Any:
        self._index.expansion_search = ef
        return self._index.search(self._data.queries, K, threads=THREADS).keys


Maker = Callable[[str, bool], Library]

FLOAT32: dict[str, Maker] = {
    "hnswlib": Hnswlib,
    "faiss": partial(Faiss, "Flat"),
    "usearch": partial(Usearch, "f32"),
}
QUANTISED: dict[str, Maker] = {
    "faiss SQ8 re-ranked": partial(Faiss, "SQ8,RFlat"),
    "usearch f16": partial(Usearch, "f16"),
    "usearch i8": partial(Usearch, "i8"),
}
