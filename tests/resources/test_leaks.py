"""Work that leaves the store as it was leaves the daemon's heap as it was.

LeakSanitizer finds only what is unreachable when the daemon exits. This also finds what piles up in
a table, and is freed with it.
"""

import ctypes
import errno
import itertools
import os
import shutil
import statistics

import pytest

from harness import fails_with
from harness.collection import write_file
from harness.preload import preloading, shared_struct
from harness.vectors import load_vectors, named, random_vectors, wait_for_index

DIMENSION = 16


class Heap(ctypes.Structure):
    """The struct of count_heap.c."""

    _fields_ = [("blocks", ctypes.c_int64), ("bytes", ctypes.c_int64)]


def assert_gone(collection, name):
    """The daemon keeps an inode until the kernel forgets it, which a failed lookup brings about."""
    assert not any((collection / view / name).exists() for view in ("records", "documents"))


def write_and_delete_records(mount, collection, name):
    collection.put(name, {"embedding": [1] * DIMENSION, "metadata": {"name": name}})
    collection.put(name, {"embedding": [2] * DIMENSION, "document": name})
    os.setxattr(collection / "documents" / name, "user.n", b"1")
    os.rename(collection / "records" / name, collection / "records" / f"{name}-moved")
    assert collection.get(f"{name}-moved")["document"] == name
    collection.delete(f"{name}-moved")
    assert_gone(collection, name)


def import_and_delete_by_filter(mount, collection, name):
    record = {"embedding": [1] * DIMENSION, "metadata": {"passing": name}}
    collection.load({"id": f"{name}-{number}", **record} for number in range(20))
    assert len(collection.ids(where={"passing": name})) == 20
    collection.ctl(f'delete {{"where":{{"passing":"{name}"}}}}')


def write_and_delete_documents(mount, collection, name):
    folder = collection / "documents" / name
    folder.mkdir()
    (folder / ".draft").write_text(f"some words about {name}")
    os.rename(folder / ".draft", folder / "text")
    assert name in (folder / "text").read_text()
    shutil.rmtree(folder)


def search_and_read(mount, collection, name):
    assert collection.query(text=name, where={"kept": True}, where_document={"$regex": "w.rds"})
    write_file(collection / "query", {"like": "r000001", "format": "ids"})
    assert (collection / "query").read_text()
    assert (collection / "similar/r000001").read_text()
    assert collection.names() and collection.export() and collection.wal() and mount.stats()


def make_mistakes(mount, collection, name):
    with fails_with(errno.EINVAL):
        collection.put(name, '{"embedding":[1,}')
    assert_gone(collection, name)
    with fails_with(errno.EINVAL):
        collection.query(where={"n": {"$unknown": 1}})
    with fails_with(errno.EINVAL):
        collection.ctl("unknown")
    with fails_with(errno.ENOENT):
        collection.get(f"absent-{name}")


def make_and_remove_collections(mount, collection, name):
    passing = mount.collection(f"{name}/d/c", metadata={"name": name})
    passing.put("a", [1, 2])
    assert passing.ids([1, 2]) == ["a"]
    shutil.rmtree(mount / name)


def make_and_remove_snapshots(mount, collection, name):
    os.mkdir(mount / ".snapshots" / name)
    assert mount.collection(f".snapshots/{name}/tenant/database/collection").ids([1] * DIMENSION)
    os.rmdir(mount / ".snapshots" / name)


@pytest.mark.parametrize(
    "work",
    [
        write_and_delete_records,
        import_and_delete_by_filter,
        write_and_delete_documents,
        search_and_read,
        make_mistakes,
        make_and_remove_collections,
        make_and_remove_snapshots,
    ],
)
def test_the_heap_does_not_grow(make_mount, endpoint, tmp_path, rng, size, work):
    """A leak adds to the heap every time. A pool or a cache that fills adds only now and then."""
    heap = shared_struct(Heap, tmp_path / "heap")
    env = preloading("count_heap", {"VECFS_HEAP_COUNTS": tmp_path / "heap"})
    mount = make_mount(endpoint.mount_options(tmp_path, check_vectors=False), env)
    collection = mount.collection(wal={"keep_entries": 5})
    collection.put("text", {"document": "words"})
    vectors = named(random_vectors(rng, 50, DIMENSION))
    load_vectors(collection, vectors, document="words", metadata={"kept": True})
    samples = []
    for number in range(size(60, 2000)):
        work(mount, collection, f"n{number:05}")
        wait_for_index(collection)
        mount.ctl("sync")
        samples.append((heap.blocks, heap.bytes))
    for unit, levels in zip(("blocks", "bytes"), zip(*samples, strict=True), strict=True):
        growth = [after - before for before, after in itertools.pairwise(levels)]
        assert levels[0] > 0 and statistics.median(growth) <= 0, f"{unit} added: {growth}"
