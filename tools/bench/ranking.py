"""How well searches in words rank, by nDCG@10, with every default as it is.

$VECFS_BENCH_JUDGED names folders of public collections, with colons between; judged.py has their
layout. The identifiers and the code are made from Python's manual and library. Embedding takes
minutes, so each collection's export is kept in the benchmark's cache.

SciFact is in BEIR's test split. A piece that `grep -w` finds is relevant to an identifier, which
favours keywords. The fusion's constants were chosen on these same sets, with none held out.
"""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import judged
from .bench import Bench
from .client import Collection
from .keywords import Bm25s, request
from .measure import by_turns, rate
from .mount import Mount
from .paths import CACHE
from .results import Figure, Row
from .text import FLOAT32, INT8, pull_model

TITLE = "Ranking"
UNIT = "nDCG@10"
SCIFACT_TARGETS = {"hybrid": 0.725, "keyword": 0.68}
INT8_LOSS = 0.005  # how far it may fall below the float32 model
LEVEL = 0.99  # of bm25s's figure
GAIN_ON_PROSE = 0.03
GAIN_ON_CODE = -0.015


def _load(mount: Mount, name: str, documents: dict[str, str], model: str = FLOAT32) -> Collection:
    records = "".join(
        json.dumps({"id": id_, "document": text}) + "\n" for id_, text in documents.items()
    ).encode()
    kept = CACHE / "embedded" / f"{hashlib.sha256(model.encode() + records).hexdigest()}.jsonl"
    collection = Collection(mount, name, embedder=model)
    collection.load([kept.read_bytes() if kept.exists() else records])
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(collection.path / "export", kept.with_suffix(".part")).rename(kept)
    return collection


def _ndcg(collection: Collection, data: judged.Judged, mode: str) -> Figure:
    rankings = {
        query: [json.loads(hit)["id"] for hit in collection.ask(request(text, mode)).splitlines()]
        for query, text in data.queries.items()
    }
    return Figure(mode, [data.ndcg(rankings)])


def _int8_rows(mount: Mount, data: judged.Judged, float32: list[Figure]) -> Iterator[Row]:
    collection = _load(mount, f"{data.name}-int8", data.documents, INT8)
    for figure in float32:
        yield Row(
            f"{data.name}, {figure.who}, with the model of `vecfs sync`",
            UNIT,
            Figure("int8", _ndcg(collection, data, figure.who).samples),
            Figure("float32", figure.samples),
            at_least=1 - INT8_LOSS / figure.median,
            note=f"within {INT8_LOSS}",
        )


def _public_collection(bench: Bench, mount: Mount, data: judged.Judged) -> Iterator[Row]:
    """A folder whose name has "code" in it is held to the target for code."""
    collection = _load(mount, data.name, data.documents)
    targets = SCIFACT_TARGETS if data.name.lower() == "scifact" else {}
    vector, keyword, hybrid = (_ndcg(collection, data, m) for m in ("vector", "keyword", "hybrid"))
    size = f"{len(data.documents):,} documents, {len(data.queries)} queries"
    yield Row(data.name, UNIT, hybrid, at_least=targets.get("hybrid"), note=size)
    yield Row(
        f"{data.name}, hybrid less vector",
        UNIT,
        Figure("gain", [hybrid.median - vector.median]),
        at_least=GAIN_ON_CODE if "code" in data.name.lower() else GAIN_ON_PROSE,
        note=f"vector {vector.median:.3f}",
    )

    if targets:
        yield from _int8_rows(mount, data, [hybrid, vector])

    peer = bench.worker(partial(Bm25s, list(data.documents.values())))
    ids = list(data.documents)
    rankings = {
        query: [ids[row] for row in peer.call(Bm25s.search, text)]
        for query, text in data.queries.items()
    }
    floor = targets.get("keyword", 0)
    yield Row(
        f"{data.name}, keywords alone",
        UNIT,
        keyword,
        Figure("bm25s", [data.ndcg(rankings)]),
        at_least=LEVEL if targets else None,
        holds=keyword.median >= floor,
        note=f"and at least {floor}" if floor else "",
    )

    def milliseconds(mode: str) -> float:
        requests = itertools.cycle(request(text, mode) for text in data.queries.values())
        return 1000 / rate(collection.ask, requests, bench.time_box)

    ours, other = by_turns(
        bench.rounds, {m: partial(milliseconds, m) for m in ("hybrid", "vector")}
    )
    yield Row(f"{data.name}, a query", "ms", ours, other, at_most=1.3)


def run(bench: Bench) -> Iterator[Row]:
    for model in (FLOAT32, INT8):
        pull_model(bench.vecfs, model)
    mount = bench.mount()
    for folder in filter(None, os.environ.get("VECFS_BENCH_JUDGED", "").split(":")):
        yield from _public_collection(bench, mount, judged.from_folder(Path(folder)))
    yield from _public_collection(bench, mount, judged.code())

    bare, in_a_sentence = judged.identifiers()
    collection = _load(mount, "identifiers", bare.documents)
    for data, target in ((bare, 0.99), (in_a_sentence, 0.95)):
        others = (_ndcg(collection, data, mode) for mode in ("vector", "keyword"))
        note = ", ".join(f"{figure.who} {figure.median:.3f}" for figure in others)
        yield Row(data.name, UNIT, _ndcg(collection, data, "hybrid"), at_least=target, note=note)
