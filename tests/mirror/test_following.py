"""vecfs mirror --follow."""

import contextlib
import os
import signal

from harness import Collection, wait_until
from other_programs.programs import sh

from .runs import NAME, finish, following, points, wait_for, wait_for_copy


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_changes_come_from_the_log(collection, target):
    collection.load(points(50))
    with following(collection, target / NAME) as process:
        assert process.stdout.readline() == "50 copied, 0 removed, 0 unchanged\n"
        with stopped(process):
            collection.load([{"id": "a/" + "x" * 300, "metadata": {"w": 2.0}, "embedding": [1, 1]}])
            sh("mv records/r00001 records/moved; rm records/r00002", collection)
        wait_for_copy(collection, target / NAME)
        assert process.stdout.readline() == "2 copied, 2 removed, 0 unchanged\n"
        assert (target / NAME / ".live/dump").read_bytes() == (
            collection / ".live/dump"
        ).read_bytes()
        collection.configure(space="ip")
        wait_for_copy(collection, target / NAME)


def test_it_catches_up_after_the_log_was_purged(collection, target):
    collection.load(points(20))
    with following(collection, target / NAME) as process:
        with stopped(process):
            collection.delete("r00003")
            collection.load(points(3000, start=10, y=1))
            collection.ctl("purge\n")
        wait_for_copy(collection, target / NAME)
        collection.put("later", [0, 0])
        wait_for_copy(collection, target / NAME)


def test_it_keeps_up_with_an_import_that_overruns_the_log(collection, target):
    collection.configure(wal={"keep_entries": 10})
    with following(collection, target / NAME):
        for start in range(0, 3000, 300):
            collection.load(points(300, start))
            collection.delete(f"r{start:05}")
        wait_for_copy(collection, target / NAME)


def test_collections_come_and_go(mount, collection, target):
    target.collection("own/database/collection").load(points(1))
    with following(mount, target) as process:
        new = mount.collection("other/database/new")
        new.load(points(3))
        wait_for_copy(new, target / "other/database/new")
        with stopped(process):
            sh("rm -r other", mount)
            new = mount.collection("other/database/new")
            new.put("wide", [1, 2, 3])
        wait_for_copy(new, target / "other/database/new")
        sh("mv other renamed; rm -r tenant", mount)
        wait_until(lambda: sorted(os.listdir(target)) == ["own", "renamed"], "the removals")
        assert Collection(target / "renamed/database/new").names() == ["wide"]


def test_a_reembed_is_followed(make_mount, endpoint, target, tmp_path):
    notes = make_mount(endpoint.mount_options(tmp_path)).collection()
    notes.put("a", {"document": "cats purr"})
    with following(notes, target / NAME):
        endpoint.default = lambda reply: reply["data"][0]["embedding"].reverse()
        before = notes.export()
        notes.ctl("reembed mock\n")
        assert notes.export() != before
        wait_for_copy(notes, target / NAME)


def test_the_copy_outlasts_the_death_of_the_source(mount, collection, target):
    collection.load(points(3))
    with following(mount, target) as process:
        mount.kill()
        assert "vecfs: " in finish(process, 1)[1]
    assert Collection(target / NAME).export() == points(3)


def test_a_collection_is_replaced_during_its_first_copy(mount, target):
    (mount / "tenant").mkdir()
    half_made = mount.collection("aside/database/collection")
    half_made.load({"id": n, "document": "", "passages": []} for n in range(20_000))
    with following(mount / "tenant", target / "tenant") as process:
        sh("mv aside/database tenant/", mount)
        copy = Collection(target / NAME)
        wait_for(lambda: copy.stats()["records"], "the first records")
        with stopped(process):
            Collection(mount / NAME).ctl('delete {"where":{"#id":{"$exists":true}}}\n')
            (mount / NAME).rmdir()
            new = mount.collection()
            new.put("a", [1])
        wait_for_copy(new, copy.path)
