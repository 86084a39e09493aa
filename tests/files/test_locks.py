"""flock, fcntl and open file description locks."""

import contextlib
import errno
import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import fails_with, wait_until

COUNTER = """
import fcntl, json, os, struct, sys

path, kind, ending, times = sys.argv[1:]

def set_lock(file, wanted):
    if kind == "ofd":
        how = fcntl.F_WRLCK if wanted else fcntl.F_UNLCK
        fcntl.fcntl(file, fcntl.F_OFD_SETLKW, struct.pack("hhqqi", how, 0, 0, 0, 0))
    else:
        getattr(fcntl, kind)(file, fcntl.LOCK_EX if wanted else fcntl.LOCK_UN)

def add_one(file):
    set_lock(file, True)
    value = json.loads(os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0))
    value["metadata"]["count"] += 1
    file.seek(0)
    file.write(json.dumps(value).encode())
    file.truncate()

with open(path, "r+b", buffering=0) as kept:
    for _ in range(int(times)):
        if ending == "close":
            with open(path, "r+b", buffering=0) as file:
                add_one(file)
        else:
            add_one(kept)
            set_lock(kept, False)
"""


@pytest.fixture
def mount(make_mount, endpoint, tmp_path):
    return make_mount(endpoint.mount_options(tmp_path))


@pytest.fixture
def path(collection):
    (collection / "scratch").write_text("0" * 100)
    return collection / "scratch"


def set_range(file, how, start=0, length=0, command=fcntl.F_OFD_SETLK):
    """Gives the type, start and length that the kernel hands back."""
    result = fcntl.fcntl(file, command, struct.pack("hhqqi", how, 0, start, length, 0))
    how, _, start, length, _ = struct.unpack("hhqqi", result)
    return how, start, length


def waits_for_the_daemon(task):
    return Path(f"/proc/{task}/wchan").read_text() == "request_wait_answer"


@pytest.mark.parametrize("ending", ["close", "unlock"])
@pytest.mark.parametrize("kind", ["flock", "lockf", "ofd"])
@pytest.mark.parametrize("name", ["records/a", "documents/a", "scratch", "config.json"])
def test_no_update_is_lost(collection, size, name, kind, ending):
    start = {"metadata": {"count": 0}} | ({"embedding": [1]} if name == "records/a" else {})
    (collection / name).write_text(json.dumps(start))
    times = size(15, 500)
    command = [sys.executable, "-S", "-c", COUNTER, collection / name, kind, ending, str(times)]
    counters = [subprocess.Popen(command) for _ in range(4)]
    assert [counter.wait() for counter in counters] == [0] * 4
    assert json.loads((collection / name).read_text())["metadata"]["count"] == 4 * times


@pytest.mark.parametrize("name", ["scratch", "documents/a"])
@pytest.mark.parametrize(
    "step",
    [
        """flock "$0" sh -c 'n=$(cat "$0"); echo $((n + 1)) > "$0"' "$0" """,
        """(flock 9; read n <&9; echo $((n + 1)) > "$0") 9< "$0" """,
        """(flock 9; n=$(cat "$0"); echo $((n + 1)) > "$0") 9> "$0.lock" """,
    ],
    ids=["command", "descriptor", "lock-file"],
)
def test_flock_in_shell_scripts(collection, name, step):
    (collection / name).write_text("0\n")
    script = f"for a in 1 2 3 4; do for b in 1 2 3 4 5; do {step}; done & done; wait"
    subprocess.run(["sh", "-c", script, collection / name], check=True)
    assert (collection / name).read_text() == "20\n"


def test_a_lock_moves_a_reader_to_the_latest_version(path, tmp_path):
    with open(path, "rb", buffering=0) as reader, open(tmp_path / "copy", "w+b") as copy:
        assert os.sendfile(copy.fileno(), reader.fileno(), 0, 999) == 100
        path.write_text("1" * 200)
        fcntl.flock(reader, fcntl.LOCK_SH)
        assert os.sendfile(copy.fileno(), reader.fileno(), 0, 999) == 200
        assert os.pread(copy.fileno(), 999, 100) == reader.read() == b"1" * 200


def test_holders_of_different_ranges_keep_each_others_writes(path):
    with open(path, "r+b", buffering=0) as first, open(path, "r+b", buffering=0) as second:
        set_range(first, fcntl.F_WRLCK, 0, 50)
        set_range(second, fcntl.F_WRLCK, 50, 50)
        os.pwrite(first.fileno(), b"a" * 50, 0)
        os.pwrite(second.fileno(), b"b" * 50, 50)
    assert path.read_text() == "a" * 50 + "b" * 50


def test_an_unlock_reports_a_commit_that_fails_and_still_unlocks(collection):
    collection.put("a", [1])
    with open(collection / "records/a", "r+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        file.write(b"[2")
        with fails_with(errno.EINVAL):
            fcntl.flock(file, fcntl.LOCK_UN)
        with open(collection / "records/a", "rb") as other:
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert json.load(other)["embedding"] == [1]


def test_ranges_conflict_as_on_a_local_file_system(path, tmp_path, rng, size):
    (tmp_path / "local").touch()

    def outcome(file, *request):
        try:
            return set_range(file, *request)
        except OSError as error:
            return error.errno

    with contextlib.ExitStack() as stack:
        pairs = [
            [stack.enter_context(open(name, "r+b")) for name in (path, tmp_path / "local")]
            for _ in range(2)
        ]
        for _ in range(size(1000, 50_000)):
            how = [fcntl.F_RDLCK, fcntl.F_WRLCK, fcntl.F_UNLCK][rng.integers(3)]
            request = [how, int(rng.integers(12)), int(rng.integers(5))]
            if how != fcntl.F_UNLCK and rng.integers(3) == 0:
                request[2] = 1
                request.append(fcntl.F_OFD_GETLK)
            ours, local = pairs[rng.integers(2)]
            assert outcome(ours, *request) == outcome(local, *request)


def test_a_lock_is_free_as_soon_as_close_returns(path):
    for _ in range(500):
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_lock_covers_every_version_and_follows_a_rename(path):
    with open(path, "rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        path.write_text("new")
        with open(path.rename(path.with_name("moved"))) as other, fails_with(errno.EAGAIN):
            fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)


def test_a_deadlock_is_refused(path):
    script = """
import fcntl, sys
file = open(sys.argv[1], "r+")
fcntl.lockf(file, fcntl.LOCK_EX, 1, 1)
print(flush=True)
try:
    fcntl.lockf(file, fcntl.LOCK_EX, 1, 0)
except OSError as error:
    sys.exit(error.errno)
"""
    with open(path, "r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, 0)
        other = subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE)
        other.stdout.readline()
        ours = 0
        try:
            fcntl.lockf(file, fcntl.LOCK_EX, 1, 1)
        except OSError as error:
            ours = error.errno
    other.communicate()
    assert sorted([ours, other.returncode]) == [0, errno.EDEADLK]


def test_a_waiter_can_be_interrupted_or_killed(path):
    with open(path, "rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert subprocess.run(["flock", "-w", "0.05", path, "true"], timeout=60).returncode == 1
        waiter = subprocess.Popen(["flock", path, "true"])
        wait_until(lambda: waits_for_the_daemon(waiter.pid), "the waiter")
        waiter.kill()
        assert waiter.wait(60) == -signal.SIGKILL
    subprocess.run(["flock", "-n", path, "true"], check=True)


def test_more_waiters_than_the_daemon_has_threads(collection, path):
    granted = []

    def wait_for(file):
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            granted.append(file)

    with open(path, "rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        files = [open(path, "rb") for _ in range(300)]  # noqa: SIM115
        threads = [threading.Thread(target=wait_for, args=[file]) for file in files]
        for thread in threads:
            thread.start()
        wait_until(lambda: all(waits_for_the_daemon(t.native_id) for t in threads), "the waiters")
        collection.put("a", [1])
        assert collection.ids([1]) == ["a"] and not granted
    for thread in threads:
        thread.join()
    assert len(granted) == 300


def test_the_daemon_stops_while_someone_waits(mount, path):
    with open(path, "rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        waiter = subprocess.Popen(["flock", path, "true"], stderr=subprocess.DEVNULL)
        wait_until(lambda: waits_for_the_daemon(waiter.pid), "the waiter")
        mount.stop()
        assert waiter.wait(60) != 0
