"""Batch search at a chosen effort, the same way for vecfs and for a library."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from .client import Collection, batch_request
from .data import Dataset, K, Rows, Vectors, recall
from .libraries import Library
from .worker import Worker

TARGET_RECALL = 0.99
EFFORTS = [1, 2, 3, 5, 7, *(step << power for power in range(9) for step in (10, 14))]


@dataclass(frozen=True)
class Tuning:
    ef: int
    recall: float
    target: float = TARGET_RECALL

    @property
    def reached(self) -> bool:
        return self.recall >= self.target

    def __str__(self) -> str:
        return f"{self.recall:.4f} at effort {self.ef}"


class Searcher(ABC):
    least_effort = K

    @abstractmethod
    def recall(self, ef: int) -> float: ...

    @abstractmethod
    def rate(self, ef: int, limit: float) -> float:
        """Queries a second, over as many whole batches as fill `limit` seconds."""

    def sweep(self) -> list[Tuning]:
        """Rising efforts, until the recall is well past the target or has stopped growing."""
        points = []
        for ef in (ef for ef in EFFORTS if ef >= self.least_effort):
            points.append(Tuning(ef, self.recall(ef)))
            stalled = len(points) > 3 and points[-1].recall - points[-4].recall < 0.001
            if (len(points) > 2 and points[-1].recall >= 0.997) or stalled:
                break
        return points

    def tune(self, sweep: list[Tuning], target: float = TARGET_RECALL) -> Tuning:
        """The smallest ef that reaches the target, or else the last of the sweep."""
        sweep = [replace(point, target=target) for point in sweep]
        high = next((point for point in sweep if point.reached), sweep[-1])
        low = max((point.ef for point in sweep if point.ef < high.ef), default=high.ef)
        while high.reached and high.ef - low > 1:
            ef = (low + high.ef) // 2
            middle = Tuning(ef, self.recall(ef), target)
            low, high = (low, middle) if middle.reached else (ef, high)
        return high


@dataclass(frozen=True)
class Questions:
    """What a search needs of a data set that is too large to hold."""

    queries: Vectors
    truth: Rows


class MountSearcher(Searcher):
    def __init__(self, collection: Collection, data: Dataset | Questions) -> None:
        self.collection = collection
        self._data = data

    def recall(self, ef: int) -> float:
        request = batch_request(self._data.queries, ef=ef)
        return self.collection.ask_recall([request], self._data.truth)

    def rate(self, ef: int, limit: float) -> float:
        request = batch_request(self._data.queries, ef=ef)
        return self.collection.ask_rate([request], limit) * len(self._data.queries)


class LibrarySearcher(Searcher):
    def __init__(self, worker: Worker[Library], data: Dataset) -> None:
        self.worker = worker
        self.least_effort = worker.call(Library.least_effort)
        self._data = data

    def recall(self, ef: int) -> float:
        return recall(self.worker.call(Library.batch, ef), self._data.truth)

    def rate(self, ef: int, limit: float) -> float:
        return self.worker.call(Library.batch_rate, ef, limit)
