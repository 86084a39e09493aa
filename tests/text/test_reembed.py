"""`reembed`: a collection changes its model, all at once or not at all."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fails_with, vecfs, wait_until
from harness.background import DAEMON_GONE, repeating

from .mock_endpoint import MockEndpoint, Reply

TEXTS = {f"n{n}": f"note {n} about word{n % 7}" for n in range(300)}
TEXTS |= {"empty": "", "long/text": "\n\n".join(f"Part {n}. " + "word " * 200 for n in range(9))}


@pytest.fixture
def other():
    with MockEndpoint(dimension=24) as server:
        yield server


@pytest.fixture
def mount(make_mount, endpoint, other, tmp_path):
    servers = {"old": endpoint, "new": other}
    file = tmp_path / "embedders.json"
    file.write_text(json.dumps({k: {"url": s.url, "model": k} for k, s in servers.items()}))
    return make_mount(f"embedder=old,embedders={file}")


def fill(collection):
    collection.load(
        {"id": id, "document": text, "metadata": {"n": len(id)}, "uri": id}
        for id, text in TEXTS.items()
    )
    return collection


@pytest.fixture
def notes(collection):
    return fill(collection)


def as_if_new(mount, collection):
    """What the collection's texts give in one that had the new model from the start."""
    fresh = mount.collection("t/d/fresh", embedder="new")
    vectorless = ("id", "document", "metadata", "uri")
    fresh.load({k: v for k, v in r.items() if k in vectorless} for r in collection.export())
    return fresh.export()


@pytest.mark.parametrize("dimension", [24, 64])
def test_it_gives_what_a_new_collection_would_have(mount, notes, other, dimension):
    other.dimension = dimension
    other.default = lambda body: [item["embedding"].reverse() for item in body["data"]]
    before = os.stat(notes / "records/n1")
    assert notes.ids(text=TEXTS["n8"], k=1) == ["n8"]
    assert vecfs("ctl", notes, "reembed", "new").stdout.strip() == '{"matched":302}'
    assert (notes.config()["embedder"], notes.config()["dimension"]) == ("new", dimension)
    assert notes.export() == as_if_new(mount, notes)
    after = os.stat(notes / "records/n1")
    assert after.st_ino == before.st_ino and after.st_mtime_ns > before.st_mtime_ns
    assert after.st_size == len((notes / "records/n1").read_bytes())
    assert [entry["op"] for entry in notes.wal()[302:]] == ["update"] * 301
    for _ in range(2):
        assert notes.query(text=TEXTS["n8"], k=1)[0]["distance"] == 0
        mount.remount()
    assert notes.errors() == [] and not list(mount.store.glob("reembed*"))
    mount.unmount()
    mount.check()


def test_searches_and_writes_go_on_meanwhile(mount, notes, other):
    written = iter(range(10**9))

    def write():
        notes.put("busy", {"document": f"draft {next(written)}"})

    with ThreadPoolExecutor(1) as pool:
        with other.held():
            running = pool.submit(notes.command, "reembed new")
            wait_until(lambda: other.requests, "the first texts")
            assert notes.ids(text=TEXTS["n8"], k=1) == ["n8"]
            assert notes.config()["embedder"] == "old"
            notes.put("added", {"document": "added meanwhile"})
            notes.put("n1", {"document": "changed meanwhile"})
            notes.delete("n2")
            write()
        # A text that the old model embedded just before the change is refused just after it.
        with repeating(write, ending=[errno.EINVAL]):
            assert running.result() == [{"matched": 303}]
    assert notes.export() == as_if_new(mount, notes)
    assert notes.get("n1")["document"] == "changed meanwhile"


def test_words_that_the_old_model_embedded_are_not_answered_from_the_new(notes, endpoint, other):
    other.dimension = endpoint.dimension
    other.default = lambda body: [item["embedding"].reverse() for item in body["data"]]
    with ThreadPoolExecutor(1) as pool:
        with endpoint.held():
            asked = len(endpoint.requests)
            running = pool.submit(notes.query, text="about word1 note 8", k=1)
            wait_until(lambda: len(endpoint.requests) > asked, "the query's words")
            notes.ctl("reembed new")
        assert running.result()[0]["distance"] == 0


def test_a_failure_changes_nothing(mount, notes, other):
    before = notes.export(), notes.config(), notes.wal()
    other.script, other.default = [None, None], Reply(400, {"error": "no"})
    with fails_with(errno.EIO):
        notes.ctl("reembed new")
    with pytest.raises(OSError):
        notes.ctl("reembed unknown")
    assert "unknown" in notes.errors()[-1]
    with fails_with(errno.EINVAL):
        mount.ctl("reembed new")
    assert (notes.export(), notes.config(), notes.wal()) == before

    other.requests.clear()
    notes.put("zebra", {"embedding": [1] * 64})
    with fails_with(errno.EINVAL):
        notes.ctl("reembed new")
    assert "zebra has no document" in notes.errors()[-1] and other.requests == []


def test_a_crash_leaves_the_old_vectors_or_the_new(mount, notes, other):
    """The last kill comes inside the commit, where a record that came late is being embedded."""
    wanted = notes.export()
    notes.ctl("sync")

    def write_behind_it(body):
        if len(body["data"]) > 1 or len(other.requests) == 1:
            return
        singles.append(body)
        # The second pass finds this record alone, and is the last.
        if len(singles) == 1:
            notes.put("n99", {"document": TEXTS["n99"], "metadata": {"n": 3}, "uri": "n99"})
        else:
            mount.daemon.kill()

    def write_first(body):
        notes.put("n99", {"document": "draft"})
        notes.put("n0", {"document": "draft"})
        notes.put("n0", {"document": TEXTS["n0"], "metadata": {"n": 2}, "uri": "n0"})

    singles = []
    for script in ([None, lambda body: mount.daemon.kill()], [write_first]):
        other.script, other.default = script, write_behind_it
        with pytest.raises(OSError) as caught:
            notes.ctl("reembed new")
        assert caught.value.errno in DAEMON_GONE
        mount.kill()
        mount.check()
        mount.start()
        assert notes.export() == wanted and notes.config()["embedder"] == "old"
        assert not list(mount.store.glob("reembed*"))
    assert len(singles) == 2

    other.default = None
    notes.ctl("reembed new")
    mount.kill()
    mount.start()
    assert notes.config()["embedder"] == "new" and notes.export() == as_if_new(mount, notes)
