"""vecfs sync makes the collection match the folder, and harms neither."""

import contextlib
import os
import shutil
import signal
import time
import urllib.parse

import pytest

from harness import vecfs_on_terminal, wait_until
from text.mock_endpoint import Reply

from .folder import NOTHING, Folder


def long_text(word):
    """More than one batch, so that each such file is committed alone."""
    return "".join(f"{word} has a line numbered {number}.\n\n" for number in range(1300))


def test_a_record_has_the_path_the_text_and_facts_about_the_file(folder):
    folder.write({"a b/Keys.MD": "Rotate them.\n", "README": ""})
    os.utime(folder / "a b/Keys.MD", (0, 1700000000))
    assert folder.sync().stdout == "2 added, 0 changed, 0 removed, 0 skipped\n"
    record = folder.collection.get("a b%2FKeys.MD")
    assert record["document"] == "Rotate them.\n"
    assert record["uri"] == "file://" + urllib.parse.quote(str(folder / "a b/Keys.MD"))
    facts = {"dir": "a b", "ext": "md", "size": 13, "modified": "2023-11-14T22:13:20Z"}
    assert record["metadata"] == facts
    assert folder.records()["README"]["metadata"].items() >= {"dir": ".", "ext": ""}.items()


def test_a_new_collection_gets_the_optional_links(folder):
    folder.write({"a/b": "needle"})
    folder.sync()
    for name in ["find", "by", "summary", "map.svg"]:
        assert (folder.collection / name).is_symlink() == (
            folder.collection / ".live" / name
        ).exists()
    assert (folder.collection / "find/needle").read_text() == "a/b:1:needle\n"


def test_only_what_changed_is_embedded(folder, endpoint):
    folder.write(["kept", "edited", "gone"])
    folder.sync()
    folder.write({"edited": "now it differs", "new": "a newcomer"})
    (folder / "gone").unlink()
    endpoint.requests.clear()
    assert folder.sync().stdout == "1 added, 1 changed, 1 removed, 0 skipped\n"
    assert sorted(endpoint.texts()) == ["a newcomer", "now it differs"]
    assert folder.ids() == ["edited", "kept", "new"]
    log = folder.collection.stats()["wal_last"]
    assert folder.sync().stdout == NOTHING
    assert folder.collection.stats()["wal_last"] == log


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(folder):
    folder.write({"a": "one"})
    folder.sync()
    before = (folder / "a").stat()
    folder.write({"a": "two"})
    os.utime(folder / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    folder.sync()
    assert folder.texts() == {"a": "two"}


def test_moves_and_swaps_embed_nothing(folder, endpoint):
    folder.write({"a": long_text("ant"), "b": long_text("bee"), "old/c": long_text("cat")})
    folder.sync()
    endpoint.requests.clear()
    for source, target in [("a", "spare"), ("b", "a"), ("spare", "b"), ("old", "new")]:
        (folder / source).rename(folder / target)
    assert folder.sync().stdout == "1 added, 2 changed, 1 removed, 0 skipped\n"
    expected = {"a": long_text("bee"), "b": long_text("ant"), "new/c": long_text("cat")}
    assert folder.texts() == expected
    assert endpoint.texts() == []


def test_a_folder_that_is_renamed_keeps_its_collection(folder, endpoint):
    folder.write(["a", "b"])
    folder.sync()
    endpoint.requests.clear()
    folder.path = folder.path.rename(folder.path.with_name("renamed"))
    (folder / "b").unlink()
    folder.sync()
    assert folder.ids() == ["a"] and endpoint.texts() == []
    assert folder.collection.get("a")["uri"].endswith("/renamed/a")


def test_any_name_works(folder):
    names = ["a/b.md", "a%2Fb.md", "%2Ex", "-n", ":(top)x", "*", "a\nb", "猫 \\", "x" * 255 + "/y"]
    folder.write([*names, os.fsdecode(b"caf\xe9/\xff")])
    folder.sync()
    assert folder.ids() == sorted([*names, "caf\\xe9/\\xff"])
    assert folder.texts()["a%2Fb.md"] == (folder / "a%2Fb.md").read_text()
    shutil.rmtree(folder.home / ".local/state")
    assert folder.sync().stdout == NOTHING
    (folder / "a%2Fb.md").unlink()
    folder.sync()
    assert "a/b.md" in folder.ids() and "a%2Fb.md" not in folder.ids()
    for path in folder.path.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    folder.sync()
    assert folder.ids() == []


def test_a_file_and_a_folder_may_trade_places(folder):
    folder.write(["a", "b/c"])
    folder.sync()
    (folder / "a").unlink()
    shutil.rmtree(folder / "b")
    folder.write(["a/d", "b"])
    folder.sync()
    assert folder.ids() == ["a/d", "b"]


def test_the_folder_is_never_changed(folder):
    def snapshot():
        return {path: path.lstat().st_ctime_ns for path in [folder.path, *folder.path.rglob("*")]}

    folder.write({"a": "text", "b.html": "<p>page", ".vecfsignore": "c"})
    folder.git("init", "-q")
    folder.git("add", "a")
    before = snapshot()
    folder.sync()
    assert snapshot() == before


@pytest.mark.parametrize("forgets", [False, True])
def test_records_of_others_are_left_alone(folder, forgets):
    folder.write(["synced"])
    folder.sync()
    theirs = {"mine": "by hand", "taken": "also by hand"}
    folder.collection.load([{"id": id, "document": text} for id, text in theirs.items()])
    shutil.copy(folder.collection / "records/synced", folder.collection / "records/copy")
    theirs["copy"] = folder.texts()["copy"]
    folder.write(["taken"])
    assert "skipped taken: the collection has a record" in folder.sync().stderr
    if forgets:
        shutil.rmtree(folder.home / ".local/state")
    (folder / "synced").unlink()
    (folder / "taken").unlink()
    folder.sync(".", folder.collection)
    assert folder.texts() == theirs


def test_records_that_were_lost_or_edited_come_back(folder):
    folder.write(["a", "b", "c"])
    folder.sync()
    texts = folder.texts()
    folder.collection.delete("a")
    (folder.collection / "documents/b").write_text("scribble")
    assert folder.sync().stdout == "1 added, 1 changed, 0 removed, 0 skipped\n"
    shutil.rmtree(folder.collection)
    assert folder.sync().stdout.startswith("3 added")
    [manifest] = folder.home.rglob("*.manifest")
    manifest.write_bytes(manifest.read_bytes()[:-20])
    assert folder.sync().stdout == NOTHING
    assert folder.texts() == texts


def test_a_missing_folder_deletes_nothing(folder):
    folder.write(["a"])
    folder.sync()
    folder.path.rename(folder.home / "away")
    assert "No such file" in folder.sync(folder.path, cwd=folder.home, status=1).stderr
    folder.path.mkdir()
    assert "is its disk mounted?" in folder.sync(status=1).stderr
    assert folder.ids() == ["a"]


@pytest.mark.parametrize(
    ("name", "mode"), [(".", 0), ("sub", 0), ("sub", 0o444), ("sub/a", 0), ("sub/.vecfsignore", 0)]
)
def test_what_cannot_be_read_keeps_its_records(folder, name, mode):
    folder.write({"sub/a": "one", "sub/.vecfsignore": "secret", "sub/secret": "two"})
    folder.sync()
    folder.write(["later"])
    (folder / name).chmod(mode)
    result = folder.sync_unprivileged()
    (folder / name).chmod(0o755)
    assert result.returncode == 1 and "Permission denied" in result.stderr
    assert folder.ids() == (["sub/a"] if name == "." else ["later", "sub/a"])
    assert name == "." or result.stdout.endswith(", 1 failed\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_is_finished_by_the_next(folder, endpoint, number):
    texts = {name: long_text(name + number.name) for name in "abc"}
    folder.write(texts)

    def stop_in_second_file(body):
        if "b" + number.name in endpoint.requests[-1].body["input"][0]:
            process.send_signal(number)

    with folder.started() as process:
        endpoint.default = stop_in_second_file
        assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    endpoint.default = None
    assert "a" in folder.ids() and "c" not in folder.ids()
    assert number == signal.SIGKILL or "interrupted" in folder.log()
    endpoint.requests.clear()
    assert ", 0 changed, 0 removed" in folder.sync().stdout
    assert folder.texts() == texts
    assert not [text for text in endpoint.texts() if "a" + number.name in text]


def test_a_failing_embedder_fails_the_run_and_loses_nothing(folder, endpoint):
    folder.write({"a": "the first draft"})
    folder.sync()
    folder.write({"a": "the second draft"})
    endpoint.default = Reply(400)
    assert "400" in folder.sync(status=1).stderr
    assert folder.texts() == {"a": "the first draft"}
    endpoint.default = None
    assert folder.sync().stdout == "0 added, 1 changed, 0 removed, 0 skipped\n"


def test_a_dry_run_lists_the_changes_and_makes_none(folder):
    folder.write(["a", "b"])
    assert folder.sync("--dry-run").stdout.splitlines()[:2] == ["add a", "add b"]
    assert not folder.collection.path.exists()
    folder.sync()
    folder.write({"a": "other", "c": "new"})
    (folder / "b").unlink()
    tally = "1 added, 1 changed, 1 removed, 0 skipped"
    assert folder.sync("--dry-run").stdout == f"change a\nadd c\nremove b\n{tally} (dry run)\n"
    assert folder.ids() == ["a", "b"]
    assert folder.sync().stdout == tally + "\n"


def test_a_terminal_gets_a_bar_with_the_rate_and_the_time_left(folder, endpoint):
    folder.write({name: long_text(name + "bar") for name in "ab"})
    endpoint.script = [lambda body: time.sleep(0.2)]
    shown = vecfs_on_terminal("sync", folder.path, env=folder.env)
    assert "50%  1 files, " in shown and " left" in shown
    assert shown.endswith("\r\x1b[K2 added, 0 changed, 0 removed, 0 skipped\n")


def test_two_folders_of_one_name_get_a_collection_each(folder):
    other = Folder(folder.home / folder.path.name, folder.home, folder.mount)
    folder.write(["a"])
    other.write(["b"])
    folder.sync()
    assert other.sync().stderr.endswith(f"{folder.collection}-2\n")
    assert "is synced with" in other.sync(".", folder.collection, status=1).stderr
    assert folder.ids() == ["a"]


def test_a_collection_that_is_given_is_remembered(folder):
    folder.write(["a"])
    folder.sync(".", folder.mount / "acme/prod/given")
    folder.write(["b"])
    folder.sync()
    assert sorted(os.listdir(folder.mount / "acme/prod/given/documents")) == ["a", "b"]
    assert "not a collection" in folder.sync(".", folder.home / "x", status=1).stderr


def test_two_runs_take_turns(folder, endpoint):
    folder.write({"a": "taking turns"})
    second = Folder(folder.home / "unused", folder.home.with_name("second"), folder.mount)
    second.path, second.env = folder.path, folder.env
    with contextlib.ExitStack() as running:
        with endpoint.held():
            first = running.enter_context(folder.started())
            wait_until(lambda: endpoint.requests, "the first run")
            process = running.enter_context(second.started())
            wait_until(lambda: "waiting for another sync" in second.log(), "the second run")
        assert first.wait(60) == 0 and process.wait(60) == 0
    assert second.log().endswith(NOTHING)


@pytest.mark.parametrize(
    "arguments", [["a", "b", "c"], ["--encoding", "klingon"], ["--watch", "--dry-run"], ["-x"]]
)
def test_wrong_usage(folder, arguments):
    assert folder.sync(*arguments, status=2).stdout == ""
