"""How long queries take while the same collection is loaded, snapshotted or vacuumed."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from .bench import Bench
from .client import Collection, import_lines, number_objects
from .data import COMPARED, Dataset
from .measure import seconds
from .results import Figure, Row

TITLE = "The 99th percentile of queries during other work"
FLOOR_MS = 20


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
            f"{data.name}: during {work}",
            "ms",
            Figure("vecfs", percentiles(work)),
            idle,
            at_most=max(10, FLOOR_MS / idle.median),
            note=f"the longest of {len(everything):,} took {max(everything):.0f} ms",
        )


def run(bench: Bench) -> Iterator[Row]:
    for name in COMPARED:
        yield from _compare(bench, bench.dataset(name))
