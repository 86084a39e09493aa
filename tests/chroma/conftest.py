"""Fixtures for the checks that tests/chroma/run makes with the real clients and server."""

import pytest

from harness.chroma import running_chroma
from harness.server import Server


@pytest.fixture(scope="session")
def run_chroma():
    return running_chroma


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("vecfs")) as server:
        yield server
