"""Loads large enough to be linked in rounds, or to have an index file of several pieces."""

import pytest

from harness.expect import wait_until
from harness.vectors import (
    embedding_like,
    load_vectors,
    named,
    not_finding_themselves,
    random_vectors,
    recall,
    wait_for_index,
)

pytestmark = pytest.mark.large


def mean_recall(collection, vectors, queries):
    found = [recall(collection.query(embedding=q, ef=50), vectors, q, 10) for q in queries]
    return sum(found) / len(found)


@pytest.mark.parametrize("bits", [2, 8])
def test_searches_during_a_load_are_right(mount, rng, bits):
    collection = mount.collection(hnsw={"code_bits": bits})
    points, vectors = embedding_like(rng, 10_010, 96), {}
    for batch, prefix in zip([points[:9000], points[9000:10_000]], "ab", strict=True):
        load_vectors(collection, named(batch, prefix))
        vectors |= named(batch, prefix)
        for id in rng.choice(list(vectors), 10):
            assert collection.ids(embedding=vectors.pop(id), k=1) == [id]
            collection.delete(id)
        assert mean_recall(collection, vectors, points[-10:]) >= 0.95
    assert wait_for_index(collection)["index_code_bits"] == bits
    assert mean_recall(collection, vectors, points[-10:]) >= 0.95


def test_a_kill_in_a_round_loses_nothing(mount, rng):
    collection = mount.collection()
    points = embedding_like(rng, 12_010, 96)
    vectors = named(points[:-10])
    load_vectors(collection, vectors)
    wait_for_index(collection)
    # With new settings all the vectors wait at once, so the next that are linked are a round's.
    collection.configure(hnsw={"ef_construction": 400})
    collection.query(embedding=points[-1])
    wait_until(lambda: collection.stats()["index_backlog"] < len(vectors) - 100, "a round")
    assert collection.stats()["index_backlog"] > 0
    mount.kill()
    mount.start()
    assert mean_recall(collection, vectors, points[-10:]) >= 0.95
    assert wait_for_index(collection)["records"] == len(vectors)
    assert not_finding_themselves(collection, vectors) == []
    mount.unmount()
    mount.check()


def test_an_index_file_of_several_pieces_loads(mount, rng):
    collection = mount.collection(hnsw={"max_neighbors": 16, "ef_construction": 16})
    points = random_vectors(rng, 60_005, 4)
    load_vectors(collection, named(points[:-5]))
    wait_for_index(collection)
    before = collection.query_batch(points[-5:])
    mount.remount()
    stats = wait_for_index(collection)
    assert stats["index_file_bytes"] > 5 << 20
    assert stats["index_rebuilds"] == 0
    assert collection.query_batch(points[-5:]) == before
    mount.unmount()
    mount.check()
