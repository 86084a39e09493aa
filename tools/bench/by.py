"""What browsing costs as a collection grows tenfold."""

import os
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .bench import Bench
from .client import Collection, import_lines
from .measure import by_turns, rate, seconds
from .results import Row

TITLE = "Browsing by/ at ten times the records"
VALUES = 10
DIMENSION = 8  # browsing reads no vector


def _ls(folder: Path, *options: str) -> None:
    lines = subprocess.check_output(["ls", *options, folder]).splitlines()
    if len(lines) - ("-l" in options) != VALUES:
        raise RuntimeError(f"ls {folder} gave {len(lines)} lines")


def _add_a_record(collection: Collection) -> None:
    vector = np.ones((1, DIMENSION), dtype=np.float32)
    metadata = [{"class": 0, "serial": int.from_bytes(os.urandom(4), "little")}]
    collection.put("extra", import_lines(vector, metadata=metadata))


def _after_a_write(collection: Collection) -> float:
    _add_a_record(collection)
    return seconds(lambda: os.listdir(collection.path / ".live/by/class"))


def run(bench: Bench) -> Iterator[Row]:
    mount = bench.mount()
    collections = {}
    for count in (bench.scaled(200_000), bench.scaled(20_000)):
        vectors = np.random.default_rng(1).random((count, DIMENSION), dtype=np.float32)
        metadata = [{"class": row % VALUES, "serial": row} for row in range(count)]
        collection = collections[f"{count:,}"] = Collection(mount, str(count))
        collection.load([import_lines(vectors, metadata=metadata)])

    def milliseconds(work: Callable[[Path], object], collection: Collection) -> float:
        folder = collection.path / ".live/by/class"
        work(folder)
        return 1000 / rate(work, [folder] * 100_000, bench.time_box)

    def median_after_writes(collection: Collection) -> float:
        return 1000 * float(np.median([_after_a_write(collection) for _ in range(101)]))

    samplers: dict[str, Callable[[Collection], float]] = {
        "`ls by/KEY/`, ten values": partial(milliseconds, _ls),
        "`ls -l` of the same": partial(milliseconds, lambda folder: _ls(folder, "-l")),
        "The same listing without starting `ls`": partial(milliseconds, os.listdir),
        "That, just after a write": median_after_writes,
    }
    for work, sample in samplers.items():
        contenders = {who: partial(sample, one) for who, one in collections.items()}
        large, small = by_turns(bench.rounds, contenders)
        yield Row(work, "ms", large, small, at_most=2)
