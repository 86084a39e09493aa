"""A real mount of a private store, with its daemon as a child of the test."""

import codecs
import os
import signal
import subprocess
from pathlib import Path

from .collection import Collection, Live
from .command import SANITIZER_REPORT, VECFS, environment, vecfs
from .expect import wait_until
from .janitor import Janitor

EXIT_SECONDS = 120


def mount_points():
    """From the kernel's table, since a call on a mount point itself could hang."""
    with open("/proc/self/mountinfo", "rb") as table:
        fields = [line.split()[4] for line in table]
    return [Path(os.fsdecode(codecs.escape_decode(field)[0])) for field in fields]


def is_mounted(path):
    return Path(path) in mount_points()


def detach(path):
    """Takes a FUSE mount away, even if it is busy or its daemon is dead."""
    if is_mounted(path):
        subprocess.run(["fusermount3", "-uz", path], capture_output=True, timeout=30)


class Mount(Live):
    """`path` is the mount point, `store` the store, and `root` a folder on disk that holds both.

    `options` (as after -o) and `env` may be changed between mounts. With `watch_janitor`, each
    daemon has a `janitor`. `wrapper` is a command that runs the daemon, such as unshare.
    """

    def __init__(self, root, options="", env=None, store=None, watch_janitor=False):
        super().__init__(root / "mnt")
        self.root = root
        self.store = store or root / "store"
        self.options = options
        self.env = env
        self.wrapper = []
        self.daemon = None
        self.janitor = None
        self._watch_janitor = watch_janitor
        self._log = root / "daemon.log"
        self._log.touch()

    @property
    def pid(self):
        return self.daemon.pid

    def log(self):
        """All that the daemons of this mount have printed."""
        return self._log.read_text(errors="replace")

    def launch(self):
        """Starts the daemon, without waiting for it."""
        assert self.daemon is None, "already mounted"
        options = ["-o", self.options] if self.options else []
        if self._watch_janitor:
            self.janitor = Janitor(self.root / "janitor-watch", self.env)
        with open(self._log, "ab") as log:
            self.daemon = subprocess.Popen(
                [*self.wrapper, VECFS, "mount", "-f", *options, self.store, self.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment(self.janitor.env if self.janitor else self.env),
            )

    def start(self):
        self.launch()
        wait_until(lambda: is_mounted(self.path) or self.daemon.poll() is not None, "the mount")
        assert self.daemon.poll() is None, f"the daemon did not start:\n{self.log()}"
        os.statvfs(self.path)
        return self

    def unmount(self):
        vecfs("unmount", self.path)
        self.reap(0)

    def remount(self, options=None):
        self.unmount()
        if options is not None:
            self.options = options
        return self.start()

    def stop(self, signal_number=signal.SIGTERM):
        """Signals the daemon, which must unmount and exit with 0."""
        self.daemon.send_signal(signal_number)
        self.reap(0)

    def kill(self, keep_mount_point=False):
        """kill -9. The stale mount point is cleared, unless it is to be kept."""
        self.daemon.kill()
        self.reap(-signal.SIGKILL)
        if not keep_mount_point:
            detach(self.path)

    def check(self):
        """`vecfs check` must pass on the store, which is not mounted."""
        vecfs("check", self.store)

    def collection(self, name="tenant/database/collection", **settings):
        """Makes the collection if it is new, and writes any settings to its config.json."""
        collection = Collection(self / name)
        collection.path.mkdir(parents=True, exist_ok=True)
        if settings:
            collection.configure(**settings)
        return collection

    def close(self):
        """Ends the daemon whatever its state, and fails if it crashed, hung or leaked."""
        try:
            if self.daemon:
                self.stop()
        finally:
            detach(self.path)
        assert not SANITIZER_REPORT.search(self.log()), self.log()[-8000:]

    def reap(self, *wanted):
        """Waits for the daemon, which must end with one of these statuses."""
        daemon = self.daemon
        try:
            # The pipe outlasts a fusermount3 that is still mounting for a daemon that was killed.
            output, _ = daemon.communicate(timeout=EXIT_SECONDS)
            with open(self._log, "ab") as log:
                log.write(output)
        finally:
            daemon.kill()
            self.daemon = None
        status = daemon.returncode
        assert status in wanted, f"the daemon's status is {status}:\n{self.log()[-8000:]}"
