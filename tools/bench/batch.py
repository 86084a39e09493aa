"""A batch of queries, a bulk load and memory, beside the index libraries."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest

from .bench import Bench
from .client import Collection, import_lines
from .data import COMPARED, Dataset
from .libraries import FAISS, HNSWLIB, Library, peers
from .measure import by_turns, resident_mib, resting_mib, seconds
from .plot import LEAST_RECALL
from .results import Curve, Figure, Row
from .searcher import TARGET_RECALL, LibrarySearcher, MountSearcher, Searcher, Tuning
from .worker import Worker

TITLE = f"A batch of queries at recall@10 {TARGET_RECALL}, a bulk load, and memory"
SMALL_CODE_BITS = {"fashion-rotated": 2, "minilm": 1}
OURS = "vecfs"
SMALL = "vecfs, small codes"
AVX2 = "vecfs, AVX2"


class _Loads:
    """Each load replaces that side's index. The last two are the ones that are searched."""

    collection: Collection
    faiss: Worker[Library]

    def __init__(self, bench: Bench, data: Dataset, make_faiss: Callable[[], Library]) -> None:
        self._data = data
        self._make_faiss = make_faiss
        self._lines = import_lines(data.vectors)
        self._ours, self._theirs = bench.scope(), bench.scope()

    def load_vecfs(self) -> float:
        self._ours.close()
        self.collection = Collection(self._ours.mount(), space=self._data.space)
        took = seconds(lambda: self.collection.load([self._lines]))
        self.collection.finish()
        return len(self._data.vectors) / took

    def load_faiss(self) -> float:
        self._theirs.close()
        self.faiss = self._theirs.worker(self._make_faiss)
        return self.faiss.call(Library.build_rate)


def _curves(
    bench: Bench, name: str, searchers: dict[str, Searcher], shown: dict[str, list[Tuning]]
) -> Iterator[Curve]:
    """The points of all curves take turns, so that no curve is measured in one slow spell."""
    samplers = {
        f"{who} {point.ef}": partial(searchers[who].rate, point.ef, bench.time_box / 8)
        for points in zip_longest(*shown.values())
        for who, point in zip(shown, points, strict=True)
        if point
    }
    rates = {figure.who: figure.median for figure in by_turns(bench.rounds, samplers)}
    for who, points in shown.items():
        recalls = [point.recall for point in points]
        yield Curve(name, who, recalls, [rates[f"{who} {point.ef}"] for point in points])


class _Contest:
    """Every contender at the least effort that reaches the recall, timed by turns."""

    def __init__(self, bench: Bench, name: str, searchers: dict[str, Searcher]) -> None:
        self._name = name
        self.tuned: dict[str, Tuning] = {}
        shown: dict[str, list[Tuning]] = {}
        for who, searcher in searchers.items():
            sweep = searcher.sweep()
            self.tuned[who] = searcher.tune(sweep)
            # The plot needs only one point to the left of its edge.
            shown[who] = sweep[max(0, sum(point.recall < LEAST_RECALL for point in sweep) - 1) :]
        self.curves = list(_curves(bench, name, searchers, shown))
        samplers = {
            who: partial(searcher.rate, self.tuned[who].ef, bench.time_box / 5)
            for who, searcher in searchers.items()
        }
        self.rates = {figure.who: figure for figure in by_turns(2 * bench.rounds + 1, samplers)}

    def rank(self, who: str) -> tuple[bool, float]:
        return self.tuned[who].reached, self.rates[who].median

    def row(self, work: str, ours: str, other: str, at_least: float | None = None) -> Row:
        return Row(
            f"{self._name}: {work}",
            "queries/s",
            self.rates[ours],
            self.rates[other],
            at_least=at_least,
            holds=self.tuned[ours].reached,
            note=f"recall {self.tuned[ours]}, beside {self.tuned[other]}",
        )


def _other_mounts(bench: Bench, data: Dataset, ours: Collection) -> dict[str, Collection]:
    bits = SMALL_CODE_BITS[data.name]
    mounts = {SMALL: Collection.holding(bench.mount(), data, hnsw={"code_bits": bits})}
    if ours.stats()["simd"].startswith("avx512"):
        mounts[AVX2] = Collection.holding(bench.mount(env={"VECFS_SIMD": "avx2"}), data)
    return mounts


def _compare(bench: Bench, data: Dataset) -> Iterator[Row | Curve]:
    makers = peers(data.name, bench.quick)
    loads = _Loads(bench, data, makers.pop(FAISS))
    load, theirs = by_turns(bench.long_rounds, {OURS: loads.load_vecfs, FAISS: loads.load_faiss})
    load.samples.append(loads.load_vecfs())  # so that each of faiss's long loads is between two
    yield Row(f"{data.name}: bulk load", "records/s", load, theirs, at_least=4)

    mounts = {OURS: loads.collection} | _other_mounts(bench, data, loads.collection)
    libraries = {who: bench.worker(make) for who, make in makers.items()}
    for who, library in libraries.items():
        built = Figure(who, [library.call(Library.build_rate)])
        yield Row(f"{data.name}: bulk load", "records/s", load, built)
    libraries[FAISS] = loads.faiss

    searchers: dict[str, Searcher] = {who: MountSearcher(it, data) for who, it in mounts.items()}
    searchers |= {who: LibrarySearcher(it, data) for who, it in libraries.items()}
    contest = _Contest(bench, data.name, searchers)
    yield from contest.curves
    fastest, *others = sorted(libraries, key=contest.rank, reverse=True)
    yield contest.row("a batch, beside the fastest peer", OURS, fastest, 1.25)
    for who in others:
        yield contest.row("a batch", OURS, who)
    if AVX2 in mounts:
        yield contest.row("a batch, beside AVX-512", AVX2, OURS)
    small_speed = contest.row("a batch", SMALL, FAISS, 1)
    yield small_speed

    hnswlib = Figure(HNSWLIB, [libraries[HNSWLIB].call(Library.memory_mib)])
    for who, at_most, holds in [(OURS, 0.5, True), (SMALL, 0.2, bool(small_speed.met))]:
        pid = mounts[who].mount.pid
        memory = Figure(who, [resting_mib(pid)])
        note = f"and {resident_mib(pid, 'RssFile'):.0f} MiB of mapped pages"
        work = f"{data.name}: anonymous memory"
        yield Row(work, "MiB", memory, hnswlib, at_most=at_most, holds=holds, note=note)


def run(bench: Bench) -> Iterator[Row | Curve]:
    for name in COMPARED:
        with bench.scope() as scope:
            yield from _compare(scope, bench.dataset(name))
