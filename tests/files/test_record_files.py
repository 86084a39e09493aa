"""What a record's file takes and gives back."""

import errno
import json
import os

import numpy as np
import pytest

from harness import fails_with
from harness.vectors import packed

CANONICAL = (
    b'{"id":"a","document":"cats","metadata":{"tags":["x"],"year":2024},'
    b'"uri":"file:///a","embedding":[1,0,0]}\n'
)
LOOSE = """{
  "embedding": [1.0, 0e0, 0],
  "metadata": {"year": 2024, "tags": ["x"]},
  "uri": "file:\\/\\/\\/a", "id": "ignored", "document": "\\u0063ats"
}
"""


def content(collection, name="a"):
    return (collection / "records" / name).read_bytes()


@pytest.mark.parametrize(
    "written",
    [
        CANONICAL,
        CANONICAL.rstrip(),
        LOOSE,
        LOOSE.replace("\n", "\r\n"),
        LOOSE.encode("utf-8-sig"),
        ("\ufeff" + LOOSE).encode("utf-16-le"),
        ("\ufeff" + LOOSE).encode("utf-16-be"),
        LOOSE.replace("[1.0, 0e0, 0]", json.dumps(packed([1, 0, 0]))),
    ],
    ids=["canonical", "no-newline", "loose", "crlf", "mark", "utf-16-le", "utf-16-be", "base64"],
)
def test_any_spelling_reads_back_canonical(collection, written):
    collection.put("a", written)
    assert content(collection) == CANONICAL
    assert (collection / "records/a").stat().st_size == len(CANONICAL)


def test_a_record_may_arrive_a_byte_at_a_time(collection):
    with open(collection / "records/a", "wb", buffering=0) as file:
        for byte in LOOSE.encode("utf-16"):
            file.write(bytes([byte]))
    assert content(collection) == CANONICAL
    assert len(collection.wal()) == 1


def test_absent_and_null_parts_are_left_out(collection):
    collection.put("a", CANONICAL)
    for written in ["[1,0,2]", '{"embedding":[1,0,2],"document":null,"metadata":null,"uri":null}']:
        collection.put("a", written)
        assert content(collection) == b'{"id":"a","embedding":[1,0,2]}\n'


def test_every_float_keeps_its_bits_in_its_shortest_form(mount, collection, rng):
    values = rng.integers(0, 2**32, 4000, dtype=np.uint32).view(np.float32)
    limits = np.finfo(np.float32)
    edges = np.float32([0, -0.0, 0.1, 16777216, 1e-45, limits.tiny, limits.max, limits.min])
    values = np.concatenate([values[np.isfinite(values)], edges])
    collection.put("a", {"embedding": packed(values)})
    mount.remount()
    collection.put("b", content(collection))
    printed = json.loads(content(collection, "b"), parse_float=str, parse_int=str)["embedding"]
    assert np.float32(list(map(float, printed))).tobytes() == values.tobytes()
    shortest = [np.format_float_scientific(value, unique=True) for value in values]
    assert list(map(float, printed)) == list(map(float, shortest))


def test_metadata_keeps_its_types(collection):
    metadata = '{"a":2,"b":2.0,"c":true,"d":"2","e":[1.5,2.0],"f":-9223372036854775808}'
    collection.put("a", f'{{"embedding":[1],"metadata":{metadata}}}')
    assert metadata.encode() in content(collection)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("{bad", "JSON"),
        ("cats\n", "JSON"),
        ("[1,0]", "3"),
        ("[]", "empty"),
        ('[1,"0",0]', "number"),
        ("[1e39,0,0]", ""),
        ("[NaN,0,0]", ""),
        ({"embedding": packed([np.inf, 0, 0])}, "finite"),
        ({"embedding": "AAAA"}, "base64"),
        ({"embedding": [1, 0, 0], "colour": "red"}, "colour"),
        ({"embedding": [1, 0, 0], "document": 7}, "document"),
        ({"embedding": [1, 0, 0], "metadata": {"deep": {"a": 1}}}, "deep"),
        ({"embedding": [1, 0, 0], "metadata": {"mixed": [1, "a"]}}, "mixed"),
        (b'{"embedding":[1,0,0],"document":"\xff"}', ""),
    ],
)
def test_a_bad_write_fails_itself_and_changes_nothing(collection, written, cause):
    collection.put("a", CANONICAL)
    for name in ["a", "new"]:
        with fails_with(errno.EINVAL):
            collection.put(name, written)
        assert f"records/{name}" in collection.errors()[-1]
        assert cause in collection.errors()[-1].split("EINVAL")[1]
    assert collection.names() == ["a"]
    assert content(collection) == CANONICAL
    assert len(collection.wal()) == 1


def test_an_unfinished_write_fails_at_close(collection):
    collection.put("a", CANONICAL)
    fd = os.open(collection / "records/a", os.O_WRONLY | os.O_TRUNC)
    os.write(fd, b'{"embedding":[1,')
    assert content(collection) == CANONICAL
    with fails_with(errno.EINVAL):
        os.close(fd)
    assert content(collection) == CANONICAL


def test_an_empty_write_leaves_the_old_record(collection):
    collection.put("a", CANONICAL)
    collection.put("a", "")
    assert content(collection) == CANONICAL
    assert len(collection.wal()) == 1


def test_an_open_reader_keeps_its_version(collection):
    collection.put("a", CANONICAL)
    with open(collection / "records/a", "rb", buffering=0) as file:
        start = file.read(10)
        collection.put("a", [7, 7, 7])
        assert start + file.readall() == CANONICAL


def test_passages_are_stored_and_found_at_the_best_one(mount, collection):
    passages = [
        {"start": 0, "end": 5, "embedding": [1, 0]},
        {"start": 5, "end": 9, "embedding": [0, 1]},
    ]
    record = {"id": "a", "document": "cats\ndogs", "passages": passages}
    collection.put("a", record)
    mount.remount()
    assert collection.get("a") == record
    [hit] = collection.query([0, 1])
    assert (hit["distance"], hit["passage"], hit["line"]) == (0, "dogs", 2)
    with fails_with(errno.EINVAL):
        collection.put("a", {**record, "document": "short"})


def test_a_move_needs_the_same_dimension(mount, collection):
    other = mount.collection("tenant/database/other", dimension=2)
    collection.put("a", CANONICAL)
    with fails_with(errno.EINVAL):
        os.rename(collection / "records/a", other / "records/a")
    assert (collection.names(), other.names()) == (["a"], [])


def test_scratch_files_are_kept_but_never_searched_or_logged(mount, collection):
    collection.put(".draft", "{not json")
    collection.put(".ready", CANONICAL)
    mount.remount()
    assert content(collection, ".draft") == b"{not json"
    assert collection.names() == [".draft", ".ready"]
    assert collection.query([1, 0, 0]) == collection.export() == collection.wal() == []
    with fails_with(errno.EINVAL):
        os.rename(collection / "records/.draft", collection / "records/a")
    os.rename(collection / "records/.ready", collection / "records/a")
    assert content(collection) == CANONICAL
    with fails_with(errno.EPERM):
        os.rename(collection / "records/a", collection / "records/.hidden")
