"""Users' names and text cannot break a line, a column or a terminal, and the store is private."""

import contextlib
import os
import re
import stat

import pytest

from harness import vecfs, vecfs_on_terminal
from harness.collection import write_file

NASTY = "\"'`$(x) %s%n\\\t\n\r\x1b]0;title\a\x1b[2J\x9b2J\x7f\u202e\u2028"
# A file name can hold no control byte, but it can hold these.
NASTY_NAME = "\"' %s%n\\\x9b2J\u202e\u2028"
ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e]")


def assert_table(text, rows, columns):
    assert not ACTIVE.search(text), repr(text)
    assert [line.count("\t") + 1 for line in text.split("\n")[:-1]] == [columns] * rows, repr(text)


@pytest.fixture
def collection(make_mount, endpoint, tmp_path):
    mount = make_mount(endpoint.mount_options(tmp_path))
    collection = mount.collection(f"{NASTY_NAME}/d/{NASTY_NAME}")
    collection.mount = mount
    collection.load(
        {"id": id, "document": NASTY, "metadata": {NASTY: NASTY}} for id in ["plain", NASTY]
    )
    return collection


def test_answers_in_tsv(collection):
    assert_table(collection.ask({"text": NASTY, "format": "tsv"}).decode(), 2, 4)
    assert_table((collection / "search/title").read_bytes().decode(), 2, 4)
    assert_table((collection / "similar/plain").read_bytes().decode(), 1, 4)


def test_names_that_are_answered_lead_to_their_records(collection):
    names = collection.ask({"format": "ids"}).decode().split("\n")[:-1]
    assert [collection.get(name)["id"] for name in names] == [NASTY, "plain"]


def test_the_table_on_a_terminal(collection):
    shown = vecfs_on_terminal("query", collection, "title", columns=300)
    plain = re.sub(r"\x1b\[[0-9;]*m", "", shown)
    assert not ACTIVE.search(plain) and "\t" not in plain, repr(shown)
    assert "plain" in plain and "title" in plain


def test_errors_and_the_log(collection):
    mistakes = [
        lambda: collection.put(NASTY_NAME, {NASTY: 1}),
        lambda: collection.put(NASTY, [1]),
        lambda: collection.put("a", {"embedding": [1], "metadata": {NASTY: {}}}),
        lambda: collection.query(like=NASTY + "x"),
        lambda: collection.query(where={NASTY: {"$" + NASTY: 1}}),
        lambda: collection.query(format=NASTY),
        lambda: collection.configure(space=NASTY),
        lambda: collection.ctl(NASTY),
        lambda: write_file(os.fsencode(collection / "records") + b"/\xff\x9b", [1]),
        lambda: os.setxattr(collection / "documents/plain", "user." + NASTY, b"\xff"),
    ]
    for mistake in mistakes:
        with pytest.raises(OSError):
            mistake()
    errors = (collection / "errors").read_bytes().decode()
    assert errors.count("\n") >= len(mistakes)
    assert_table(errors, errors.count("\n"), 4)
    assert collection.mount.log() == errors


def test_the_commands_messages(collection, tmp_path):
    bad = tmp_path / f"{NASTY}.csv"
    bad.write_text('id,embedding,"\x1b[2J\x9b\n"\na,"[\x1b[2J]",1\n')
    for args in [
        ["import", collection, bad],
        ["query", tmp_path / NASTY, "words"],
        ["query", collection, "--where", NASTY],
        ["check", tmp_path / NASTY],
        ["unmount", tmp_path / NASTY],
        ["import-chroma", tmp_path / NASTY, collection.mount],
        ["model", "pull", NASTY],
    ]:
        done = vecfs(*args, status=None, text=False)
        assert done.returncode in (1, 2) and done.stderr, args
        assert not ACTIVE.search(done.stderr.decode()), done.stderr


@contextlib.contextmanager
def umask(mask):
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


@pytest.mark.parametrize("made_before", [False, True])
def test_the_store_is_private_whatever_the_umask(make_mount, made_before):
    def assert_private():
        paths = [*mount.store.rglob("*"), *([] if made_before else [mount.store])]
        assert {"vecfs.sqlite3", "index", "snapshots"} <= {path.name for path in paths}
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                assert stat.S_IMODE(path.stat().st_mode) in (0o600, 0o700), path

    mount = make_mount(start=False)
    with umask(0):
        if made_before:
            mount.store.mkdir()
        collection = mount.start().collection()
        collection.put("a", [1])
        collection.ctl("vacuum")
        (mount / ".snapshots/s").mkdir()
        collection.put("b", [2])
        assert_private()
        mount.stop()
        for index in mount.store.glob("*/index"):
            index.write_bytes(b"damaged")
        vecfs("check", "--repair", mount.store)
        assert_private()
