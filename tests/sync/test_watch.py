"""vecfs sync --watch. The benchmark has how soon a change shows."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import wait_until
from text.mock_endpoint import Reply


@pytest.fixture
def watcher(folder):
    folder.write(["first"])
    (folder / "empty").mkdir()
    with folder.started("--watch") as process:
        wait_until(lambda: "watching" in folder.log(), "the first pass")
        yield process


def expect(folder, *ids):
    wait_until(lambda: folder.ids() == sorted(ids), f"the records {ids}")


def test_it_follows_saves_renames_and_removals(folder, watcher):
    folder.write(["empty/a", "new/deep/b", ".hidden"])
    expect(folder, "first", "empty/a", "new/deep/b")
    folder.write({"new/deep/.draft": "saved as an editor does"})
    (folder / "new/deep/.draft").rename(folder / "new/deep/b")
    wait_until(lambda: folder.texts()["new/deep/b"] == "saved as an editor does", "the edit")
    (folder / "first").rename(folder / "second")
    shutil.rmtree(folder / "empty")
    expect(folder, "second", "new/deep/b")
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(60) == 0


def test_it_follows_whole_trees_that_are_moved(folder, watcher, endpoint):
    folder.write({folder.home / "tree/sub/a": "moved about"})
    (folder.home / "tree").rename(folder / "in")
    expect(folder, "first", "in/sub/a")
    endpoint.requests.clear()
    (folder / "in").rename(folder / "empty/moved")
    expect(folder, "first", "empty/moved/sub/a")
    assert endpoint.texts() == []
    folder.write(["empty/moved/sub/b"])
    expect(folder, "first", "empty/moved/sub/a", "empty/moved/sub/b")
    (folder / "empty").rename(folder.home / "out")
    expect(folder, "first")
    details = "".join(path.read_text() for path in Path(f"/proc/{watcher.pid}").glob("fdinfo/[34]"))
    assert details.count("inotify wd:") == 1


def test_it_follows_the_ignore_rules(folder, watcher):
    folder.write({".gitignore": "first\nbuild/\n", "build/a": "made", "b": "written"})
    expect(folder, "b")
    (folder / ".gitignore").unlink()
    expect(folder, "b", "first", "build/a")


def test_it_catches_up_after_the_queue_overflows(folder, watcher):
    queue = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    folder.write([".a", ".b"])
    watcher.send_signal(signal.SIGSTOP)
    for number in range(queue + 10):
        os.utime(f"{folder.path}/.{'ab'[number % 2]}")
    folder.write(["unheard/a"])
    (folder / "first").unlink()
    watcher.send_signal(signal.SIGCONT)
    expect(folder, "unheard/a")
    folder.write(["unheard/b"])
    expect(folder, "unheard/a", "unheard/b")


def test_it_outlasts_an_embedder_that_fails(folder, watcher, endpoint):
    endpoint.default = Reply(400)
    folder.write(["a"])
    wait_until(lambda: "trying again" in folder.log(), "the failure")
    endpoint.default = None
    folder.write(["b"])
    expect(folder, "first", "a", "b")


def test_it_stops_if_the_folder_goes_and_deletes_nothing(folder, watcher):
    folder.path.rename(folder.home / "away")
    assert watcher.wait(60) == 1
    assert folder.ids() == ["first"]
