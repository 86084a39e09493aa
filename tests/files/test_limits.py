"""Each limit holds at its value, and gives EFBIG just past it."""

import errno
import os

import numpy as np
import pytest

from harness import fails_with
from harness.collection import write_file
from harness.vectors import packed

MIB = 1 << 20


def test_dimensions(collection):
    with fails_with(errno.EFBIG):
        collection.put("a", [1] * 65537)
    with fails_with(errno.EFBIG):
        collection.put("a", {"embedding": packed(np.ones(65537))})
    collection.put("a", [1] * 65536)
    assert collection.query([0] * 65536)[0]["distance"] == 65536


def test_the_size_of_an_id(collection):
    collection.load([{"id": "x" * 8192, "embedding": [1]}])
    with fails_with(errno.EFBIG):
        collection.load([{"id": "x" * 8193, "embedding": [1]}])
    assert collection.ids([1]) == ["x" * 8192]


def test_metadata(collection):
    room = MIB - len('{"k":""}')
    collection.put("a", {"embedding": [1], "metadata": {"k": "x" * room}})
    with fails_with(errno.EFBIG):
        collection.put("a", {"embedding": [1], "metadata": {"k": "x" * (room + 1)}})
    assert len(collection.get("a")["metadata"]["k"]) == room


@pytest.mark.large
def test_the_largest_record_can_be_restored(mount, collection):
    room = 64 * MIB - len('{"id":"a","document":"","embedding":[1]}\n')
    collection.put("a", f'{{"embedding":[1],"document":"{"x" * room}"}}')
    stored = (collection / "records/a").read_bytes()
    assert len(stored) == 64 * MIB
    with fails_with(errno.EFBIG):
        collection.put("a", f'{{"embedding":[1],"document":"{"x" * (room + 2)}"}}')
    with fails_with(errno.EFBIG):
        os.rename(collection / "records/a", collection / "records/a-longer-id")
    copy = mount.collection("tenant/database/copy")
    copy.put("a", stored)
    assert (copy / "export").stat().st_size == 64 * MIB


def test_a_scratch_file(collection):
    collection.put(".scratch", bytes(64 * MIB))
    with fails_with(errno.EFBIG):
        collection.put(".scratch", bytes(64 * MIB + 1))
    assert (collection / "records/.scratch").stat().st_size == 64 * MIB


def test_a_batch(collection):
    collection.put("a", [1])
    with fails_with(errno.EFBIG):
        collection.ask(*[b"[1" + b" " * MIB + b"]"] * 64)


def test_nesting(collection):
    def nested(levels):
        return '{"where":' + '{"$and":[' * levels + '{"n":1}' + "]}" * levels + "}"

    collection.put("a", {"embedding": [1], "metadata": {"n": 1}})
    assert collection.ids(nested(49)) == ["a"]
    with fails_with(errno.EFBIG):
        collection.ask(nested(50))
    with fails_with(errno.EFBIG):
        collection.put("a", "[" * 100_000)


@pytest.mark.parametrize("name", ["records/a", "import", "config.json", "ctl"])
@pytest.mark.parametrize("endless", [b"y\n", b"\0"])
def test_endless_nonsense_is_refused_at_the_first_write(collection, name, endless):
    with fails_with(errno.EINVAL):
        write_file(collection / name, endless * 2048)


@pytest.mark.parametrize("name", ["records/a", "import", "query", "config.json"])
def test_an_endless_string_is_refused(collection, name):
    with fails_with(errno.EFBIG):
        write_file(collection / name, b'{"document":"' + b"x" * (65 * MIB))


@pytest.mark.parametrize("name", ["records/a", "records/.scratch", "config.json"])
def test_a_huge_offset_or_size_is_refused(collection, name):
    with open(collection / name, "wb", buffering=0) as file:
        with fails_with(errno.EFBIG):
            file.truncate(1 << 50)
        with fails_with(errno.EFBIG):
            os.pwrite(file.fileno(), b"x", 1 << 50)


def test_absurd_k_and_ef_get_a_sane_answer(collection):
    collection.put("a", [1])
    assert collection.ids(embedding=[1], k=2**62, ef=2**62) == ["a"]
