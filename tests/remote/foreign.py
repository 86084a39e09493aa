"""Collections that another client made on a Chroma server, and mounts of them through a proxy."""

import itertools

import pytest

from harness import Collection
from harness.server import Api

from .proxy import Proxy

DATABASE = "default_tenant/default_database"
_numbers = itertools.count()


def make_collection(port, count=0, **members):
    """Record N is rN, at [N, 1]."""
    made = Api(port).collection(f"foreign-{next(_numbers)}", **members)
    if count:
        made.add(
            ids=[f"r{n}" for n in range(count)],
            embeddings=[[n, 1] for n in range(count)],
            metadatas=[{"n": n, "odd": n % 2 == 1} for n in range(count)],
        )
    return made


def seen_in(mount, made):
    return Collection(mount / DATABASE / made.model["name"])


@pytest.fixture
def proxy(chroma_port):
    with Proxy(chroma_port) as started:
        yield started


@pytest.fixture
def mount_proxy(proxy, make_mount):
    """Mounts the server through the proxy."""
    mounts = []

    def make(options="allow_write"):
        mounts.append(make_mount(options, store=proxy.address))
        return mounts[-1]

    yield make
    for mount in mounts:
        mount.close()
