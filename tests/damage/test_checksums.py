"""Damaged content is EIO to whoever reads it, check names it, and the rest stays usable."""

import contextlib
import errno
import os
import sqlite3
import struct

import pytest

from harness import fails_with, vecfs
from harness.vectors import wait_for_index

MARKED = 1234.5678
VICTIM = {
    "id": "victim",
    "document": "pay 1007 now. The second passage.",
    "metadata": {"account": "acct-5005"},
    "uri": "file:///bill-3003",
    "passages": [
        {"start": 0, "end": 13, "embedding": [MARKED, 0, 0]},
        {"start": 14, "end": 33, "embedding": [0, 5, 0]},
    ],
}
OTHER = {"id": "other", "document": "thanks", "metadata": {"n": 1}, "embedding": [0.0, 0.0, 1.0]}
# Digits alone might also be in the collection's random UUID.
BYTES = {
    "document": b"y 1007",
    "metadata": b"t-5005",
    "uri": b"l-3003",
    "vector": struct.pack("<f", MARKED),
}
COLUMNS = {
    "mode": "UPDATE records SET mode = mode | 2 WHERE has_passages",
    "time": "UPDATE records SET mtime = mtime + 1 WHERE has_passages",
    "version": "UPDATE records SET version = 2 WHERE has_passages",
    "passage": "UPDATE vectors SET passage_end = 12 WHERE passage_end = 13",
    "no document": "UPDATE records SET document = NULL WHERE has_passages",
    "fewer vectors": "UPDATE records SET vectors = 1 WHERE has_passages",
}
# A request that would be answered from each part.
REQUESTS = {
    "document": {"where_document": {"$contains": "pay"}},
    "metadata": {"where": {"n": 1}},
    "uri": {"embedding": [0, 5, 0], "include": ["uri"]},
    "vector": {"embedding": [0, 0, 1], "k": 1, "include": []},
    "version": {"embedding": [0, 0, 1], "k": 1, "include": []},
    "passage": {"embedding": [MARKED, 0, 0], "k": 1},
}


def flip(store, wanted):
    with open(store / "vecfs.sqlite3", "r+b") as file:
        data = file.read()
        assert data.count(wanted) == 1
        os.pwrite(file.fileno(), bytes([wanted[0] ^ 8]), data.index(wanted))


def run_sql(store, script):
    with contextlib.closing(sqlite3.connect(store / "vecfs.sqlite3")) as database:
        database.executescript(script)


@pytest.fixture
def filled(mount, collection):
    collection.load([VICTIM, OTHER])
    wait_for_index(collection)
    mount.ctl("sync")
    return collection


@pytest.mark.parametrize("cure", ["remove", "write"])
@pytest.mark.parametrize("part", [*BYTES, *COLUMNS])
def test_damage_in_a_closed_store(mount, filled, part, cure):
    sound = filled.get("victim")
    mount.unmount()
    if part in BYTES:
        flip(mount.store, BYTES[part])
    else:
        run_sql(mount.store, COLUMNS[part])
    assert "records/victim is damaged" in vecfs("check", mount.store, status=1).stderr

    mount.start()
    mount.ctl("vacuum")
    reads = [lambda: filled.get("victim"), filled.export, filled.wal]
    for read in reads + [lambda: filled.query(REQUESTS[part])] * (part in REQUESTS):
        with fails_with(errno.EIO):
            read()
        assert "is damaged" in filled.errors()[-1]
    assert "victim" in "".join(filled.errors())
    assert filled.names() == ["other", "victim"]
    assert filled.get("other") == OTHER

    if cure == "remove":
        filled.delete("victim")
    else:
        filled.put("victim", VICTIM)
    assert filled.export() == [OTHER] + [sound] * (cure == "write")
    assert filled.ids(embedding=[0, 0, 1], where={"n": 1}) == ["other"]
    mount.unmount()
    mount.check()


def test_a_vector_that_is_damaged_after_its_index_was_loaded(mount, filled):
    assert filled.ids(embedding=[MARKED, 0, 0], k=1, include=[]) == ["victim"]
    flip(mount.store, BYTES["vector"])
    with fails_with(errno.EIO):
        filled.ask({"embedding": [MARKED, 0, 0], "k": 1, "format": "ids"})
    assert "record victim: its vector is damaged" in filled.errors()[-1]


def test_a_damaged_document_is_not_served_as_text_or_attributes(mount, filled):
    mount.unmount()
    flip(mount.store, BYTES["document"])
    flip(mount.store, BYTES["metadata"])
    mount.start()
    with fails_with(errno.EIO):
        (filled / "documents/victim").read_text()
    with fails_with(errno.EIO):
        os.getxattr(filled / "documents/victim", "user.account")


def test_a_damaged_scratch_file(mount, collection):
    (collection / "notes.txt").write_text("remember 4242")
    mount.unmount()
    flip(mount.store, b"r 4242")
    assert "notes.txt" in vecfs("check", mount.store, status=1).stderr
    mount.start()
    with fails_with(errno.EIO):
        (collection / "notes.txt").read_text()
    (collection / "notes.txt").unlink()
    mount.unmount()
    mount.check()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE log SET time = time + 1",
        "UPDATE log SET op = 2",
        "UPDATE collections SET purged = 9",
    ],
)
def test_a_damaged_log_is_found_and_mended(mount, filled, damage):
    mount.unmount()
    run_sql(mount.store, damage)
    assert "is damaged" in vecfs("check", mount.store, status=1).stderr
    vecfs("check", "--repair", mount.store)
    mount.start()
    assert (filled.wal(), filled.names()) == ([], ["other", "victim"])


@pytest.mark.parametrize("harm", ["a higher id", "a lower id", "one entry fewer"])
def test_a_record_that_the_index_of_ids_has_lost_is_not_called_absent(mount, filled, harm):
    mount.unmount()
    database = mount.store / "vecfs.sqlite3"
    with contextlib.closing(sqlite3.connect(database)) as connection:
        rows = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'records_by_id'")
        start = (rows.fetchone()[0] - 1) * 8192
    data = bytearray(database.read_bytes())
    if harm == "one entry fewer":
        data[start + 4] -= 1
    else:
        data[data.index(b"victim", start)] += 1 if harm == "a higher id" else -1
    database.write_bytes(data)
    mount.start()
    for read in [lambda: filled.get("victim"), filled.wal, lambda: filled.query(like="victim")]:
        with fails_with(errno.EIO):
            read()
    assert filled.get("other") == OTHER


def change_index(store, index, old, new):
    """Replaces bytes in the first page of an index, and leaves its table alone."""
    database = store / "vecfs.sqlite3"
    with contextlib.closing(sqlite3.connect(database)) as connection:
        rows = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [index])
        start = (rows.fetchone()[0] - 1) * 8192
    data = bytearray(database.read_bytes())
    at = data.index(old, start, start + 8192)
    data[at : at + len(old)] = new
    database.write_bytes(data)


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("new", ["a/{}.md", "z/{}.md", "m/{}\0md"])
def test_a_damaged_index_of_ids_shortens_no_folder(mount, collection, number, new):
    collection.load({**OTHER, "id": f"m/{each}.md"} for each in [1, 2, 3])
    mount.unmount()
    change_index(mount.store, "records_by_id", b"m/%d.md" % number, new.format(number).encode())
    mount.start()
    with fails_with(errno.EIO):
        os.listdir(collection / "documents/m")


@pytest.mark.parametrize("new", [b"aong%~", b"zong%~"])
def test_a_damaged_index_of_short_names_hides_no_document(mount, collection, new):
    collection.load([{**OTHER, "id": "long" * 70}])
    mount.unmount()
    change_index(mount.store, "records_by_short_name", b"long%~", new)
    mount.start()
    with fails_with(errno.EIO):
        os.listdir(collection / "documents")


@pytest.mark.parametrize("lost", [1, 2])
def test_a_log_with_a_gap_is_not_listed_as_whole(mount, filled, lost):
    filled.delete("other")
    mount.unmount()
    run_sql(mount.store, f"DELETE FROM log WHERE seq = {lost}")
    mount.start()
    with fails_with(errno.EIO):
        os.listdir(filled / "wal")
    assert filled.names() == ["victim"]


def test_no_version_is_given_twice_when_the_newest_log_entry_is_damaged(mount, filled):
    mount.unmount()
    run_sql(mount.store, "UPDATE log SET collection = collection + 64 WHERE seq = 2")
    mount.start()
    assert filled.get("other") == OTHER
    with fails_with(errno.EIO):
        filled.put("new", {"embedding": [1, 1, 1]})
    assert "check --repair" in filled.errors()[-1]
    mount.unmount()
    vecfs("check", "--repair", mount.store)
    mount.start()
    filled.put("new", {"embedding": [1, 1, 1]})
    assert filled.names() == ["new", "other", "victim"]
