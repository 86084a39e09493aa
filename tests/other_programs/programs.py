"""Runs real programs, and describes the trees that they leave."""

import os
import stat
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from harness.command import environment

SECOND = 10**9


@dataclass(frozen=True)
class User:
    uid: int
    groups: tuple = ()

    def prefix(self):
        groups = f"--groups={','.join(map(str, self.groups))}" if self.groups else "--clear-groups"
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", groups]


def attempt(script, cwd="/", user=None, **variables):
    """Runs a script in bash, which stops at the first failure."""
    command = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.run(
        [*(user.prefix() if user else []), *command],
        cwd=cwd,
        env=environment({"LC_ALL": "C.UTF-8", **variables}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )


def sh(script, cwd="/", user=None, **variables):
    """The script must exit with 0 and print no warning. Returns its output."""
    result = attempt(script, cwd, user, **variables)
    assert result.returncode == 0 and not result.stderr, f"{script}\n{result.stderr:.3000}"
    return result.stdout


def refused(script, code, cwd="/", user=None, **variables):
    """The script must fail, and give this errno as the reason."""
    result = attempt(script, cwd, user, **variables)
    assert result.returncode != 0 and os.strerror(code) in result.stderr, result


@dataclass(frozen=True)
class Entry:
    """`content` is a file's bytes, a link's target, or None for a directory."""

    content: bytes | str | None
    mode: str
    owner: tuple
    time: int


def describe(path):
    status = path.lstat()
    content = None
    if stat.S_ISLNK(status.st_mode):
        content = os.readlink(path)
    elif stat.S_ISREG(status.st_mode):
        content = path.read_bytes()
        assert len(content) == status.st_size, path
    owner = (status.st_uid, status.st_gid)
    return Entry(content, stat.filemode(status.st_mode), owner, status.st_mtime_ns)


def paths_under(top):
    yield Path(top)
    for parent, folders, files in os.walk(top):
        yield from (Path(parent, name) for name in folders + files)


def manifest(top):
    """All that a backup must keep, by relative path."""
    return {str(path.relative_to(top)): describe(path) for path in paths_under(top)}


def exactly(entry):
    return entry


def to_the_second(entry):
    return replace(entry, time=entry.time // SECOND)


def content_only(entry):
    return entry.content


def assert_same(found, wanted, view=exactly):
    """Compares two manifests, and shows only the start of what differs."""
    assert sorted(found) == sorted(wanted)
    differences = [
        f"{path[:80]}: {summary(found[path])}, not {summary(wanted[path])}"
        for path in wanted
        if view(found[path]) != view(wanted[path])
    ]
    assert not differences, "\n".join(differences[:20])


def summary(entry):
    return f"{entry.mode} {entry.owner} {entry.time} {entry.content!r:.120}"
