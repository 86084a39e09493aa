"""Fixtures for tests that go through a real mount."""

import contextlib
import math
import os
import shutil
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("harness")

from harness import VECFS, Mount, require  # noqa: E402
from harness.command import seed_from_commit  # noqa: E402
from text.mock_endpoint import MockEndpoint  # noqa: E402

# These need other servers, which tests/remote/run installs.
collect_ignore = ["remote"]

DEADLINE_SECONDS = 240
FULL_DEADLINE_SECONDS = 3600


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long form of each test")
    parser.addoption("--seed", type=int, help="the seed of the random tests")


def pytest_sessionstart():
    if not VECFS.is_file():
        raise pytest.UsageError(f"{VECFS} is missing: run tests/run, or set VECFS")
    # A run in the background or under nohup ignores these, and so would the programs under test.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_skip_in_ci((yield).get_result())


@pytest.fixture(scope="session")
def size(pytestconfig):
    """`size(short, full)` picks the first, or the second under --full."""
    return lambda short, full: full if pytestconfig.getoption("full") else short


@pytest.fixture(scope="session")
def seed(pytestconfig):
    chosen = pytestconfig.getoption("seed")
    return 1 if chosen is None else chosen


@pytest.fixture
def commit_seed(pytestconfig):
    """For a test that tries some of its cases: each commit gets another, unless --seed is set."""
    chosen = pytestconfig.getoption("seed")
    value = seed_from_commit() if chosen is None else chosen
    print(f"to repeat this run, give --seed {value}")
    return value


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@contextlib.contextmanager
def mount_factory(seconds, watch_janitor=False):
    """Killing a daemon fails every call that waits on it, so no test hangs past `seconds`."""
    require(os.access("/dev/fuse", os.R_OK | os.W_OK), "access to /dev/fuse")
    made = []

    def kill_all():
        print(f"the test passed its deadline of {seconds} s: killing its daemons")
        for daemon in [mount.daemon for mount in made]:
            if daemon:
                daemon.kill()

    def make(options="", env=None, store=None, start=True):
        # Not under tmp_path, which other users cannot enter.
        root = Path(tempfile.mkdtemp(prefix="vecfs-test-")).resolve()
        root.chmod(0o755)
        cleanup.callback(shutil.rmtree, root, ignore_errors=True)
        mount = Mount(root, options, env, store, watch_janitor)
        cleanup.callback(mount.close)
        made.append(mount)
        return mount.start() if start else mount

    with contextlib.ExitStack() as cleanup:
        watchdog = threading.Timer(seconds, kill_all)
        watchdog.daemon = True
        watchdog.start()
        cleanup.callback(watchdog.cancel)
        yield make


@pytest.fixture
def make_mount(request, size):
    """`make_mount(options="", env=None, store=None, start=True)` gives a new Mount."""
    marker = request.node.get_closest_marker("deadline")
    seconds = marker.args[0] if marker else DEADLINE_SECONDS
    watch_janitor = "one_second" in request.fixturenames
    with mount_factory(size(seconds, FULL_DEADLINE_SECONDS), watch_janitor) as make:
        yield make


@pytest.fixture(scope="module")
def make_module_mount(size):
    """The same for a module's fixture, when its tests only read what is slow to load."""
    with mount_factory(size(4 * DEADLINE_SECONDS, FULL_DEADLINE_SECONDS)) as make:
        yield make


@pytest.fixture(scope="session")
def make_session_mount():
    """The same for a session's fixture."""
    with mount_factory(FULL_DEADLINE_SECONDS) as make:
        yield make


@pytest.fixture
def mount(make_mount):
    return make_mount()


@pytest.fixture
def collection(mount):
    return mount.collection()


@pytest.fixture
def endpoint():
    with MockEndpoint(dimension=16) as server:
        yield server


@pytest.fixture
def one_second(size):
    """`with one_second(mount):` runs its block when a promise of "within a second" falls due.

    harness/janitor.py says how. The long form, for a quiet machine, goes by the clock as well.
    """

    @contextlib.contextmanager
    def wait(mount):
        started = time.monotonic()
        with mount.janitor.after_one_pass():
            assert time.monotonic() - started <= size(math.inf, 1)
            yield

    return wait
