"""A thousand collections in one mount, with and without a budget for their indexes.

Each collection must find one of its own vectors after a remount.
"""

import json
from collections.abc import Iterator

from .bench import Bench
from .client import Collection, batch_request, hit_rows, import_lines
from .data import blended
from .measure import MIB, resident_mib, seconds
from .results import Figure, Row

TITLE = "Many collections"
RECORDS = 200


def run(bench: Bench) -> Iterator[Row]:
    count, budget = bench.scaled(1000), bench.scaled(20)
    parts = blended(count * RECORDS).reshape(count, RECORDS, -1)
    mount = bench.mount()
    collections = [Collection(mount, str(number)) for number in range(count)]
    for collection, vectors in zip(collections, parts, strict=True):
        (collection.path / "import").write_bytes(import_lines(vectors))

    memory = []
    for options in [f"memory={budget}M", ""]:
        who = f"`{options}`" if options else "no budget"
        mount.stop()
        mount.options = options
        mounting = seconds(mount.start)
        right, peak = 0, 0
        for number, collection in enumerate(collections):
            row = number % RECORDS
            answer = collection.ask(batch_request(parts[number, row : row + 1], k=1))
            right += hit_rows(answer) == [[row]]
            stats = json.loads((mount.path / ".live" / "stats.json").read_bytes())
            peak = max(peak, stats["index_bytes"])
        memory.append(Figure(who, [resident_mib(mount.pid)]))
        yield Row(
            f"A query to each of {count:,} collections",
            "right answers",
            Figure(who, [right]),
            at_least=count,
            note=f"{RECORDS} records each; mounted in {1000 * mounting:.0f} ms",
        )
        limit = budget if options else None
        yield Row("Loaded indexes at their peak", "MiB", Figure(who, [peak / MIB]), at_most=limit)
    yield Row("Anonymous memory", "MiB", memory[0], memory[1])
