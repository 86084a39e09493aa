"""The counts and latencies in stats.json and .live/metrics, and a collection's size."""

import errno
import os

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import Collection, fails_with
from harness.vectors import wait_for_index

COUNTS = ["queries", "writes", "query_errors", "write_errors", "errors"]


def counts(scope):
    stats = scope.stats()
    return [stats[name] for name in COUNTS]


def exercise(collection):
    """4 queries in 2 batches, 6 writes in 4 commits, and 4 errors, of which 2 are malformed."""
    collection.load({"id": name, "embedding": [1, 2]} for name in "abc")
    collection.put("d", [3, 4])
    os.rename(collection / "records/d", collection / "records/e")
    collection.delete("a")
    os.chmod(collection / "records/b", 0o600)
    (collection / "scratch").write_text("no record")
    collection.query_batch([[1, 0], [0, 1], [1, 1]])
    collection.query(where={"a": 1})
    for bad in ([1, 2, 3], "{]"):
        with fails_with(errno.EINVAL):
            collection.query(bad)
        with fails_with(errno.EINVAL):
            collection.put("f", bad)


def test_a_collection_counts_its_own_and_the_root_all(mount):
    first, second = mount.collection("t/d/first"), mount.collection("t/d/second")
    exercise(first)
    assert counts(first) == [4, 6, 1, 1, 4]
    assert len(first.errors()) == 4
    assert counts(second) == [0] * 5

    second.put("a", [1])
    (mount / ".snapshots/s").mkdir()
    Collection(mount / ".snapshots/s/t/d/first").query([1, 0])
    assert counts(mount) == [5, 7, 1, 1, 4]

    for name, calls in [("query_seconds", 2), ("write_seconds", 4)]:
        seconds = first.stats()[name]
        assert seconds["count"] == calls
        assert 0 < seconds["p50"] <= seconds["p99"] <= seconds["max"] <= seconds["sum"]
    assert counts(mount.remount()) == [0] * 5


def test_prometheus_reads_the_same_figures(mount, collection):
    exercise(collection)
    families = list(text_string_to_metric_families((mount / ".live/metrics").read_text()))
    assert all(family.documentation and family.type != "unknown" for family in families)
    samples = [sample for family in families for sample in family.samples]
    values = {sample.name: sample.value for sample in samples}
    stats = mount.stats()
    assert [values[f"vecfs_{name}_total"] for name in COUNTS] == counts(mount)
    assert (values["vecfs_records"], values["vecfs_collections"]) == (3, 1)
    for kind in ("query", "write"):
        name, seconds = f"vecfs_{kind}_duration_seconds", stats[f"{kind}_seconds"]
        buckets = [sample.value for sample in samples if sample.name == f"{name}_bucket"]
        assert buckets == sorted(buckets)
        assert buckets[-1] == values[f"{name}_count"] == seconds["count"]
        assert values[f"{name}_sum"] == seconds["sum"]
    assert not (collection / ".live/metrics").exists()


@pytest.mark.parametrize(
    ("records", "dimension", "most_text"), [(4000, 4, 20), (600, 784, 0), (600, 16, 8000)]
)
def test_a_collections_size_is_near_what_it_adds_to_the_store(
    mount, collection, rng, records, dimension, most_text
):
    assert collection.stats()["store_bytes"] == 0
    before = mount.stats()["store_bytes"]
    collection.load(
        {"id": number, "embedding": vector, "document": "x" * rng.integers(most_text + 1)}
        for number, vector in enumerate(rng.random((records, dimension), dtype="float32"))
    )
    wait_for_index(collection)
    mount.ctl("purge\nvacuum\n")
    mount.remount()
    added = mount.stats()["store_bytes"] - before
    assert collection.stats()["store_bytes"] == pytest.approx(added, rel=0.2)
