import itertools

import pytest

from text.mock_endpoint import MockEndpoint

from .folder import Folder

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def module_endpoint():
    with MockEndpoint() as server:
        yield server


@pytest.fixture(scope="module")
def own_mount(make_module_mount, module_endpoint, tmp_path_factory):
    """Stands for the user's own store, with the mock as its embedder."""
    return make_module_mount(module_endpoint.mount_options(tmp_path_factory.mktemp("embedders")))


@pytest.fixture
def endpoint(module_endpoint):
    module_endpoint.requests.clear()
    yield module_endpoint
    module_endpoint.default = None


@pytest.fixture
def folder(own_mount, tmp_path):
    return Folder(tmp_path / f"notes{next(NUMBERS)}", tmp_path / "home", own_mount)
