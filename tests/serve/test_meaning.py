"""Calls mean what they do in Chroma. tests/chroma/ compares with the real server as well."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import REPO
from harness.server import DEFAULT_DATABASE, Server

COLLECTIONS = f"{DEFAULT_DATABASE}/collections"
EVERYTHING = ["embeddings", "documents", "metadatas", "uris"]


def rows(collection, **members):
    found = collection.get(include=EVERYTHING, **members)
    return list(zip(*(found[field] for field in ["ids", *EVERYTHING]), strict=True))


def read_lines(name):
    return [json.loads(line) for line in (REPO / "tests/data/filters" / name).open()]


def test_add_keeps_what_exists_and_the_first_of_a_repeated_id(things):
    things.add(ids=["a"], embeddings=[[1, 0]], documents=["first"])
    things.add(ids=["a", "b", "b"], embeddings=[[2, 0]] * 3, documents=["second", "", "again"])
    assert rows(things) == [("a", [1, 0], "first", None, None), ("b", [2, 0], "", None, None)]


def test_update_and_upsert_merge(things):
    metadata = {"stays": 2.0, "goes": 1, "list": [1, 2], "emptied": ["x"]}
    things.add(ids=["a"], embeddings=[[1, 0]], documents=["d"], metadatas=[metadata], uris=["u"])
    change = {"goes": None, "list": [3], "emptied": [], "new": 2}
    things.update(ids=["a", "missing"], metadatas=[change, {"x": 1}], documents=["e", None])
    [(_, *parts)] = rows(things)
    assert repr(parts) == repr([[1.0, 0.0], "e", {"list": [3], "new": 2, "stays": 2.0}, "u"])
    things.upsert(ids=["b", "b"], embeddings=[[1, 1], [2, 2]], metadatas=[{"x": 1}, {"y": 2}])
    assert rows(things, ids=["b"]) == [("b", [2, 2], None, {"x": 1, "y": 2}, None)]


def test_merges_from_several_clients_lose_no_key(server, things):
    things.add(ids=["a"], embeddings=[[1]])

    def merge(client):
        own = server.api().collection()
        for number in range(25):
            own.update(ids=["a"], metadatas=[{f"{client}-{number}": number}])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(merge, range(4)))
    assert len(things.get()["metadatas"][0]) == 100


def test_get_is_in_order_of_insertion(things):
    things.add(ids=list("zamb"), embeddings=[[1]] * 4, metadatas=[{"n": n} for n in range(4)])
    things.update(ids=["z"], embeddings=[[2]])
    things.delete(ids=["a"])
    things.add(ids=["a"], embeddings=[[1]])
    assert things.get()["ids"] == list("zmba")
    assert things.get(ids=["a", "gone", "m", "a"])["ids"] == ["m", "a"]
    assert things.get(where={"n": {"$gte": 0}}, limit=1, offset=1)["ids"] == ["m"]
    assert things.get(ids=[])["ids"] == things.get(limit=0)["ids"] == []


def test_delete(things):
    things.add(ids=list("dcba"), embeddings=[[1]] * 4, metadatas=[{"n": n} for n in range(4)])
    assert things.delete() == {"deleted": 0}
    assert things.delete(ids=["a", "d"], where={"n": 0}) == {"deleted": 1}
    assert things.delete(where={"n": {"$gt": 0}}, limit=1) == {"deleted": 1}
    assert things.delete(ids=["a", "gone"]) == {"deleted": 2}
    assert things.get()["ids"] == ["b"]


def test_query(things):
    assert things.query(query_embeddings=[[1, 0]])["ids"] == [[]]
    things.add(ids=list("abc"), embeddings=[[1, 0], [2, 0], [4, 0]])
    found = things.query(query_embeddings=[[1, 0], [4, 0]], n_results=2, include=["distances"])
    assert found["ids"] == [["a", "b"], ["c", "b"]] and found["documents"] is None
    assert repr(found["distances"]) == "[[0.0, 1.0], [0.0, 4.0]]"
    assert things.query(query_embeddings=[[1, 0]], ids=["c", "b"])["ids"] == [["b", "c"]]


def test_the_faults_of_chroma_are_not_copied(server, things):
    api = server.api()
    things.add(ids=["a"], embeddings=[[1]], metadatas=[{"n": 2}])
    assert things.get(where={"n": {"$gte": 2.5}})["ids"] == []
    assert things.query(query_embeddings=[[1]], n_results=0)["ids"] == [[]]
    assert '"gone"' in things.refusal(400, "query", query_embeddings=[[1]], ids=["gone"])
    other = api.collection("other")
    rename = {"new_name": "things", "new_metadata": {"x": 1}}
    assert "already exists" in api.refusal(409, "PUT", other.path, rename)
    assert api.call("GET", f"{COLLECTIONS}/other")["metadata"] is None
    assert "[nobody]" in api.refusal(404, "POST", "/tenants/nobody/databases", {"name": "abc"})


def test_filters_give_the_answers_recorded_from_chroma(things):
    records = read_lines("records.jsonl")
    parts = ["id", "embedding", "metadata", "document"]
    things.add(**{f"{part}s": [record.get(part) for record in records] for part in parts})
    for case in read_lines("cases.jsonl"):
        wanted = case.pop("ids")
        assert sorted(things.get(include=[], **case)["ids"]) == wanted, case


@pytest.mark.parametrize(
    "pattern, wanted",
    [
        ("^[[:alpha:]]+$", ["rhythm", "concat"]),
        (r"\<cat\>", ["a cat"]),
        (r"\u00e9", ["café"]),
        ("", ["rhythm", "a cat", "concat", "café"]),
    ],
)
def test_patterns_have_chromas_meaning(things, pattern, wanted):
    texts = ["rhythm", "a cat", "concat", "café"]
    things.add(ids=[*texts, "none"], embeddings=[[1]] * 5, documents=[*texts, None])
    assert things.get(where_document={"$regex": pattern})["ids"] == wanted


GOOD = {"ids": ["a", "b"], "embeddings": [[1, 0], [0, 1]]}
MISTAKES = [
    (400, "add", {**GOOD, "ids": ["a", ""]}, "item 2 is empty"),
    (400, "add", {**GOOD, "documents": ["one"]}, "2 ids and 1 documents"),
    (400, "add", {**GOOD, "embeddings": [[1, 0], [1]]}, "one dimension"),
    (400, "add", {**GOOD, "embeddings": [[1], [1]]}, "dimension of 2, got 1"),
    (400, "add", {**GOOD, "embeddings": [[1, 0], [1e39, 0]]}, "not a finite"),
    (400, "add", {**GOOD, "metadatas": [None, {"#k": 1}]}, "starts with #"),
    (413, "add", {**GOOD, "ids": ["a", "b" * 9000]}, "the id has 9000 bytes"),
    (422, "add", {"ids": ["a"]}, "embeddings: it is missing"),
    (422, "add", {**GOOD, "metadatas": [None, {"k": None}]}, '"k" must be'),
    (422, "upsert", {**GOOD, "metadatas": [None, {"k": {"n": 1}}]}, '"k" must be'),
    (422, "upsert", {**GOOD, "metadatas": [None, {"k": [1, "x"]}]}, '"k" must be'),
    (422, "update", {"ids": ["kept", "b"], "documents": ["new", 1]}, "expected a string"),
    (422, "get", {"include": ["data"]}, '"data"'),
    (422, "get", {"limit": -1}, "limit: invalid value"),
    (400, "get", {"where": {"a": 1, "b": 2}}, "exactly one key"),
    (400, "get", {"where": {"a": {"$gt": "x"}}}, "expected a number"),
    (400, "get", {"where_document": {"$regex": "[a-z&&[^aeiou]]"}}, "&&"),
    (400, "delete", {"where": {}}, "exactly one key"),
    (400, "delete", {"where": {"$and": []}}, "at least one"),
    (400, "delete", {"ids": []}, "ids is empty"),
    (400, "delete", {"ids": ["kept"], "limit": 1}, "limit can only"),
    (422, "query", {"query_embeddings": [1, 0]}, "not an array of numbers"),
    (501, "search", {}, "not implemented"),
]


def test_a_bad_request_names_its_cause_and_changes_nothing(things):
    things.add(ids=["kept"], embeddings=[[1, 1]], documents=["old"])
    before = rows(things)
    for status, route, members, cause in MISTAKES:
        assert cause in things.refusal(status, route, **members), members
    api = things.api
    assert "not JSON" in api.refusal(400, "POST", f"{things.path}/add", b'{"ids":[NaN]}')
    assert "not a UUID" in api.refusal(400, "GET", f"{COLLECTIONS}/things/count")
    assert "[gone] does not exist" in api.refusal(404, "GET", f"{COLLECTIONS}/gone")
    assert "3-512" in api.refusal(400, "POST", COLLECTIONS, {"name": "a/../b"})
    assert "not served" in api.refusal(404, "GET", "/nowhere")
    assert "GET" in api.refusal(405, "GET", "/tenants")
    assert "allow_reset" in api.refusal(403, "POST", "/reset")
    assert rows(things) == before


def test_reset_leaves_only_the_default_database(tmp_path):
    with Server(tmp_path, "allow_reset") as server:
        api = server.api()
        api.call("POST", "/tenants", {"name": "acme"})
        things = api.collection()
        things.add(**GOOD)
        assert api.send("POST", "/reset", headers={"Content-Type": None}) == (200, True)
        assert "does not exist" in things.refusal(404, "get")
        api.refusal(404, "GET", "/tenants/acme")
        assert api.collection().count() == 0
