"""Standard tools on a mount, beside the same files on the disk's own file system."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .bench import Bench
from .chroma import Chroma
from .client import Collection, hit_rows, import_lines
from .data import COMPARED, Dataset, blended
from .measure import by_turns, seconds
from .results import Figure, Row

TITLE = "Standard tools"
JOBS = 400


def _run(*command: str | Path) -> float:
    return seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))


def _parallel_jobs(bench: Bench) -> Row:
    collection, answers = Collection(bench.mount()), bench.folder()
    collection.load([import_lines(np.arange(JOBS, dtype=np.float32)[:, None])])
    job = 'echo "[$2]" > query; cat query > "$1/$2"'
    subprocess.run(
        ["xargs", "-P8", "-n1", "sh", "-c", job, "sh", str(answers)],
        input="\n".join(map(str, range(JOBS))),
        text=True,
        cwd=collection.path,
        check=True,
    )
    right = sum(
        [rows[0] for rows in hit_rows(path.read_bytes())] == [int(path.name)]
        for path in answers.iterdir()
    )
    work = f"{JOBS} jobs of `echo > query; cat query` under `xargs -P8`"
    return Row(work, "right answers", Figure("vecfs", [right]), at_least=JOBS)


def _restore(bench: Bench, data: Dataset) -> Row:
    source, archive = Collection.holding(bench.mount(), data), bench.folder() / "backup.tar"
    _run("tar", "-cf", archive, "-C", source.path, ".")
    source.mount.stop()
    count = len(data.vectors)
    chroma = bench.worker(partial(Chroma, bench.folder(), data.name, bench.quick))

    def extract() -> float:
        with bench.scope() as scope:
            collection = Collection(scope.mount())
            took = _run("tar", "-xf", archive, "-C", collection.path) + seconds(collection.finish)
            if collection.stats()["records"] != count:
                raise RuntimeError(f"tar -x did not restore {count} records: {collection.stats()}")
            return count / took

    ours, theirs = by_turns(
        bench.long_rounds,
        {"vecfs": extract, "Chroma's single adds": lambda: chroma.call(Chroma.add_rate, 2)},
    )
    work = f"{data.name}: `tar -x` of {count:,} records"
    return Row(work, "records/s", ours, theirs, at_least=20)


def run(bench: Bench) -> Iterator[Row]:
    yield _parallel_jobs(bench)

    count = bench.scaled(100_000)
    collection = Collection(bench.mount(), space="cosine")
    collection.load([import_lines(blended(count))])
    archive, copy = bench.folder() / "backup.tar", bench.folder()

    def pack(folder: Path) -> float:
        archive.unlink(missing_ok=True)
        return _run("tar", "-cf", archive, "-C", folder, ".")

    def list_records(folder: Path) -> float:
        return _run("ls", "-l", folder / "records")

    pack(collection.path)
    _run("tar", "-xf", archive, "-C", copy)
    _run("sync", "--file-system", copy)
    disk = subprocess.check_output(["df", "--output=fstype", copy], text=True).split()[-1]
    for tool, timed, at_most in [("ls -l", list_records, 2), ("tar -c", pack, 6)]:
        folders = {disk: copy, "vecfs": collection.path}
        theirs, ours = by_turns(
            bench.rounds, {who: partial(timed, at) for who, at in folders.items()}
        )
        yield Row(f"`{tool}` of {count:,} records", "s", ours, theirs, at_most=at_most)

    for name in COMPARED:
        with bench.scope() as scope:
            yield _restore(scope, bench.dataset(name))
