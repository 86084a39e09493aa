"""What a store and a process take from the machine."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from .command import VECFS, environment


def is_sanitized():
    return any(name in VECFS.read_bytes() for name in (b"__asan_init", b"__tsan_init"))


# AddressSanitizer holds on to freed memory, which would look like growth.
NO_QUARANTINE = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"}
# With an arena for each thread, malloc takes longer to settle than a short test runs.
ONE_ARENA = NO_QUARANTINE | {"MALLOC_ARENA_MAX": 1}


def files_under(folder):
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def contents_under(folder):
    """The bytes of each file. A daemon may remove or rename some meanwhile."""
    for file in files_under(folder):
        with contextlib.suppress(FileNotFoundError):
            yield file.read_bytes()


def disk_bytes(folder):
    total = 0
    for file in files_under(folder):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def anonymous_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def descriptors(pid):
    """What each open descriptor names."""
    names = []
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(fd))
    return names


def count_unpooled(pid):
    """Descriptors, but for the database's: its connections follow the threads, up to 34."""
    names = descriptors(pid)
    pooled = sum(name.endswith(("vecfs.sqlite3", "vecfs.sqlite3-wal")) for name in names)
    assert pooled <= 2 * 34, names
    return len(names) - pooled


def peak_bytes(command):
    """Runs a command, which must succeed, and gives the most anonymous memory seen in it."""
    peak = 0
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment(NO_QUARANTINE))
    while process.poll() is None:
        # One that has just ended has no such line.
        with contextlib.suppress(IndexError, ProcessLookupError):
            peak = max(peak, anonymous_bytes(process.pid))
        time.sleep(0.002)
    assert process.returncode == 0 and peak > 0
    return peak
