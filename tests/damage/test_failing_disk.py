"""A read that the disk cannot deliver is EIO, the daemon lives, and a salvage goes on past it."""

import contextlib
import errno

import pytest

from harness import fails_with, vecfs
from harness.disks import LoopDisk
from harness.workload import DIMENSION, Workload


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(LoopDisk(tmp_path, megabytes=64)) as disk:
        yield disk


@pytest.fixture
def mount(disk, make_mount):
    return make_mount(store=disk.path / "store")


@pytest.fixture
def records(mount, collection, seed):
    work = Workload(collection, seed, largest=30_000)
    work.load(work.ids)
    return {record["id"]: record for record in collection.export()}


def fail_the_second_half(disk, store):
    database = store / "vecfs.sqlite3"
    disk.fail_from(database, database.stat().st_size // 2)


# Under a limit on its address space, the daemon reads the file instead of mapping it.
@pytest.mark.parametrize("access", ["mapped", "read"])
def test_reads_fail_and_the_daemon_lives(disk, mount, collection, records, access):
    if access == "read":
        mount.wrapper = ["prlimit", f"--as={1 << 60}"]
    mount.remount("ro")
    fail_the_second_half(disk, mount.store)
    for read in [collection.export, lambda: collection.query(embedding=[0] * DIMENSION, k=300)] * 2:
        with fails_with(errno.EIO):
            read()
    assert "disk failed" in "".join(collection.errors())
    readable = 0
    for id, record in records.items():
        try:
            assert collection.get(id) == record
            readable += 1
        except OSError as error:
            assert error.errno == errno.EIO
    assert 0 < readable < len(records)
    mount.stop()


def test_a_salvage_goes_on(disk, make_mount, mount, records):
    mount.unmount()
    fail_the_second_half(disk, mount.store)
    new = make_mount(start=False)
    said = vecfs("check", "--salvage", mount.store, new.store, status=1).stderr
    found = {record["id"]: record for record in new.start().collection().export()}
    assert len(records) / 4 < len(found) < len(records)
    assert all(records[id] == record for id, record in found.items())
    assert "damaged pages" in said
