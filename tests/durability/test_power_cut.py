"""What was promised to be on the disk survives a power cut, and nothing erased comes back."""

import contextlib
import os
import random
import time

import pytest

from harness.background import DAEMON_GONE, repeating
from harness.disks import LoopDisk
from harness.server import ANY_PORT
from harness.workload import HttpWorkload, Workload, assert_erased, leaks


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(LoopDisk(tmp_path, megabytes=128)) as disk:
        yield disk


def fsync(path):
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


@pytest.mark.parametrize("promise", ["fsync", "fsync-directory", "ctl", "option"])
def test_a_power_cut(disk, make_mount, seed, size, promise):
    mount = make_mount("sync" if promise == "option" else "", store=disk.path / "store")
    work = Workload(mount.collection(), seed, ids=100)
    choose = random.Random(seed)
    keep_promise = {
        "fsync": lambda: fsync(work.collection / "records/last"),
        "fsync-directory": lambda: fsync(work.collection / "records"),
        "ctl": lambda: work.collection.ctl("sync"),
        "option": lambda: None,
    }[promise]
    lost = 0
    for number in range(size(3, 12)):
        for _ in range(choose.randrange(1, 150)):
            work.step()
        work.write("last")
        keep_promise()
        work.promise()
        erased = work.dead if promise == "ctl" else set()
        for _ in range(choose.randrange(50) if number % 2 and promise != "option" else 0):
            work.step()
        mount.kill()
        disk.cut_power()
        assert not leaks(mount.store, erased)
        mount.start()
        lost += work.verify()
        assert_erased(mount.store, work.dead, work.live)
        mount.unmount()
        mount.check()
        mount.start()
    print(f"{work.operations} operations; {lost} changes lost, none of them promised")


def test_a_power_cut_a_second_later(disk, make_mount, seed, size, one_second):
    mount = make_mount(store=disk.path / "store")
    work = Workload(mount.collection(), seed, ids=100)
    choose = random.Random(seed)
    for number in range(size(4, 12)):
        for _ in range(choose.randrange(1, 150)):
            work.step()
        work.write("last")
        with one_second(mount):
            work.promise()
            erased = work.dead
            for _ in range(choose.randrange(50) if number % 2 else 0):
                work.step()
            mount.kill()
        disk.cut_power()
        assert not leaks(mount.store, erased)
        mount.start()
        work.verify()
        assert_erased(mount.store, work.dead, work.live)
        mount.unmount()
        mount.check()
        mount.start()


def test_a_power_cut_while_records_are_being_added(disk, make_mount, seed, size, one_second):
    """The -wal file is then written over, and has older frames after the latest."""
    mount = make_mount(store=disk.path / "store")
    work = Workload(mount.collection(), seed, largest=1000)

    def add():
        work.write(f"new-{work.next_version}")
        time.sleep(0.002)

    for _ in range(size(2, 12)):
        with repeating(add, ending=DAEMON_GONE):
            with one_second(mount):
                promised = set(work.state.copy())
            with one_second(mount):
                mount.kill()
        disk.cut_power()
        mount.start()
        work.verify()
        assert promised <= set(work.state)
    mount.unmount()
    mount.check()


@pytest.mark.parametrize("options", ["", "sync"])
def test_a_power_cut_with_an_http_writer(disk, make_mount, seed, size, one_second, options):
    mount = make_mount(f"{ANY_PORT},{options}", store=disk.path / "store")
    work = HttpWorkload(mount, mount.collection(), seed, ids=100)
    for _ in range(size(2, 12)):
        for _ in range(work.random.randrange(1, 100)):
            work.step()
        with contextlib.nullcontext() if options else one_second(mount):
            work.promise()
            mount.kill()
        disk.cut_power()
        mount.start()
        work.verify()
        assert_erased(mount.store, work.dead, work.live)


def test_a_power_cut_after_an_unmount_or_a_snapshot(disk, make_mount, seed):
    mount = make_mount(store=disk.path / "store")
    work = Workload(mount.collection(), seed, ids=50)
    work.load(work.ids)
    work.promise()
    mount.unmount()
    disk.cut_power()
    mount.start()
    work.verify()
    records = work.collection.export()
    os.mkdir(mount / ".snapshots/s")
    mount.kill()
    disk.cut_power()
    assert mount.start().collection(".snapshots/s/tenant/database/collection").export() == records
