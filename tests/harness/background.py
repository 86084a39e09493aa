"""Work that goes on beside a test."""

import contextlib
import errno
import threading
from concurrent.futures import ThreadPoolExecutor

DAEMON_GONE = (errno.ENOTCONN, errno.ECONNABORTED)


@contextlib.contextmanager
def repeating(*actions, ending=()):
    """Repeats each action on a thread of its own, until the block ends or an errno in `ending`."""
    stop = threading.Event()

    def repeat(action):
        try:
            while not stop.is_set():
                action()
        except OSError as error:
            if error.errno not in ending:
                raise

    with ThreadPoolExecutor(len(actions)) as pool:
        futures = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            stop.set()
            for future in futures:
                future.result()
