"""The back ends that the conformance suite runs on, and the data that its tests share.

Only this file knows a back end by its name. A test asks `backend.can(...)`, which is what the
mount's stats.json says. `-k chroma` and the like choose one back end.
"""

import contextlib

import pytest

from harness.chroma import running_chroma
from harness.server import Server
from search.test_filters import RECORDS
from text.mock_endpoint import MockEndpoint

from .backend import CACHE_SECONDS, PETS, Backend
from .cluster import cluster, own_cluster, session_cluster  # noqa: F401
from .foreign import mount_proxy, proxy  # noqa: F401


@pytest.fixture(scope="session")
def chroma_port(tmp_path_factory):
    with running_chroma(tmp_path_factory.mktemp("chroma")) as port:
        yield port


@pytest.fixture(scope="session")
def embedder():
    with MockEndpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="session", params=["local", "chroma", "vecfs", "opensearch"])
def backend(request, make_session_mount, embedder, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    options = embedder.mount_options(folder)
    with contextlib.ExitStack() as cleanup:

        def mount(address=None, more=""):
            made = make_session_mount(options + more, store=address)
            cleanup.callback(made.close)
            return made

        if request.param == "local":
            # A local store has one daemon, which all of its clients share.
            first = second = mount()
        else:
            more = f",cache_seconds={CACHE_SECONDS}"
            if request.param == "opensearch":
                nodes = request.getfixturevalue("session_cluster")
                address = nodes.address(cleanup.enter_context(nodes.store()))
            else:
                port = (
                    request.getfixturevalue("chroma_port")
                    if request.param == "chroma"
                    else cleanup.enter_context(Server(folder)).port
                )
                address = f"chroma+http://127.0.0.1:{port}"
                more += ",allow_write,tenant=acme"
            first, second = mount(address, more), mount(address, more)
        yield Backend(first, second)


@pytest.fixture(autouse=True)
def all_nodes_up(request):
    """Where several runs share a cluster, another's test of failover must wait for this one."""
    spec = getattr(request.node, "callspec", None)
    if spec and spec.params.get("backend") == "opensearch":
        request.getfixturevalue("cluster")


@pytest.fixture(scope="session")
def recorded_records(backend):
    """The records of tests/data/filters, which no test changes."""
    collection = backend.collection("recorded")
    collection.load(RECORDS)
    return collection


@pytest.fixture(scope="session")
def pets(backend):
    """PETS, which no test changes."""
    collection = backend.collection("pets")
    collection.load(PETS)
    return collection


@pytest.fixture(scope="session")
def reused(backend):
    return backend.collection("points"), backend.collection("texts")


def emptied(collection):
    collection.ctl('delete {"where":{"#id":{"$exists":true}}}\n')
    assert collection.names() == []
    return collection


@pytest.fixture
def points(reused):
    """An empty collection for vectors of two values. Making one for each test would be slow."""
    return emptied(reused[0])


@pytest.fixture
def texts(reused):
    """The same for documents that the mount embeds."""
    return emptied(reused[1])
