import pytest

from harness.server import ANY_PORT, Api, Server, port_in


@pytest.fixture
def mount(make_mount):
    return make_mount(ANY_PORT)


@pytest.fixture
def api(mount):
    """A client of the mount's daemon."""
    return Api(port_in(mount.log()))


@pytest.fixture
def server(tmp_path):
    """A daemon with no mount."""
    with Server(tmp_path) as server:
        yield server


@pytest.fixture
def things(server):
    return server.api().collection()
