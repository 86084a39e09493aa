"""Embedded Chroma, for a Worker. It gets explicit embeddings and contacts nothing."""

import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .client import Metadata
from .data import K, Vectors, dataset, recall
from .libraries import EF_CONSTRUCTION, MAX_NEIGHBORS
from .measure import THREADS, rate

NAME = "records"


def open_client(folder: Path) -> Any:
    import chromadb

    return chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))


class Chroma:
    """Each timed method leaves out the reading of the data set and Python's imports."""

    def __init__(self, folder: Path, data_name: str, quick: bool) -> None:
        import chromadb  # noqa: F401

        self._folder = folder
        self._data = dataset(data_name, quick)
        self._client: Any = None
        self._collection: Any = None

    def _create(self) -> None:
        graph = {
            "space": self._data.space,
            "max_neighbors": MAX_NEIGHBORS,
            "ef_construction": EF_CONSTRUCTION,
            "num_threads": THREADS,
        }
        self._client = open_client(self._folder)
        self._collection = self._client.create_collection(
            NAME, configuration={"hnsw": graph}, embedding_function=None
        )

    def _query(self, vector: Vectors, **options: object) -> Any:
        return self._collection.query(query_embeddings=vector[None], n_results=K, **options)

    def load_rate(self, metadata: Sequence[Metadata] | None = None) -> float:
        """Records a second into a new collection, in the largest batches that Chroma takes."""
        self._create()
        vectors = np.array(self._data.vectors)
        ids = [str(row) for row in range(len(vectors))]
        step = self._client.get_max_batch_size()
        start = time.perf_counter()
        for first in range(0, len(vectors), step):
            rows = slice(first, first + step)
            self._collection.add(ids[rows], vectors[rows], metadata[rows] if metadata else None)
        self._query(self._data.queries[0])
        return len(vectors) / (time.perf_counter() - start)

    def add_rate(self, limit: float) -> float:
        """Records a second, a call for each, carrying on from the last sample."""
        if not self._collection:
            self._create()
        vectors = self._data.vectors
        rows = range(self._collection.count(), len(vectors))
        return rate(lambda row: self._collection.add([str(row)], vectors[row][None]), rows, limit)

    def query_rate(self, options: Iterable[Mapping[str, object]], limit: float) -> float:
        """Queries a second, a call for each. The queries take `options` in turn."""
        calls = zip(itertools.cycle(self._data.queries), itertools.cycle(options))
        return rate(lambda call: self._query(call[0], **call[1]), calls, limit)

    def recall(self) -> float:
        found = self._collection.query(self._data.queries, n_results=K, include=[])["ids"]
        return recall(found, self._data.truth)

    def reopen_seconds(self) -> float:
        """From opening a store that another process left to its first answer."""
        start = time.perf_counter()
        self._client = open_client(self._folder)
        self._collection = self._client.get_collection(NAME, embedding_function=None)
        self._query(self._data.queries[0])
        return time.perf_counter() - start
