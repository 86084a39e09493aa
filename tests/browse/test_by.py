"""by/: the records, arranged by their metadata."""

import errno
import hashlib
import json
import os
import random
import re
import subprocess
from collections import defaultdict

import pytest

from harness import Collection, fails_with
from harness.usage import contents_under

LONG = "long/" * 60
KEYS = ["lang", "year", "tags", "", "a/b", ".and", "$and", "#id", "#document", "2024", LONG]
STRINGS = ["en", "de", "", "2024", "true", "null", "[1]", '"en"', " 1", "a/b", ".find", "..", "é\n"]
STRINGS += ["a\0b", LONG + "1", LONG + "2", json.dumps({"text": '"\n' * 90}), '"' + "x" * 300]
NUMBERS = [0, -1, 2, 2.0, 2.5, 2024, 2**63 - 1, 1e100]
IDS = ["a", "b", "c", "d", "e", "f/g", ".and", "en", LONG]


def name_of(text):
    """The escapes of ids, for a text with no percent sign."""
    pieces = [
        f"%{ord(c):02X}" if c < " " or c == "/" or (i == 0 and c == ".") else c
        for i, c in enumerate(text)
    ]
    if len("".join(pieces).encode()) < 256:
        return "".join(pieces) or "%00"
    while len("".join(pieces).encode()) > 200:
        pieces.pop()
    return f"{''.join(pieces)}%~{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def value_name(value):
    """2 and 2.0 are one value, so this takes both to the first name."""
    if not isinstance(value, str):
        return re.sub(r"\.0$", "", json.dumps(value)).replace("e+", "e")
    try:
        json.loads(value or "null")
    except ValueError:
        return name_of(value)
    return name_of(json.dumps(value, ensure_ascii=False))


def arrange(records):
    """The naive evaluator: {key's name: {value's name: {id: metadata}}}."""
    tree = {}
    for id, metadata in records.items():
        for key, value in metadata.items():
            values = tree.setdefault(name_of(key), defaultdict(dict))
            for member in value if isinstance(value, list) else [value]:
                values[value_name(member)][id] = metadata
    return tree


def listed(path):
    names = os.listdir(path)
    assert len(names) == len(set(names))
    return sorted(names)


def assert_arranged(by, records, chance, depth=0):
    tree = arrange(records)
    assert listed(by) == sorted(tree)
    for key in map(name_of, KEYS):
        assert (by / key).is_dir() == (key in tree)
    for key, values in tree.items():
        names = [re.sub(r"\.0$", "", name).replace("e+", "e") for name in listed(by / key)]
        assert sorted(names) == sorted(values)
        absent = value_name(chance.choice(STRINGS + NUMBERS))
        assert (by / key / absent).exists() == (absent in values)
        for value, members in values.items():
            assert listed(by / key / value) == sorted(map(name_of, members))
            id = chance.choice(IDS)
            link = by / key / value / name_of(id)
            assert link.is_symlink() == (id in members)
            if id in members:
                assert json.loads(link.read_bytes())["metadata"] == records[id]
                assert link.lstat().st_size == len(os.readlink(link).encode())
            if depth < 2 and chance.random() < 0.04:
                assert_arranged(by / key / value / ".and", members, chance, depth + 1)


def random_metadata(chance):
    def value():
        kind = chance.choice([STRINGS, STRINGS, NUMBERS[:6], [True, False]])
        if chance.random() < 0.3:
            return chance.choices(kind, k=chance.randrange(4))
        return chance.choice(NUMBERS if kind[0] is NUMBERS[0] else kind)

    return {key: value() for key in chance.sample(KEYS, chance.randrange(5))}


def change(collection, records, chance):
    """Makes one change, to the collection and to its model."""
    id, other = chance.sample(IDS, 2)
    metadata = random_metadata(chance)
    action = chance.choice(["put", "put", "put", "unlink", "rename", "update", "update", "delete"])
    if action == "put" or id not in records:
        collection.load([{"id": id, "embedding": [1], "metadata": metadata}])
        records[id] = metadata
    elif action == "unlink":
        collection.delete(name_of(id))
        del records[id]
    elif action == "rename" and other != LONG:
        os.rename(collection / "records" / name_of(id), collection / "records" / name_of(other))
        records[other] = records.pop(id)
    elif action == "update":
        merged = {**metadata, chance.choice(KEYS): None}
        collection.ctl("update " + json.dumps({"ids": [id, other], "metadata": merged}))
        for chosen in {id, other} & set(records):
            both = {**records[chosen], **merged}
            records[chosen] = {key: value for key, value in both.items() if value is not None}
    else:
        collection.ctl('delete {"where":{"year":{"$exists":true}}}')
        for chosen in [chosen for chosen in records if "year" in records[chosen]]:
            del records[chosen]


def test_it_agrees_with_a_naive_evaluator_after_every_change(mount, collection, seed, size):
    chance = random.Random(seed)
    records, frozen = {}, {}
    for step in range(1, size(75, 5000)):
        change(collection, records, chance)
        if step % 40 == 0:
            mount.remount()
        if step == 50:
            (mount / ".snapshots/s").mkdir()
            frozen = dict(records)
        assert_arranged(collection / ".live/by", records, chance)
    assert_arranged(mount / ".snapshots/s/tenant/database/collection/.live/by", frozen, chance)


@pytest.fixture
def papers(make_mount, endpoint, tmp_path):
    collection = make_mount(endpoint.mount_options(tmp_path) + ",shortcuts").collection()
    collection.load(
        {"id": id, "document": text, "metadata": {"lang": lang, "year": year}}
        for id, text, lang, year in [
            ("a", "protein folding", "en", 2024),
            ("b", "protein shakes", "en", 1999),
            ("c/d", "protein Faltung", "de", 2024),
        ]
    )
    return collection


def test_find_searches_only_the_records_of_its_folder(papers):
    def found(folder):
        lines = (papers / "by" / folder / ".find/protein folding").read_text().splitlines()
        return [line.split(":")[0] for line in lines]

    assert (papers / "by/lang/de/.find/protein").read_text() == "c/d:1:protein Faltung\n"
    assert found("lang/en") == ["a", "b"]
    assert found("lang/en/.and/year/1999") == ["b"]
    papers.delete("a")
    assert found("lang/en") == ["b"]
    assert os.listdir(papers / "by/lang/en/.find") == []


def test_nothing_in_it_can_be_changed(papers):
    before = papers.export()
    folder = papers / "by/lang/en"
    for attempt in [
        (folder / "a").unlink,
        (folder / "new").touch,
        (folder / "new").mkdir,
        folder.rmdir,
        lambda: folder.chmod(0o777),
        lambda: (folder / "a").rename(papers / "by/lang/de/a"),
        lambda: (folder / "a").rename(papers / "records/z"),
        lambda: (papers / "records/c%2Fd").rename(folder / "c"),
    ]:
        with pytest.raises(PermissionError):
            attempt()
    assert subprocess.run(["rm", "-rf", f"{papers}/by/"], capture_output=True).returncode == 1
    assert papers.export() == before


@pytest.mark.parametrize(
    "command",
    [
        "find -L by/ -type f",
        "grep -Rl protein by/",
        "tar -ch by/ | tar -t | grep -v /$",
        'cp -rL by/ "$1/copy"; find "$1/copy" -type f',
    ],
)
def test_a_recursive_tool_meets_each_record_once_for_each_value(papers, tmp_path, command):
    shell = ["sh", "-ec", command, "sh", tmp_path]
    result = subprocess.run(shell, cwd=papers, capture_output=True, timeout=60, check=True)
    assert len(result.stdout.splitlines()) == 6 and result.stderr == b""


def test_a_long_listing_is_whole_while_its_records_go(collection):
    collection.load(
        {"id": n, "embedding": [1], "metadata": {"n": n, "all": True}} for n in range(3000)
    )
    assert os.listdir(collection / ".live/by/n") == [str(n) for n in range(3000)]
    folder = os.open(collection / ".live/by/all/true", os.O_RDONLY)
    with os.scandir(folder) as entries:
        first = next(entries).name
        collection.ctl('delete {"where":{"all":true}}')
        assert len({first, *(entry.name for entry in entries)}) == 3000
    assert os.listdir(folder) == []
    os.close(folder)


def test_a_name_that_stands_for_nothing_is_simply_missing(papers):
    tail = "%~" + "0" * 32
    for name in ["\x01", "\udcff", "%00", "null", "[2024]", "{}", "1e999", tail, f'"\\u00{tail}']:
        for folder in ["", "year", "year/2024"]:
            with fails_with(errno.ENOENT):
                os.stat(papers / "by" / folder / name)
    assert listed(papers / "by/year/2024.0") == ["a", "c%2Fd"]
    assert papers.errors() == []


def test_a_browsed_value_is_erased_with_its_record(mount, collection, one_second):
    """It is in no file of the store, and neither in `errors` nor in the daemon's log."""
    secrets = {name: f"{name}-3f9c2e7a1b" for name in ["deleted", "updated", "kept"]}
    for name, secret in secrets.items():
        collection.put(name, {"embedding": [1], "document": "x", "metadata": {"who": secret}})
    views = [collection / ".live/summary", collection / ".live/map.svg"]
    for name, secret in secrets.items():
        folder = collection / ".live/by/who" / secret
        assert listed(folder / ".and/who" / secret) == [name]
        assert (folder / ".find/x").read_text() and all(view.read_text() for view in views)
        with fails_with(errno.EACCES):
            (folder / name).unlink()
        with fails_with(errno.EACCES):
            folder.rmdir()

    collection.delete("deleted")
    collection.ctl('update {"ids":["updated"],"metadata":{"who":null}}')
    with one_second(mount):
        stored = b"".join(contents_under(mount.store))
    shown = [*(view.read_text() for view in views), *listed(collection / ".live/by/who")]
    for place in [stored.decode("latin-1"), "".join(shown)]:
        assert [name for name, secret in secrets.items() if secret in place] == ["kept"]
    assert "/by/...\tEACCES" in collection.errors()[-1]
    assert "3f9c2e7a1b" not in "".join(mount.errors()) + mount.log()


@pytest.mark.parametrize("name", ["by", "summary", "map.svg"])
def test_a_scratch_file_may_have_the_name_of_a_link(mount, collection, name):
    path = collection / name
    path.write_text("mine")
    collection.put("a", {"embedding": [1], "metadata": {"n": 1}})
    mount.remount("shortcuts")
    assert path.read_text() == "mine" and (collection / ".live" / name).exists()
    path.unlink()
    path.symlink_to(f".live/{name}")
    assert os.readlink(mount.collection("t/d/new") / name) == os.readlink(path)
    assert f".live/{name}" in (collection / "README").read_text()


def test_it_works_in_a_read_only_mount(mount, collection):
    collection.put("a", {"embedding": [1], "document": "cats", "metadata": {"n": 1}})
    collection = Collection(mount.remount("ro") / "tenant/database/collection")
    assert (collection / ".live/by/n/1/.and/n/1/.find/cats").read_text() == "a:1:cats\n"
