"""vecfs follow"""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import VECFS, vecfs, wait_until
from harness.usage import descriptors


class Follower:
    def __init__(self, *args):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen([VECFS, "follow", *map(str, args)], text=True, **pipes)
        self.proc = Path(f"/proc/{self.process.pid}")

    def entries(self, count):
        return [json.loads(self.process.stdout.readline()) for _ in range(count)]

    def wakeups(self):
        return int(
            (self.proc / "status").read_text().split("voluntary_ctxt_switches:")[1].split()[0]
        )

    def wait_until_idle(self):
        """It has the log's position, and stays asleep. One that polled would never pass."""

        def idle():
            before = self.wakeups()
            time.sleep(0.3)
            asleep = (self.proc / "stat").read_text().rpartition(")")[2].split()[0] == "S"
            files = descriptors(self.process.pid)
            return asleep and self.wakeups() == before and "stats.json" in " ".join(files)

        wait_until(idle, "follow to go to sleep")

    def ending(self):
        return self.process.wait(60), self.process.stderr.read()


@pytest.fixture
def follow(collection):
    followers = []

    def start(*args):
        followers.append(Follower(collection, *args))
        return followers[-1]

    yield start
    for follower in followers:
        with follower.process:
            follower.process.kill()


def test_it_prints_changes_from_now_on_and_sleeps_between(collection, follow):
    collection.put("before", [1])
    follower = follow()
    follower.wait_until_idle()
    collection.put("a", [2])
    assert follower.entries(1) == collection.wal()[1:]
    follower.wait_until_idle()
    collection.delete("a")
    assert follower.entries(1) == collection.wal()[2:]


def test_it_misses_nothing_in_a_burst(collection, follow):
    collection.put("0", [0])
    follower = follow("--from", 1)
    for number in range(1, 300):
        collection.put(str(number), [number])
    assert follower.entries(300) == collection.wal()


def test_it_waits_for_an_entry_that_is_yet_to_come(collection, follow):
    follower = follow("--from", 3)
    for name in "abc":
        collection.put(name, [1])
    assert follower.entries(1)[0]["id"] == "c"


def test_it_keeps_to_a_collection_that_is_renamed(mount, collection, follow):
    follower = follow()
    follower.wait_until_idle()
    os.rename(collection, mount / "tenant/database/renamed")
    mount.collection("tenant/database/renamed").put("a", [1])
    assert follower.entries(1)[0]["id"] == "a"


def test_it_fails_if_the_start_was_purged(collection):
    collection.put("a", [1])
    collection.ctl("purge")
    result = vecfs("follow", collection, "--from", 1, status=1)
    assert result.stdout == "" and "entry 1 was purged" in result.stderr


def test_it_fails_if_it_falls_behind_a_purge(collection, follow):
    follower = follow()
    follower.wait_until_idle()
    follower.process.send_signal(signal.SIGSTOP)
    collection.put("a", [1])
    collection.ctl("purge")
    follower.process.send_signal(signal.SIGCONT)
    status, message = follower.ending()
    assert status == 1 and "entry 1 was purged" in message


def test_it_ends_quietly_when_its_reader_leaves_a_quiet_log(follow):
    follower = follow()
    follower.wait_until_idle()
    follower.process.stdout.close()
    assert follower.ending() == (0, "")


def test_it_ends_when_the_collection_is_removed(collection, follow):
    follower = follow()
    follower.wait_until_idle()
    os.rmdir(collection)
    assert follower.ending() == (1, "vecfs: the collection was removed\n")


def test_it_ends_when_the_daemon_does(mount, follow):
    follower = follow()
    follower.wait_until_idle()
    mount.stop()
    assert follower.ending() == (1, "vecfs: the store is no longer mounted\n")
