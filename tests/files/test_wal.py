"""A collection's log."""

import errno
import os
import re
from datetime import UTC, datetime, timedelta

from harness import fails_with, wait_until


def changes(collection):
    return [(entry["seq"], entry["op"], entry["id"]) for entry in collection.wal()]


def test_an_entry_has_the_promised_form(collection):
    collection.put("a", [1, 0])
    assert os.listdir(collection / "wal") == ["000000000001.json"]
    path = collection / "wal/000000000001.json"
    text = path.read_text()
    form = r'{"seq":1,"time":"([-\d]{10}T[:\d]{8}\.\d{3}Z)","op":"add","id":"a","record":(.*)}\n'
    time, record = re.fullmatch(form, text).groups()
    assert abs(datetime.fromisoformat(time) - datetime.now(UTC)) < timedelta(minutes=5)
    assert record + "\n" == (collection / "records/a").read_text()
    assert path.stat().st_size == len(text)


def test_each_change_is_one_entry(collection):
    collection.put("a", [1])
    collection.put("a", [2])
    collection.put("a", " [ 2.0 ] ")
    os.rename(collection / "records/a", collection / "records/b")
    collection.delete("b")
    assert changes(collection) == [
        (1, "add", "a"),
        (2, "update", "a"),
        (3, "delete", "a"),
        (4, "add", "b"),
        (5, "delete", "b"),
    ]


def test_only_the_live_version_is_shown(collection):
    collection.put("a", {"embedding": [1], "document": "old"})
    assert collection.wal()[0]["record"]["document"] == "old"
    collection.put("a", {"embedding": [1], "document": "new"})
    old, new = collection.wal()
    assert old["erased"] is True and "record" not in old
    assert "erased" not in new and new["record"]["document"] == "new"
    collection.delete("a")
    collection.put("a", {"embedding": [1], "document": "new"})
    assert ["record" in entry for entry in collection.wal()] == [False, False, False, True]
    path = collection / "wal/000000000001.json"
    assert path.stat().st_size == len(path.read_bytes())


def test_numbers_are_per_collection_and_never_reused(mount, collection):
    other = mount.collection("tenant/database/other")
    collection.put("a", [1])
    collection.put("b", [1])
    collection.ctl("purge")
    assert collection.wal() == []
    mount.remount()
    os.rename(collection / "records/a", other / "records/a")
    assert changes(collection) == [(3, "delete", "a")]
    assert changes(other) == [(1, "add", "a")]


def test_lowering_keep_entries_trims_the_oldest(collection):
    collection.load({"id": number, "embedding": [number]} for number in range(20))
    collection.configure(wal={"keep_entries": 3})
    wait_until(lambda: collection.stats()["wal_entries"] == 3, "the purge")
    assert [entry["seq"] for entry in collection.wal()] == [18, 19, 20]
    assert not (collection / "wal/000000000017.json").exists()
    assert len(collection.names()) == 20


def test_the_log_cannot_be_changed(collection):
    collection.put("a", [1])
    entry = collection / "wal/000000000001.json"
    with fails_with(errno.EACCES):
        entry.write_text("{}")
    with fails_with(errno.EACCES):
        entry.unlink()
    assert changes(collection) == [(1, "add", "a")]
