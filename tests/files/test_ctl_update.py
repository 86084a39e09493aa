"""`update` and `delete` by ids, and their results. tests/browse/ holds them to a model."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fails_with


def update(where, **metadata):
    return "update " + json.dumps({**where, "metadata": metadata}) + "\n"


@pytest.fixture
def pets(collection):
    collection.load(
        {"id": id, "document": id, "metadata": {"n": n, "x": 2.0}, "uri": "u", "embedding": [0.1]}
        for n, id in enumerate(["ant", "bee", "cat"])
    )
    return collection


def test_it_logs_each_change_and_moves_only_those_times(pets):
    def stats(folder):
        return [os.stat(pets / folder / name) for name in pets.names()]

    before, records = stats("records"), pets.export()
    assert pets.command(update({"where": {"n": {"$gt": 0}}}, n=2)) == [{"matched": 2}]
    records[1]["metadata"]["n"] = 2
    assert pets.export() == records and b'"x":2.0' in (pets / "records/bee").read_bytes()
    assert [(entry["op"], entry["id"]) for entry in pets.wal()[3:]] == [("update", "bee")]
    for folder in ["records", "documents"]:
        pairs = zip(stats(folder), before, strict=True)
        assert [new.st_mtime_ns > old.st_mtime_ns for new, old in pairs] == [False, True, False]

    pets.ctl(update({"ids": "bee"}, n=None, x=None))
    content = (pets / "records/bee").read_bytes()
    assert b"metadata" not in content and stats("records")[1].st_size == len(content)
    assert pets.ids(text="bee", mode="keyword") == ["bee"]


def test_a_handle_reads_each_result_once(pets):
    with open(pets / "ctl", "r+b", buffering=0) as file:
        file.write(b'delete {"ids":["ant","ant","no"]}\nsync\ndelete {"ids":[]}\n')
        assert file.read(5) + file.readall() == b'{"matched":1}\n{"matched":0}\n'
        assert file.readall() == b""
        file.write(update({"where": {"#id": {"$exists": True}}}, all=True).encode())
        assert file.readall() == b'{"matched":2}\n'
    assert (pets / "ctl").read_bytes() == b""


def test_the_roots_ctl_reaches_every_collection_but_no_snapshot(mount, pets):
    other = mount.collection("z/y/x")
    other.load(pets.export())
    (mount / ".snapshots/s").mkdir()
    assert mount.command(update({"ids": ["ant"]}, n=1)) == [{"matched": 2}]
    assert mount.command('delete {"where":{"n":1}}') == [{"matched": 4}]
    assert pets.names() == other.names() == ["cat"]
    assert len(os.listdir(mount / ".snapshots/s/z/y/x/records")) == 3


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ('update {"ids":["ant"]}', "metadata"),
        ('update {"ids":["ant"],"metadata":{}}', "metadata"),
        ('update {"ids":["ant"],"metadata":[1]}', "metadata"),
        ('update {"ids":["ant"],"metadata":{"a":1,"b":{"c":1}}}', "metadata"),
        ('update {"ids":["ant"],"document":"x"}', "document"),
        ('update {"metadata":{"a":1}}', "where"),
        ('update {"where":{},"metadata":{"a":1}}', "where"),
        ('delete {"ids":["ant",true]}', "ids"),
        ('delete {"ids":null,"where":{"n":1}}', "ids"),
        ('delete {"ids":["ant"],"metadata":{"n":1}}', "metadata"),
        ("update\n", "update"),
        ("reembed\n", "name"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(pets, command, named):
    before = pets.export()
    with fails_with(errno.EINVAL):
        pets.ctl(command)
    assert named in pets.errors()[-1].split("\t")[-1]
    assert pets.export() == before and len(pets.wal()) == 3


def test_updates_at_the_same_time_lose_nothing(collection):
    collection.load({"id": n, "embedding": [1], "metadata": {"all": 1}} for n in range(1500))
    commands = [update({"where": {"all": 1}}, **{key: True}) for key in "abcd"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(collection.command, commands)) == [[{"matched": 1500}]] * 4
    assert collection.query(count=True, where=dict.fromkeys("abcd", True))[0]["count"] == 1500
