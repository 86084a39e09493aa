"""A failed allocation, write or sync gives an error or is made good, and the store stays sound.

The short form fails every so many calls, from a start that changes with the commit.
"""

import errno
import itertools
import os
import subprocess

import pytest

from harness import vecfs, wait_until
from harness.collection import write_file
from harness.faults import BUILT, preload

pytestmark = pytest.mark.slow

FAULTS = ["ENOMEM", "EIO", "ENOSPC"]


@pytest.mark.parametrize("lasting", ["once", "lasting"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_call_of_a_short_life_of_a_store(tmp_path, size, commit_seed, fault, lasting):
    stride = size(199 if fault == "ENOMEM" else 7, 1)
    first = 1 + commit_seed % stride
    command = [BUILT / "fail_each", tmp_path / "store", fault, lasting, first, stride]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    runs, _, errors, _ = done.stdout.split()
    assert int(runs) > 20 and int(errors) > int(runs) / 4


def session(mount, done):
    """What a user does. `done` gets the name of each record whose write was acknowledged."""
    collection = mount.collection()
    collection.put("a", {"document": f"some words {len(done)}", "metadata": {"n": 1}})
    done.append("a")
    collection.load([{"id": "b", "embedding": [1] * 16}])
    done.append("b")
    collection.put("b", {"embedding": [2] * 16})
    os.setxattr(collection / "documents/a", "user.m", b"2")
    collection.configure(wal={"keep_entries": 3})
    collection.configure(wal={"keep_entries": 2})
    assert collection.ids(text="some words", where={"n": 1}) == ["a"]
    write_file(collection / "query", {"like": "a", "format": "ids"})
    assert (collection / "query").read_text() == "b\n"
    assert (collection / "similar/b").read_text().split("\t")[1] == "a"
    assert os.getxattr(collection / "documents/a", "user.n") == b"1"
    assert collection.names() == [record["id"] for record in collection.export()] == ["a", "b"]
    assert collection.wal() and collection.stats()["records"] == 2
    collection.ctl("sync")


@pytest.mark.parametrize("fault", FAULTS)
def test_each_call_behind_a_mount(make_mount, endpoint, tmp_path, size, commit_seed, fault):
    code = getattr(errno, fault)
    plan, env = preload(tmp_path)
    mount = make_mount(endpoint.mount_options(tmp_path), env)
    collection = mount.collection(wal={"keep_entries": 2})
    session(mount, [])
    stride = size(17 if fault == "ENOMEM" else 1, 1)
    errors = 0
    for number in range(1 + commit_seed % stride, 100_000, stride):
        for name in collection.names():
            collection.delete(name)
        done = []
        plan.failures, plan.countdown, plan.code = 0, number, code
        try:
            session(mount, done)
        except OSError as error:
            assert plan.failures and error.errno in (code, errno.EIO), f"N={number}"
            errors += 1
        finally:
            plan.code = 0
        assert set(done) <= set(collection.names()), f"N={number}"
        if not plan.failures:
            break
    print(f"N reached {number}, with {errors} errors")
    assert errors > 3
    session(mount, [])
    mount.stop()
    mount.check()


def test_unmount_fails_if_the_store_cannot_be_closed(make_mount, tmp_path):
    plan, env = preload(tmp_path)
    mount = make_mount(env=env)
    collection = mount.collection()
    versions = itertools.count()

    def disk_breaks_before_a_checkpoint():
        plan.code = 0
        collection.put("a", [next(versions)])
        plan.countdown, plan.lasting, plan.code = 1, 1, errno.EIO
        try:
            collection.ctl("sync")
        except OSError:
            return True
        return False

    wait_until(disk_breaks_before_a_checkpoint, "a failed sync")
    assert "did not close cleanly: " in vecfs("unmount", mount.path, status=1).stderr
    mount.reap(1)
    plan.code = 0
    assert mount.start().collection().names() == ["a"]
