"""The index libraries behind one interface, each for a Worker.

The cosine data is of unit length, so no library is made to normalise it.
"""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .data import K, dataset
from .measure import THREADS, rate, resident_mib, seconds

# The defaults of both vecfs and Chroma.
MAX_NEIGHBORS = 16
EF_CONSTRUCTION = 100


class Library(ABC):
    """An index, built when it is made. A search's effort is `ef`, or how many lists it reads."""

    def __init__(self, data_name: str, quick: bool) -> None:
        self._data = dataset(data_name, quick)
        self._is_l2 = self._data.space == "l2"
        self._index = self._create(self._data.vectors.shape[1])
        self._memory_before = resident_mib(os.getpid())
        self._build_seconds = seconds(self._add)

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

    def least_effort(self) -> int:
        return K

    def build_rate(self) -> float:
        return len(self._data.vectors) / self._build_seconds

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
    def _create(self, dimension: int) -> Any:
        import faiss

        faiss.omp_set_num_threads(THREADS)
        metric = faiss.METRIC_L2 if self._is_l2 else faiss.METRIC_INNER_PRODUCT
        index = faiss.IndexHNSWFlat(dimension, MAX_NEIGHBORS, metric)
        index.hnsw.efConstruction = EF_CONSTRUCTION
        return index

    def _add(self) -> None:
        self._index.add(self._data.vectors)

    def _search(self, ef: int) -> Any:
        self._index.hnsw.efSearch = ef
        return self._index.search(self._data.queries, K)[1]


class Rabitq(Library):
    """One of rabitqlib's indexes, by the name of its class."""

    def __init__(self, kind: str, data_name: str, quick: bool, /, **settings: int) -> None:
        self._kind = kind
        self._settings = settings
        super().__init__(data_name, quick)

    def least_effort(self) -> int:
        return 1 if self._kind == "IvfIndex" else K

    def _create(self, dimension: int) -> Any:
        import rabitqlib

        # Of unit vectors, the nearest by L2 are the nearest by angle.
        return getattr(rabitqlib, self._kind)(dimension, metric="l2", seed=1, **self._settings)

    def _add(self) -> None:
        self._index.add(self._data.vectors, num_threads=THREADS)

    def _search(self, ef: int) -> Any:
        return self._index.search(self._data.queries, K, ef, num_threads=THREADS)[0]


@dataclass(frozen=True)
class ScannSettings:
    leaves: int
    block: int  # dimensions for each 4-bit code
    reordered: int  # candidates that are measured in float32
    principal: int | None = None  # dimensions kept by PCA
    anisotropy: float = float("nan")
    soar: float | None = None


class Scann(Library):
    def __init__(self, settings: ScannSettings, data_name: str, quick: bool) -> None:
        self._settings = settings
        super().__init__(data_name, quick)

    def least_effort(self) -> int:
        return 1

    def _create(self, dimension: int) -> Any:
        import scann

        settings = self._settings
        measure = "squared_l2" if self._is_l2 else "dot_product"
        builder = scann.scann_ops_pybind.builder(self._data.vectors, K, measure)
        builder.set_n_training_threads(THREADS)
        if settings.principal:
            builder.pca(settings.principal, pca_significance_threshold=None)
        builder.tree(
            settings.leaves,
            1,
            min_partition_size=10,
            spherical=not self._is_l2,
            quantize_centroids=not settings.principal,
            soar_lambda=settings.soar,
        )
        builder.score_ah(settings.block, settings.anisotropy, training_sample_size=20_000)
        return builder.reorder(settings.reordered)

    def _add(self) -> None:
        self._index = self._index.build()
        self._index.set_num_threads(THREADS)

    def _search(self, ef: int) -> Any:
        return self._index.search_batched_parallel(self._data.queries, leaves_to_search=ef)[0]


HNSWLIB = "hnswlib"
FAISS = "faiss HNSW"


def peers(data_name: str, quick: bool) -> dict[str, Callable[[], Library]]:
    """What makes each peer: rabitqlib's and ScaNN at the fastest settings found for recall 0.99.

    Two threads with AVX2 tried these, on one data set or both:
    - SymqgIndex: degrees 32 and 64, 8 and 32 bits, ef_construction 200 and 400.
    - IvfIndex: 128 to 1,024 lists, and 9 bits beside re-ranking in float32.
    - HnswIndex: 9 bits with M 16 and ef_construction 100, and 8 bits with 32 and 200.
    - ScaNN: 300 to 2,000 leaves, blocks of 2 and 4, and 18 to 200 candidates reordered; for inner
      products, which they need, also SOAR at 1 and 1.5, and PCA.
    usearch is left out, being slower than hnswlib and faiss in each of its modes.
    """
    if data_name == "minilm":
        hnsw = {"nbits": 8, "M": 32, "ef_construction": 200}
        scann = ScannSettings(1000, 2, 60, principal=256, anisotropy=0.2, soar=1.5)
    else:
        hnsw = {"nbits": 9, "M": 16, "ef_construction": 100}
        scann = ScannSettings(300, 4, 100)
    data = data_name, quick
    return {
        "SymphonyQG": partial(Rabitq, "SymqgIndex", *data, ef_construction=400),
        "RaBitQ IVF": partial(Rabitq, "IvfIndex", *data, num_clusters=256, nbits=32),
        "RaBitQ HNSW": partial(Rabitq, "HnswIndex", *data, **hnsw),
        "ScaNN": partial(Scann, scann, *data),
        FAISS: partial(Faiss, *data),
        HNSWLIB: partial(Hnswlib, *data),
    }
