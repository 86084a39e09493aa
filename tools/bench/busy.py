"""Queries during other work.

Single queries run while their collection is loaded, snapshotted or vacuumed. Batches run beside a
trickle of small writes, in short rounds that alternate with quiet ones.
"""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from .bench import Bench
from .client import Collection, import_lines, number_objects
from .data import COMPARED, Dataset
from .measure import by_turns, seconds
from .results import Figure, Row
from .searcher import MountSearcher

TITLE = "Queries during other work"
FLOOR_MS = 20
WRITES_A_SECOND = 50
SAMPLE_SECONDS = 0.4  # the time from one checkpoint to the next, so that each sample has one


def _latencies(
    collection: Collection, requests: list[bytes], work: Callable[[], object]
) -> list[float]:
    """Milliseconds for each query, one after another, for as long as `work` runs."""
    latencies = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        for request in itertools.cycle(requests):
            latencies.append(1000 * seconds(partial(collection.ask, request)))
            if working.done():
                break
        working.result()
    return latencies


def _round(bench: Bench, data: Dataset) -> Iterator[tuple[str, list[float]]]:
    count = len(data.vectors)
    collection = Collection(bench.mount(), space=data.space)
    collection.load([import_lines(data.vectors[: count // 2])])
    during = partial(_latencies, collection, number_objects(data.queries))

    yield "idle", during(lambda: time.sleep(bench.time_box / 2))
    lines = import_lines(data.vectors[count // 2 :], range(count // 2, count))
    yield "a bulk load", during(lambda: collection.load([lines]))
    yield "a snapshot", during((collection.mount.path / ".snapshots" / "bench").mkdir)
    for row in range(0, count, 10):  # so that there is space to give back
        (collection.records / str(row)).unlink()
    collection.finish()
    yield "a vacuum", during(lambda: collection.control("vacuum"))


def _compare(bench: Bench, data: Dataset) -> Iterator[Row]:
    rounds = defaultdict(list)
    for _ in range(bench.long_rounds):
        with bench.scope() as scope:
            for work, latencies in _round(scope, data):
                rounds[work].append(latencies)

    def percentiles(work: str) -> list[float]:
        return [float(np.percentile(latencies, 99)) for latencies in rounds[work]]

    idle = Figure("idle", percentiles("idle"))
    del rounds["idle"]
    for work, samples in rounds.items():
        everything = list(itertools.chain(*samples))
        yield Row(
            f"{data.name}: the 99th percentile during {work}",
            "ms",
            Figure("vecfs", percentiles(work)),
            idle,
            at_most=max(10, FLOOR_MS / idle.median),
            note=f"the longest of {len(everything):,} took {max(everything):.0f} ms",
        )


def _beside_writes(
    collection: Collection, records: Iterator[tuple[int, bytes]], sample: Callable[[], float]
) -> float:
    """Takes the sample while a file a record is written, on a schedule that does not slip."""
    done = threading.Event()

    def write() -> None:
        start = time.perf_counter()
        for count in itertools.count(1):
            collection.put(*next(records))
            if done.wait(start + count / WRITES_A_SECOND - time.perf_counter()):
                return

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            found = sample()
        finally:
            done.set()
        writing.result()
    collection.finish()
    return found


def _batches(bench: Bench, data: Dataset) -> Iterator[Row]:
    collection = Collection.holding(bench.mount(), data)
    other = Collection(collection.mount, "other", space=data.space)
    searcher = MountSearcher(collection, data)
    tuned = searcher.tune(searcher.sweep())
    sample = partial(searcher.rate, tuned.ef, SAMPLE_SECONDS)
    midpoints = (data.vectors[:2000] + data.vectors[2000:4000]) / 2
    records = enumerate(itertools.cycle(number_objects(midpoints)), len(data.vectors))
    collection.finish()
    elsewhere, quiet, same = by_turns(
        7 * bench.rounds,
        {
            "another collection": partial(_beside_writes, other, records, sample),
            "quiet": sample,
            "the same collection": partial(_beside_writes, collection, records, sample),
        },
    )
    for figure, at_least in [(elsewhere, 0.95), (same, None)]:
        # The machine's speed drifts by more than the writes cost, so each round has its own ratio.
        shares = [busy / calm for busy, calm in zip(figure.samples, quiet.samples, strict=True)]
        yield Row(
            f"{data.name}: a batch, beside {WRITES_A_SECOND} writes a second to {figure.who}",
            "of the quiet rate",
            Figure("vecfs", shares),
            at_least=at_least,
            holds=tuned.reached,
            note=f"recall {tuned}; {quiet.median:,.0f} queries/s when quiet",
        )


def run(bench: Bench) -> Iterator[Row]:
    for name in COMPARED:
        yield from _compare(bench, bench.dataset(name))
        with bench.scope() as scope:
            yield from _batches(scope, bench.dataset(name))
