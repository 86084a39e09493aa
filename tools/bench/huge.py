"""Ten million records with 1-bit codes, or as many as $VECFS_BENCH_HUGE says."""

import itertools
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pybase64

from .bench import Bench
from .client import Collection, batch_request, number_objects, write_durably
from .data import Vectors, dataset
from .measure import by_turns, disk_mib, resident_mib, seconds, watching
from .results import Figure, Row
from .searcher import MountSearcher, Questions
from .synthetic import Synthetic

TITLE = "A huge collection, at 384 dimensions"
QUERIES = 500
RECALLS = [0.95, 0.99]
MOST_MIB = 3 << 10
PAUSE = 0.02  # seconds between looks at the daemon
PATIENCE = 24 * 3600  # seconds


def _import_lines(first: int, vectors: Vectors, digits: int) -> bytes:
    """Lines of one length, so that they are a table. 384 values need no padding in base64."""

    def column(text: bytes) -> np.typing.NDArray[np.uint8]:
        return np.frombuffer(text, np.uint8).reshape(count, -1)

    count = len(vectors)
    starts = (b'{"id":"%0*d","embedding":"' % (digits, first + row) for row in range(count))
    columns = b"".join(starts), pybase64.b64encode(vectors.tobytes()), b'"}\n' * count
    return np.hstack([column(text) for text in columns]).tobytes()


def _send(records: Synthetic, path: Path) -> float:
    """Returns the seconds of processor time that the client took."""
    start, digits = time.process_time(), len(str(records.count))
    write_durably(path, (_import_lines(*chunk, digits) for chunk in records.chunks()))
    return time.process_time() - start


def _load(bench: Bench, large: Collection, count: int) -> Iterator[Row]:
    """Loads from another process, while this one asks single queries of a small collection."""
    data = dataset("minilm", quick=True)
    small = Collection.holding(large.mount, data, "small")
    small.finish()
    requests = itertools.cycle(number_objects(data.queries))
    sender = bench.worker(partial(Synthetic, count))
    quiet: list[float] = []
    busy: list[float] = []
    memory = []

    def look(latencies: list[float]) -> None:
        latencies.append(1000 * seconds(partial(small.ask, next(requests))))
        memory.append(resident_mib(large.mount.pid))

    def load() -> str:
        client = sender.call(_send, large.path / "import")
        durable = time.perf_counter() - start
        large.wait_for_index(PATIENCE)
        return f"durable after {durable:,.0f} s; the client took {client:,.0f} s of one processor"

    watching(partial(time.sleep, 10 * bench.time_box), partial(look, quiet), PAUSE)
    start = time.perf_counter()
    note = watching(load, partial(look, busy), PAUSE)
    took = time.perf_counter() - start
    if large.stats()["records"] != count:
        raise RuntimeError(f"{count} records were sent, but: {large.stats()}")

    yield Row(f"{count:,} records: bulk load", "s", Figure("vecfs", [took]), note=note)
    yield Row(f"{count:,} records: peak memory in the load", "MiB", Figure("vecfs", [max(memory)]))
    for name, percentile in [("median", 50), ("99th percentile", 99)]:
        yield Row(
            f"{count:,} records: a query of another collection meanwhile, {name}",
            "ms",
            Figure("vecfs", [float(np.percentile(busy, percentile))]),
            Figure("quiet", [float(np.percentile(quiet, percentile))]),
            note=f"the longest of {len(busy):,} took {max(busy):,.0f} ms",
        )


def _search(bench: Bench, large: Collection, questions: Questions, size: str) -> Iterator[Row]:
    searcher = MountSearcher(large, questions)
    memory: list[float] = []

    def look() -> None:
        memory.append(resident_mib(large.mount.pid))

    sweep = watching(searcher.sweep, look, PAUSE)
    tunings = [searcher.tune(sweep, target) for target in RECALLS]
    for tuned in tunings:
        sample = partial(searcher.rate, tuned.ef, bench.time_box)
        [rate] = watching(partial(by_turns, bench.rounds, {"vecfs": sample}), look, PAUSE)
        work = f"{size}: a batch at recall {tuned.target}"
        yield Row(work, "queries/s", rate, holds=tuned.reached, note=f"recall {tuned}")
    yield Row(
        f"{size}: peak memory in queries",
        "MiB",
        Figure("vecfs", [max(memory)]),
        at_most=MOST_MIB,
        holds=tunings[0].reached,
        note=f"and {resident_mib(large.mount.pid, 'RssFile'):,.0f} MiB of mapped pages",
    )


def run(bench: Bench) -> Iterator[Row]:
    count = int(os.environ.get("VECFS_BENCH_HUGE", 200_000 if bench.quick else 10_000_000))
    size = f"{count:,} records"
    queries = dataset("minilm").queries[:QUERIES]
    questions = Questions(queries, Synthetic(count).truth(queries))
    mount = bench.mount()
    large = Collection(mount, space="cosine", hnsw={"code_bits": 1})
    with bench.scope() as scope:
        yield from _load(scope, large, count)

    note = f"unmounting took {seconds(mount.stop):,.1f} s"
    yield Row(f"{size}: on disk", "MiB", Figure("vecfs", [disk_mib(mount.store)]), note=note)
    first = seconds(mount.start) + seconds(partial(large.ask, batch_request(queries[:1])))
    note = f"the index was ready {seconds(partial(large.wait_for_index, PATIENCE)):,.1f} s later"
    yield Row(f"{size}: mount to first answer", "s", Figure("vecfs", [first]), note=note)
    yield from _search(bench, large, questions, size)
