import pytest

from .mock_endpoint import MockEndpoint


@pytest.fixture
def endpoint():
    with MockEndpoint() as server:
        yield server


@pytest.fixture
def mount(make_mount, endpoint, tmp_path):
    """A mount whose default embedder is the mock."""
    return make_mount(endpoint.mount_options(tmp_path))


@pytest.fixture
def documents(collection):
    return collection / "documents"
