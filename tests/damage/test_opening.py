"""What a daemon agrees to open, and what it does with what it finds there."""

import contextlib
import errno
import socket
import sqlite3
import stat

import pytest

from harness import fails_with, vecfs
from harness.usage import files_under


def contents(folder):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files_under(folder)}


def refusal(mount):
    """What the daemon says as it exits with 1."""
    mount.launch()
    mount.reap(1)
    return mount.log()


def test_a_second_daemon_is_refused_until_the_first_dies(make_mount, mount, collection):
    collection.put("a", [1])
    second = make_mount(store=mount.store, start=False)
    for message in [refusal(second), vecfs("check", mount.store, status=1).stderr]:
        assert str(mount.pid) in message and str(mount.path) in message
    collection.put("b", [2])
    mount.kill()
    assert second.start().collection().names() == ["a", "b"]


def newer_format(mount):
    mount.start().collection().put("a", [1])
    mount.unmount()
    with contextlib.closing(sqlite3.connect(mount.store / "vecfs.sqlite3")) as database:
        database.execute("PRAGMA user_version = 3")
    return "format 3"


def other_files(mount):
    mount.store.mkdir()
    (mount.store / "thesis.txt").write_text("the only copy")
    return "not a vecfs store"


def other_database(mount):
    mount.store.mkdir()
    with contextlib.closing(sqlite3.connect(mount.store / "vecfs.sqlite3")) as database:
        database.execute("CREATE TABLE other (x)")
    return "not a vecfs store"


def no_database(mount):
    mount.store.mkdir()
    (mount.store / "vecfs.sqlite3").write_text("not a database\n" * 100)
    return "not a vecfs store"


@pytest.mark.parametrize("prepare", [newer_format, other_files, other_database, no_database])
def test_what_is_not_ours_is_refused_untouched(make_mount, prepare):
    mount = make_mount(start=False)
    reason = prepare(mount)
    before = contents(mount.store)
    assert reason in refusal(mount)
    assert reason in vecfs("check", "--repair", mount.store, status=1).stderr
    assert contents(mount.store) == before


def test_the_store_is_private(mount, collection):
    collection.put("a", [1])
    assert collection.ids([1]) == ["a"]
    mount.remount()
    (mount / ".snapshots/s").mkdir()
    for path in [mount.store, *mount.store.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_stored_command_or_address_is_only_a_name(mount, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/v1/embeddings"
        command = f"$(touch {tmp_path}/ran)"
        for number, name in enumerate([address, command, str(tmp_path)]):
            collection = mount.collection(f"t/d/{number}", embedder=name, metadata={"url": address})
            collection.put("a", {"embedding": [1], "uri": address})
            mount.remount()
            assert collection.ids(embedding=[1], include=["uri"]) == ["a"]
            with fails_with(errno.ENODATA):
                collection.put("b", {"document": "cats"})
            with fails_with(errno.ENODATA):
                collection.query(text="cats")
        with fails_with(errno.EAGAIN):
            server.accept()
    assert not (tmp_path / "ran").exists()
