"""vecfs mirror to and from every back end."""

import subprocess

import numpy as np
import pytest

from harness import Collection, vecfs, wait_until
from harness.vectors import random_vectors
from mirror.runs import following, mirror, points, refusal
from other_programs.programs import assert_same, manifest, sh

from .backend import PETS, by_id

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
