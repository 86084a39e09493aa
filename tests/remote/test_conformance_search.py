"""Filters, searches, listings and by/, on every back end."""

import errno
import os

import numpy as np
import pytest

from harness import fails_with
from search.test_filters import RECORDS, VECTOR, filters_of, recorded

CASES = [(filters_of(case), case["ids"]) for case in recorded("cases")]
CASES += [(filters_of(case), case["plain_ids"]) for case in recorded("disputed")]
ORIGIN = [0, 1]


def ids_of(hits):
    return [hit["id"] for hit in hits]


def test_recorded_filters_list_the_recorded_ids(recorded_records):
    answers = recorded_records.query_batch([{"include": [], **filters} for filters, _ in CASES])
    for (filters, wanted), hits in zip(CASES, answers, strict=True):
        assert ids_of(hits) == wanted, filters


def test_recorded_filters_narrow_a_search(recorded_records):
    distances = {r["id"]: np.sum(np.subtract(r["embedding"], VECTOR) ** 2) for r in RECORDS}
    search = {"embedding": VECTOR, "k": 3, "include": []}
    answers = recorded_records.query_batch([search | filters for filters, _ in CASES])
    for (filters, wanted), hits in zip(CASES, answers, strict=True):
        assert ids_of(hits) == sorted(wanted, key=distances.get)[:3], filters


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"where": {"year": {"$exists": False}}}, ["eel"]),
        ({"where": {"kind": "bird", "year": {"$gt": 2019.5, "$lt": 2025}}}, ["farm/hen"]),
        ({"where": {"kind": {"$gte": "c", "$lt": "m"}}}, ["eel"]),
        ({"where": {"kind": {"$prefix": "mam"}}}, ["cat", "dog"]),
        ({"where": {"#id": {"$glob": "**/h?n"}}}, ["farm/hen"]),
        ({"where": {"year": {"$in": [2019, "x", 2021.0]}}}, ["dog", "owl"]),
        ({"where": {"weight": 2}}, ["farm/hen"]),
        ({"where_document": {"$regex": "(?<=chase )c"}}, ["dog"]),
        ({"ids": ["owl", "nobody", "cat"]}, ["cat", "owl"]),
    ],
)
def test_filters_beyond_the_recorded_ones(pets, filters, wanted):
    assert pets.ids(**filters) == wanted
    assert pets.ids(embedding=ORIGIN, k=1, **filters) == wanted[:1]


@pytest.mark.parametrize("space", ["l2", "ip", "cosine"])
def test_neighbours_and_distances_are_the_recorded_ones(backend, recorded_records, space):
    collection = recorded_records
    if space != "l2":
        collection = backend.collection(f"space-{space}", space=space)
        collection.load(RECORDS)
    cases = [case for case in recorded("neighbours") if case["space"] == space]
    answers = collection.query_batch([{"embedding": case["embedding"], "k": 5} for case in cases])
    for case, hits in zip(cases, answers, strict=True):
        assert ids_of(hits) == case["ids"]
        assert [hit["distance"] for hit in hits] == pytest.approx(case["distances"], abs=1e-4)


def test_members_of_a_search(pets):
    assert pets.ids(ORIGIN) == ["cat", "dog", "farm/hen", "eel", "owl"]
    assert pets.ids([2.5, 1])[:2] == ["eel", "farm/hen"], "equal distances go by id"
    assert pets.ids(embedding=ORIGIN, k=2, offset=1) == ["dog", "farm/hen"]
    assert pets.ids(embedding=ORIGIN, max_distance=1) == ["cat", "dog"]
    assert pets.ids(embedding=ORIGIN, k=2, exact=True) == ["cat", "dog"]
    assert pets.ids(like="owl", k=2) == ["eel", "farm/hen"]
    assert pets.query(embedding=[3, 3], k=1, include=["embedding"]) == [
        {"id": "eel", "distance": 4, "embedding": [3, 1], "query": 0}
    ]
    groups = pets.query(embedding=ORIGIN, group_by="kind", k=2)
    assert [(hit["group"], hit["id"]) for hit in groups] == [
        ("mammal", "cat"),
        ("bird", "farm/hen"),
    ]
    assert (pets / "similar/cat").read_text().splitlines()[
        0
    ] == "1\tdog\t1\tDogs bark and chase cats"


def test_a_bad_request_is_refused(pets):
    with fails_with(errno.EINVAL):
        pets.query([1, 2, 3])
    with fails_with(errno.ENOENT):
        pets.query(like="nobody")


def test_listings(pets):
    assert pets.ids(k=2, offset=1) == ["dog", "eel"]
    assert pets.ids(order_by="-year") == ["cat", "farm/hen", "dog", "owl", "eel"]
    assert pets.query(count=True, where={"kind": "bird"}) == [{"count": 2, "query": 0}]
    values = pets.query(distinct="tags")
    assert [(v["value"], v["count"]) for v in values] == [("tame", 2), ("night", 1), ("wild", 1)]


def test_keyword_search(backend, pets):
    with backend.needs("keywords"):
        assert pets.ids(text="chasing barks", mode="keyword") == ["dog", "cat"]
        assert pets.ids(text='"chase mice"', mode="keyword") == ["cat"]
        assert pets.ids(text="chase", mode="keyword", where={"year": 2021}) == ["dog"]
        assert (pets / ".live/find/mice").read_text() == "cat:2:and chase mice\n"


def test_hybrid_search(backend, pets):
    with backend.needs("keywords"):
        request = {"text": "hoot", "embedding": ORIGIN, "mode": "hybrid"}
        assert pets.ids(**request | {"text": "cluck"}, k=2) == ["farm/hen", "cat"]
        assert pets.ids(**request, weight=0.1, k=1) == ["owl"]
        assert pets.ids(**request, weight=0.9, k=1) == ["cat"]


def test_by_and_summary(pets):
    by = pets / ".live/by"
    assert sorted(os.listdir(by)) == ["kind", "tags", "weight", "year"]
    assert sorted(os.listdir(by / "year")) == ["2019", "2021", "2024"]
    assert sorted(os.listdir(by / "year/2024")) == ["cat", "farm%2Fhen"]
    assert os.listdir(by / "year/2024/.and/tags/tame") == ["cat"]
    assert (by / "kind/fish/eel").read_bytes() == (pets / "records/eel").read_bytes()
    assert "mammal" in (pets / ".live/summary").read_text()
    assert "farm/hen" in (pets / ".live/map.svg").read_text()
