"""vecfs mirror to and from every back end."""

import subprocess

import numpy as np
import pytest

from harness import Collection, vecfs, wait_until
from harness.server import Server
from harness.vectors import random_vectors
from mirror.runs import following, mirror, points, refusal
from other_programs.programs import assert_same, manifest, sh

from .backend import PETS, by_id
from .proxy import Proxy

LONG = {"id": "long", "document": "ab", "passages": [{"start": 1, "end": 2, "embedding": [1, 2]}]}


@pytest.fixture(autouse=True)
def own_state(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def test_there_and_back_by_tar_loses_nothing(backend, make_mount, tmp_path):
    first, last = make_mount(), make_mount()
    original = first.collection("acme/moved/pets", metadata={"n": 2.0})
    original.load([*PETS, *points(400), LONG])
    sh("chmod 600 records/cat; touch -d 2001-01-01 records/dog; echo x > notes.txt", original)
    there = backend.mount / "acme/moved"

    result = vecfs("mirror", first / "acme/moved", there, status=None)
    if backend.can("passages"):
        assert (result.returncode, result.stdout) == (0, "406 copied, 0 removed, 0 unchanged\n")
    else:
        assert result.stdout == "405 copied, 0 removed, 0 unchanged, 1 refused\n"
        assert result.returncode == 1 and 'refused "long"' in result.stderr
        original.delete("long")
    assert mirror(first / "acme/moved", there).startswith("0 copied, 0 removed")

    (last / "acme").mkdir()
    sh(f"tar --format=posix -C {backend.other}/acme -c moved | tar -xp", last / "acme")
    assert Collection(last / "acme/moved/pets").export() == original.export()
    if backend.can("attributes"):
        subprocess.run(["diff", "-r", "--no-dereference", first, last], check=True)
        assert_same(manifest(last / "acme/moved"), manifest(first / "acme/moved"))

    mirror(backend.other / "acme/moved/pets", last / "acme/moved/back")
    assert Collection(last / "acme/moved/back").export() == original.export()


def test_rounding_is_no_difference_but_a_small_change_is(backend, mount, rng):
    original = mount.collection(space="cosine")
    records = [
        {"id": f"r{n}", "metadata": {"x": rng.random()}, "embedding": vector}
        for n, vector in enumerate(random_vectors(rng, 100, 384))
    ]
    original.load(records)
    there = backend.mount / "acme/prod/rounded"
    mirror(original, there)
    assert mirror(original, there) == "0 copied, 0 removed, 100 unchanged"
    records[0]["embedding"][7] *= np.float32(1.0001)
    records[1]["metadata"]["x"] *= 1 + 1e-12
    original.load(records[:2])
    original.delete("r2")
    assert mirror(original, there) == "2 copied, 1 removed, 97 unchanged"


def test_a_folder_is_followed_into_it_but_only_a_log_can_be_followed(backend, mount):
    original = mount.collection()
    original.load(points(3))
    copy = Collection(backend.mount / "acme/prod/followed")
    with following(original, copy):
        original.put("r00000", [7, 7])
        original.delete("r00001")
        wait_until(lambda: by_id(copy.export()) == original.export(), "the changes")
    if not backend.can("log"):
        assert "no log to follow" in refusal(copy, mount / "tenant/database/back", "--follow")


@pytest.fixture
def proxy(tmp_path):
    with Server(tmp_path) as server, Proxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def far(make_mount, proxy):
    made = make_mount("allow_write,tenant=tenant,cache_seconds=0", store=proxy.address)
    yield made.collection()
    made.close()


def test_following_goes_on_when_the_server_is_back(proxy, far, collection):
    def refuse(handler, _):
        handler.answer(500, b"{}")
        return True

    collection.load(points(3))
    with following(collection, far) as process:
        proxy.fault = refuse
        collection.delete("r00000")
        assert str(far) in process.stderr.readline()
        proxy.fault = None
        collection.put("later", [1, 1])
        wait_until(lambda: by_id(far.export()) == collection.export(), "the changes")


def test_a_server_that_gives_a_short_listing_costs_nothing(proxy, far, collection):
    def leave_all_out(handler, request):
        if request.route != "get" or request.body.get("ids"):
            return False
        handler.answer(200, b'{"ids":[],"embeddings":[],"documents":[],"metadatas":[],"uris":[]}')
        return True

    far.load(points(3))
    mirror(far, collection)
    proxy.fault = leave_all_out
    assert str(far) in refusal(far, collection)
    assert collection.export() == points(3)
