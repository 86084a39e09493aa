"""On a full disk writes fail, reads and deletes work, and the mount recovers."""

import contextlib
import errno
import os

import pytest

from harness import fails_with
from harness.disks import SmallDisk
from harness.workload import Workload, assert_erased


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(SmallDisk(tmp_path, megabytes=128)) as disk:
        yield disk


@pytest.fixture
def mount(disk, make_mount):
    return make_mount(store=disk.path / "store")


@pytest.fixture
def work(collection, seed):
    work = Workload(collection, seed, ids=500)
    work.load(work.ids)
    work.promise()
    collection.ctl("sync")
    return work


def write_until_full(work, write):
    with fails_with(errno.ENOSPC):
        for number in range(100_000):
            write(f"extra{work.next_version}-{number}")
            work.promise()
    assert "ENOSPC" in work.collection.errors()[-1]
    work.verify()


@pytest.mark.parametrize("route", ["records", "import"])
@pytest.mark.parametrize("room", [0, 3 << 20], ids=["filled-by-another", "filled-by-vecfs"])
def test_writes_fail_and_deletes_make_room(disk, mount, work, one_second, room, route):
    disk.fill(leaving=room)
    write = work.write if route == "records" else lambda id: work.load([id, id + "b", id + "c"])
    write_until_full(work, write)
    for id in list(work.state)[10:]:
        work.delete(id)
    work.promise()
    work.verify()
    with one_second(mount):
        assert_erased(mount.store, work.dead, work.live)
    disk.make_room()
    work.load(work.ids)
    work.promise()
    mount.unmount()
    mount.check()
    mount.start()
    work.verify()


def test_a_disk_can_fill_again_and_again(disk, work):
    for _ in range(4):
        disk.fill()
        write_until_full(work, work.write)
        for id in list(work.state)[:20]:
            work.delete(id)
        disk.make_room()
        work.write("room")
        work.collection.ctl("sync")


@pytest.mark.parametrize("ending", ["unmount", "kill"])
def test_a_store_on_a_full_disk_mounts_again(disk, mount, work, ending):
    disk.fill()
    write_until_full(work, work.write)
    getattr(mount, ending)()
    mount.start()
    work.verify()
    work.delete(work.ids[0])
    work.promise()
    work.verify()


def large_record(megabytes):
    return {"embedding": [1], "document": "x" * (megabytes << 20)}


def test_a_record_that_did_not_fit_keeps_no_other_out(disk, collection):
    disk.fill(leaving=12 << 20)
    with fails_with(errno.ENOSPC):
        collection.put("large", large_record(8))
    collection.put("small", [1])
    assert collection.names() == ["small"]


@pytest.mark.parametrize("name", ["record", ".scratch"])
def test_a_large_file_from_an_earlier_mount_can_be_removed(disk, mount, collection, name):
    collection.put(name, large_record(4))
    mount.remount()
    disk.fill()
    collection.delete(name)
    assert collection.names() == []


def test_a_delete_by_filter_works(disk, work):
    disk.fill()
    write_until_full(work, work.write)
    work.collection.ctl('delete {"where":{"version":{"$gt":10}}}')
    assert work.collection.names() == work.ids[:10]


@pytest.mark.large
def test_vacuum_needs_no_second_copy(disk, mount, collection):
    collection.load(
        {"id": n, "embedding": [n], "document": "x" * 5000, "metadata": {"gone": n % 4 == 0}}
        for n in range(12_000)
    )
    collection.ctl("sync")
    disk.fill(leaving=4 << 20)
    before = (mount.store / "vecfs.sqlite3").stat().st_size
    collection.ctl('delete {"where":{"gone":true}}')
    disk.fill(leaving=4 << 20)
    collection.ctl("vacuum")
    assert (mount.store / "vecfs.sqlite3").stat().st_size < before * 0.8
    assert len(collection.export()) == 9000


def test_a_snapshot_that_does_not_fit_leaves_nothing(disk, mount, work):
    disk.fill(leaving=1 << 20)
    with fails_with(errno.ENOSPC):
        os.mkdir(mount / ".snapshots/s")
    assert os.listdir(mount / ".snapshots") == list(mount.store.glob("snapshots/*")) == []
    work.write("small-enough")
    work.promise()
    work.verify()
