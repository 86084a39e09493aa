"""Filtered queries on Fashion-MNIST, one at a time, beside embedded Chroma.

The filtered fields are independent of the vectors, except the class. A target also needs recall@10
of 0.99.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .bench import Bench
from .chroma import Chroma
from .client import Collection, import_lines, number_objects
from .data import Dataset, K, Rows, fashion_classes, nearest
from .measure import by_turns
from .results import Figure, Row

TITLE = "Filtered queries on Fashion-MNIST, one at a time"
SHARES = [0.001, 0.01, 0.1, 0.5]
QUERIES = 500


@dataclass(frozen=True)
class _Case:
    work: str
    filters: list[object]  # one for each query
    truth: Rows
    at_least: float | None


def _fields(count: int) -> dict[str, Rows]:
    """`rank` and `group` have nothing to do with the vectors. Group n holds SHARES[n] of them."""
    rank = np.random.default_rng(1).permutation(count)
    return {
        "rank": rank,
        "group": np.searchsorted(np.cumsum(SHARES) * count, rank + 0.5),
        "class": fashion_classes()[0][:count].astype(np.int64),
    }


def _cases(data: Dataset, fields: dict[str, Rows]) -> Iterator[_Case]:
    queries = data.queries[:QUERIES]
    for group, share in enumerate(SHARES):
        bound = round(share * len(data.vectors))
        for kind, where, matches in [
            ("Equality", {"group": group}, fields["group"] == group),
            ("Range", {"rank": {"$lt": bound}}, fields["rank"] < bound),
        ]:
            truth = nearest(data.space, queries, data.vectors, np.flatnonzero(matches))
            yield _Case(f"{kind}, {100 * share:g}% match", [where] * len(queries), truth, 50)

    classes = fashion_classes()[1][: len(queries)]
    truth = np.empty((len(queries), K), dtype=np.int64)
    for own in np.unique(classes):
        others = np.flatnonzero(fields["class"] != own)
        truth[classes == own] = nearest(data.space, queries[classes == own], data.vectors, others)
    filters: list[object] = [{"class": {"$ne": int(own)}} for own in classes]
    yield _Case("All but the query's own class", filters, truth, None)


def run(bench: Bench) -> Iterator[Row]:
    data = bench.dataset("fashion")
    fields = _fields(len(data.vectors))
    metadata = [
        {key: int(values[row]) for key, values in fields.items()}
        for row in range(len(data.vectors))
    ]
    collection = Collection(bench.mount())
    collection.load([import_lines(data.vectors, metadata=metadata)])
    chroma = bench.worker(partial(Chroma, bench.folder(), data.name, bench.quick))
    chroma.call(Chroma.load_rate, metadata)

    for case in _cases(data, fields):
        requests = [
            number_objects(data.queries[row : row + 1], where=where)[0]
            for row, where in enumerate(case.filters)
        ]
        recall = collection.ask_recall(requests, case.truth)
        options = [{"where": where} for where in case.filters]
        ours, theirs = by_turns(
            bench.rounds,
            {
                "vecfs": partial(collection.ask_rate, requests, bench.time_box / 2),
                "Chroma": partial(chroma.call, Chroma.query_rate, options, bench.time_box),
            },
        )
        yield Row(
            case.work,
            "queries/s",
            ours,
            theirs,
            at_least=case.at_least,
            holds=recall >= 0.99,
            note=f"recall {recall:.4f}",
        )
        if case.at_least is None:
            yield Row(case.work, "recall", Figure("vecfs", [recall]), at_least=0.99)
