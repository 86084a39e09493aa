"""Index files are a cache: whatever happens to them, the answers stay right."""

import shutil
import time
import uuid

import pytest

from harness import vecfs
from harness.background import repeating
from harness.usage import NO_QUARANTINE, anonymous_bytes
from harness.vectors import (
    GRAPH_RECORDS,
    load_vectors,
    named,
    not_finding_themselves,
    random_vectors,
    recall,
    wait_for_index,
)
from harness.workload import Workload

pytestmark = pytest.mark.large


@pytest.fixture
def work(mount, collection, seed):
    """A collection with a graph, saved."""
    work = Workload(collection, seed, ids=GRAPH_RECORDS, largest=10)
    work.load(work.ids)
    work.promise()
    wait_for_index(collection)
    mount.remount()
    return work


@pytest.fixture
def index_file(mount, work):
    return mount.store / work.collection.stats()["uuid"] / "index"


def change(work, steps=300):
    for _ in range(steps):
        work.step()
    work.promise()


def rebuilds(work):
    """Checks every record before the graph is ready, and after."""
    work.verify()
    count = wait_for_index(work.collection)["index_rebuilds"]
    work.verify()
    return count


def flip(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x80]) + data[offset + 1 :]


DAMAGE = {
    "first-byte": lambda data: flip(data, 0),
    "header": lambda data: flip(data, 23),
    "middle": lambda data: flip(data, len(data) // 2),
    "last-byte": lambda data: flip(data, len(data) - 1),
    "huge-counts": lambda data: data[:8] + b"\xff\xff\xff\x7f" * 30 + data[128:],
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "extended": lambda data: data + b"more",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_noticed_and_rebuilt(mount, work, index_file, damage):
    mount.unmount()
    index_file.write_bytes(DAMAGE[damage](index_file.read_bytes()))
    mount.start()
    assert rebuilds(work) == 1
    mount.unmount()
    mount.check()


def test_a_huge_file_is_not_read_into_memory(mount, work, index_file):
    mount.unmount()
    with open(index_file, "r+b") as file:
        file.truncate(256 << 20)
    mount.env = NO_QUARANTINE
    mount.start()
    usage = []
    with repeating(lambda: (usage.append(anonymous_bytes(mount.pid)), time.sleep(0.002))):
        wait_for_index(work.collection)
    assert max(usage) < 128 << 20
    assert rebuilds(work) == 1


@pytest.mark.parametrize("purge", [False, True], ids=["log-reaches-back", "log-purged"])
def test_an_old_file_is_brought_up_to_date(mount, work, index_file, purge):
    old = index_file.read_bytes()
    change(work)
    wait_for_index(work.collection)
    if purge:
        work.collection.ctl("purge")
    mount.unmount()
    index_file.write_bytes(old)
    mount.start()
    assert rebuilds(work) == 0


def test_a_file_that_is_newer_than_the_database(mount, work):
    """As when only vecfs.sqlite3 is restored, and new writes then reuse its numbers."""
    database = mount.store / "vecfs.sqlite3"
    mount.unmount()
    old, state = database.read_bytes(), dict(work.state)
    mount.start()
    change(work)
    wait_for_index(work.collection)
    mount.unmount()
    database.write_bytes(old)
    work.state, work.promised = state, dict(state)
    mount.start()
    change(work, 600)
    rebuilds(work)


def test_a_newer_file_is_not_used_once_the_log_has_caught_up_with_it(mount, collection, rng):
    """One import takes the log past the file before anything has loaded it."""
    database = mount.store / "vecfs.sqlite3"
    load_vectors(collection, named(random_vectors(rng, GRAPH_RECORDS, 32)))
    mount.unmount()
    old = database.read_bytes()
    mount.start()
    load_vectors(collection, named(random_vectors(rng, 200, 32), "lost"))
    mount.unmount()
    database.write_bytes(old)
    mount.start()
    vectors = named(random_vectors(rng, 200, 32), "new")
    load_vectors(collection, vectors)
    stats = wait_for_index(collection)
    assert not_finding_themselves(collection, vectors) == []
    assert stats["index_rebuilds"] == 1


def test_the_file_of_another_collection(mount, work, index_file, seed):
    other = Workload(mount.collection("t/d/other"), seed, 1_000_000, GRAPH_RECORDS, largest=10)
    other.load(other.ids)
    other_file = mount.store / wait_for_index(other.collection)["uuid"] / "index"
    mount.unmount()
    shutil.copy(other_file, index_file)
    mount.start()
    assert rebuilds(work) == 1


def test_a_crash_is_caught_up_without_a_rebuild(mount, work):
    for steps in [10, 2000]:
        change(work, steps)
        mount.kill()
        mount.start()
        assert rebuilds(work) == 0


def test_the_database_alone_is_the_whole_store(make_mount, mount, work):
    change(work)
    work.collection.ctl("purge")
    mount.unmount()
    copy = make_mount(start=False)
    copy.store.mkdir()
    shutil.copy(mount.store / "vecfs.sqlite3", copy.store)
    vecfs("check", copy.store)
    work.collection = copy.start().collection()
    assert rebuilds(work) == 1


def test_answers_are_exact_while_the_graph_is_rebuilt(mount, rng):
    """The finished graph is too poor to give them."""
    collection = mount.collection(hnsw={"max_neighbors": 2, "ef_construction": 400})
    vectors = named(random_vectors(rng, 3 * GRAPH_RECORDS, 64))
    load_vectors(collection, vectors)
    folder = mount.store / wait_for_index(collection)["uuid"]
    mount.unmount()
    shutil.rmtree(folder)
    mount.start()
    during = 0
    for query in random_vectors(rng, 10, 64):
        hits = collection.query(embedding=query, ef=10)
        if collection.stats()["index_state"] != "ready":
            during += 1
            assert recall(hits, vectors, query, 10) == 1
    assert during > 0


def test_orphans_are_swept_at_the_start(mount, index_file):
    mount.unmount()
    orphan = mount.store / str(uuid.UUID(int=1, version=4))
    shutil.copytree(index_file.parent, orphan)
    mount.start()
    assert not orphan.exists() and index_file.exists()


def test_the_sweep_spares_the_folder_of_every_collection(mount):
    for number in range(20):
        mount.collection(f"t/d/{number}").put("a", [1])
    mount.remount()
    assert len(list(mount.store.glob("*/index"))) == 20


@pytest.mark.parametrize("ending", ["unmount", "kill"])
def test_counts_around_any_threshold(mount, rng, size, ending):
    """Batch sizes and switch-overs in the store and the index are round numbers like these."""
    rounds = size(
        [1, 64, 256, 512, 1000, 1024, 2048],
        [100, 500, 1000, 2000, 10_000, *(2**n for n in range(15))],
    )
    contents = {}
    for count in {number + step for number in rounds for step in (-1, 0, 1)} - {0}:
        collection = mount.collection(f"t/d/{count}")
        contents[collection] = named(random_vectors(rng, count, 4))
        load_vectors(collection, contents[collection])
    getattr(mount, ending)()
    mount.start()
    for collection, vectors in contents.items():
        assert collection.names() == list(vectors)
        assert not_finding_themselves(collection, vectors) == []
