"""Fixtures for the checks that tests/chroma/run makes with the real clients and server."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import wait_until
from harness.server import Server


def accepts(port):
    with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def running_chroma(folder):
    """`chroma run` on a directory, for `with`. Gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("chroma"), "run", "--path", folder]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as chroma:
        try:
            wait_until(lambda: chroma.poll() is not None or accepts(port), "chroma run", 180)
            assert chroma.poll() is None, "chroma run has ended"
            yield port
        finally:
            chroma.terminate()


@pytest.fixture(scope="session")
def run_chroma():
    return running_chroma


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("vecfs")) as server:
        yield server
