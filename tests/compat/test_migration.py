"""The first writable mount moves a store to format 2: in sight, all or nothing, and unnoticed."""

import contextlib
import errno
import shutil
import signal
import sqlite3
import subprocess

import pytest

from harness import VECFS, Collection, require, vecfs, vecfs_on_terminal
from harness.disks import LoopDisk, SmallDisk
from harness.faults import preload
from harness.usage import files_under, peak_bytes

from . import format1 as f
from .compare import in_id_order

DATABASE = "vecfs.sqlite3"
RECORD_COUNT = sum(map(len, f.RECORDS.values()))


def format_of(store):
    with open(store / DATABASE, "rb") as file:
        return int.from_bytes(file.read(64)[60:], "big")


def contents(store):
    return {file.relative_to(store): file.read_bytes() for file in files_under(store)}


def reset(store):
    shutil.rmtree(store, ignore_errors=True)
    shutil.copytree(f.DATA / "store", store)


def assert_whole(mount):
    for name, records in f.RECORDS.items():
        assert in_id_order(Collection(mount / name).export()) == in_id_order(records)
    for path, content in f.SCRATCH.items():
        assert (mount / path).read_bytes() == content


def assert_goes_on(mount):
    """Format 1 is as it was, or else format 2 is whole. Returns which of them it was."""
    found = format_of(mount.store)
    if found == 1:
        assert (mount.store / DATABASE).read_bytes() == (f.DATA / "store" / DATABASE).read_bytes()
    assert_whole(mount.start())
    mount.unmount()
    mount.check()
    assert format_of(mount.store) == 2 and not (mount.store / f"{DATABASE}.new").exists()
    return found


@pytest.fixture
def old(make_mount):
    mount = make_mount(start=False)
    reset(mount.store)
    return mount


def test_progress_in_a_log(old):
    said = old.start().log()
    assert f"from format 1 to format 2: {RECORD_COUNT} records" in said
    steps = [f"migrating: {percent}%" for percent in range(10, 101, 10)] + ["now has format 2"]
    assert sorted(steps, key=said.index) == steps
    assert old.remount().log().count("from format 1") == 1


def test_a_read_only_mount_changes_no_byte(old):
    def times():
        return {file: file.stat().st_mtime_ns for file in files_under(old.store)}

    before = contents(old.store), times()
    old.options = "ro"
    assert_whole(old.start())
    assert Collection(old / f.GRAPH).ids(embedding=f.point("p7", 8), k=1) == ["p7"]
    assert Collection(old / f.ODD).ids(where={"true": True}) == ["metadata"]
    assert len(Collection(old / ".snapshots/before" / f.LOGGED).export()) == len(f.SNAPSHOT)
    old.unmount()
    old.check()
    assert (contents(old.store), times()) == before


def test_no_file_changes_and_rsync_sends_nothing(old, tmp_path):
    require(shutil.which("rsync"), "rsync")

    def look():
        rsync = ["rsync", "-ai", f"{old.path}/", tmp_path / "backup"]
        kept = ("st_ino", "st_size", "st_mode", "st_uid", "st_gid", "st_mtime_ns", "st_ctime_ns")
        paths = [path for name in f.RECORDS for path in (old / name / "records").iterdir()]
        attributes = {path: [getattr(path.stat(), name) for name in kept] for path in paths}
        return subprocess.check_output(rsync).splitlines(), attributes

    old.options = "ro"
    old.start()
    sent, attributes = look()
    assert sum(line.startswith(b">f") for line in sent) > RECORD_COUNT
    old.remount("")
    assert format_of(old.store) == 2
    assert look() == ([], attributes)


def test_snapshots_stay_in_format_1_beside_new_ones(old):
    before = contents(old.store / "snapshots/before")
    (old.start() / ".snapshots/after").mkdir()
    for name, records in [("before", f.SNAPSHOT), ("after", f.RECORDS[f.LOGGED])]:
        exported = Collection(old / ".snapshots" / name / f.LOGGED).export()
        assert in_id_order(exported) == in_id_order(records)
    old.unmount()
    old.check()
    assert contents(old.store / "snapshots/before") == before
    assert format_of(old.store / "snapshots/after") == 2


@pytest.mark.slow
@pytest.mark.parametrize("code", [-signal.SIGKILL, errno.ENOSPC, errno.EIO])
@pytest.mark.large
def test_a_fault_at_each_write(old, tmp_path, size, commit_seed, code):
    """The short form takes some of the writes, and all the steps round the rename."""
    plan, env = preload(tmp_path)

    def fail_at(number):
        reset(old.store)
        plan.failures, plan.countdown, plan.lasting, plan.code = 0, number, 1, code
        # The mount point cannot be made, so the command ends after the migration.
        done = vecfs("mount", old.store, "/proc/none/mnt", status=None, env=env)
        plan.code = 0
        return done

    assert "now has format 2" in fail_at(10**6).stderr
    calls = 10**6 - plan.countdown
    stride = size(29, 1)
    numbers = {*range(1 + commit_seed % stride, calls, stride), *range(calls - 5, calls + 1)}
    formats = []
    for number in sorted(numbers):
        done = fail_at(number)
        assert plan.failures and done.returncode == min(code, 1), f"N={number}: {done.stderr}"
        formats.append(assert_goes_on(old))
    print(f"{len(numbers)} of {calls} calls")
    assert formats == sorted(formats) and {1, 2} == set(formats)


def test_a_disk_that_fills_at_many_points(make_mount, tmp_path, size):
    with contextlib.closing(SmallDisk(tmp_path, megabytes=32)) as disk:
        mount = make_mount(store=disk.path / "store", start=False)
        needed = (f.DATA / "store" / DATABASE).stat().st_size
        reset(mount.store)
        before = contents(mount.store)
        for room in range(0, needed * 3 // 4, needed // size(8, 100)):
            disk.fill(leaving=room)
            said = vecfs("mount", mount.store, mount.path, status=1).stderr
            assert "stays in format 1" in said and "room for a second copy" in said
            assert contents(mount.store) == before
            disk.make_room()
        disk.fill()
        mount.options = "ro"
        assert_whole(mount.start())
        mount.unmount()
        disk.make_room()
        mount.options = ""
        assert assert_goes_on(mount) == 1


def test_a_power_cut_just_after(make_mount, tmp_path):
    with contextlib.closing(LoopDisk(tmp_path, megabytes=64)) as disk:
        mount = make_mount(store=disk.path / "store", start=False)
        reset(mount.store)
        subprocess.run(["sync", "--file-system", disk.path], check=True)
        mount.start().kill()
        disk.cut_power()
        assert assert_goes_on(mount) == 2


def run_sql(store, script):
    with contextlib.closing(sqlite3.connect(store / DATABASE)) as database:
        database.executescript(script)


def test_the_last_commits_of_a_daemon_that_crashed(old, tmp_path):
    crashing = shutil.copytree(old.store, tmp_path / "crashing")
    with contextlib.closing(sqlite3.connect(crashing / DATABASE)) as database:
        database.executescript("UPDATE records SET mode = 256 WHERE id = CAST('kept' AS BLOB)")
        shutil.copy(crashing / f"{DATABASE}-wal", old.store)
    assert (old.start() / f.LOGGED / "records/kept").stat().st_mode & 0o777 == 0o400
    assert_whole(old)


def grow(store, document_bytes):
    text = f"CAST(printf('%.{document_bytes}c', 'x') AS BLOB)"
    member = len(',"document":""')
    run_sql(
        store,
        f"UPDATE records SET document = {text}, size = size + {member + document_bytes}"
        " WHERE dimension = 8",
    )


def test_progress_on_a_terminal(old):
    grow(old.store, 20_000)
    shown = vecfs_on_terminal("mount", old.store, "/proc/none/mnt", status=1)
    assert "migrating" in shown and "now has format 2" in shown and "migrating: 10%" not in shown


@pytest.mark.large
def test_memory_does_not_grow_with_the_store(old):
    grow(old.store, 70_000)
    assert (old.store / DATABASE).stat().st_size > 100_000_000
    peak = peak_bytes([VECFS, "mount", old.store, old.path])
    vecfs("unmount", old.path)
    assert format_of(old.store) == 2 and peak < 50 << 20
    old.check()
