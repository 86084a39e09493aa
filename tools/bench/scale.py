"""A million records beside a tenth of them.

The records are blends, and the queries real. Blends form tight clusters that a walk must cross, and
one query in two hundred misses its cluster and so all ten neighbours. That makes a sample of fewer
than all 2,000 queries too coarse to tune on.
"""

import subprocess
import time
from collections.abc import Iterator
from functools import partial

from .bench import Bench
from .client import Collection, import_lines
from .data import Dataset, blended
from .measure import by_turns, resident_mib, seconds
from .results import Figure, Row
from .searcher import TARGET_RECALL, MountSearcher

TITLE = "Scale, at 384 dimensions"
CHUNK = 10_000
STREAMING_MIB = 64
STREAMS = {
    "ls -f": "ls -f records",
    "cat export": "cat export",
    "tar -c": "tar -cf - records",
}


def _load_microseconds(collection: Collection, data: Dataset) -> float:
    count = len(data.vectors)
    rows = [range(first, min(first + CHUNK, count)) for first in range(0, count, CHUNK)]
    chunks = [import_lines(data.vectors[ids.start : ids.stop], ids) for ids in rows]
    return 1e6 * seconds(lambda: collection.load(chunks)) / count


def _streaming_row(collection: Collection, tool: str, size: str) -> Row:
    """The peak growth of the daemon's anonymous memory while a tool reads the collection."""
    collection.mount.stop()  # or memory left from earlier work would hide the growth
    collection.mount.start()
    before = peak = resident_mib(collection.mount.pid)
    start = time.monotonic()
    # Through a pipe, because tar reads no file when it writes to /dev/null.
    command = ["bash", "-o", "pipefail", "-c", f"{STREAMS[tool]} | wc -c"]
    with subprocess.Popen(command, cwd=collection.path, stdout=subprocess.PIPE) as reader:
        while reader.poll() is None:
            peak = max(peak, resident_mib(collection.mount.pid))
            time.sleep(0.02)
        written = int(reader.communicate()[0])
    if reader.returncode != 0:
        raise RuntimeError(f"{STREAMS[tool]} ended with {reader.returncode}")
    return Row(
        f"Memory added by `{tool}`",
        "MiB",
        Figure(size, [peak - before]),
        at_most=STREAMING_MIB,
        note=f"{written / 1e6:,.0f} MB in {time.monotonic() - start:.0f} s",
    )


def run(bench: Bench) -> Iterator[Row]:
    queries = bench.dataset("minilm").queries
    counts = {f"{count:,}:": count for count in map(bench.scaled, [1_000_000, 100_000])}
    searchers, loads = {}, []
    for size, count in counts.items():
        data = Dataset(size, "cosine", blended(count), queries)
        collection = Collection(bench.mount(), space=data.space)
        loads.append(Figure(size, [_load_microseconds(collection, data)]))
        searchers[size] = MountSearcher(collection, data)
    yield Row("Loading a record", "µs", loads[0], loads[1], at_most=2.5)

    tuned = {size: searcher.tune(searcher.sweep()) for size, searcher in searchers.items()}

    def query_microseconds(size: str) -> float:
        return 1e6 / searchers[size].rate(tuned[size].ef, bench.time_box / 2)

    large, small = by_turns(
        bench.rounds, {size: partial(query_microseconds, size) for size in counts}
    )
    yield Row(
        f"A query in a batch, at recall {TARGET_RECALL}",
        "µs",
        large,
        small,
        at_most=2.5,
        holds=tuned[large.who].reached,
        note=f"recall {tuned[large.who]}, beside {tuned[small.who]}",
    )

    large, small = (
        Figure(size, [resident_mib(searchers[size].collection.mount.pid)]) for size in counts
    )
    yield Row("Anonymous memory", "MiB", large, small, at_most=10)

    for tool in STREAMS:
        yield _streaming_row(searchers[large.who].collection, tool, large.who)
