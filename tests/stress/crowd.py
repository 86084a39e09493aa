"""Many kinds of user on one mount at once. Each checks what it sees against what must be true.

The collection `steady` is never removed, so nothing may fail there but a look at a record that
another has just deleted. The collection `doomed` comes and goes under the feet of its users.
"""

import contextlib
import errno
import functools
import json
import os
import random
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import Collection
from harness.collection import write_file

DIMENSION = 16
FIXED_RECORDS = 1500
NAMES_PER_WRITER = 40
CONTESTED = 1 << 40  # records from this number up have no one last writer
SMALL_EFFORT = {
    "max_neighbors": 4,
    "ef_construction": 20,
    "ef_search": 10,
}  # so the graph is walked
GONE = (errno.ENOENT, errno.ESTALE)


def record_of(number):
    """Every part follows from the number, so a mixture of two versions shows."""
    source = random.Random(number)
    return {
        "document": f"text {number} " + "filler " * (number % 200),
        "metadata": {"group": number % 7, "number": number},
        "embedding": [source.randrange(-999, 1000) for _ in range(DIMENSION)],
    }


def assert_whole(record):
    wanted = record_of(record["metadata"]["number"])
    assert all(record[part] == wanted[part] for part in wanted if part in record), record


def numbered(prefix, numbers):
    return [{"id": f"{prefix}{i}", **record_of(number)} for i, number in enumerate(numbers)]


@contextlib.contextmanager
def allowing(*codes):
    try:
        yield
    except OSError as error:
        if error.errno not in codes:
            raise


class Crowd:
    """Each method that `actors` lists is one round of one user."""

    def __init__(self, mount, seed):
        self.mount = mount
        self.seed = seed
        self.steady = mount.collection("t/d/steady", wal={"keep_entries": 50}, hnsw=SMALL_EFFORT)
        self.texts = mount.collection("t/d/texts")
        self.doomed = Collection(mount / "t/d/doomed")
        self.snapshots = mount / ".snapshots"
        self.written = {"a": {}, "b": {}}
        self.steady.load(numbered("fixed", range(FIXED_RECORDS)))
        self.steady.put("traveller", record_of(1))
        self.steady.put("shared", record_of(CONTESTED))
        mount.collection("t/d/abroad").put("native", record_of(2))
        (mount / "t/elsewhere").mkdir()

    def actors(self):
        writers = {f"write {p}": functools.partial(self.write, p) for p in self.written}
        others = [self.load, self.read, self.scan, self.query, self.ask_as_a_shell, self.edit_text]
        others += [self.move, self.maintain, self.snapshot, self.read_snapshot]
        others += [self.make_and_remove, self.write_doomed, self.query_doomed]
        return writers | {actor.__name__: actor for actor in others}

    def run(self, finished, pause=0):
        """Runs them all until `finished(rounds)`, given how many rounds each has made."""
        actors = self.actors()
        rounds = Counter(dict.fromkeys(actors, 0))
        stop = threading.Event()

        def repeat(name):
            source = random.Random(f"{self.seed} {name}")
            try:
                while not stop.wait(pause):
                    actors[name](source)
                    rounds[name] += 1
            finally:
                stop.set()

        with ThreadPoolExecutor(len(actors)) as pool:
            futures = [pool.submit(repeat, name) for name in actors]
            try:
                while not stop.wait(0.1) and not finished(rounds):
                    pass
            finally:
                stop.set()
            for future in futures:
                future.result()
        return rounds

    def assert_nothing_lost(self):
        stored = {record["id"]: record for record in self.steady.export()}
        wanted = {f"fixed{number}": number for number in range(FIXED_RECORDS)}
        wanted |= {"traveller": 1, **self.written["a"], **self.written["b"]}
        kept = {id: record["metadata"]["number"] for id, record in stored.items()}
        assert {id: number for id, number in kept.items() if number < CONTESTED} == wanted
        assert self.steady.stats()["records"] == len(stored)
        for record in stored.values():
            assert_whole(record)

    def write(self, prefix, source):
        mine = self.written[prefix]
        name = f"{prefix}{source.randrange(NAMES_PER_WRITER)}"
        number = source.randrange(FIXED_RECORDS, CONTESTED)
        if name in mine and source.random() < 0.3:
            self.steady.delete(name)
            assert self.steady.ids(where={"number": mine.pop(name)}) == []
            return
        record = record_of(number)
        self.steady.put("shared", record_of(number + CONTESTED))
        if source.random() < 0.3:
            self.steady.put(f".{name}", record)
            os.rename(self.steady / f"records/.{name}", self.steady / "records" / name)
        else:
            self.steady.put(name, record)
        mine[name] = number
        assert self.steady.get(name) == {"id": name, **record}
        assert self.steady.ids(embedding=record["embedding"], k=1, exact=True) == [name]

    def load(self, source):
        first = source.randrange(2 * CONTESTED, 3 * CONTESTED)
        self.steady.load(numbered("bulk", range(first, first + 100)))
        self.steady.ctl("delete " + json.dumps({"where": {"number": {"$gte": first + 50}}}))

    def read(self, source):
        with allowing(errno.ENOENT):
            # A new file is empty until its first version is written, as on any file system.
            if text := (self.steady / f"records/a{source.randrange(NAMES_PER_WRITER)}").read_text():
                assert_whole(json.loads(text))
        assert_whole(self.steady.get("shared"))
        assert_whole(self.steady.get(f"fixed{source.randrange(FIXED_RECORDS)}"))
        assert self.mount.stats()["records"] > FIXED_RECORDS

    def scan(self, source):
        names = self.steady.names() if source.random() < 0.7 else self.exported_ids()
        assert sum(name.startswith("fixed") for name in names) == FIXED_RECORDS
        with allowing(errno.ENOENT):
            self.steady.wal()
        self.steady.errors()

    def exported_ids(self):
        return [record["id"] for record in self.steady.export()]

    def query(self, source):
        filters = [{}, {"where": {"group": 3}}, {"where_document": {"$regex": r"^text \d*7 "}}]
        requests = [
            {"embedding": record_of(source.getrandbits(30))["embedding"], **source.choice(filters)}
            for _ in range(source.choice([1, 1, 1, 20]))
        ]
        for request, hits in zip(requests, self.steady.query_batch(requests), strict=True):
            assert len({hit["id"] for hit in hits}) == len(hits) == 10
            for hit in hits:
                assert_whole(hit)
                assert "where" not in request or hit["metadata"]["group"] == 3

    def ask_as_a_shell(self, source):
        number = source.randrange(3, FIXED_RECORDS)
        write_file(self.steady / "query", {"where": {"number": number}, "format": "ids"})
        assert (self.steady / "query").read_text() == f"fixed{number}\n"
        assert len((self.steady / f"similar/fixed{number}").read_text().splitlines()) == 10

    def edit_text(self, source):
        folder = self.texts / "documents/new"
        text = f"word{source.randrange(1 << 30)} " * source.choice([1, 500])
        folder.mkdir()
        write_file(folder / "note", text)
        os.setxattr(folder / "note", "user.seen", b"true")
        folder = folder.rename(self.texts / "documents/old")
        assert "old%2Fnote" in (self.texts / "search" / text.split()[0]).read_text()
        shutil.rmtree(folder)

    def move(self, source):
        here, there = self.mount / "t/d/abroad", self.mount / "t/elsewhere/moved"
        os.rename(self.steady / "records/traveller", here / "records/traveller")
        os.rename(here, there)
        assert Collection(there).ids(record_of(1)["embedding"]) == ["traveller", "native"]
        os.rename(there / "records/traveller", self.steady / "records/traveller")
        os.rename(there, here)

    def maintain(self, source):
        for command in ["vacuum", "purge", "reindex", "sync"]:
            source.choice([self.steady, self.mount]).ctl(command)
        self.steady.configure(hnsw={"ef_construction": source.randrange(20, 30)})

    def snapshot(self, source):
        (self.snapshots / "s").mkdir()
        try:
            self.check_snapshot(source)
        finally:
            (self.snapshots / "s").rmdir()

    def check_snapshot(self, source):
        frozen = Collection(self.snapshots / "s/t/d/steady")
        number = source.randrange(3, FIXED_RECORDS)
        vector = record_of(number)["embedding"]
        assert frozen.ids(embedding=vector, k=1, exact=True) == [f"fixed{number}"]

    def read_snapshot(self, source):
        with allowing(*GONE):
            self.check_snapshot(source)
        time.sleep(0.005)

    def make_and_remove(self, source):
        self.doomed.path.mkdir()
        self.doomed.load(numbered("r", range(50)))
        while self.doomed.path.exists():
            self.doomed.ctl('delete {"where":{"number":{"$gte":0}}}')
            with allowing(errno.ENOTEMPTY):
                self.doomed.path.rmdir()

    def write_doomed(self, source):
        with allowing(*GONE):
            self.doomed.put("late", record_of(source.randrange(1000)))
            self.doomed.load(numbered("later", range(3)))
        time.sleep(0.05)

    def query_doomed(self, source):
        with allowing(*GONE):
            hits = self.doomed.query(embedding=[0] * DIMENSION, where={"group": {"$lt": 5}})
            for record in hits + self.doomed.export():
                assert_whole(record)
            self.doomed.stats()
        time.sleep(0.002)
