"""`hnsw.code_bits`, through a mount. tests/unit/index has the recall on awkward data."""

import errno
import subprocess

import pytest

from harness import Collection
from harness.expect import fails_with, wait_until
from harness.server import Server
from harness.vectors import (
    embedding_like,
    load_vectors,
    named,
    random_vectors,
    recall,
    wait_for_index,
)


def test_the_setting_is_checked_and_shown_once_set(collection):
    assert "code_bits" not in collection.config()["hnsw"]
    for bits in [1, 2, 8, 4]:
        collection.configure(hnsw={"code_bits": bits})
        assert collection.config()["hnsw"]["code_bits"] == bits
    for bad in [0, 3, 5, 16, 32, -1, 1.5, "2", True, [2]]:
        with fails_with(errno.EINVAL):
            collection.configure(hnsw={"code_bits": bad})
        assert "code_bits" in collection.errors()[-1]
        assert "1, 2, 4 or 8" in collection.errors()[-1]
    collection.configure(hnsw={"ef_search": 50})
    assert collection.config()["hnsw"]["code_bits"] == 4
    collection.configure(hnsw={"code_bits": None})
    assert "code_bits" not in collection.config()["hnsw"]
    assert collection.stats()["index_code_bits"] is None


def test_it_changes_on_a_full_collection_and_saves_memory(mount, collection, rng):
    *stored, query = embedding_like(rng, 1501, 1024)
    vectors, memory = named(stored), {}
    load_vectors(collection, vectors)
    for bits in [8, 1, 4]:
        collection.configure(hnsw={"code_bits": bits, "max_neighbors": 8, "ef_construction": 32})
        assert recall(collection.query(embedding=query, exact=True), vectors, query, 10) == 1
        stats = wait_for_index(collection)
        assert stats["index_code_bits"] == bits
        assert recall(collection.query(embedding=query, ef=30), vectors, query, 10) >= 0.9
        memory[bits] = stats["index_bytes"]
    assert memory[1] < 0.5 * memory[8]
    assert memory[1] < memory[4] < 0.8 * memory[8]

    before = collection.query(embedding=query, ef=30)
    mount.remount()
    stats = wait_for_index(collection)
    assert (stats["index_code_bits"], stats["index_rebuilds"]) == (4, 0)
    assert collection.query(embedding=query, ef=30) == before
    mount.unmount()
    mount.check()


@pytest.mark.parametrize(("dimension", "offset", "kept"), [(3, 0, 32), (63, 0, 8), (64, 1000, 8)])
def test_the_stats_show_the_codes_that_are_kept(mount, rng, dimension, offset, kept):
    collection = mount.collection(hnsw={"code_bits": 1})
    *stored, query = random_vectors(rng, 601, dimension) + offset
    load_vectors(collection, named(stored))
    wait_until(lambda: wait_for_index(collection)["index_code_bits"] == kept, "the codes")
    assert collection.config()["hnsw"]["code_bits"] == 1
    assert recall(collection.query(embedding=query), named(stored), query, 10) == 1


def test_it_survives_tar(make_mount, rng, tmp_path):
    source, target = make_mount(), make_mount()
    load_vectors(
        source.collection("a/b/c", hnsw={"code_bits": 2}), named(embedding_like(rng, 5, 64))
    )
    subprocess.run(["tar", "-C", source.path, "-cf", tmp_path / "backup.tar", "a"], check=True)
    subprocess.run(["tar", "-C", target.path, "-xf", tmp_path / "backup.tar"], check=True)
    assert wait_for_index(Collection(target / "a/b/c"))["index_code_bits"] == 2


def test_it_survives_a_change_through_the_http_api(mount):
    name = "default_tenant/default_database/things"
    collection = mount.collection(name, hnsw={"code_bits": 2})
    mount.unmount()
    with Server(mount.root) as server:
        server.api().collection().modify(
            new_metadata={"team": "search"}, new_configuration={"hnsw": {"ef_search": 77}}
        )
    mount.start()
    assert collection.config()["hnsw"].items() >= {"code_bits": 2, "ef_search": 77}.items()


def test_a_deleted_vector_is_erased(mount, rng):
    collection = mount.collection(hnsw={"code_bits": 4})
    vectors = named(embedding_like(rng, 200, 64))
    load_vectors(collection, vectors)
    wait_for_index(collection)
    mount.remount()

    def is_stored():
        files = [path for path in mount.store.rglob("*") if path.is_file()]
        return any(vectors["r000007"][:8].tobytes() in path.read_bytes() for path in files)

    assert is_stored()
    assert collection.ids(embedding=vectors["r000007"], k=1) == ["r000007"]
    collection.delete("r000007")
    mount.ctl("sync")
    assert not is_stored()
    assert "r000007" not in collection.ids(embedding=vectors["r000007"])
