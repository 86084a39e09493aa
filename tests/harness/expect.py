"""Ways to state what a test expects, and what it needs."""

import contextlib
import errno
import time

import pytest

from .command import VECFS


@contextlib.contextmanager
def fails_with(code):
    """The block must raise OSError with exactly this errno."""
    with pytest.raises(OSError) as caught:
        yield caught
    assert errno.errorcode.get(caught.value.errno) == errno.errorcode[code], caught.value


def wait_until(condition, what, seconds=60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def require(condition, what):
    """Skips the test unless the machine has what it needs. In CI a skip is a failure."""
    if not condition:
        pytest.skip(f"needs {what}")


def require_runtime():
    module = VECFS.parents[1] / "index/embed/vecfs-onnx.so"
    require(module.exists(), "a build with ONNX Runtime")
