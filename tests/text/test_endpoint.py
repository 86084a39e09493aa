"""An OpenAI-compatible server as the embedder, and all that it can do wrong."""

import contextlib
import email.utils
import errno
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import fails_with, vecfs, wait_until

from .mock_endpoint import MockEndpoint, Reply, vector_of
from .texts import passages_of, prose, run, search

KEY = "sk-5f3a9c1e7b2d4f60"
TRIES = 4


@pytest.fixture
def collection_with(make_mount, endpoint, tmp_path):
    return lambda **members: make_mount(endpoint.mount_options(tmp_path, **members)).collection()


def test_batches_share_a_connection_and_are_put_in_order(collection_with, endpoint):
    collection = collection_with(url=f"{endpoint.address}/v1", batch_size=5)
    endpoint.default = lambda reply: reply["data"].reverse()
    collection.put("a", {"document": prose(60)})
    for text, vector in passages_of(collection.get("a")):
        assert vector == pytest.approx(vector_of(text), abs=1e-6)
    search(collection, "words")

    assert max(len(request.body["input"]) for request in endpoint.requests) == 5
    assert len({request.connection for request in endpoint.requests}) == 1
    for request in endpoint.requests:
        assert (request.path, request.body["model"]) == ("/v1/embeddings", "words")
        assert request.headers["Content-Type"] == "application/json"
        assert "Authorization" not in request.headers


def test_text_is_sent_as_it_is_but_within_the_window(collection_with, endpoint):
    collection = collection_with(max_tokens=50)
    collection.put("a", {"document": 'quote " nul \0 é'})
    collection.query(text=" ")
    collection.query(text="cat " * 1000)
    assert endpoint.texts() == ['quote " nul \0 é', " ", "cat " * 50]


def test_passing_failures_are_tried_again(collection, endpoint):
    endpoint.script = [Reply(None), Reply(500), Reply(503, b"busy")]
    collection.put("a", {"document": "words"})
    assert endpoint.texts() == ["words"] * TRIES and collection.errors() == []


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_honoured(collection, endpoint, form):
    due = int(time.time()) + 3
    after = 2 if form == "seconds" else email.utils.formatdate(due, usegmt=True)
    endpoint.script = [Reply(429, b"", {"Retry-After": after})]
    collection.put("a", {"document": "words"})
    first, second = endpoint.requests
    assert second.time - first.time >= 2 if form == "seconds" else time.time() >= due - 0.1


def change_first(**members):
    return lambda reply: reply["data"][0].update(members)


@pytest.mark.parametrize(
    ("reply", "requests", "reason"),
    [
        (Reply(500), TRIES, "after 4 tries, its server answered HTTP 500"),
        (Reply(429, b"", {"Retry-After": 3600}), 1, "3600 seconds"),
        (Reply(401), 1, "check its key"),
        (Reply(404), 1, 'check "url"'),
        (Reply(307, b"", {"Location": "/elsewhere"}), 1, "HTTP 307"),
        (Reply(400, {"error": {"message": "too long: confidential"}}), 1, "HTTP 400"),
        (Reply(200, b"<html>confidential"), 1, "not JSON"),
        (Reply(200), 1, "not JSON"),
        (Reply(200, b" " * (3 << 20)), 1, "longer than"),
        (lambda reply: reply["data"].clear(), 1, "0 vectors for 1 texts"),
        (change_first(index=1), 1, '"index"'),
        (change_first(embedding=[1e39] * 64), 1, "finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_leaves_the_old_document(mount, collection, endpoint, reply, requests, reason):
    document = collection / "documents/a"
    document.write_text("old")
    endpoint.default = reply
    with fails_with(errno.EIO):
        document.write_text("confidential")
    assert document.read_text() == "old" and len(collection.wal()) == 1
    assert len(endpoint.requests) == 1 + requests
    assert reason in collection.errors()[-1]
    assert "confidential" not in str(collection.errors()) + mount.log()

    endpoint.default = None
    document.write_text("new")
    assert collection.get("a")["document"] == "new"


def test_the_dimension_must_be_the_collections(collection, endpoint):
    collection.put("a", {"document": "old"})
    endpoint.dimension = 3
    with fails_with(errno.EINVAL):
        collection.put("a", {"document": "new"})
    assert "gives 3 values" in collection.errors()[-1]
    with fails_with(errno.EINVAL):
        collection.query(text="words")
    assert collection.get("a")["document"] == "old"


def test_batches_must_agree_on_the_dimension(collection_with, endpoint):
    collection = collection_with(batch_size=1)
    endpoint.script = [change_first(embedding=[1, 2])]
    with fails_with(errno.EIO):
        collection.put("a", {"document": prose(20)})
    assert "both 2 and 64" in collection.errors()[-1]


def test_a_silent_server_times_out(collection_with, endpoint):
    collection = collection_with(timeout_seconds=0.2)
    with endpoint.held(), fails_with(errno.EIO):
        collection.put("a", {"document": "words"})
    assert "after 4 tries" in collection.errors()[-1] and "Timeout" in collection.errors()[-1]


def test_a_server_that_is_down_fails_writes_and_searches(make_mount, tmp_path):
    with MockEndpoint() as endpoint:
        collection = make_mount(endpoint.mount_options(tmp_path)).collection()
        collection.configure(embedder="mock")
        collection.put("a", vector_of("words"))
    with fails_with(errno.EIO):
        search(collection, "words")
    assert "connect" in collection.errors()[-1]
    assert collection.ids(vector_of("words")) == ["a"]


@pytest.mark.parametrize("waiting", ["for a reply", "to try again"])
def test_a_search_can_be_interrupted(collection, endpoint, waiting):
    collection.put("a", {"document": "words"})
    endpoint.default = Reply(429, b"", {"Retry-After": 60})
    with endpoint.held() if waiting == "for a reply" else contextlib.nullcontext():
        reader = subprocess.Popen(["cat", collection / "search/slow"])
        wait_until(lambda: "slow" in endpoint.texts(), "the request")
        reader.terminate()
        assert reader.wait(30) == -signal.SIGTERM


def test_a_writer_killed_while_it_waits_ends_and_changes_nothing(mount, documents, endpoint):
    (documents / "a").write_text("old")
    (mount.root / "new").write_text("slow")
    endpoint.default = Reply(429, b"", {"Retry-After": 60})
    writer = subprocess.Popen(["cp", mount.root / "new", documents / "a"])
    wait_until(lambda: "slow" in endpoint.texts(), "the request")
    endpoint.default = None
    writer.terminate()
    assert writer.wait(30) == -signal.SIGTERM
    mount.remount()
    assert (documents / "a").read_text() == "old"


@pytest.mark.parametrize("member", ["key_env", "key_file"])
def test_the_key_reaches_only_the_server(make_mount, endpoint, tmp_path, member):
    (tmp_path / "key").write_text(KEY + "\n")
    value, env = ("TEST_KEY", {"TEST_KEY": KEY}) if member == "key_env" else ("key", None)
    mount = make_mount(endpoint.mount_options(tmp_path, **{member: value}), env)
    collection = mount.collection()
    collection.put("a", {"document": "words"})
    endpoint.script = [Reply(401, {"error": f"bad key {KEY}"})]
    with fails_with(errno.EIO):
        collection.put("b", {"document": "more words"})
    assert {request.headers["Authorization"] for request in endpoint.requests} == {f"Bearer {KEY}"}

    for listing in ("cmdline", "environ"):
        assert KEY.encode() not in Path(f"/proc/{mount.pid}/{listing}").read_bytes()
    run("grep", "-R", KEY, mount.path, mount / ".live", status=1)
    mount.unmount()
    run("grep", "-r", "-e", KEY, "-e", endpoint.address, mount.store, status=1)
    assert KEY not in mount.log()


def test_a_key_file_is_checked_and_read_anew(collection_with, endpoint, tmp_path):
    collection = collection_with(key_file="key")
    (tmp_path / "key").write_text("two\nlines\n")
    with fails_with(errno.ENODATA):
        collection.put("a", {"document": "words"})
    for key in ("first", "second"):
        (tmp_path / "key").write_text(key)
        collection.put("a", {"document": key})
    sent = [request.headers["Authorization"] for request in endpoint.requests]
    assert sent == ["Bearer first", "Bearer second"]


def test_a_stored_name_is_never_contacted(collection, endpoint):
    collection.configure(embedder=endpoint.url)
    with fails_with(errno.ENODATA):
        collection.put("a", {"document": "words"})
    assert "embedders=FILE" in collection.errors()[-1] and endpoint.requests == []


def test_a_bad_file_stops_the_mount(make_mount, tmp_path):
    (tmp_path / "embedders.json").write_text('{"a": {"url": "http://localhost"}}')
    mount = make_mount(f"embedders={tmp_path}/embedders.json", start=False)
    refusal = vecfs("mount", "-f", "-o", mount.options, mount.store, mount.path, status=1)
    assert 'embedder "a"' in refusal.stderr and '"model"' in refusal.stderr
