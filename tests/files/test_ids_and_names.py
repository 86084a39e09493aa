"""File names and ids map one to one."""

import errno
import hashlib
import os
import random

import pytest

from harness import fails_with

NAMES = {
    "plain": "plain",
    "100%.txt": "100%.txt",
    "a%20b": "a%20b",
    "a%2fb": "a%2fb",
    "a b'\"*": "a b'\"*",
    "é猫🐈": "é猫🐈",
    "a.b": "a.b",
    "a%2Fb": "a/b",
    "%2Ehidden": ".hidden",
    "%2E.": "..",
    "a%00%09%0A%7F": "a\0\t\n\x7f",
    "a%252Fb": "a%2Fb",
    "x" * 255: "x" * 255,
}
LONG_ID = "é" * 99 + "x" + "é" * 500


def test_a_name_gives_its_id(collection):
    for name in NAMES:
        collection.put(name, [1])
    assert {name: collection.get(name)["id"] for name in collection.names()} == NAMES


def test_an_id_gives_its_name(collection):
    collection.load({"id": id, "embedding": [1]} for id in NAMES.values())
    assert collection.names() == sorted(NAMES)
    listed = collection.ask({"embedding": [1], "k": 99, "format": "ids"})
    assert sorted(listed.decode().splitlines()) == sorted(NAMES)


def test_awkward_ids_survive_a_copy_by_name(mount, collection, seed):
    pieces = ["%", "25", "2F", "2E", "2f", "0A", "/", ".", "\n", "~", "%~", "a", "é" * 60]
    choose = random.Random(seed)
    ids = {"".join(choose.choices(pieces, k=choose.randint(1, 6))) for _ in range(800)}
    collection.load({"id": id, "embedding": [1]} for id in sorted(ids))
    copy = mount.collection("tenant/database/copy")
    for name in collection.names():
        copy.put(name, (collection / "records" / name).read_bytes())
    assert {record["id"] for record in copy.export()} == ids
    assert copy.names() == collection.names()


@pytest.mark.parametrize("name", [b"a\nb", b"a\x1b[2J", b"\xff", b"a\xc3"])
def test_control_bytes_and_bad_utf8_are_refused(mount, collection, name):
    with fails_with(errno.EINVAL):
        collection.put(os.fsdecode(name), [1])
    with fails_with(errno.EINVAL):
        os.mkdir(mount / os.fsdecode(name))
    assert (collection.names(), os.listdir(mount)) == ([], ["tenant"])


def test_a_long_id_is_shortened_with_its_hash(collection):
    collection.load([{"id": LONG_ID, "embedding": [1]}])
    name = LONG_ID[:100] + "%~" + hashlib.sha256(LONG_ID.encode()).hexdigest()[:32]
    assert collection.names() == [name]
    assert collection.get(name)["id"] == LONG_ID
    collection.delete(name)
    assert collection.export() == []


def test_a_shortened_name_must_match_the_id_in_the_content(collection):
    collection.load([{"id": LONG_ID, "embedding": [1]}])
    [name] = collection.names()
    with fails_with(errno.EINVAL):
        collection.put(name, {"id": LONG_ID + "other", "embedding": [2]})
    assert collection.export() == [{"id": LONG_ID, "embedding": [1]}]


def test_a_rename_over_a_record_keeps_its_long_id(collection):
    collection.load([{"id": LONG_ID, "embedding": [1]}])
    [name] = collection.names()
    collection.put("edited", [2])
    os.rename(collection / "records/edited", collection / "records" / name)
    assert collection.export() == [{"id": LONG_ID, "embedding": [2]}]


def test_directories_take_the_same_names_but_are_never_shortened(mount):
    for name in NAMES:
        os.mkdir(mount / name)
    with fails_with(errno.ENAMETOOLONG):
        os.mkdir(mount / ("x" * 256))
    mount.remount()
    assert sorted(os.listdir(mount)) == sorted(NAMES)
