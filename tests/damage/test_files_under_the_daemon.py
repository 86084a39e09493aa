"""What another program, or the disk, does to a mounted store is an error, and never a crash."""

import contextlib
import errno
import os
import shutil
import sqlite3

import pytest

from harness import fails_with, vecfs, wait_until
from harness.vectors import wait_for_index
from harness.workload import DIMENSION, Workload


def remove(store):
    (store / "vecfs.sqlite3").unlink()


def replace(store):
    shutil.copy(store / "vecfs.sqlite3", store.parent / "copy")
    (store.parent / "copy").rename(store / "vecfs.sqlite3")


def move_away(store):
    (store / "vecfs.sqlite3").rename(store.parent / "elsewhere")


def remove_the_folder(store):
    shutil.rmtree(store)


@pytest.fixture
def work(mount, collection, seed):
    work = Workload(collection, seed, largest=3000)
    work.load(work.ids)
    work.promise()
    wait_for_index(collection)
    mount.ctl("sync")
    return work


def assert_nothing_is_saved(mount, collection, word):
    with fails_with(errno.EIO):
        collection.put("new", [0] * DIMENSION)
    with fails_with(errno.EIO):
        mount.ctl("sync")
    assert word in mount.errors()[-1]
    assert word in vecfs("unmount", mount.path, status=1).stderr
    mount.reap(1)


@pytest.mark.parametrize("harm", [remove, replace, move_away, remove_the_folder])
def test_the_database_loses_its_name(mount, collection, work, harm):
    harm(mount.store)
    word = "replaced" if harm is replace else "removed"
    wait_until(lambda: word in "".join(mount.errors()), "a report that nobody asked for")
    work.verify()
    assert_nothing_is_saved(mount, collection, word)
    if harm is replace:
        mount.check()
        mount.start()
        work.verify()


def test_writes_go_on_once_the_database_is_back(mount, collection, work):
    move_away(mount.store)
    with fails_with(errno.EIO):
        collection.delete(work.ids[0])
    (mount.store.parent / "elsewhere").rename(mount.store / "vecfs.sqlite3")
    work.write(work.ids[0])
    work.promise()
    mount.remount()
    work.verify()


def test_the_wal_file_is_removed(mount, collection, work):
    work.write(work.ids[0])
    work.promise()
    (mount.store / "vecfs.sqlite3-wal").unlink()
    assert_nothing_is_saved(mount, collection, "-wal was removed")
    mount.start()
    work.verify()


@pytest.mark.parametrize("kept", [0, 8192 * 12, 8192 * 20 + 1000])
@pytest.mark.parametrize("first", ["search", "export", "load"])
def test_the_database_is_cut_short(mount, collection, work, kept, first):
    if first == "load":
        mount.remount()
        collection.stats()
    else:
        work.verify()
    os.truncate(mount.store / "vecfs.sqlite3", kept)
    reads = [lambda: collection.query(embedding=[0] * DIMENSION, k=300), collection.export]
    for read in reads[:: -1 if first == "export" else 1] * 2:
        with fails_with(errno.EIO):
            read()
    assert mount.daemon.poll() is None
    with fails_with(errno.EIO):
        collection.put("new", [0] * DIMENSION)
    assert "cut short" in vecfs("unmount", mount.path, status=1).stderr
    mount.reap(1)


def test_other_programs_stay_locked_out(mount, collection, work):
    """Closing any descriptor of the database would drop the daemon's lock, with no sign."""
    (mount / ".snapshots/s").mkdir()
    assert (
        mount / ".snapshots/s" / collection.path.relative_to(mount.path) / "export"
    ).read_bytes()
    mount.ctl("vacuum")
    work.verify()
    (mount / ".snapshots/s").rmdir()
    with (
        contextlib.closing(sqlite3.connect(mount.store / "vecfs.sqlite3", timeout=0)) as database,
        pytest.raises(sqlite3.OperationalError, match="locked"),
    ):
        database.execute("DELETE FROM records")
