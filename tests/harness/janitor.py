"""Holds the daemon to "within a second" without a clock, which a loaded machine would upset.

The janitor thread keeps those promises. It sleeps, makes a pass, and sleeps again. So a promise
holds if one whole pass does the work, and if the sleep leaves time for it. preload/watch_janitor.c
reports both from inside the daemon. Watching makes no call on the mount, so it causes no work.
"""

import contextlib
import ctypes

from .expect import wait_until
from .preload import preloading, shared_struct

# The other half of the second is for the passes before and after it.
LONGEST_SLEEP_SECONDS = 0.5


class Watch(ctypes.Structure):
    """The struct of watch_janitor.c."""

    _fields_ = [
        (name, ctypes.c_int64)
        for name in ("sleeps_begun", "sleeps_ended", "longest_sleep", "held_sleep")
    ]


class Janitor:
    """The janitor of one daemon, which must be started with the environment `env`."""

    def __init__(self, path, env):
        self._watch = shared_struct(Watch, path)
        self.env = preloading("watch_janitor", env) | {"VECFS_JANITOR_WATCH": path}

    @contextlib.contextmanager
    def after_one_pass(self):
        """The block runs once a pass has begun and ended, and no other begins until it is over."""
        watch = self._watch
        while True:
            ended = watch.sleeps_ended
            # The next sleep to end starts the pass, and the sleep after that one follows it.
            watch.held_sleep = ended + 2
            if watch.sleeps_ended == ended:
                break
        try:
            wait_until(lambda: watch.sleeps_begun == ended + 2, "a pass of the janitor")
            asked = watch.longest_sleep / 1e9
            assert asked <= LONGEST_SLEEP_SECONDS, f"the janitor asked to sleep for {asked:.2f} s"
            yield
        finally:
            watch.held_sleep = 0
