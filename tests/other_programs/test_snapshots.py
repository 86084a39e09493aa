"""mkdir .snapshots/NAME freezes the whole store."""

import contextlib
import errno
import itertools
import os
import random
import shutil
import subprocess
import time
from dataclasses import replace

import pytest

from harness import Collection, fails_with, vecfs, wait_until
from harness.background import repeating
from harness.disks import SmallDisk
from harness.usage import descriptors, files_under
from harness.vectors import GRAPH_RECORDS, load_vectors, named, random_vectors, wait_for_index

from . import sample
from .changes import CHANGES
from .programs import assert_same, manifest, paths_under, refused, sh

pytestmark = pytest.mark.large


def take(mount, name="s"):
    os.mkdir(mount / ".snapshots" / name)
    return mount / ".snapshots" / name


def assert_same_tree(found, wanted):
    """All but the time of the top folder, which in a snapshot is when that was made."""
    assert_same({**found, ".": replace(found["."], time=wanted["."].time)}, wanted)


def add_ballast(mount, seed, megabytes):
    """So that the copy takes many steps, with writes between them."""
    chance = random.Random(seed)
    mount.collection("tenant/database/ballast").load(
        {"id": n, "embedding": [1], "document": chance.randbytes(1 << 19).hex()}
        for n in range(megabytes)
    )


def snapshot_files(mount):
    return [path for path in paths_under(mount.store) if "snapshots" in path.parts[:-1]]


def test_it_is_the_tree_as_it_was_whatever_happens_later(filled):
    wanted, answers = manifest(filled.path), sample.answers(filled.path)
    log = Collection(filled / sample.VECTORS).wal()
    frozen = take(filled)
    assert_same(manifest(filled.path), wanted)
    for change in (
        lambda: sample.damage(filled.path),
        lambda: sh("rm -r *", filled),
        filled.remount,
    ):
        change()
        assert os.listdir(filled / ".snapshots") == ["s"]
        assert_same_tree(manifest(frozen), wanted)
        assert sample.answers(frozen) == answers
        assert Collection(frozen / sample.VECTORS).wal() == log
    filled.unmount()
    filled.check()


def test_every_way_of_reading_works_in_it(filled):
    script = """
        cat search/cats similar/short.md export README wal/*; jq .records stats.json
        echo 'topic7' > query; cat query; vecfs query . cats -k 1
        find documents/ -type f | sort | xargs -d '\\n' cat; getfattr -d documents/short.md
    """
    wanted = sh(script, filled / sample.TEXTS)
    frozen = take(filled)
    sample.damage(filled.path)
    assert sh(script, frozen / sample.TEXTS) == wanted


def test_a_search_of_its_graph_gives_the_answers_of_that_time(mount, collection, rng):
    load_vectors(collection, named(random_vectors(rng, GRAPH_RECORDS, 8)))
    wait_for_index(collection)
    requests = [{"embedding": vector, "ef": 400} for vector in random_vectors(rng, 20, 8)]
    wanted = collection.query_batch(requests)
    frozen = Collection(take(mount) / "tenant/database/collection")
    load_vectors(collection, named(random_vectors(rng, GRAPH_RECORDS, 8)))
    for _ in range(2):
        wait_for_index(frozen)
        assert frozen.query_batch(requests) == wanted != collection.query_batch(requests)
        mount.remount()


@pytest.mark.parametrize(
    "restore",
    [
        "cp -a .snapshots/s/. .",
        "rsync -a --delete .snapshots/s/ .",
        "tar -C .snapshots/s -cH posix . | tar -xp",
    ],
    ids=["cp", "rsync", "tar"],
)
def test_copying_it_back_undoes_later_changes(filled, restore):
    wanted = manifest(filled.path)
    take(filled)
    for path in sample.damage(filled.path):
        os.unlink(filled / path)
    sh(restore, filled)
    assert_same_tree(manifest(filled.path), wanted)


def test_diff_tells_it_from_the_live_tree(filled):
    """diff and cp take files with one inode number for the same file."""
    take(filled)
    sh("diff -r --no-dereference .snapshots/s .", filled)
    Collection(filled / "zeta/db/vectors").put("plain", [2, 0.1])
    report = sh("diff -rq --no-dereference .snapshots/s . || test $? = 1", filled)
    assert report.count("\n") == 1 and "zeta/db/vectors/records/plain differ" in report


def test_it_refuses_every_change(mount, collection):
    collection.put("a", {"embedding": [1], "document": "text", "metadata": {"n": 1}})
    frozen = take(mount)
    wanted = manifest(frozen)
    for change in [*CHANGES, "mv records/a $live/records/b", "mv $live/records/a records/b"]:
        refused(change, errno.EROFS, frozen / "tenant/database/collection", live=collection)
    refused("rm -r .snapshots/s", errno.EROFS, mount)
    assert_same(manifest(frozen), wanted)
    assert collection.names() == ["a"]


def test_names(mount):
    names = ["2026-01-02T03:04:05", "with space", "é", "n" * 255]
    for name in names:
        take(mount, name)
    assert sorted(os.listdir(mount / ".snapshots")) == sorted(names)
    assert os.listdir(mount) == os.listdir(mount / ".snapshots/é") == []
    with fails_with(errno.EEXIST):
        take(mount, "é")
    with fails_with(errno.EINVAL):
        take(mount, ".making")
    with fails_with(errno.ENOENT):
        os.rmdir(mount / ".snapshots/other")


def test_a_name_used_again_is_a_new_snapshot(mount, collection):
    for value in range(3):
        collection.put("a", [value])
        frozen = Collection(take(mount) / "tenant/database/collection")
        assert frozen.get("a")["embedding"] == [value]
        assert frozen.query([0])[0]["distance"] == value**2
        os.rmdir(mount / ".snapshots/s")
        assert not frozen.path.exists()


def test_one_instant_across_two_collections(mount, seed, size):
    """A token moves between them by rename, and the second's counter trails the first's."""
    first = mount.collection("tenant/database/first")
    add_ballast(mount, seed, 16)
    second = mount.collection("other/database/second")
    for collection in (first, second):
        collection.put("counter", [0])
    first.put("token", [0])
    counts = itertools.count(1)

    def step():
        count = next(counts)
        here, there = (first, second) if count % 2 else (second, first)
        first.put("counter", [count])
        os.rename(here / "records/token", there / "records/token")
        second.put("counter", [count])

    def counter(collection):
        return collection.get("counter")["embedding"][0]

    overlaps = 0
    with repeating(step):
        for number in range(size(8, 100)):
            seen = counter(second)
            wait_until(lambda seen=seen: counter(second) > seen, "the writer")
            before = counter(second)
            frozen = take(mount, str(number))
            after = counter(first)
            one, two = (Collection(frozen / c.path.relative_to(mount)) for c in (first, second))
            assert before <= counter(two) <= counter(one) <= min(after, counter(two) + 1)
            assert sorted(one.names() + two.names()) == ["counter", "counter", "token"]
            assert all(sorted(c.ids([0])) == c.names() for c in (one, two))
            overlaps += counter(two) > before + 1
            os.rmdir(frozen)
    assert overlaps, "no write got through while a snapshot was being made"


def test_rmdir_erases_what_it_held_though_it_is_in_use(mount, collection):
    secret = b"only in the snapshot"

    def holders():
        """Files that the daemon has open count too, even without a name."""
        opened = [path for path in files_under(f"/proc/{mount.pid}/fd") if path.is_file()]
        found = []
        for path in files_under(mount.store) + opened:
            with contextlib.suppress(FileNotFoundError):
                found += [path] if secret in path.read_bytes() else []
        return found

    collection.put("a", {"embedding": [1], "document": secret.decode()})
    frozen = Collection(take(mount) / "tenant/database/collection")
    collection.delete("a")
    collection.ctl("purge")
    assert frozen.ids([1]) == ["a"] and holders()
    with open(frozen / "query", "r+b", buffering=0) as query:
        os.rmdir(mount / ".snapshots/s")
        assert holders() == snapshot_files(mount) == []
        with pytest.raises(OSError):
            query.write(b"[1]\n")
            query.read()


def test_making_and_removing_many_leaves_no_descriptors(mount, collection):
    collection.put("a", [1])

    def cycle(name):
        assert Collection(take(mount, name) / "tenant/database/collection").ids([1]) == ["a"]
        os.rmdir(mount / ".snapshots" / name)

    cycle("first")
    before = len(descriptors(mount.pid))
    for number in range(30):
        cycle(str(number))
    wait_until(lambda: len(descriptors(mount.pid)) < before + 10, "the snapshots to be closed")


def test_its_folder_is_a_store(filled, make_mount, tmp_path):
    take(filled)
    sh('cp -r "$store/snapshots/s" copy', tmp_path, store=filled.store)
    vecfs("check", tmp_path / "copy")
    assert_same(manifest(make_mount(store=tmp_path / "copy").path), manifest(filled.path))


@pytest.fixture
def disk(tmp_path):
    with contextlib.closing(SmallDisk(tmp_path, 64)) as disk:
        yield disk


def test_a_full_disk_leaves_nothing_behind(disk, make_mount, seed):
    mount = make_mount(store=disk.path / "store")
    add_ballast(mount, seed, 8)
    mount.ctl("sync")
    for free in (4 << 20, 64 << 10, 0):
        disk.fill(leaving=free)
        refused("mkdir .snapshots/s", errno.ENOSPC, mount)
        assert os.listdir(mount / ".snapshots") == snapshot_files(mount) == []
        assert shutil.disk_usage(disk.path).free >= free - (64 << 10)
        assert "ENOSPC" in mount.errors()[-1]
    disk.make_room()
    assert_same_tree(manifest(take(mount)), manifest(mount.path))
    disk.fill()
    os.rmdir(mount / ".snapshots/s")
    mount.collection().put("a", [1])
    mount.unmount()
    mount.check()


def interrupt_a_snapshot(mount, interrupt):
    """Calls `interrupt(mkdir)` when the copy has begun and is not yet whole."""
    for _ in range(20):
        command = ["mkdir", mount / ".snapshots/s"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as mkdir:
            while mkdir.poll() is None and not snapshot_files(mount):
                pass
            interrupt(mkdir)
        if not (mount.store / "snapshots/s").exists():
            return
        if not mount.daemon:
            mount.start()
        assert_same_tree(manifest(mount / ".snapshots/s"), manifest(mount.path))
        os.rmdir(mount / ".snapshots/s")
    pytest.fail("every snapshot was finished before it could be interrupted")


def test_a_crash_leaves_nothing_behind(mount, seed):
    add_ballast(mount, seed, 32)
    wanted = manifest(mount.path)
    interrupt_a_snapshot(mount, lambda mkdir: mount.kill())
    assert snapshot_files(mount)
    mount.start()
    assert os.listdir(mount / ".snapshots") == snapshot_files(mount) == []
    take(mount)
    mount.kill()
    mount.start()
    assert_same_tree(manifest(mount / ".snapshots/s"), wanted)
    assert_same(manifest(mount.path), wanted)


def test_ending_mkdir_leaves_nothing_behind(mount, seed):
    add_ballast(mount, seed, 32)
    interrupt_a_snapshot(mount, subprocess.Popen.terminate)
    assert os.listdir(mount / ".snapshots") == snapshot_files(mount) == []


def test_each_shows_when_it_was_made(mount, collection):
    made = {}
    for name in ("first", "second"):
        start = time.time_ns()
        (mount / ".snapshots" / name).mkdir()
        made[name] = (start, time.time_ns())
    for _ in range(2):
        for name, (start, end) in made.items():
            assert os.listdir(mount / ".snapshots" / name) == ["tenant"]
            assert start <= (mount / ".snapshots" / name).stat().st_mtime_ns <= end
        mount.remount()
