import pytest

from text.mock_endpoint import MockEndpoint

from . import sample


@pytest.fixture(scope="module")
def with_embedder(tmp_path_factory):
    """Mount options. A mount without them has no embedder of this name."""
    with MockEndpoint(dimension=16) as endpoint:
        yield endpoint.mount_options(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="module")
def original(make_module_mount, with_embedder, seed):
    """The sample store, for tests that only read it."""
    mount = make_module_mount(with_embedder)
    sample.fill(mount, seed)
    return mount


@pytest.fixture
def filled(make_mount, with_embedder, seed):
    """The sample store, to change."""
    mount = make_mount(with_embedder)
    sample.fill(mount, seed)
    return mount
