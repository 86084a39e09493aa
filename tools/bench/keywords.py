"""The speed of keyword search, beside bm25s and SQLite's FTS5, which run in their callers.

A query is six words in a row from some passage, and asks for ten hits. All three stem, and drop
stop words from the query. vecfs alone also chooses a line and a snippet for each hit.
"""

import itertools
import json
import random
import re
import sqlite3
from collections.abc import Iterator
from functools import partial

from .bench import Bench
from .client import Collection
from .measure import MIB, by_turns, rate, seconds
from .mount import Mount
from .passages import passages
from .results import Figure, Row

TITLE = "Keywords"
PASSAGES = 100_000
QUERIES = 2000
WORDS = 6
HITS = 10


def request(text: str, mode: str) -> bytes:
    return json.dumps({"text": text, "mode": mode, "k": HITS, "include": []}).encode() + b"\n"


class Bm25s:
    def __init__(self, texts: list[str]) -> None:
        import bm25s
        import Stemmer

        self._tokenize = partial(
            bm25s.tokenize, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False
        )
        self._index = bm25s.BM25()
        self._index.index(self._tokenize(texts), show_progress=False)

    def search(self, text: str) -> list[int]:
        terms = self._tokenize(text, return_ids=False)
        rows, _ = self._index.retrieve(terms, k=HITS, show_progress=False)
        return [int(row) for row in rows[0]]

    def rate(self, queries: list[str], limit: float) -> float:
        return rate(self.search, itertools.cycle(queries), limit)


class Fts5:
    def __init__(self, texts: list[str]) -> None:
        from bm25s.stopwords import STOPWORDS_EN_PLUS

        self._stop_words = frozenset(STOPWORDS_EN_PLUS)
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE t USING fts5(text, tokenize='porter unicode61')")
        self._db.executemany("INSERT INTO t VALUES (?)", ((text,) for text in texts))
        self._db.execute("INSERT INTO t(t) VALUES ('optimize')")

    def search(self, text: str) -> list[tuple[int]]:
        words = re.findall(r"\w+", text.lower())
        words = [word for word in words if word not in self._stop_words] or words
        return self._db.execute(
            "SELECT rowid FROM t WHERE t MATCH ? ORDER BY rank LIMIT ?",
            (" OR ".join(f'"{word}"' for word in words), HITS),
        ).fetchall()

    def rate(self, queries: list[str], limit: float) -> float:
        return rate(self.search, itertools.cycle(queries), limit)


def _texts(count: int) -> list[str]:
    """The manuals have too few paragraphs, so each is used twice, joined with an earlier one."""
    paragraphs = passages(count // 2)
    chance = random.Random(1)
    return [
        f"{paragraphs[row // 2]}\n\n{paragraphs[chance.randint(0, row // 2)]}"
        for row in range(count)
    ]


def _holding(mount: Mount, texts: list[str]) -> Collection:
    """The records bring vectors, so that nothing is embedded."""
    collection = Collection(mount, f"passages{len(texts)}")
    chance = random.Random(1)
    lines = (
        json.dumps({"id": str(row), "document": text, "embedding": [chance.random()]}) + "\n"
        for row, text in enumerate(texts)
    )
    collection.load(["".join(lines).encode()])
    return collection


def _queries(texts: list[str]) -> list[str]:
    chance = random.Random(1)
    queries = []
    for text in chance.sample(texts, QUERIES):
        words = text.replace('"', "").split()
        start = chance.randrange(len(words) - WORDS)
        queries.append(" ".join(words[start : start + WORDS]))
    return [query for query in queries if re.search(r"[a-z]{3}", query)]


def run(bench: Bench) -> Iterator[Row]:
    texts = _texts(bench.scaled(PASSAGES))
    queries = _queries(texts)
    mount = bench.mount()
    whole, tenth = _holding(mount, texts), _holding(mount, texts[: len(texts) // 10])

    def first_query(collection: Collection) -> float:
        mount.stop()
        mount.start()
        return seconds(lambda: collection.ask(request(queries[0], "keyword")))

    def memory(name: str, collection: Collection) -> Figure:
        first_query(collection)
        return Figure(name, [collection.stats()["index_bytes"] / MIB])

    sizes = {f"{len(texts):,}": whole, f"{len(texts) // 10:,}": tenth}
    large, small = by_turns(bench.rounds, {n: partial(first_query, c) for n, c in sizes.items()})
    yield Row("Indexing ten times the passages", "s", large, small, at_most=12, note="first query")
    large, small = (memory(*size) for size in sizes.items())
    note = f"the larger is {sum(len(text.encode()) for text in texts) / MIB:.0f} MiB of text"
    yield Row("Their index", "MiB", large, small, at_most=12, note=note)

    requests = [request(query, "keyword") for query in queries]
    if not all(whole.ask(one) for one in requests):
        raise RuntimeError("a search found nothing")
    bm25s, fts5 = bench.worker(partial(Bm25s, texts)), bench.worker(partial(Fts5, texts))
    ours, first, second = by_turns(
        bench.rounds,
        {
            "vecfs": lambda: whole.ask_rate(requests, bench.time_box),
            "bm25s": lambda: bm25s.call(Bm25s.rate, queries, bench.time_box),
            "FTS5": lambda: fts5.call(Fts5.rate, queries, bench.time_box),
        },
    )
    work = f"A query on {len(texts):,} passages"
    yield Row(work, "queries/s", ours, first, at_least=1)
    yield Row(work, "queries/s", ours, second, at_least=5)
