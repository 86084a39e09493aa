"""Deleted means gone: no byte of a dead version stays in any file of the store."""

import os
import shutil
import time

import pytest

from harness import wait_until
from harness.background import repeating
from harness.janitor import LONGEST_SLEEP_SECONDS
from harness.server import ANY_PORT
from harness.usage import contents_under
from harness.vectors import wait_for_index
from harness.workload import HttpWorkload, Workload, assert_erased, leaks


def unlink(work):
    work.delete("b")


def overwrite(work):
    work.write("b")


def overwrite_by_import(work):
    work.load(["b"])


def rename_over(work):
    work.rename("a", "b")


def delete_by_filter(work):
    work.collection.ctl(f'delete {{"where":{{"version":{work.state.pop("b")}}}}}')


@pytest.mark.parametrize(
    "remove", [unlink, overwrite, overwrite_by_import, rename_over, delete_by_filter]
)
def test_one_of_three_records(mount, collection, seed, one_second, remove):
    work = Workload(collection, seed)
    for id in "abc":
        work.write(id)
    wait_for_index(collection)
    mount.remount()
    assert collection.ids(where={"version": {"$gt": 0}}) == ["a", "b", "c"]
    assert_erased(mount.store, set(), work.live)
    remove(work)
    assert len(work.dead) == 1
    with one_second(mount):
        assert_erased(mount.store, work.dead, work.live)


def test_every_pass_of_the_janitor_erases(mount, collection, seed, one_second):
    """Nothing is left for a later pass, whether the store was busy or quiet before."""
    work = Workload(collection, seed)
    work.write("a")
    for quiet_passes in (0, 0, 1, 2):
        for _ in range(quiet_passes):
            with one_second(mount):
                pass
        work.write("a")
        with one_second(mount):
            assert_erased(mount.store, work.dead, work.live)


def test_the_janitor_waits_nowhere_but_in_its_sleep(mount, collection, one_second):
    """Load can only make a sleep and a pass take longer, so the quickest of many tries counts."""

    def sleep_and_pass_take_half_a_second():
        with mount.janitor.after_one_pass():
            started = time.monotonic()
            collection.put("a", [started])
        with mount.janitor.after_one_pass():
            return time.monotonic() - started <= LONGEST_SLEEP_SECONDS

    wait_until(sleep_and_pass_take_half_a_second, "a prompt pass")


def test_sync_returns_only_once_it_is_erased(mount, collection, seed):
    work = Workload(collection, seed, ids=10)
    for _ in range(20):
        for _ in range(5):
            work.step()
        collection.ctl("sync")
        assert_erased(mount.store, work.dead, work.live)


@pytest.mark.parametrize("largest", [100, 100_000], ids=["small-documents", "all-sizes"])
@pytest.mark.large
def test_after_churn(mount, collection, seed, size, one_second, largest):
    """Small documents share pages, where SQLite leaves copies as it moves them about."""
    work = Workload(collection, seed, ids=size(1000, 5000), largest=largest)
    for _ in range(size(4000, 100_000)):
        work.step()
    with one_second(mount):
        assert_erased(mount.store, work.dead, work.live)
    print(f"{work.operations} operations: 0 of {len(work.dead)} dead, {len(work.live)} live found")
    for id in list(work.state)[::2]:
        work.delete(id)
    collection.ctl("vacuum")
    with one_second(mount):
        assert_erased(mount.store, work.dead, work.live)
    work.verify()
    mount.unmount()
    assert_erased(mount.store, work.dead, work.live)
    mount.check()


@pytest.mark.parametrize("whole", ["collection", "database", "store"])
def test_after_churn_over_http_and_a_removal(make_mount, seed, size, one_second, whole):
    mount = make_mount(f"{ANY_PORT},allow_reset")
    work = HttpWorkload(mount, mount.collection("ten/dat/col"), seed, largest=10_000)
    for _ in range(size(400, 50_000)):
        work.step()
    with one_second(mount):
        assert_erased(mount.store, work.dead, work.live)
    work.verify()
    mount.remount()
    work.connect()
    method, path = {
        "collection": ("DELETE", "/tenants/ten/databases/dat/collections/col"),
        "database": ("DELETE", "/tenants/ten/databases/dat"),
        "store": ("POST", "/reset"),
    }[whole]
    work.remote.api.call(method, path)
    with one_second(mount):
        assert_erased(mount.store, work.dead | work.live, set())
        assert not any(b"id-0000" in data for data in contents_under(mount.store))
    mount.unmount()
    mount.check()


def test_beside_writes_queries_and_open_readers(mount, collection, seed, size, one_second):
    work = Workload(collection, seed, ids=50)
    busy = Workload(mount.collection("tenant/database/busy"), seed, first_version=1_000_000)
    work.load(work.ids)
    with (
        open(collection / "export", "rb", buffering=0) as export,
        open(collection / "records" / work.ids[0], "rb", buffering=0) as record,
        os.scandir(collection / "records") as listing,
        repeating(busy.step, lambda: collection.query([0] * 16), busy.collection.export),
    ):
        assert export.read(1) and record.read(1) and next(listing)
        for _ in range(size(4, 30)):
            before = busy.operations
            for _ in range(30):
                work.step()
            with one_second(mount):
                assert_erased(mount.store, work.dead, set())
            wait_until(lambda before=before: busy.operations > before, "the other writer")
    with one_second(mount):
        assert_erased(mount.store, work.dead | busy.dead, work.live | busy.live)


def test_at_the_start_after_a_crash(mount, collection, seed, size):
    work = Workload(collection, seed, ids=20)
    caught_in_time = 0
    for _ in range(size(5, 50)):
        for _ in range(30):
            work.step()
        mount.kill()
        caught_in_time += bool(leaks(mount.store, work.dead))
        mount.start()
        assert_erased(mount.store, work.dead, work.live)
    assert caught_in_time > 0


def test_after_removing_a_collection(mount, collection, seed, one_second):
    kept = Workload(mount.collection("kept/database/collection"), seed, first_version=1_000_000)
    work = Workload(collection, seed)
    for one in (work, kept):
        one.load(one.ids)
        wait_for_index(one.collection)
    collection.put(".scratch", "<t0000001>")
    collection.configure(metadata={"note": "<m0000001>"})
    folder = mount.store / collection.stats()["uuid"]
    mount.remount()
    assert folder.is_dir()
    shutil.rmtree(mount / "tenant")
    with one_second(mount):
        assert_erased(mount.store, work.live, kept.live)
    wait_until(lambda: not folder.exists(), "the index folder to go")


def test_an_id_goes_with_its_log_entries(mount, collection, seed):
    def ids_in_store():
        data = b"".join(contents_under(mount.store))
        return {id for id in work.ids if id.encode() in data}

    work = Workload(collection, seed, largest=100)
    for _ in range(1500):
        work.step()
    wait_for_index(collection)
    mount.remount()
    for id in list(work.state)[::2]:
        work.delete(id)
    assert ids_in_store() > set(work.state)
    collection.ctl("purge")
    assert ids_in_store() == set(work.state)


def test_a_snapshot_keeps_what_it_holds_until_it_is_removed(mount, collection, seed, one_second):
    work = Workload(collection, seed, ids=100)
    for _ in range(400):
        work.step()
    dead_before, held = work.dead, work.live
    os.mkdir(mount / ".snapshots/s")
    work.load(work.ids)
    with one_second(mount):
        assert_erased(mount.store, dead_before, held | work.live)
    os.rmdir(mount / ".snapshots/s")
    with one_second(mount):
        assert_erased(mount.store, work.dead, work.live)
