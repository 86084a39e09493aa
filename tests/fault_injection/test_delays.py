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
from harness.workload import DIMENSION, Workload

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
