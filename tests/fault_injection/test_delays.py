"""However a thread is delayed inside SQLite, the store stays sound and no write is lost."""

import contextlib
import ctypes
import mmap
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import VECFS, Collection, wait_until
from harness.background import repeating
from harness.usage import contents_under
from harness.workload import DIMENSION, Workload, assert_erased

pytestmark = pytest.mark.slow

BUILT = Path(os.environ.get("VECFS_PRELOADS", VECFS.parents[1] / "tests/fault_injection"))


class Plan(ctypes.Structure):
    """The struct of delays.c."""

    names = ["random", "one_in", "longest", "delays", "hold", "held", "fail_restart"]
    _fields_ = [(name, ctypes.c_uint64) for name in names]


@pytest.fixture
def plan(tmp_path, seed):
    (tmp_path / "plan").write_bytes(bytes(Plan(random=seed)))
    with open(tmp_path / "plan", "r+b") as file:
        return Plan.from_buffer(mmap.mmap(file.fileno(), 0))


@pytest.fixture
def mount(make_mount, plan, tmp_path):
    env = {
        "LD_PRELOAD": BUILT / "preload_delays.so",
        "VECFS_DELAY_PLAN": tmp_path / "plan",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    yield make_mount(env=env)
    plan.hold = plan.fail_restart = plan.one_in = 0


def assert_whole(mount, works):
    mount.unmount()
    mount.check()
    mount.start()
    for work in works:
        work.promise()
        work.verify()


def sync_if_it_can(mount):
    with contextlib.suppress(OSError):
        mount.ctl("sync")


@pytest.mark.parametrize("truncation", ["works", "fails"])
def test_a_write_while_a_checkpoint_is_stopped(mount, plan, seed, size, truncation):
    """SQLite up to 3.51.2 loses pages if the write restarts the -wal file under the checkpoint."""
    work = Workload(mount.collection(), seed, largest=3000)
    choose, stops = random.Random(seed), 0
    work.load(work.ids)
    with ThreadPoolExecutor(1) as pool:
        try:
            while stops < size(60, 3000):
                for _ in range(choose.choice([0, 20])):
                    work.step()
                plan.fail_restart = truncation == "fails" and choose.random() < 0.5
                plan.hold = 1
                syncing = pool.submit(sync_if_it_can, mount)
                while not syncing.done():
                    if not plan.held:
                        time.sleep(0.0005)
                        continue
                    stops += 1
                    writes = choose.random() < 0.5
                    if writes:
                        work.step()
                    plan.held = 0
                    for _ in range(5 * writes):
                        work.step()
                plan.hold = 0
        finally:
            plan.hold = plan.fail_restart = 0
    assert_whole(mount, [work])


@contextlib.contextmanager
def adding_during_every_checkpoint(mount, plan, seed):
    """Some checkpoints are overtaken by so much that another follows beside the writer."""
    other = Workload(mount.collection("t/d/other"), seed, first_version=1_000_000, largest=100)

    def add():
        was_held = plan.held
        for _ in range(other.random.choice([1, 30]) if was_held else 1):
            other.write(f"new-{other.next_version}")
        if was_held:
            plan.held = 0
        else:
            time.sleep(0.03)

    other.write("first")
    plan.hold = 1
    with repeating(add):
        try:
            yield other
        finally:
            plan.hold = 0


def wal_size(mount):
    return (mount.store / "vecfs.sqlite3-wal").stat().st_size


def add_until_the_wal_is_kept(mount, work, one_second):
    def is_kept():
        with one_second(mount):
            work.load([f"new-{work.next_version + number}" for number in range(200)])
            grown = wal_size(mount)
        with one_second(mount):
            return wal_size(mount) >= grown

    wait_until(is_kept, "a pass that keeps the -wal file")


def test_the_wal_keeps_its_size_only_while_records_are_being_added(mount, plan, seed, one_second):
    work = Workload(mount.collection(), seed)
    with adding_during_every_checkpoint(mount, plan, seed) as other:
        add_until_the_wal_is_kept(mount, work, one_second)
    with one_second(mount):
        assert wal_size(mount) == 0
    assert_whole(mount, [work, other])


def test_a_kill_loses_nothing_of_a_wal_that_is_being_written_over(mount, plan, seed, one_second):
    work = Workload(mount.collection(), seed)
    with contextlib.ExitStack() as until_killed:
        with adding_during_every_checkpoint(mount, plan, seed) as other:
            add_until_the_wal_is_kept(mount, work, one_second)
            until_killed.enter_context(one_second(mount))
        work.write("last")
        mount.kill()
    mount.start()
    assert_whole(mount, [work, other])


@pytest.mark.parametrize("change", ["write", "delete"])
def test_a_kept_wal_is_erased_by_the_pass_after_a_change(mount, plan, seed, one_second, change):
    work = Workload(mount.collection(), seed)
    with adding_during_every_checkpoint(mount, plan, seed):
        add_until_the_wal_is_kept(mount, work, one_second)
        with one_second(mount):
            work.load([f"last-{number}" for number in range(200)])
            getattr(work, change)("last-199")
        with one_second(mount):
            assert_erased(mount.store, work.dead, set())


def test_an_id_that_adds_push_out_of_the_log_is_erased(mount, plan, seed, one_second):
    collection = mount.collection()
    collection.configure(wal={"keep_entries": 250})
    work = Workload(collection, seed)
    work.write("forgotten")
    work.delete("forgotten")
    with adding_during_every_checkpoint(mount, plan, seed):
        with one_second(mount):
            work.load(work.ids[:200])
            for id in work.ids[200:260]:
                work.write(id)
        with one_second(mount):
            assert not any(b"forgotten" in data for data in contents_under(mount.store))


def test_random_delays_beside_every_kind_of_work(mount, plan, seed, size):
    works = [
        Workload(mount.collection(f"t/d/c{n}"), seed + n, 1 + n * 3_000_000, ids=60, largest=20_000)
        for n in range(2)
    ]
    choose, snapshot, rounds = random.Random(seed), mount / ".snapshots/s", {"made": 0, "packed": 0}
    for work in works:
        work.load(work.ids)

    def write(work):
        work.step()
        time.sleep(choose.choice([0, 0, 0.003, 0.05]))

    def read():
        collection = choose.choice(works).collection
        assert collection.query(embedding=[0] * DIMENSION, where={"version": {"$gt": 0}})
        assert collection.export()
        time.sleep(0.02)

    def copy():
        snapshot.mkdir()
        frozen = Collection(snapshot / "t/d/c0")
        assert len(frozen.export()) == frozen.stats()["records"]
        snapshot.rmdir()
        rounds["made"] += 1
        time.sleep(0.2)

    def pack():
        mount.ctl("vacuum")
        rounds["packed"] += 1
        time.sleep(0.3)

    def sync():
        mount.ctl("sync")
        time.sleep(choose.choice([0, 0.05]))

    plan.longest, plan.one_in = 20_000, 200
    with repeating(lambda: write(works[0]), lambda: write(works[1]), read, copy, pack, sync):
        time.sleep(size(5, 600))
        wait_until(lambda: min(rounds.values()) > 0, "a snapshot and a vacuum")
    print(f"{plan.delays} delays, {sum(work.operations for work in works)} writes, {rounds}")
    assert plan.delays > 100
    plan.one_in = 0
    assert_whole(mount, works)
