"""A real Chroma server. $CHROMA names its program."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

from .command import REPO
from .expect import require, wait_until

CHROMA = Path(os.environ.get("CHROMA", REPO / "build-chroma/env/bin/chroma"))


def accepts(port):
    with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def running_chroma(folder):
    """`chroma run` on a directory, for `with`. Gives its port."""
    require(CHROMA.exists(), f"{CHROMA}, which tests/remote/run installs")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [CHROMA, "run", "--path", folder]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    env = {**os.environ, "ANONYMIZED_TELEMETRY": "False"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env) as chroma:
        try:
            wait_until(lambda: chroma.poll() is not None or accepts(port), "chroma run", 180)
            assert chroma.poll() is None, "chroma run has ended"
            yield port
        finally:
            chroma.terminate()
