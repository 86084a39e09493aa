"""A batch of queries, and memory, beside the HNSW libraries."""

from collections.abc import Iterator
from functools import partial

from .bench import Bench
from .client import Collection
from .data import COMPARED, Dataset
from .libraries import FLOAT32, QUANTISED, Library
from .measure import by_turns, resident_mib
from .results import Curve, Figure, Row
from .searcher import TARGET_RECALL, LibrarySearcher, MountSearcher, Searcher, Tuning

TITLE = f"A batch of queries at recall@10 {TARGET_RECALL}, and memory"
AVX2 = "vecfs AVX2"


def _mounts(bench: Bench, data: Dataset) -> dict[str, MountSearcher]:
    collections = {"vecfs": Collection.holding(bench.mount(), data)}
    if collections["vecfs"].stats()["simd"].startswith("avx512"):
        collections[AVX2] = Collection.holding(bench.mount(env={"VECFS_SIMD": "avx2"}), data)
    return {who: MountSearcher(collection, data) for who, collection in collections.items()}


def _libraries(bench: Bench, data: Dataset) -> dict[str, LibrarySearcher]:
    makers = FLOAT32 | QUANTISED
    if data.space == "l2":
        del makers["usearch i8"]  # it scales each vector to unit length, so it is for angles only
    return {
        who: LibrarySearcher(bench.worker(partial(make, data.name, bench.quick)), data)
        for who, make in makers.items()
    }


def _speed_rows(name: str, rates: dict[str, Figure], tuned: dict[str, Tuning]) -> Iterator[Row]:
    def row(work: str, ours: str, other: str, at_least: float | None = None) -> Row:
        note = f"recall {tuned[ours]}, beside {tuned[other]}"
        return Row(
            f"{name}: {work}",
            "queries/s",
            rates[ours],
            rates[other],
            at_least=at_least,
            holds=tuned[ours].reached,
            note=note,
        )

    fastest = max(FLOAT32, key=lambda who: (tuned[who].reached, rates[who].median))
    yield row("the fastest float32 peer", "vecfs", fastest, 2)
    if AVX2 in rates:
        yield row("held to AVX2", AVX2, fastest, 1)
    for who in FLOAT32:
        if who != fastest:
            yield row("float32", "vecfs", who, 1 if who == "hnswlib" else None)
    for who in QUANTISED:
        if who in rates:
            yield row(
                "quantised" if tuned[who].reached else "quantised, short of the recall",
                "vecfs",
                who,
            )


def _memory_row(name: str, ours: MountSearcher, hnswlib: LibrarySearcher) -> Row:
    pid = ours.collection.mount.pid
    return Row(
        f"{name}: anonymous memory",
        "MiB",
        Figure("vecfs", [resident_mib(pid)]),
        Figure("hnswlib", [hnswlib.worker.call(Library.memory_mib)]),
        at_most=0.5,
        note=f"vecfs also has {resident_mib(pid, 'RssFile'):.0f} MiB of mapped pages",
    )


def _compare(bench: Bench, data: Dataset) -> Iterator[Row | Curve]:
    mounts, libraries = _mounts(bench, data), _libraries(bench, data)
    searchers: dict[str, Searcher] = {**mounts, **libraries}
    tuned = {}
    for who, searcher in searchers.items():
        sweep = searcher.sweep()
        tuned[who] = searcher.tune(sweep)
        rates = [searcher.rate(point.ef, bench.time_box / 8) for point in sweep]
        yield Curve(data.name, who, [point.recall for point in sweep], rates)
    samplers = {
        who: partial(searcher.rate, tuned[who].ef, bench.time_box / 3)
        for who, searcher in searchers.items()
    }
    figures = by_turns(bench.rounds + 2, samplers)
    yield from _speed_rows(data.name, {figure.who: figure for figure in figures}, tuned)
    yield _memory_row(data.name, mounts["vecfs"], libraries["hnswlib"])


def run(bench: Bench) -> Iterator[Row | Curve]:
    for name in COMPARED:
        with bench.scope() as scope:
            yield from _compare(scope, bench.dataset(name))
