"""documents/: the records as plain text, in folders."""

import contextlib
import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fails_with, wait_until

from .mock_endpoint import Reply, vector_of
from .texts import passages_of, prose, run, search, wait_for_records


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_a_file_is_a_record_byte_for_byte(mount, collection, documents):
    text = "\ufeffkeys\r\n\0 é 中 😀\tno final newline"
    (documents / "guide/deep").mkdir(parents=True)
    (documents / "guide/deep/keys.md").write_bytes(text.encode())
    mount.remount()
    record = collection.get("guide%2Fdeep%2Fkeys.md")
    assert (record["id"], record["document"]) == ("guide/deep/keys.md", text)
    assert record["embedding"] == pytest.approx(vector_of(text), abs=1e-6)
    assert (documents / "guide/deep/keys.md").read_bytes() == text.encode()
    assert (documents / "guide/deep/keys.md").stat().st_size == len(text.encode())

    (documents / "guide/deep/keys.md").unlink()
    assert collection.names() == []


def test_folders_come_and_go(collection, documents):
    collection.put("a%2Fb%2Fc", {"document": "words"})
    (documents / "empty").mkdir()
    assert tree(documents) == ["a", "a/b", "a/b/c", "empty"]
    with fails_with(errno.ENOTEMPTY):
        (documents / "a").rmdir()
    run("rm", "-r", documents / "a", documents / "empty")
    assert tree(documents) == [] and collection.names() == []


def test_moving_files_and_folders_embeds_nothing(collection, documents, endpoint):
    (documents / "a/b").mkdir(parents=True)
    (documents / "a/b/one").write_text("first")
    (documents / "a/two").write_text("second")
    (documents / "a/two").rename(documents / "a/b/three")
    run("mv", documents / "a", documents / "z")
    assert [record["id"] for record in collection.export()] == ["z/b/one", "z/b/three"]
    assert tree(documents) == ["z", "z/b", "z/b/one", "z/b/three"]
    assert endpoint.texts() == ["first", "second"]


def test_an_id_that_cannot_be_a_path_is_escaped(collection, documents):
    shown = {
        "a": "a",
        "a/b": "a%2Fb",
        "/root": "%2Froot",
        "end/": "end%2F",
        "x//y": "x%2F%2Fy",
        "up/../y": "up%2F..%2Fy",
        ".hidden": "%2Ehidden",
        "new\nline": "new%0Aline",
        "100%.txt": "100%.txt",
    }
    collection.load({"id": record_id, "document": record_id} for record_id in shown)
    assert tree(documents) == sorted(shown.values())
    for record_id, name in shown.items():
        assert (documents / name).read_text() == record_id

    (documents / "a%2Fb").write_text("edited")
    (documents / "a").unlink()
    assert (documents / "a/b").read_text() == "edited"


def test_metadata_is_extended_attributes(collection, documents, endpoint):
    file = documents / "a"
    file.write_text("words")
    values = {"year": b"2024", "who": b"Ann Lee", "tags": b'["x"]', "code": b'"42"', "ok": b"true"}
    for key, value in values.items():
        os.setxattr(file, f"user.{key}", value)
    metadata = {"year": 2024, "who": "Ann Lee", "tags": ["x"], "code": "42", "ok": True}
    assert collection.get("a")["metadata"] == metadata
    assert {name[5:]: os.getxattr(file, name) for name in os.listxattr(file)} == values
    assert collection.ids(text="words", where={"year": 2024}) == ["a"]

    os.removexattr(file, "user.year")
    with fails_with(errno.ENODATA):
        os.getxattr(file, "user.year")
    with fails_with(errno.EINVAL):
        os.setxattr(file, "user.nested", b'{"a":1}')
    assert sorted(collection.get("a")["metadata"]) == ["code", "ok", "tags", "who"]
    assert endpoint.texts() == ["words", "words"]


def test_an_empty_file_is_a_document_with_no_passages(collection, documents, endpoint):
    (documents / "new").touch()
    (documents / "emptied").write_text("words")
    (documents / "emptied").write_text("")
    wait_for_records(collection, 2)
    wait_until(lambda: collection.get("emptied")["document"] == "", "the empty document")
    assert [passages_of(record) for record in collection.export()] == [[], []]
    assert endpoint.texts() == ["words"] and search(collection, "words") == []


def test_space_alone_is_a_document(collection, documents):
    (documents / "blank").write_text(" \n" * 50_000)
    assert (documents / "blank").read_text() == " \n" * 50_000
    assert collection.ids(text=" ") == []


def test_a_shell_makes_one_version_for_each_redirection(collection, documents):
    run("sh", "-c", "{ echo one; echo two; } > a; echo three >> a", cwd=documents)
    assert (documents / "a").read_text() == "one\ntwo\nthree\n"
    assert [entry["op"] for entry in collection.wal()] == ["add", "update"]


@pytest.mark.parametrize("data", [b"\x89PNG", b"caf\xe9 noir", b"\xed\xa0\x80", b"cut \xe4\xb8"])
def test_text_that_is_not_utf8_leaves_the_old_document(collection, documents, data):
    (documents / "a").write_text("old")
    with fails_with(errno.EILSEQ):
        (documents / "a").write_bytes(data)
    collection.ctl("sync")
    assert (documents / "a").read_text() == "old"
    assert "EILSEQ" in collection.errors()[-1]


def test_a_character_may_span_writes(documents):
    with open(documents / "a", "wb", buffering=0) as file:
        for byte in "é中😀".encode():
            file.write(bytes([byte]))
    assert (documents / "a").read_text() == "é中😀"


def test_cp_goes_on_after_a_binary_file(collection, documents, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in "abyz":
        (source / name).write_text(name)
    (source / "m.png").write_bytes(b"\x89PNG\r\n" + bytes(range(256)))
    (source / ".DS_Store").write_bytes(b"\xff\xfe")
    copy = run("cp", "-r", f"{source}/.", f"{documents}/", status=1)
    assert "m.png" in copy.stderr and os.strerror(errno.EILSEQ) in copy.stderr
    assert collection.names() == list("abyz")
    wait_until(lambda: tree(documents) == [".DS_Store", *"abyz"], "the failed file to go")


@pytest.mark.parametrize("name", ["old", "new"])
@pytest.mark.parametrize("text", ["half", ""])
def test_a_killed_writer_changes_nothing(mount, collection, documents, name, text):
    (documents / "old").write_text("whole")
    script = (
        "import os, sys; file = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC);"
        "os.write(file, sys.argv[2].encode()); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, documents / name, text]).returncode == -9
    mount.remount()
    assert tree(documents) == ["old"] and (documents / "old").read_text() == "whole"


def test_a_failed_embedder_shows_at_close(collection, documents, endpoint):
    endpoint.default = Reply(400)
    file = os.open(documents / "a", os.O_WRONLY | os.O_CREAT)
    assert os.write(file, b"words") == 5
    with fails_with(errno.EIO):
        os.close(file)
    wait_until(lambda: tree(documents) == [], "the failed file to go")
    assert "HTTP 400" in collection.errors()[-1] and len(endpoint.requests) == 1


def test_a_missing_embedder_fails_the_first_write(collection, documents):
    collection.configure(embedder="absent")
    file = os.open(documents / "a", os.O_WRONLY | os.O_CREAT)
    try:
        with fails_with(errno.ENODATA):
            os.write(file, b"words")
    finally:
        with contextlib.suppress(OSError):
            os.close(file)
    assert collection.names() == []


def test_a_collection_of_bare_vectors_takes_no_text(collection, documents):
    collection.put("a", [1, 2])
    with fails_with(errno.ENODATA):
        (documents / "b").write_text("words")
    with fails_with(errno.ENODATA):
        collection.query(text="words")
    assert collection.config()["embedder"] is None


def test_slow_embedding_stalls_nothing_else(mount, collection, documents, endpoint):
    """With more writers than libfuse has threads by default. A stall ends at the deadline."""
    (documents / "old").write_text("cats")
    with ThreadPoolExecutor(24) as pool, endpoint.held():
        writes = [
            pool.submit((documents / name).write_text, "dogs")
            for name in ["old", *"abcdefghijklmnopqrst"]
        ]
        wait_until(lambda: len(endpoint.requests) > 2, "the writers")
        reading = pool.submit(search, collection, "slow words")
        for _ in range(20):
            assert "old" in os.listdir(documents)
            assert (documents / "old").stat().st_size == 4
            assert collection.get("old")["document"] == "cats"
            assert collection.ids(embedding=vector_of("cats"), k=1) == ["old"]
        run("ls", "-lR", mount.path)
        assert (documents / "old").read_text() == "cats"
        collection.put("vector", vector_of("birds"))
        assert not any(job.done() for job in [*writes, reading])
    assert [job.result() for job in writes] == [4] * len(writes) and reading.result()


def test_every_line_of_a_long_file_is_found(collection, documents, endpoint):
    endpoint.dimension = 1024
    text = prose(60)
    (documents / "long").write_text(text)
    (documents / "short").write_text("other words")
    lines = [line for line in text.splitlines() if line]
    answers = collection.query_batch([{"text": line} for line in lines])
    for line, hits in zip(lines, answers, strict=True):
        assert [hit["id"] for hit in hits] == ["long", "short"]
        assert line in hits[0]["passage"]
        assert hits[0]["line"] == text.count("\n", 0, text.index(hits[0]["passage"])) + 1

    _, name, line, start = search(collection, lines[-1])[0]
    assert (name, int(line)) == ("long", answers[-1][0]["line"])
    assert start[:5] == answers[-1][0]["passage"][:5]
