"""vecfs check finds damage that is planted in a store, and mends what it can."""

import contextlib
import shutil
import sqlite3
import uuid

import pytest

from harness import vecfs
from harness.vectors import wait_for_index
from harness.workload import Workload


@pytest.fixture
def work(mount, collection, seed):
    """A closed store with one collection."""
    work = Workload(collection, seed, ids=200, largest=1000)
    work.load(work.ids)
    work.promise()
    work.index = mount.store / wait_for_index(collection)["uuid"] / "index"
    mount.unmount()
    return work


def run_sql(store, script):
    with contextlib.closing(sqlite3.connect(store / "vecfs.sqlite3")) as database:
        database.executescript(script)


def find_and_repair(mount, word):
    database = (mount.store / "vecfs.sqlite3").read_bytes()
    found = vecfs("check", mount.store, status=1).stderr
    assert word in found.splitlines()[0].replace(str(mount.store), "")
    assert "--repair" in found
    assert (mount.store / "vecfs.sqlite3").read_bytes() == database
    assert "is now sound" in vecfs("check", "--repair", mount.store).stderr
    assert vecfs("check", mount.store).stderr == f"vecfs: {mount.store} is sound\n"
    mount.start()


def test_a_sound_store_passes_unchanged(mount, work):
    before = (mount.store / "vecfs.sqlite3").read_bytes(), work.index.read_bytes()
    assert vecfs("check", mount.store).stderr == f"vecfs: {mount.store} is sound\n"
    assert ((mount.store / "vecfs.sqlite3").read_bytes(), work.index.read_bytes()) == before


def test_a_missing_store_is_not_made(tmp_path):
    vecfs("check", "--repair", tmp_path / "missing", status=1)
    vecfs("check", "--repair", tmp_path, status=1)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_index(mount, work):
    work.index.write_bytes(work.index.read_bytes()[:-9] + b"\xff" * 9)
    find_and_repair(mount, "index")
    work.verify()


def test_an_orphaned_index_folder_is_no_obstacle(mount, work):
    orphan = mount.store / str(uuid.UUID(int=1, version=4))
    shutil.copytree(work.index.parent, orphan)
    vecfs("check", "--repair", mount.store)
    assert not orphan.exists()


@pytest.mark.parametrize(
    ("damage", "word"),
    [
        ("INSERT INTO vectors (key, piece) VALUES (99999999, zeroblob(64))", "vector"),
        ("INSERT INTO log VALUES (99999999, 1, 0, 0, CAST('a' AS BLOB), 0)", "log"),
        ("DELETE FROM log WHERE seq = 100", "log"),
    ],
    ids=["vector-of-no-record", "log-of-no-collection", "gap-in-a-log"],
)
def test_tables_that_disagree_are_mended_without_loss(mount, work, damage, word):
    run_sql(mount.store, damage)
    find_and_repair(mount, word)
    work.verify()


def test_collections_without_a_uuid_are_counted(mount):
    for name in "abc":
        mount.collection(f"t/d/{name}")
    mount.unmount()
    run_sql(mount.store, "DELETE FROM collections")
    assert "3 collections have a directory" in vecfs("check", mount.store, status=1).stderr


@pytest.mark.parametrize("cure", ["delete", "write"])
@pytest.mark.parametrize(
    "damage",
    ["DELETE FROM vectors", "UPDATE vectors SET piece = x'00'", "UPDATE records SET size = 7"],
    ids=["no-vector", "short-vector", "wrong-size"],
)
def test_a_damaged_record_is_named_and_the_advice_works(mount, work, damage, cure):
    """A repair does not throw away what is left of a record."""
    run_sql(mount.store, f"{damage} WHERE key = (SELECT min(key) FROM records)")
    for options in [[], ["--repair"]]:
        found = vecfs("check", *options, mount.store, status=1).stderr
        assert f"records/{work.ids[0]} is damaged, so remove it or write it again" in found
    mount.start()
    getattr(work, cure)(work.ids[0])
    work.promise()
    work.verify()
    mount.unmount()
    mount.check()


@pytest.mark.parametrize("damage", ["overwritten", "truncated"])
def test_a_damaged_database_is_never_called_sound(mount, work, damage):
    database = mount.store / "vecfs.sqlite3"
    data = database.read_bytes()
    kept = len(data) // 2
    database.write_bytes(data[:kept] + b"\xa5" * (len(data) - kept) * (damage == "overwritten"))
    for options in [[], ["--repair"], []]:
        assert "sound" not in vecfs("check", *options, mount.store, status=1).stderr
