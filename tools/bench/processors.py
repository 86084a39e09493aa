"""Loading, linking and a batch on two processors beside one, and how eight threads share them.

Two processors cannot show what eight would gain. They can show how many threads are able to run:
one that waits for a processor is runnable, and one that waits for a lock or for work is not.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .bench import Bench
from .client import Collection, batch_request, import_lines
from .data import COMPARED, Dataset
from .measure import seconds, watching
from .results import Figure, Row

TITLE = "More processors"
MANY = 8
BATCHES = 8
PAUSE = 0.004  # seconds between samples of the threads


@dataclass(frozen=True)
class _Stat:
    """What /proc says of a process or a thread."""

    is_runnable: bool
    processor_seconds: float

    @staticmethod
    def read(folder: str) -> "_Stat":
        fields = Path(folder, "stat").read_bytes().rpartition(b")")[2].split()
        ticks = int(fields[11]) + int(fields[12])
        return _Stat(fields[0] == b"R", ticks / os.sysconf("SC_CLK_TCK"))


class _Threads:
    """Samples of a daemon's threads on two processors."""

    def __init__(self, pid: int) -> None:
        self._tasks = f"/proc/{pid}/task"
        self._time = time.perf_counter()
        self._work: dict[int, float] = defaultdict(float)  # by the number of runnable threads

    def _read(self) -> dict[str, _Stat]:
        threads = {}
        for task in os.listdir(self._tasks):
            with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
                threads[task] = _Stat.read(f"{self._tasks}/{task}")
        return threads

    def look(self) -> None:
        threads, now = self._read(), time.perf_counter()
        runnable = sum(thread.is_runnable for thread in threads.values())
        self._work[runnable] += min(runnable, 2) * (now - self._time)
        self._time = now

    def share_alone(self) -> float:
        """The share of the work that was done while no other thread could run."""
        return self._work[1] / sum(self._work.values())

    def mean_runnable(self) -> float:
        return sum(count * work for count, work in self._work.items()) / sum(self._work.values())


@contextmanager
def _held_to(count: int) -> Iterator[None]:
    """As `taskset` would, holds this thread and what it starts to `count` processors."""
    allowed = os.sched_getaffinity(0)
    if len(allowed) < count:
        raise RuntimeError(f"this part needs {count} processors")
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _jobs(collection: Collection, data: Dataset) -> dict[str, Callable[[], object]]:
    def link() -> None:
        collection.control("reindex")
        collection.wait_for_index()

    request = batch_request(data.queries)
    return {
        "loading": partial(collection.load, [import_lines(data.vectors)]),
        "linking": link,
        "batches": lambda: [collection.ask(request) for _ in range(BATCHES)],
    }


def _round(bench: Bench, data: Dataset, threads: int) -> Iterator[tuple[str, str, float]]:
    """Each job's name, with the name and the value of each thing measured."""
    with _held_to(min(threads, 2)), bench.scope() as scope:
        mount = scope.mount(env={"VECFS_THREADS": str(MANY)} if threads == MANY else {})
        collection, daemon = Collection(mount, space=data.space), f"/proc/{mount.pid}"
        for name, job in _jobs(collection, data).items():
            before = _Stat.read(daemon).processor_seconds
            samples = _Threads(mount.pid)
            if threads == MANY:
                watching(job, samples.look, PAUSE)
            else:
                count = BATCHES * len(data.queries) if name == "batches" else len(data.vectors)
                yield name, "rate", count / seconds(job)
            used = _Stat.read(daemon).processor_seconds - before
            yield name, "used", used
            if threads == MANY:
                yield name, "alone", 100 * samples.share_alone()
                yield name, "runnable", samples.mean_runnable()
            collection.finish()


def _compare(bench: Bench, data: Dataset) -> Iterator[Row]:
    jobs: dict[str, dict[tuple[str, int], list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(bench.long_rounds):
        for threads in (1, 2, MANY):
            for job, what, value in _round(bench, data, threads):
                jobs[job][what, threads].append(value)

    for job, found in jobs.items():
        work, unit = f"{data.name}: {job}", "queries/s" if job == "batches" else "records/s"
        two, one = Figure("vecfs", found["rate", 2]), Figure("on one", found["rate", 1])
        yield Row(f"{work} on two processors", unit, two, one)
        many, two = Figure("vecfs", found["used", MANY]), Figure("on two", found["used", 2])
        yield Row(f"{work} on eight threads, processor time", "s", many, two)
        for what, label, unit in [
            ("alone", "done while no other could run", "%"),
            ("runnable", "able to run on average", "threads"),
        ]:
            figure = Figure("vecfs", found[what, MANY])
            yield Row(f"{work} on eight threads, {label}", unit, figure)


def run(bench: Bench) -> Iterator[Row]:
    for name in COMPARED:
        yield from _compare(bench, bench.dataset(name))
