"""A reader of `query` gets its own answer or, where the daemon cannot tell which, an error."""

import asyncio
import errno
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fails_with, require


@pytest.fixture
def line(collection):
    """Record N is at N, so an answer says which request it belongs to."""
    collection.load({"id": str(n), "embedding": [n]} for n in range(200))
    return collection


def near(n):
    return json.dumps({"embedding": [n], "k": 1, "format": "ids"}) + "\n"


class Thread(ThreadPoolExecutor):
    """One thread, which writes and reads `query` when it is told to."""

    def __init__(self, collection):
        super().__init__(1)
        self.query = collection / "query"

    def write(self, request):
        self.submit(self.query.write_text, request).result()

    def read(self):
        return int(self.submit(self.query.read_text).result())


@pytest.fixture
def threads(line):
    with Thread(line) as a, Thread(line) as b, Thread(line) as c:
        yield a, b, c


def node(collection, script):
    require(shutil.which("node"), "node")
    program = f"""
        const {{readFile, writeFile}} = require("fs/promises");
        const write = n => writeFile("query", `{{"embedding":[${{n}}],"k":1,"format":"ids"}}`);
        const read = () => readFile("query", "utf8").then(parseInt, error => error.code);
        (async () => {{ const out = []; {script}; console.log(JSON.stringify(out)) }})();
    """
    return json.loads(subprocess.check_output(["node", "-e", program], cwd=collection, timeout=120))


def test_node_gets_each_answer_in_turn(line):
    script = "for (let n = 0; n < 200; n++) { await write(n); out.push(await read()) }"
    assert node(line, script) == list(range(200))


def test_node_goes_on_after_a_refused_request_and_can_read_twice(line):
    script = """for (let n = 0; n < 50; n++) {
        if (n > 9) await write("1,2").catch(() => {});
        await write(n); out.push(await read());
        if (n > 9) out.push(await read());
    }"""
    assert node(line, script) == [n for n in range(50) for _ in range(1 + (n > 9))]


def test_overlapping_requests_in_node_fail_until_they_have_drained(line):
    script = """
        for (let n = 0; n < 10; n++) { await write(n); await read() }
        await Promise.all([1, 2, 3, 4].map(write));
        out.push(...await Promise.all([1, 2, 3, 4].map(read)));
        await write(5); out.push(await read())"""
    assert node(line, script) == ["EBUSY"] * 4 + [5]
    assert "one descriptor" in line.errors()[-1]


def test_asyncio_to_thread_gets_each_answer_in_turn(line):
    async def ask_all():
        with Thread(line) as a, Thread(line) as b:
            for n in range(100):
                # The default pool prefers an idle thread, so others are mixed in.
                pools = (None, a, b)
                loop = asyncio.get_running_loop()
                await loop.run_in_executor(pools[n % 3], (line / "query").write_text, near(n))
                yield int(await asyncio.to_thread((line / "query").read_text))

    async def collect():
        return [answer async for answer in ask_all()]

    assert asyncio.run(collect()) == list(range(100))


def test_any_thread_of_a_pool_may_write_and_any_may_read(threads, rng):
    for n in range(200):
        threads[rng.integers(3)].write(near(n))
        assert threads[rng.integers(3)].read() == n


def test_own_unread_then_the_only_unread_then_own_last(threads):
    a, b, c = threads
    a.write(near(1))
    b.write(near(2))
    assert (a.read(), b.read(), a.read(), b.read()) == (1, 2, 1, 2)
    c.write(near(3))
    assert (a.read(), a.read(), b.read(), c.read()) == (3, 3, 2, 3)


def test_with_several_candidates_the_read_fails(line, threads):
    a, b, c = threads
    a.write(near(1))
    b.write(near(2))
    with fails_with(errno.EBUSY):
        c.read()
    assert "one descriptor" in line.errors()[-1]
    assert subprocess.run(["cat", line / "query"], capture_output=True).returncode == 1
    assert (a.read(), b.read()) == (1, 2)


def test_a_request_whose_read_was_refused_never_answers_a_later_one(threads):
    a, b, c = threads
    a.write(near(1))
    b.write(near(2))
    with fails_with(errno.EBUSY):
        c.read()
    b.write(near(3))
    with fails_with(errno.EBUSY):
        a.read()
    b.write(near(4))
    assert a.read() == 4


def test_a_refused_request_does_not_stick_to_a_thread_of_a_pool(threads):
    a, b, c = threads
    b.write(near(1))
    assert c.read() == 1
    with fails_with(errno.EINVAL):
        a.write("[1,2]\n")
    with fails_with(errno.EINVAL):
        c.read()
    with fails_with(errno.EINVAL):
        a.write("[1,2]\n")
    b.write(near(2))
    assert a.read() == 2


LATER = b'{"like":"later","k":1}\n'


@pytest.mark.parametrize("before", [b"", b"\n", b"[1]\n", b"[1]\n" * 500], ids=len)
def test_asking_again_on_one_handle_once_the_record_exists(line, before):
    with open(line / "query", "r+b", buffering=0) as file:
        file.write(before)
        with fails_with(errno.ENOENT):
            file.write(LATER)
        line.put("later", [7])
        file.write(LATER)
        assert json.loads(file.readall())["id"] == "7"


def test_asking_again_on_a_handle_that_only_writes(line):
    with open(line / "query", "wb", buffering=0) as file:
        with fails_with(errno.ENOENT):
            file.write(LATER)
        line.put("later", [7])
        file.write(LATER)
        assert json.loads((line / "query").read_text())["id"] == "7"


def test_the_rest_of_a_failed_stream_is_refused_until_the_failure_is_read(line):
    with open(line / "query", "wb", buffering=0) as file:
        for request in (b"[1,2]\n", near(1).encode()):
            with fails_with(errno.EINVAL):
                file.write(request)
        with fails_with(errno.EINVAL):
            (line / "query").read_text()
        for n in (2, 3):
            file.write(near(n).encode())
            assert (line / "query").read_text() == f"{n}\n"


def test_a_request_that_fails_only_in_a_batch_can_be_sent_alone(line):
    descriptor = os.open(line / "query", os.O_RDWR)
    try:
        os.write(descriptor, near(1).encode())
        with fails_with(errno.EINVAL):
            os.write(descriptor, near(2).encode())
        os.write(descriptor, near(2).encode())
        assert os.read(descriptor, 100) == b"2\n"
    finally:
        os.close(descriptor)
