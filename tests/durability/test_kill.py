"""The daemon dies at any moment, and every acknowledged write is there, whole."""

import errno
import functools
import os
import random
import shutil
import signal
import time

import pytest

from harness import vecfs, wait_until
from harness.background import DAEMON_GONE, repeating
from harness.mount import detach, is_mounted
from harness.server import ANY_PORT
from harness.vectors import GRAPH_RECORDS, wait_for_index
from harness.workload import HttpWorkload, Workload, assert_erased


class Trial:
    """Two writers, on a small collection and on one with a graph."""

    def __init__(self, mount, seed, workload=Workload):
        self.mount = mount
        self.random = random.Random(seed)
        self.works = [
            workload(mount.collection("t/d/small"), seed, ids=100),
            workload(mount.collection("t/d/large"), seed, 5_000_000, GRAPH_RECORDS, largest=100),
        ]
        for work in self.works:
            work.load(work.ids)
            work.promise()
            wait_for_index(work.collection)

    def writing(self, *others, ending=DAEMON_GONE):
        def writer(work):
            return lambda: (work.step(), work.promise())

        return repeating(*map(writer, self.works), *others, ending=ending)

    def pause(self):
        before = [work.operations for work in self.works]
        pairs = list(zip(self.works, before, strict=True))
        wait_until(lambda: all(work.operations > count for work, count in pairs), "the writers")
        time.sleep(self.random.uniform(0, 0.4))

    def recover(self):
        """`vecfs check` gets a copy, so that it does not do the daemon's recovery for it."""
        detach(self.mount.path)
        copy = self.mount.root / "copy"
        shutil.copytree(self.mount.store, copy)
        vecfs("check", copy)
        shutil.rmtree(copy)
        self.mount.start()
        for work in self.works:
            work.verify()
        self.verify_snapshots()
        dead = set.union(*(work.dead for work in self.works))
        assert_erased(self.mount.store, dead, set.union(*(work.live for work in self.works)))

    def snapshot(self):
        os.mkdir(self.mount / ".snapshots/s")
        os.rmdir(self.mount / ".snapshots/s")

    def verify_snapshots(self):
        """One that was cut short has left nothing, and one that is listed is whole."""
        names = os.listdir(self.mount / ".snapshots")
        assert [path.name for path in self.mount.store.glob("snapshots/*")] == names
        for name in names:
            frozen = self.mount.collection(f".snapshots/{name}/t/d/large")
            assert len(frozen.export()) == frozen.stats()["records"] > 0
            os.rmdir(self.mount / ".snapshots" / name)


@pytest.mark.parametrize("during", ["writes", "purge", "vacuum", "reindex", "snapshot"])
@pytest.mark.large
def test_kill_9(mount, seed, size, during):
    trial = Trial(mount, seed)
    others = {"writes": [], "snapshot": [trial.snapshot]}.get(during, [lambda: mount.ctl(during)])
    for _ in range(size(3, 40)):
        with trial.writing(*others):
            trial.pause()
            mount.kill(keep_mount_point=True)
        trial.recover()
    print(f"{sum(work.operations for work in trial.works)} operations acknowledged")


def test_kill_9_with_http_writers(make_mount, seed, size):
    mount = make_mount(ANY_PORT)
    trial = Trial(mount, seed, functools.partial(HttpWorkload, mount))
    for _ in range(size(3, 40)):
        with trial.writing():
            trial.pause()
            mount.kill(keep_mount_point=True)
        trial.recover()
    print(f"{sum(work.operations for work in trial.works)} operations acknowledged")


@pytest.mark.large
def test_kill_9_while_an_index_is_saved(mount, seed, size):
    """Indexes are saved on the way out. The kill comes when the new file appears beside the old."""

    def saving():
        return any(name != "index" for name in os.listdir(folder))

    trial = Trial(mount, seed)
    folder = mount.store / trial.works[1].collection.stats()["uuid"]
    mount.remount()
    caught = 0
    for _ in range(size(100, 1000)):
        with trial.writing():
            trial.pause()
        wait_for_index(trial.works[1].collection)
        mount.daemon.terminate()
        while mount.daemon.poll() is None and not saving():
            pass
        mount.daemon.kill()
        mount.reap(0, -signal.SIGKILL)
        caught += saving()
        trial.recover()
        if caught == size(2, 40):
            break
    assert caught == size(2, 40)
    mount.unmount()
    assert not saving()


def test_kill_9_while_the_store_is_made_or_opened(make_mount, seed, size):
    choose = random.Random(seed)
    mount = make_mount(start=False)
    for _ in range(size(10, 100)):
        for _ in range(2):
            mount.launch()
            wait_until(mount.store.exists, "the store's folder")
            time.sleep(choose.uniform(0, 0.01))
            mount.kill()
        mount.start().collection().put("a", [1])
        mount.unmount()
        mount.check()
        shutil.rmtree(mount.store)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_unmounts_cleanly(mount, seed, signal_number):
    trial = Trial(mount, seed)
    with trial.writing(ending=(*DAEMON_GONE, errno.ENOENT, errno.EINTR)):
        trial.pause()
        mount.stop(signal_number)
    assert not is_mounted(mount.path)
    assert [path.name for path in mount.store.iterdir() if path.is_file()] == ["vecfs.sqlite3"]
    trial.recover()
