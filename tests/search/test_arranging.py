"""`ids`, `offset`, `order_by`, `count`, `distinct` and `group_by`."""

import errno

import pytest

from harness import fails_with
from harness.usage import cpu_seconds


@pytest.fixture(scope="module")
def notes(make_module_mount):
    collection = make_module_mount().collection()
    collection.load(
        {
            "id": f"{n:03}",
            "document": "fox " * (1 + n % 5) + "den " * (n % 7),
            "metadata": {"source": "rare" if n in (1, 299) else n // 100},
            "embedding": [n],
        }
        for n in range(300)
    )
    return collection


def test_the_lines_of_an_answer(notes):
    requests = [{"count": True}, {"distinct": "source", "limit": 1}]
    requests.append({"embedding": [1], "group_by": "source", "k": 1, "include": []})
    assert notes.ask(*requests).decode().splitlines() == [
        '{"count":300,"query":0}',
        '{"value":1,"count":100,"query":1}',
        '{"id":"001","distance":0,"group":"rare","query":2}',
    ]


@pytest.mark.parametrize(
    "subject",
    [
        {"like": "002"},
        {"text": "den", "mode": "keyword"},
        {"text": "den", "embedding": [2], "mode": "hybrid", "where": {"#id": {"$lt": "090"}}},
    ],
)
def test_groups_and_offsets_follow_the_ranking(notes, subject):
    ranking = notes.query(**subject, k=300)
    groups = {}
    for hit in ranking:
        groups.setdefault(hit["metadata"]["source"], []).append(hit)
    wanted = [{**hit, "group": value} for value, hits in groups.items() for hit in hits[:2]]
    assert notes.query(**subject, group_by="source", group_size=2) == wanted
    assert notes.query(**subject, offset=3, limit=4) == ranking[3:7]
    ids = [ranking[9]["id"], ranking[2]["id"], "missing"]
    assert sorted(notes.ids(**subject, ids=ids)) == sorted(ids[:2])


@pytest.mark.parametrize(
    ("members", "named"),
    [
        ({"ids": {"a": 1}}, "ids"),
        ({"ids": [["a"]]}, "ids"),
        ({"ids": [""]}, "ids"),
        ({"limit": -1}, "limit"),
        ({"limit": 1, "k": 1}, "limit"),
        ({"order_by": ["a"]}, "order_by"),
        ({"order_by": "a", "embedding": [1]}, "order_by"),
        ({"count": 1}, "count"),
        ({"count": True, "like": "001"}, "count"),
        ({"count": True, "limit": 1}, "count"),
        ({"count": True, "distinct": "a"}, "count"),
        ({"distinct": True}, "distinct"),
        ({"distinct": "a", "format": "ids"}, "distinct"),
        ({"group_by": 1}, "group_by"),
        ({"group_by": "a", "like": "001", "passages": 2}, "group_by"),
        ({"group_by": "a", "group_size": 0}, "group_size"),
        ({"group_size": 2}, "group_size"),
    ],
)
def test_a_bad_member_is_named(notes, members, named):
    with fails_with(errno.EINVAL):
        notes.query(members)
    assert named in notes.errors()[-1].split("\t")[-1]


def test_an_answer_can_be_imported_but_is_no_record_file(collection, notes):
    include = ["document", "metadata", "embedding"]
    for subject in [{"embedding": [5]}, {"text": "den", "mode": "keyword", "group_by": "source"}]:
        hits = notes.query(**subject, include=include)
        collection.load(hits)
        assert all(collection.get(hit["id"]) == notes.get(hit["id"]) for hit in hits)
    with fails_with(errno.EINVAL):
        collection.put("a", hits[0])


def test_a_filter_on_documents_is_tried_once_for_all_the_vectors(mount, collection):
    collection.load({"id": n, "document": "ab " * 100, "embedding": [n]} for n in range(600))

    def cost(vectors, letter):
        before = cpu_seconds(mount.pid)
        pattern = {"$regex": rf"(\w+ )+[{letter}0]\d"}
        assert collection.query(query_embeddings=[[1]] * vectors, where_document=pattern) == []
        return cpu_seconds(mount.pid) - before

    assert cost(32, "x") < 8 * cost(1, "y") + 0.1
