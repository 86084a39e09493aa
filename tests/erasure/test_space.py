"""Logs stay bounded, and space comes back."""

import os
import shutil

import pytest

from harness import wait_until
from harness.background import repeating
from harness.usage import (
    NO_QUARANTINE,
    ONE_ARENA,
    anonymous_bytes,
    contents_under,
    count_unpooled,
    disk_bytes,
    is_sanitized,
)
from harness.vectors import load_vectors, named, packed, random_vectors, wait_for_index
from harness.workload import Workload, content

pytestmark = pytest.mark.large


def test_every_log_keeps_to_its_own_bound(mount, seed, size):
    bounds = [0, 1, 2, 5, 10, 20, 50, 64, 100, 200]
    busy = [mount.collection(f"t/d/busy{n}", wal={"keep_entries": n}) for n in bounds]
    idle, never = mount.collection("t/d/idle"), mount.collection("t/d/never")
    idle.put("a", [1])
    works = [Workload(collection, seed, largest=100) for collection in busy]
    for _ in range(size(250, 10_000)):
        for work in works:
            work.step()
    for bound, work in zip(bounds, works, strict=True):
        last = work.collection.stats()["wal_last"]
        assert [e["seq"] for e in work.collection.wal()] == list(range(last - bound + 1, last + 1))
        work.verify()
    assert (len(idle.wal()), len(never.wal())) == (1, 0)
    assert mount.stats()["wal_entries"] == sum(bounds) + 1


@pytest.mark.parametrize("remount", [False, True], ids=["in-use", "untouched-since-the-mount"])
def test_a_quiet_log_is_trimmed_by_age(mount, remount):
    brief = mount.collection("t/d/brief", wal={"keep_seconds": 2})
    lasting = mount.collection("t/d/lasting")
    lasting.put("a", [1])
    brief.put("id-that-expires", [1])
    brief.delete("id-that-expires")
    if remount:
        mount.remount()

    def forgotten():
        return not any(b"id-that-expires" in data for data in contents_under(mount.store))

    wait_until(forgotten, "the entries to leave the store's files")
    assert (len(brief.wal()), len(lasting.wal())) == (0, 1)


@pytest.mark.parametrize("shape", ["vectors", "documents"])
def test_vacuum_comes_close_to_a_fresh_store(make_mount, rng, size, shape):
    def record(number):
        if shape == "documents":
            return content(number, largest=10_000)
        return {"embedding": packed(vectors[number]), "document": "x" * (number % 300)}

    def closed_size(mount):
        wait_for_index(mount.collection())
        mount.collection().ctl("purge")
        mount.unmount()
        return disk_bytes(mount.store)

    count = size(10_000, 100_000)
    vectors = random_vectors(rng, count, 384)
    kept = set(rng.choice(count, count // 10, replace=False).tolist())
    used, fresh = make_mount(), make_mount()
    for mount, numbers in [(used, range(count)), (fresh, sorted(kept))]:
        collection = mount.collection(hnsw={"ef_construction": 16})
        collection.load({"id": n, **record(n), "metadata": {"kept": n in kept}} for n in numbers)
    used.collection().ctl('delete {"where":{"kept":false}}')
    used.collection().ctl("vacuum")
    assert used.collection().export() == fresh.collection().export()
    ratio = closed_size(used) / closed_size(fresh)
    print(f"{count} records, 90% deleted: {ratio:.3f} times a fresh store")
    assert ratio <= 1.15
    used.check()


def test_vacuum_works_beside_writes_and_queries(mount, collection, seed, size):
    work = Workload(collection, seed, ids=1000, largest=10_000)
    work.load(work.ids)

    def query():
        assert len(collection.query([0] * 16)) == 10

    with repeating(work.step, query):
        for _ in range(size(5, 100)):
            collection.ctl("vacuum")
    work.promise()
    work.verify()
    mount.unmount()
    mount.check()


def test_space_is_handed_back_unasked(mount, collection):
    collection.load({"id": n, "embedding": [n], "document": "x" * 100_000} for n in range(600))
    collection.ctl("sync")
    full = disk_bytes(mount.store)
    for name in collection.names()[20:]:
        collection.delete(name)
    wait_until(lambda: disk_bytes(mount.store) < full / 2, "the store to shrink")


def test_collections_that_come_and_go_leave_nothing(make_mount, rng, size):
    def cycle(count):
        for number in range(count):
            collection = mount.collection(f"t/d/c{number}")
            load_vectors(collection, vectors)
            assert collection.ids(embedding=vectors["r000003"], where={}, k=1) == ["r000003"]
            shutil.rmtree(collection)
        mount.ctl("vacuum")
        mount.ctl("sync")

    def usage():
        return count_unpooled(mount.pid), disk_bytes(mount.store), anonymous_bytes(mount.pid)

    mount = make_mount(env=size(ONE_ARENA, NO_QUARANTINE))
    vectors = named(random_vectors(rng, 30, 4096))
    cycle(10)
    files, disk, memory = usage()
    cycle(size(60, 200))
    print(f"descriptors, disk and memory: {files, disk, memory} before, {usage()} after")
    wait_until(lambda: count_unpooled(mount.pid) <= files, "descriptors to be closed")
    assert disk_bytes(mount.store) <= disk
    # A sanitizer's allocator keeps what is freed, thread by thread; it looks for leaks at the exit.
    if not is_sanitized():
        assert anonymous_bytes(mount.pid) <= memory * 1.1 + (4 << 20)
    assert mount.stats()["index_bytes"] == 0
    assert not [name for name in os.listdir(mount.store) if len(name) == 36]
