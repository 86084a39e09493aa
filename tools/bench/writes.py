"""One file a record, in JSON numbers, beside Chroma's single adds."""

from collections.abc import Iterator
from functools import partial

from .bench import Bench
from .chroma import Chroma
from .client import Collection, number_objects
from .data import COMPARED, Dataset
from .measure import by_turns
from .results import Row

TITLE = "One file a record"


def _compare(bench: Bench, data: Dataset) -> Row:
    count = bench.scaled(3000)
    collection = Collection(bench.mount(), space=data.space)
    chroma = bench.worker(partial(Chroma, bench.folder(), data.name, bench.quick))

    def write_files() -> float:
        first = collection.stats()["records"]
        records = number_objects(data.vectors[first : first + count])
        return collection.put_rate(dict(enumerate(records, first)))

    ours, theirs = by_turns(
        bench.rounds,
        {"vecfs": write_files, "Chroma": lambda: chroma.call(Chroma.add_rate, bench.time_box)},
    )
    return Row(f"{data.name}: create, write, close", "records/s", ours, theirs, at_least=25)


def run(bench: Bench) -> Iterator[Row]:
    for name in COMPARED:
        with bench.scope() as scope:
            yield _compare(scope, bench.dataset(name))
