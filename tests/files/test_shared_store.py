"""A mount beside another writer of its store, which tells of its changes or does not.

The daemon here is shared_store.c.
"""

import contextlib
import errno
import json
import math
import os
import subprocess
import time

import pytest

from harness import VECFS, fails_with, require

PROGRAM = VECFS.parents[1] / "tests/files/shared_store"
TELLS = math.inf
LONGER_THAN_A_TEST = 3600
OLD = {"id": "a", "embedding": [1, 0], "document": "old"}
NEW = {"id": "a", "embedding": [0, 1], "document": "new, and longer"}


@pytest.fixture
def start(make_mount):
    """`start(cache_seconds)` gives a collection with one record, and the other writer."""
    require(PROGRAM.exists(), "a build with the tests")
    with contextlib.ExitStack() as cleanup:

        def start(cache_seconds):
            mount = make_mount(start=False)
            mount.path.mkdir()
            pipes = [mount.root / "commands", mount.root / "replies"]
            for pipe in pipes:
                os.mkfifo(pipe)
            mount.wrapper = [PROGRAM, str(cache_seconds), *pipes]
            collection = mount.start().collection()
            commands = cleanup.enter_context(pipes[0].open("w"))
            replies = cleanup.enter_context(pipes[1].open())

            def change(path, value=None):
                print(path, *([json.dumps(value)] if value else []), file=commands, flush=True)
                assert replies.readline() == "\n"

            collection.load([OLD, {"id": "b", "embedding": [1, 1]}])
            return collection, change

        yield start


def look(collection):
    """What each view shows of record a. Looking also fills every cache that there is."""
    seen = {}
    for name in ("records/a", "documents/a", "similar/b", "config.json"):
        path = collection / name
        if not path.exists():
            continue
        status = path.stat()
        content = path.read_bytes()
        assert status.st_size == len(content), name
        seen[name] = (content, status.st_mode, status.st_mtime_ns)
    seen["records"] = (collection.names(), (collection / "records").stat().st_mtime_ns)
    return seen


def assert_shows(collection, record):
    seen = look(collection)
    if record:
        assert json.loads(seen["records/a"][0]) == record
        assert seen["documents/a"][0].decode() == record["document"]
        assert record["document"].encode() in seen["similar/b"][0]
    else:
        assert seen.keys() == {"similar/b", "config.json", "records"}
        assert b"\ta\t" not in seen["similar/b"][0]
        assert "a" not in collection.names()


@pytest.mark.parametrize("cache_seconds", [TELLS, 0.2])
@pytest.mark.parametrize("is_open", [False, True], ids=["closed", "open"])
def test_another_writers_changes_show_in_time(start, cache_seconds, is_open):
    collection, change = start(cache_seconds)

    def outlast_the_cache():
        if cache_seconds != TELLS:
            time.sleep(cache_seconds + 0.05)  # the kernel counts in ticks of up to 10 ms

    with contextlib.ExitStack() as files:
        for record in (NEW, OLD, None, NEW):
            before = look(collection).get("records/a")
            if is_open and before:
                reader = files.enter_context(open(collection / "records/a", "rb", buffering=0))
            change("records/a", record)
            outlast_the_cache()
            assert_shows(collection, record)
            if is_open and before:
                assert reader.read() == before[0]

    change("config.json", {"metadata": {"note": "from elsewhere"}})
    outlast_the_cache()
    assert b"from elsewhere" in look(collection)["config.json"][0]


def test_a_write_does_not_bring_back_what_another_writer_removed(start):
    collection, change = start(TELLS)
    with open(collection / "records/a", "wb", buffering=0) as file:
        change("records/a")
        file.write(b"[2,2]")
    assert collection.names() == ["b"]


@pytest.mark.parametrize("cache_seconds", [TELLS, LONGER_THAN_A_TEST], ids=["tells", "silent"])
@pytest.mark.parametrize("is_open", [False, True], ids=["closed", "open"])
@pytest.mark.parametrize(
    ("script", "record"),
    [
        ('echo "$NEW" > records/a', NEW),
        ('echo "$NEW" > new; mv new records/a', NEW),
        ('echo "$NEW" > import', NEW),
        ("rm records/a", None),
        ("mv records/a records/c", None),
        ("rm documents/a", None),
        ("mv documents/a documents/c", None),
        ("""echo 'delete {"where_document":{"$contains":"old"}}' > ctl""", None),
    ],
)
def test_the_mounts_own_changes_show_at_once(start, cache_seconds, is_open, script, record):
    collection, _ = start(cache_seconds)
    _, time_before = look(collection)["records"]
    with open(collection / "records" / ("a" if is_open else "b"), "rb", buffering=0):
        env = os.environ | {"NEW": json.dumps(NEW)}
        subprocess.run(["sh", "-ec", script], cwd=collection, env=env, check=True)
        if not record:
            with fails_with(errno.ENOENT):
                (collection / "records/a").stat()
            assert (collection / "records").stat().st_mtime_ns > time_before
        assert_shows(collection, record)


@pytest.mark.parametrize("cache_seconds", [TELLS, LONGER_THAN_A_TEST], ids=["tells", "silent"])
def test_what_a_write_changes_besides_shows_at_once(start, cache_seconds):
    collection, _ = start(cache_seconds)
    look(collection)
    (collection / "documents/a").chmod(0o600)
    assert look(collection)["records/a"][1] & 0o777 == 0o600
    os.setxattr(collection / "documents/a", "user.year", b"2024")
    assert json.loads(look(collection)["records/a"][0])["metadata"] == {"year": 2024}

    empty = collection.path.with_name("empty")
    empty.mkdir()
    size = (empty / "config.json").stat().st_size
    (empty / "records/first").write_text("[1,2,3]")
    assert size != (empty / "config.json").stat().st_size
