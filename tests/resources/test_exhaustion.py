"""Nothing that a user writes, or leaves open, takes the daemon past 1 GiB or stops it serving.

With no cap the daemon must stay below that unaided; with its address space capped, allocations
fail. The full form runs each test both ways. tests/files/test_limits.py has the exact limits.
"""

import contextlib
import errno
import os
import resource
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import VECFS, fails_with, wait_until
from harness.collection import encode, write_all, write_file
from harness.process import peak_bytes

pytestmark = pytest.mark.slow

MIB = 1 << 20
CAP = 1024 * MIB
LARGE = 60 * MIB


def large_record(size=LARGE):
    return b'{"embedding":[1],"document":"' + b"x" * size + b'"}'


def pytest_generate_tests(metafunc):
    brief = "ulimit -v" if metafunc.function in BRIEFLY_CAPPED else "no cap"
    caps = ["ulimit -v", "no cap"] if metafunc.config.getoption("full") else [brief]
    metafunc.parametrize("mount", caps, indirect=True)


@pytest.fixture
def mount(request, make_mount, endpoint, monkeypatch, tmp_path):
    if request.param == "ulimit -v":
        capped = tmp_path / "capped"
        capped.write_text(f'#!/bin/sh\nulimit -v {CAP >> 10}\nexec {shlex.quote(str(VECFS))} "$@"')
        capped.chmod(0o755)
        monkeypatch.setattr("harness.mount.VECFS", capped)
    mount = make_mount(endpoint.mount_options(tmp_path))
    yield mount
    peak = peak_bytes(mount.pid)
    print(f"the daemon's peak was {peak // MIB} MiB")
    assert peak < CAP
    wait_until(lambda: still_serves(mount), "the daemon to have room again")
    mount.stop()
    mount.check()


def still_serves(mount):
    """Files are released some time after they are closed."""
    with contextlib.suppress(OSError):
        after = mount.collection("t/d/after")
        after.put("a", large_record(4 * MIB))
        return after.ids([1]) == ["a"]


def attempt(action, *args):
    """Whether it worked. It may only be refused for want of memory."""
    try:
        action(*args)
    except OSError as error:
        assert error.errno == errno.ENOMEM, error
        return False
    return True


def count_until_refused(action, most):
    return next((count for count in range(most) if not attempt(action)), most)


@pytest.fixture
def hold():
    """`hold(path, flags)` gives a descriptor that stays open to the end of the test."""
    held = []
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))

    def open_one(path, flags=os.O_RDONLY):
        held.append(os.open(path, flags))
        return held[-1]

    yield open_one
    for fd in held:
        with contextlib.suppress(OSError):
            os.close(fd)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_endless_input(collection):
    collection.configure(embedder="mock")
    cases = {
        "yes > import": "EINVAL",
        "yes '' | cat <(echo '{') - > import": "EFBIG",
        "cat /dev/zero > records/a": "EINVAL",
        "yes 1, | cat <(echo [) - > records/a": "EFBIG",
        "yes '' > records/a": "EFBIG",
        "cat /dev/zero > records/.scratch": "EFBIG",
        "cat /dev/zero > documents/a": "EFBIG",
        "yes '[1]' > query": "EFBIG",
        "yes words > query": "EFBIG",
        'yes \'{"where_document":{"$regex":"(\\\\b\\\\w){200}"}}\' > query': "EFBIG",
        "cat /dev/zero > config.json": "EINVAL",
        "yes > ctl": "EINVAL",
        "echo x | dd of=documents/a bs=1 seek=1P conv=notrunc": "EFBIG",
    }
    for script, code in cases.items():
        before = collection.errors()
        done = subprocess.run(["bash", "-c", script], cwd=collection, capture_output=True)
        assert done.returncode == 1, script
        assert f"\t{code}\t" in collection.errors()[len(before)], script
    assert collection.stats()["records"] == 0


def test_input_that_is_far_larger_parsed_than_written(collection):
    collection.put("a", [1])
    for name, start, item, end in [
        ("query", '{"where":{"n":{"$in":[', "1,", "1]}}}"),
        ("query", '{"where":{"$or":[', "{},", "{}]}}"),
        ("query", '{"query_embeddings":[', "[1],", "[1]]}"),
        ("query", '{"query_texts":[', '"a",', '"a"]}'),
        ("records/b", '{"embedding":[1],"metadata":{"n":[', "1,", "1]}}"),
        ("config.json", '{"metadata":{"n":[', "1,", "1]}}"),
    ]:
        with fails_with(errno.EFBIG):
            write_file(collection / name, start + item * (LARGE // len(item)) + end)


def test_absurd_numbers(collection):
    collection.load({"id": n, "embedding": [n, 1]} for n in range(5000))
    for huge in [2**31, 2**32, 2**63 - 1, 2**64, 1e300]:
        assert len(collection.ids(embedding=[0, 1], k=huge, include=[])) == 5000
        assert collection.ids(embedding=[0, 1], k=2, ef=huge) == ["0", "1"]
        assert collection.ids(k=huge, offset=huge) == []
        for setting in ["max_neighbors", "ef_construction"]:
            with fails_with(errno.EINVAL):
                collection.configure(hnsw={setting: huge})
    with open(collection / "export", "rb") as export:
        assert os.pread(export.fileno(), 10, 1 << 62) == b""


def test_a_huge_answer(collection):
    collection.put("a", large_record(MIB))
    with fails_with(errno.EFBIG):
        collection.ask(*[[1]] * 100_000)


@pytest.mark.parametrize("name", ["records/a", "export", "wal/000000000001.json", "query"])
def test_many_handles_on_a_large_record(collection, hold, name):
    def read_a_little():
        fd = hold(collection / name, os.O_RDWR if name == "query" else os.O_RDONLY)
        if name == "query":
            os.write(fd, b"[1]")
        assert os.read(fd, 1) == b"{"

    collection.put("a", large_record())
    assert 2 <= count_until_refused(read_a_little, 20) < 20
    assert "\tENOMEM\t" in collection.errors()[-1]


@pytest.mark.parametrize("name", ["records/a", "import", "query"])
def test_many_unfinished_writes(collection, hold, name):
    def write_most():
        with open(hold(collection / name, os.O_RDWR | os.O_CREAT), "wb", 0, closefd=False) as file:
            write_all(file, unfinished)

    unfinished = large_record()[:-2]
    assert 2 <= count_until_refused(write_most, 20) < 20


def test_many_small_requests_that_are_large_parsed(collection, hold):
    request = encode({"where": {"$or": [{"n": 1}] * 12_000}})

    def write():
        os.write(hold(collection / "query", os.O_RDWR), request)

    assert 2 <= count_until_refused(write, 300) < 300


def test_many_listings_of_a_large_folder(collection, hold):
    def list_a_little():
        listings.append(os.scandir(hold(collection / "documents")))
        next(listings[-1])

    listings = []
    collection.load({"id": f"{n:0250}", "embedding": [1], "document": "x"} for n in range(20_000))
    try:
        assert 2 <= count_until_refused(list_a_little, 250) < 250
    finally:
        for listing in listings:
            listing.close()


def test_thousands_of_handles(collection, hold):
    collection.put("a", [1])
    for _ in range(1000):
        os.write(hold(collection / "query", os.O_RDWR), b"[1")
        os.write(hold(collection / "import", os.O_WRONLY), b"{")
        assert os.read(hold(collection / "records/a"), 1) == b"{"


def test_abandoned_requests(collection):
    collection.put("a", [1])
    write_file(collection.path.parents[3] / "request", large_record(20 * MIB)[:-2])
    script = """for i in {1..60}; do ! cat ../../../../request > query; done
                for i in {1..200}; do (echo '[1]' > query); done; cat query"""
    done = subprocess.run(["bash", "-ec", script], cwd=collection, capture_output=True, check=True)
    assert done.stdout.startswith(b'{"id":"a"')


@pytest.mark.parametrize("work", ["read", "write", "query"])
def test_many_large_calls_at_once(collection, work):
    record = large_record()
    collection.put("a", record)
    action = {
        "read": lambda n: (collection / "records/a").open("rb").close(),
        "write": lambda n: collection.put(f"r{n}", record),
        "query": lambda n: collection.ask(*[{"like": "b", "k": 1}] * 4),
    }[work]
    collection.put("b", [1])
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda n: attempt(action, n), range(24)))
    wait_until(lambda: attempt(action, 0), "one by itself to work")


def test_more_callers_than_threads(collection, endpoint):
    collection.put("a", {"document": "first"})
    with ThreadPoolExecutor(300) as pool, endpoint.held():
        answers = pool.map(lambda n: attempt(collection.ask, f"word{n}\n"), range(300))
        wait_until(lambda: len(endpoint.requests) > 100, "the callers to pile up")
    assert any(list(answers))


def test_a_pattern_that_is_slow_on_every_document(collection):
    collection.load({"id": n, "embedding": [1], "document": "a" * 18 + "!"} for n in range(100_000))
    with fails_with(errno.EINVAL):
        collection.query(where_document={"$regex": "^(a+)+$"})
    assert "match limit" in collection.errors()[-1]


BRIEFLY_CAPPED = {
    test_endless_input,
    test_input_that_is_far_larger_parsed_than_written,
    test_absurd_numbers,
    test_thousands_of_handles,
    test_more_callers_than_threads,
}
