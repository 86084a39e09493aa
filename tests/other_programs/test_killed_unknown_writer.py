"""A document's writer is killed, and the daemon's /proc does not show it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Collection, wait_until

from .test_containers import WRAPPERS, child_of, require_namespaces

WRITER = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
file = open(sys.argv[1], "wb", buffering=0)
file.write(sys.argv[2].encode())
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(params=WRAPPERS)
def collection(request, make_mount, endpoint, tmp_path):
    require_namespaces()
    mount = make_mount(endpoint.mount_options(tmp_path), start=False)
    mount.wrapper = WRAPPERS[request.param]
    mount.env = {"ASAN_OPTIONS": "detect_leaks=0"}  # LeakSanitizer needs its own /proc.
    mount.launch()
    daemon = child_of(mount.pid)
    try:
        mounts = Path(f"/proc/{daemon}/mounts")
        wait_until(lambda: f" {mount.path} " in mounts.read_text(), "the mount")
        collection = Collection(Path(f"/proc/{daemon}/root{mount.path}/t/d/c"))
        collection.path.mkdir(parents=True)
        yield collection
    finally:
        os.kill(daemon, signal.SIGTERM)
        mount.reap(0)


def start_writer(path, text):
    command = [sys.executable, "-S", "-c", WRITER, path, text]
    writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    writer.stdout.readline()
    return writer


@pytest.mark.parametrize("text", ["half", ""])
def test_a_killed_writer_leaves_the_old_text(collection, text):
    path = collection / "documents/a"
    path.write_text("old")
    for number in [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP]:
        with start_writer(path, text) as writer:
            writer.send_signal(number)
            assert writer.wait() == -number
        assert path.read_text() == "old"
        assert "its writer was killed" in collection.errors()[-1]


def test_a_writer_that_ends_by_itself_is_committed(collection):
    path = collection / "documents/a"
    start_writer(path, "whole").communicate()
    assert path.read_text() == "whole"
    subprocess.run(
        ["sh", "-c", '{ echo one; /bin/echo two; echo three; } > "$0"', path], check=True
    )
    assert path.read_text() == "one\ntwo\nthree\n"
