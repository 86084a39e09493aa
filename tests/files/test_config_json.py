"""A collection's settings."""

import errno

import pytest

from harness import fails_with
from harness.collection import write_file

DEFAULTS = {
    "space": "l2",
    "dimension": None,
    "embedder": None,
    "metadata": {},
    "hnsw": {"max_neighbors": 16, "ef_construction": 100, "ef_search": 100},
    "wal": {"keep_entries": 1000, "keep_seconds": 86400},
}


def test_the_first_record_sets_the_dimension_and_not_the_embedder(collection):
    assert collection.config() == DEFAULTS
    collection.put("a", {"embedding": [1, 2, 3], "document": "cats"})
    assert collection.config() == DEFAULTS | {"dimension": 3}
    path = collection / "config.json"
    assert path.stat().st_size == len(path.read_bytes())


def test_a_refused_first_record_sets_nothing(collection):
    with fails_with(errno.EINVAL):
        collection.put("a", "[1,2,1e39]")
    assert collection.config() == DEFAULTS


def test_a_subset_leaves_the_rest_but_metadata_is_replaced_whole(mount, collection):
    collection.configure(space="ip", metadata={"old": 1}, hnsw={"max_neighbors": 8})
    collection.configure(metadata={"new": 2.0}, hnsw={"ef_search": 7})
    mount.remount()
    hnsw = {"max_neighbors": 8, "ef_construction": 100, "ef_search": 7}
    assert collection.config() == DEFAULTS | {"space": "ip", "metadata": {"new": 2}, "hnsw": hnsw}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"space": "manhattan"}, "space"),
        ({"colour": "red"}, "colour"),
        ({"dimension": -1}, "dimension"),
        ({"dimension": "3"}, "dimension"),
        ({"embedder": {"url": "x"}}, "embedder"),
        ({"space": "ip", "hnsw": {"max_neighbors": 0}}, "max_neighbors"),
        ({"hnsw": {"ef_search": 1.5}}, "ef_search"),
        ({"hnsw": {"layers": 3}}, "layers"),
        ({"wal": {"keep_entries": -1}}, "keep_entries"),
        ({"metadata": []}, "metadata"),
        ("{bad", "JSON"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(collection, settings, cause):
    with fails_with(errno.EINVAL):
        write_file(collection / "config.json", settings)
    assert cause in collection.errors()[-1]
    assert collection.config() == DEFAULTS


def test_records_fix_the_dimension(collection):
    collection.put("a", [1, 2, 3])
    collection.configure(dimension=3, embedder="first")
    with fails_with(errno.EINVAL):
        collection.configure(dimension=2)
    collection.delete("a")
    collection.configure(dimension=2, embedder="second")
    collection.put("a", [1, 2])
    assert collection.ids([0, 0]) == ["a"]


def test_text_needs_an_embedder(collection):
    collection.put("a", [1, 2, 3])
    with fails_with(errno.ENODATA):
        collection.put("b", {"document": "cats"})
    with fails_with(errno.ENODATA):
        collection.query(text="cats")
    assert collection.names() == ["a"]
