"""A server's quota is money: a busy server is waited for, and no text is paid for twice."""

import collections
import errno
import json
import signal
import socketserver
import subprocess
import threading
import time

import pytest

from harness import VECFS, fails_with, vecfs, wait_until
from harness.terminal import vecfs_on_terminal

from .mock_endpoint import Reply, Server, vector_of
from .texts import passages_of, prose


@pytest.fixture
def collection_with(make_mount, endpoint, tmp_path):
    def make(env=None, **members):
        return make_mount(endpoint.mount_options(tmp_path, **members), env).collection()

    return make


def bill(endpoint, refusal=lambda texts: None):
    """Has the endpoint give the Reply that `refusal` returns, if any. Counts the other texts."""
    answer, paid = endpoint.reply_to, collections.Counter()

    def reply_to(request):
        reply = refusal(request.body["input"]) or answer(request)
        if reply.status == 200:
            paid.update(request.body["input"])
        return reply

    endpoint.reply_to = reply_to
    return paid


def quota(most, seconds):
    """A refusal of more than so many texts in any such time, with no word of how long to wait."""
    times = []

    def refusal(texts):
        now = time.monotonic()
        if len(texts) + sum(then > now - seconds for then in times) > most:
            return Reply(429)
        times.extend([now] * len(texts))
        return None

    return refusal


def write_rows(path, count):
    rows = [{"id": str(n), "document": f"row {n}"} for n in range(1, count + 1)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.deadline(600)
def test_an_import_under_a_quota_finishes(collection, endpoint, tmp_path, size):
    """In full it is 2,000 rows at 100 in 6 seconds."""
    count = size(250, 2000)
    paid = bill(endpoint, quota(100, size(2, 6)))
    vecfs("import", collection.path, write_rows(tmp_path / "rows.jsonl", count), timeout=590)
    assert collection.stats()["records"] == count
    assert paid == {f"row {n}": 1 for n in range(1, count + 1)}


@pytest.mark.deadline(200)
def test_a_busy_server_is_waited_for_over_a_minute(collection_with, endpoint, size):
    patience = size(2, 0)
    collection = collection_with(retry_seconds=patience) if patience else collection_with()
    endpoint.default = Reply(503)
    with fails_with(errno.EIO):
        collection.put("a", {"document": "words"})
    assert endpoint.requests[-1].time - endpoint.requests[0].time > (patience or 60)
    assert "HTTP 503" in collection.errors()[-1]


def test_retry_after_ms_comes_before_retry_after(collection, endpoint):
    endpoint.script = [Reply(429, b"", {"retry-after-ms": 600, "Retry-After": 3600})]
    collection.put("a", {"document": "words"})
    first, second = endpoint.requests
    assert second.time - first.time >= 0.6


def test_a_second_try_of_a_document_sends_only_what_is_missing(collection_with, endpoint):
    collection, paid = collection_with(batch_size=4), bill(endpoint)
    endpoint.script = [None, None, Reply(401), None, Reply(429, b"", {"Retry-After": 3600})]
    record = {"document": prose(60)}
    for _ in range(2):
        with fails_with(errno.EIO):
            collection.put("a", record)
    collection.put("a", record)
    passages = passages_of(collection.get("a"))
    assert paid == {text: 1 for text, _ in passages}
    for text, vector in passages:
        assert vector == pytest.approx(vector_of(text), abs=1e-6)


def test_a_repeated_text_is_sent_once(collection_with, endpoint):
    collection, texts = collection_with(batch_size=2), ["a", "a", "b", "a", "c", "b", "c", "d"]
    rows = [{"id": str(n), "document": text} for n, text in enumerate(texts)]
    (collection / "import").write_text("\n".join(map(json.dumps, rows)) + "\n")
    assert endpoint.texts() == ["a", "b", "c", "d"]
    for row in rows:
        assert collection.get(row["id"])["embedding"] == pytest.approx(vector_of(row["document"]))


def test_a_batch_that_is_too_large_is_split(collection, endpoint, tmp_path):
    paid = bill(endpoint, lambda texts: Reply(413) if len(texts) > 10 else None)
    vecfs("import", collection.path, write_rows(tmp_path / "rows.jsonl", 50))
    assert len(paid) == paid.total() == collection.stats()["records"] == 50


def test_the_row_that_is_refused_is_blamed(collection, endpoint, tmp_path):
    paid = bill(endpoint, lambda texts: Reply(400) if "row 20" in texts else None)
    rows = write_rows(tmp_path / "rows.jsonl", 50)
    with fails_with(errno.EIO):
        (collection / "import").write_bytes(rows.read_bytes())
    assert "line 20: " in collection.errors()[-1] and collection.stats()["records"] == 19
    assert "rows.jsonl: line 20," in vecfs("import", collection.path, rows, status=1).stderr
    assert len(paid) == paid.total() == 19


def test_a_long_wait_is_shown_and_ends_at_ctrl_c(collection, endpoint, tmp_path):
    paid, rows = bill(endpoint), write_rows(tmp_path / "rows.jsonl", 100)
    endpoint.script = [None, Reply(429, b"", {"Retry-After": 200})]
    with open(tmp_path / "said", "w") as said:
        command = subprocess.Popen([VECFS, "import", collection.path, rows], stderr=said)
    wait_until(lambda: "waiting 200 s" in (tmp_path / "said").read_text(), "word of the wait")
    assert "waiting 200 s" in collection.errors()[-1] and "HTTP 429" in collection.errors()[-1]
    command.send_signal(signal.SIGINT)
    assert command.wait(30) == -signal.SIGINT and collection.stats()["records"] == 32

    endpoint.script = [None, Reply(503, b"", {"Retry-After": 2})]
    assert "waiting 2 s" in vecfs_on_terminal("import", collection.path, rows)
    assert len(paid) == paid.total() == collection.stats()["records"] == 100


@pytest.mark.parametrize("command", [["query"], ["find", "--in"]])
def test_a_search_shows_its_wait(collection, endpoint, command):
    collection.put("a", {"document": "cats"})
    endpoint.script = [Reply(429, b"", {"Retry-After": 2})]
    result = vecfs(*command, collection.path, "cats")
    assert "waiting 2 s" in result.stderr and "cats" in result.stdout


def test_no_request_has_over_300_000_tokens(collection_with, endpoint):
    collection = collection_with(max_tokens=8192, batch_size=256)
    collection.put("a", {"document": " ".join(f"{n}." for n in range(100_000, 160_000))})
    signs = [len("".join(sent.body["input"]).replace(" ", "")) for sent in endpoint.requests]
    assert max(signs) <= 300_000 < sum(signs)


def test_a_broken_handshake_is_tried_again(collection_with):
    greetings = []

    def hang_up(connection, *_):
        greetings.append(connection.recv(4096))

    with socketserver.TCPServer(("127.0.0.1", 0), hang_up) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        collection = collection_with(url=f"https://127.0.0.1:{server.server_address[1]}/v1")
        with fails_with(errno.EIO):
            collection.put("a", {"document": "words"})
        server.shutdown()
    assert len(greetings) == 4


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1"])
def test_a_proxy_gets_nothing_that_is_meant_for_this_machine(collection_with, endpoint, host):
    with Server(lambda request: Reply(404)) as proxy:
        env = {"http_proxy": proxy.address, "no_proxy": None, "NO_PROXY": None}
        collection = collection_with(env, url=f"http://{host}:{endpoint.server_port}/v1")
        collection.put("a", {"document": "words"})
    assert proxy.requests == [] and endpoint.texts() == ["words"]


def test_queries_and_documents_get_their_prefixes(collection_with, endpoint):
    collection = collection_with(query_prefix="query: ", document_prefix="passage: ")
    collection.put("a", {"document": "cats"})
    assert collection.query(text="dogs")[0]["document"] == "cats"
    assert endpoint.texts() == ["passage: cats", "query: dogs"]


def test_dimensions_are_asked_for_and_checked(collection_with, endpoint):
    collection = collection_with(dimensions=16)
    with fails_with(errno.EIO):
        collection.put("a", {"document": "words"})
    assert "ignores" in collection.errors()[-1]
    endpoint.dimension = endpoint.requests[0].body["dimensions"]
    collection.put("a", {"document": "words"})
    assert len(collection.get("a")["embedding"]) == 16
