"""Running vecfs mirror, and comparing its two sides."""

import contextlib
import errno
import signal
import subprocess

from harness import VECFS, Collection, vecfs, wait_until
from harness.command import SANITIZER_REPORT, environment

NAME = "tenant/database/collection"


def points(count, start=0, y=0):
    return [{"id": f"r{n:05}", "embedding": [n, y]} for n in range(start, start + count)]


def mirror(source, target, *options):
    """Must succeed with no warning. Returns its line of counts."""
    result = vecfs("mirror", source, target, *options)
    assert result.stderr == ""
    return result.stdout.strip()


def refusal(source, target, *options):
    return vecfs("mirror", source, target, *options, status=1).stderr


def start(*args):
    return subprocess.Popen(
        [VECFS, "mirror", *map(str, args)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment(),
    )


def finish(process, status):
    output, errors = process.communicate(timeout=60)
    assert process.returncode == status and not SANITIZER_REPORT.search(errors), errors
    return output, errors


@contextlib.contextmanager
def following(source, target):
    """The block starts after the first pass. Unless it has ended, Ctrl-C must stop it quietly."""
    with start(source, target, "--follow") as process:
        try:
            line = process.stderr.readline()
            assert "following" in line, line
            yield process
            if process.returncode is None:
                process.send_signal(signal.SIGINT)
                assert finish(process, 0)[1] == ""
        finally:
            process.kill()


def wait_for(condition, what):
    """As wait_until, for a condition on a collection that may be missing or replaced meanwhile."""

    def holds():
        try:
            return condition()
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise

    wait_until(holds, what)


def wait_for_copy(original, path):
    copy = Collection(path)
    wait_for(
        lambda: copy.config() == original.config() and copy.export() == original.export(),
        f"{path} to be in step",
    )
