"""Runs the program under test, which $VECFS names."""

import contextlib
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
VECFS = Path(os.environ.get("VECFS", REPO / "build/tools/vecfs")).resolve()

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def environment(extra=None):
    """This process's environment with vecfs on PATH, and `extra`; a None there unsets.

    The programs of tests/requirements.txt come last on PATH.
    """
    path = f"{VECFS.parent}:{os.environ['PATH']}:{Path(sys.executable).parent}"
    merged = {**os.environ, "PATH": path, **(extra or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def seed_from_commit():
    """The start of HEAD's hash. Without git or a repository, a checksum of the program instead."""
    with contextlib.suppress(FileNotFoundError, subprocess.CalledProcessError):
        command = ["git", f"--git-dir={REPO / '.git'}", "rev-parse", "HEAD"]
        return int(subprocess.check_output(command, stderr=subprocess.DEVNULL)[:8], 16)
    return zlib.crc32(VECFS.read_bytes())


def vecfs(*args, status=0, env=None, timeout=120, **popen):
    """Runs vecfs and checks its exit status, unless that is None. Output is captured as text."""
    popen = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **popen}
    if "input" not in popen:
        popen.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [VECFS, *map(str, args)], env=environment(env), timeout=timeout, **popen
    )
    errors = os.fsdecode(result.stderr or "")
    assert not SANITIZER_REPORT.search(errors), errors
    if status is not None:
        assert result.returncode == status, f"vecfs {args}: {result.stdout!s:.2000}{errors}"
    return result
