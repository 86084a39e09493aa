"""The peak memory of `vecfs import` on a large file, and how its time grows with the rows.

The files hold vectors of 1,536 values, in text as Python prints doubles. Their size is
$IMPORT_MEGABYTES, or 2,000. Memory is the command's own high-water mark, without the daemon's.
The collections have a sparse graph, so that the time is the import's and not the index's.
"""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from .bench import Bench
from .client import Collection
from .measure import resident_mib
from .results import Figure, Row

TITLE = "Importing a file"
DIMENSION = 1536
PIECES = 24


def _vector_texts(size: int) -> Iterator[tuple[int, bytes]]:
    """Numbered vectors, `size` bytes in all. Each is a new mix of pieces that are printed once."""
    random = np.random.default_rng(1)
    pool = random.standard_normal((1024, DIMENSION // PIECES)).tolist()
    pieces = [", ".join(map(repr, piece)).encode() for piece in pool]
    row = 0
    while size > 0:
        text = b", ".join(pieces[i] for i in random.integers(len(pieces), size=PIECES))
        yield row, text
        row += 1
        size -= len(text)


def _write_text(path: Path, size: int, header: bytes, line: bytes) -> int:
    rows = 0
    with path.open("wb") as file:
        file.write(header)
        for row, vector in _vector_texts(size):
            file.write(line % (row, row, vector))
            rows += 1
    return rows


def _write_csv(path: Path, size: int) -> int:
    return _write_text(path, size, b"id,year,text,embedding\n", b'%d,%d,A note,"[%s]"\n')


def _write_jsonl(path: Path, size: int) -> int:
    return _write_text(path, size, b"", b'{"id":%d,"metadata":{"year":%d},"embedding":[%s]}\n')


def _write_npy(path: Path, size: int) -> int:
    """In Fortran order, which cannot be read front to back."""
    rows = size // (8 * DIMENSION)
    random = np.random.default_rng(1)
    header = {"descr": "<f8", "fortran_order": True, "shape": (rows, DIMENSION)}
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\x01\x00\x76\x00" + f"{header!r:117}\n".encode())
        for _ in range(DIMENSION):
            file.write(random.random(rows).astype("<f8").tobytes())
    return rows


WRITERS: dict[str, Callable[[Path, int], int]] = {
    "csv": _write_csv,
    "jsonl": _write_jsonl,
    "npy": _write_npy,
}


def _import(bench: Bench, extension: str, size: int) -> tuple[int, float, float]:
    """The rows, the seconds and the peak MiB."""
    with bench.scope() as scope:
        path = scope.folder() / f"vectors.{extension}"
        rows = WRITERS[extension](path, size)
        collection = Collection(scope.mount(), hnsw={"max_neighbors": 4, "ef_construction": 8})
        command = [str(bench.vecfs), "import", str(collection.path), str(path)]
        start, peak = time.perf_counter(), 0.0
        with subprocess.Popen(command) as process:
            while process.poll() is None:
                with contextlib.suppress(RuntimeError):
                    peak = resident_mib(process.pid, "VmHWM")
                time.sleep(0.005)
        elapsed = time.perf_counter() - start
        if process.returncode or collection.stats()["records"] != rows:
            raise RuntimeError(f"{path.name} was not imported whole")
    return rows, elapsed, peak


def run(bench: Bench) -> Iterator[Row]:
    size = bench.scaled(int(os.environ.get("IMPORT_MEGABYTES", "2000")) * 10**6)
    for extension in WRITERS:
        _, short, _ = _import(bench, extension, size // 10)
        rows, long, peak = _import(bench, extension, size)
        note = f"{size // 10**6:,} MB, {rows:,} rows"
        yield Row(
            f"Peak memory, .{extension}", "MiB", Figure("vecfs", [peak]), at_most=100, note=note
        )
        whole, tenth = Figure("vecfs", [long]), Figure("a tenth of the rows", [short])
        yield Row(f"Ten times the rows, .{extension}", "s", whole, tenth, at_most=15, note=note)
