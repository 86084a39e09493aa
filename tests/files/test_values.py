"""Values are stored, compared and removed exactly."""

import errno
import shutil

import pytest

from harness import fails_with


def put_values(collection, **values):
    for name, value in values.items():
        collection.put(name, {"embedding": [1, 0], "metadata": {"v": value}})


def test_integers_and_floats_compare_as_numbers(collection):
    put_values(collection, two=2, half=2.5, three=3)
    assert collection.ids(where={"v": {"$lt": 2.5}}) == ["two"]
    assert collection.ids(where={"v": {"$eq": 2.5}}) == ["half"]
    assert collection.ids(where={"v": 3.0}) == ["three"]


def test_numbers_keep_every_bit_and_their_type(mount, collection):
    values = {"a": 0.1 + 0.2, "b": 0.3, "c": 2**53 + 1, "d": 2**53, "e": 2.0, "f": -(2**63)}
    put_values(collection, **values)
    for _ in ("before a remount", "after it"):
        for name, value in values.items():
            assert repr(collection.get(name)["metadata"]["v"]) == repr(value)
            assert collection.ids(where={"v": value}) == [name]
        assert collection.ids(where={"v": {"$gt": 2.0**53}}) == ["c"]
        mount.remount()


@pytest.mark.parametrize(
    "record",
    [
        '{"embedding":[1,0],"metadata":{"v":1e999}}',
        '{"embedding":[1,0],"metadata":{"v":9223372036854775808}}',
        "[1e39,0]",
        "[NaN,0]",
        "[-Infinity,0]",
        '{"embedding":"AACAPwAAwH8="}',
    ],
)
def test_a_number_out_of_range_stores_nothing(collection, record):
    with fails_with(errno.EINVAL):
        collection.put("a", record)
    assert collection.names() == []
    assert collection.wal() == []
    assert collection.config()["dimension"] is None


def test_nuls_in_a_document_are_text(mount, collection):
    document = "start" + "\0" * 5000 + "needle\0"
    collection.put("a", {"embedding": [1], "document": document})
    collection.put("b", {"embedding": [1], "document": "start"})
    mount.remount()
    assert collection.get("a")["document"] == document
    assert (collection / "documents/a").read_text() == document
    for condition in ({"$contains": "needle"}, {"$contains": "t\0"}, {"$regex": "\0needle.$"}):
        assert collection.ids(where_document=condition) == ["a"]


def test_a_new_collection_inherits_nothing(mount, collection):
    put_values(collection, a=["x", "y"])
    assert collection.ids(where={"v": {"$contains": "x"}}) == ["a"]
    shutil.rmtree(collection)
    collection = mount.collection()
    collection.put("a", [1, 0, 0])
    assert collection.get("a") == {"id": "a", "embedding": [1, 0, 0]}
    assert collection.ids(where={"v": {"$contains": "x"}}) == []
    assert collection.ids(where={"v": {"$exists": True}}) == []


def test_tenants_with_the_same_names_stay_apart(mount):
    first, second = (mount.collection(f"{tenant}/db/notes") for tenant in ("one", "two"))
    put_values(first, a="one")
    put_values(second, a="two")
    for collection, value in ((first, "one"), (second, "two")):
        assert collection.get("a")["metadata"] == {"v": value}
        assert [hit["metadata"] for hit in collection.query([1, 0])] == [{"v": value}]
        assert [entry["record"]["metadata"] for entry in collection.wal()] == [{"v": value}]
    first.ctl('delete {"where":{"v":"two"}}')
    assert (first.names(), second.names()) == (["a"], ["a"])
    first.delete("a")
    assert (first.ids([1, 0]), second.ids([1, 0])) == ([], ["a"])
    assert len(second.wal()) == 1


def test_delete_refuses_an_empty_or_malformed_filter(collection):
    put_values(collection, a=1, b=2)
    for argument in (
        "",
        "{}",
        "[]",
        '{"where":{}}',
        '{"where":null}',
        '{"where_document":{}}',
        '{"where":{"$and":[]}}',
        '{"where":{"$or":[{"v":1},{}]}}',
        '{"where":{"v":{"$nin":[]}}}',
        '{"where":{"v":{"$gt":true}}}',
        '{"were":{"v":1}}',
        '{"where":{"v":1},"k":1}',
        '{"where":{"v":1}',
    ):
        with fails_with(errno.EINVAL):
            collection.ctl(f"delete {argument}\n")
        assert collection.names() == ["a", "b"], argument


@pytest.mark.large
def test_one_command_deletes_a_hundred_thousand(mount):
    collection = mount.collection(hnsw={"max_neighbors": 4, "ef_construction": 8})
    collection.load(
        {"id": n, "embedding": [n % 317, n // 317], "metadata": {"n": n}} for n in range(100_003)
    )
    collection.ctl('delete {"where":{"n":{"$gte":3}}}')
    assert collection.names() == ["0", "1", "2"]
    assert collection.stats()["records"] == 3
    assert collection.ids([0, 0]) == ["0", "1", "2"]
