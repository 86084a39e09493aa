"""What browsing costs as a collection grows tenfold.

Both collections are in one store. "Just after a write" is the median of many, each after a record
was replaced.
"""

import json
import os
import random
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .bench import Bench
from .client import Collection
from .measure import by_turns, rate, seconds
from .mount import Mount
from .results import Row

TITLE = "Browsing at ten times the records"
VALUES = 10
PAGE = 100
FOLDERS = 10
FILES_IN_FOLDER = 100


def _record(row: int) -> bytes:
    """The top of documents/ has ten folders, and each folder at the bottom a hundred files."""
    folder = row // FILES_IN_FOLDER
    record = {
        "id": f"{folder % FOLDERS}/{folder}/{row}",
        "document": f"text {row}",
        "metadata": {"class": row % VALUES, "serial": row},
        "embedding": [random.random() for _ in range(4)],  # browsing reads no vector
    }
    return json.dumps(record).encode() + b"\n"


class _Browsed:
    def __init__(self, mount: Mount, count: int) -> None:
        self.count = count
        self.collection = Collection(mount, str(count), hnsw={"ef_construction": 10})
        self.collection.load([b"".join(map(_record, range(count)))])

    def ls(self, folder: str, names: int) -> None:
        found = len(subprocess.check_output(["ls", self.collection.path / folder]).splitlines())
        if found != names:
            raise RuntimeError(f"ls {folder} gave {found} names")

    def listdir(self, folder: str) -> None:
        os.listdir(self.collection.path / folder)

    def page(self, **members: object) -> None:
        request = {"limit": PAGE, "offset": random.randrange(self.count // 2 - PAGE), **members}
        if self.collection.ask(json.dumps(request).encode()).count(b"\n") != PAGE:
            raise RuntimeError(f"{request} gave no full page")

    def milliseconds(self, work: Callable[["_Browsed"], None], limit: float) -> float:
        work(self)
        return 1000 / rate(work, [self] * 100_000, limit)

    def milliseconds_after_writes(self, work: Callable[["_Browsed"], None], limit: float) -> float:
        def once() -> float:
            self.collection.put("0%2F0%2F0", _record(0))
            return seconds(lambda: work(self))

        return 1000 * float(np.median([once() for _ in range(101)]))


def run(bench: Bench) -> Iterator[Row]:
    random.seed(1)
    mount = bench.mount()
    sizes = [_Browsed(mount, bench.scaled(count)) for count in (200_000, 20_000)]
    warm, written = _Browsed.milliseconds, _Browsed.milliseconds_after_writes
    sorted_page = partial(_Browsed.page, order_by="-serial", where={"class": {"$lt": 5}})
    by_key = partial(_Browsed.listdir, folder=".live/by/class")
    top = partial(_Browsed.listdir, folder="documents")
    cases: list[tuple[str, Callable[..., float], Callable[[_Browsed], None], float | None]] = [
        ("A page of 100, at any offset", warm, _Browsed.page, 2),
        ("That, just after a write", written, _Browsed.page, 2),
        ("A page with `where` and `order_by`", warm, sorted_page, 2),
        ("That, just after a write", written, sorted_page, None),
        ("`ls by/KEY/`, ten values", warm, lambda one: one.ls(".live/by/class", VALUES), 2),
        ("That, without starting `ls`", warm, by_key, 2),
        ("That, just after a write", written, by_key, 2),
        ("`ls` of 100 documents", warm, lambda one: one.ls("documents/3/13", FILES_IN_FOLDER), 2),
        ("`ls documents/`, ten folders", warm, lambda one: one.ls("documents", FOLDERS), 2),
        ("That, without starting `ls`", warm, top, 2),
        ("That, just after a write", written, top, 2),
    ]
    for name, sample, work, bound in cases:
        contenders = {
            f"{one.count:,}": partial(sample, one, work, bench.time_box / 3) for one in sizes
        }
        large, small = by_turns(bench.rounds, contenders)
        yield Row(name, "ms", large, small, at_most=bound)
