"""What is particular to a store in an OpenSearch cluster. A folder's store is the reference."""

import errno
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Collection, fails_with, vecfs
from harness.collection import write_file

from .backend import PETS

LONG = "long " * 8000
VALUES = [2, 2.0, 2.5, -1e300, 2**63 - 1, 2**63 - 2, -(2**63), True, False, "2", "2024-01-01", ""]
VALUES += ["é", "a\x01b", 'q"\\', "x" * 255, "x" * 256, "x" * 300 + "a", "x" * 300 + "b", LONG]
KEYS = ["a", "a.b", "_id", "#id", "k" * 400]


@pytest.fixture(scope="module")
def store(session_cluster):
    with session_cluster.shared(), session_cluster.store() as name:
        yield name


@pytest.fixture(scope="module")
def first(session_cluster, store, make_module_mount):
    return make_module_mount(store=session_cluster.address(store))


@pytest.fixture(scope="module")
def second(session_cluster, store, make_module_mount):
    return make_module_mount("cache_seconds=0,shards=1", store=session_cluster.address(store, 1))


def random_leaf(choose):
    key, value = choose.choice(KEYS), choose.choice(VALUES)
    text = choose.choice([v for v in VALUES if isinstance(v, str)] + ["r1", "x"])
    ordered = choose.choice([v for v in VALUES if not isinstance(v, bool)])
    return {
        key: choose.choice(
            [
                value,
                {choose.choice(["$ne", "$contains", "$not_contains"]): value},
                {choose.choice(["$in", "$nin"]): [value, text]},
                {choose.choice(["$gt", "$gte", "$lt", "$lte"]): ordered},
                {"$exists": choose.random() < 0.5},
                {"$prefix": text},
                {"$glob": choose.choice(["x*a", "2*", "r?", "*"])},
            ]
        )
    }


def test_any_metadata_is_kept_and_filtered_as_in_a_folder(first, mount, seed):
    choose = random.Random(seed)
    records = [
        {
            "id": f"r{n}",
            "document": choose.choice(["", "Needle", "needle", LONG + "Needle"]),
            "metadata": {
                key: choose.choice([*VALUES, ["2", LONG], [2, 3]]) for key in choose.sample(KEYS, 3)
            },
            "embedding": [n, 1],
        }
        for n in range(60)
    ]
    records.append({"id": "wide", "metadata": {f"k{n}": n for n in range(1500)}})
    records[-1]["embedding"] = [0, 0]
    requests = [{"where": random_leaf(choose)} for _ in range(70)]
    requests += [
        {"where": {choose.choice(["$and", "$or"]): [random_leaf(choose), random_leaf(choose)]}}
        for _ in range(20)
    ]
    deep = {"a": 2}
    for _ in range(15):
        deep = {"$or": [{"$and": [deep, {"a": {"$exists": True}}]}, {"k0": 0}]}
    requests += [{"where": deep}, {"where": {"$or": [{f"k{n}": -1} for n in range(1500)] + [deep]}}]
    requests += [{"where_document": {test: "Needle"}} for test in ("$contains", "$not_contains")]
    requests += [{"order_by": key, "offset": 3, "k": 20} for key in ("a", "-a.b")]
    requests = [{"include": [], **request} for request in requests]
    requests += [{"count": True, "where": request["where"]} for request in requests[:20]]
    requests += [{"distinct": "a"}]

    ours, reference = first.collection("t/d/mixed"), mount.collection()
    ours.load(records)
    reference.load(records)
    assert (ours / "export").read_bytes() == (reference / "export").read_bytes()
    answers = reference.query_batch(requests)
    assert sum(map(bool, answers)) > len(requests) / 2
    for request, found, wanted in zip(requests, ours.query_batch(requests), answers, strict=True):
        assert found == wanted, str(request)[:500]


def test_answers_go_past_the_servers_window(first):
    count = 10_100
    collection = first.collection("t/d/many")
    collection.load({"id": f"{n:05}", "embedding": [n]} for n in range(count))
    ids = [f"{n:05}" for n in range(count)]
    assert collection.names() == ids
    assert collection.ids(embedding=[count], k=count, include=[]) == ids[::-1]
    assert collection.ids(offset=count - 1) == ids[-1:]
    assert collection.ids(embedding=[0], k=1, where={"#id": {"$glob": "?0099"}}, offset=1) == [
        "10099"
    ]


def test_the_same_words_match_as_in_a_folder(first, mount):
    filler = "".join(f"line {n} of nothing much\n" for n in range(900))
    texts = ["getUserName()", "the user has a name", "数据库 index", "Café kneading", " \n", ""]
    texts += [filler + "the needle is here\n" + filler, "knead the dough", "the dough to knead"]
    records = [{"id": f"r{n}", "document": t, "embedding": [n, 0]} for n, t in enumerate(texts)]
    ours, reference = first.collection("t/d/words"), mount.collection()
    ours.load(records)
    reference.load(records)

    def lines(collection, **request):
        return {hit["id"]: (hit["line"], hit["snippet"]) for hit in collection.query(**request)}

    for text in ("user", "getUserName", "数据", "cafe kneads", "needle", '"knead the dough"'):
        for more in ({"mode": "keyword"}, {"mode": "hybrid", "embedding": [0, 0]}):
            assert lines(ours, text=text, **more) == lines(reference, text=text, **more) != {}
    assert ours.ids(text="getUserName", mode="keyword") == ["r0", "r1"]
    with fails_with(errno.ENOTSUP):
        ours.configure(keywords={"language": "french"})


def test_rsync_stays_incremental_both_ways(first, second, make_mount):
    original, copy = make_mount(), make_mount()
    pets = original.collection("synced/d/pets")
    pets.load(PETS)
    os.chmod(pets / "records/cat", 0o600)
    write_file(pets / "notes.bin", random.Random(1).randbytes(100_000))

    def files_sent(source, target):
        command = ["rsync", "-a", "--delete", "-i", source / "synced", target.path]
        changes = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return sorted(line.split("/")[-1] for line in changes.splitlines() if line[1] == "f")

    assert "notes.bin" in files_sent(original, first)
    assert "cat" in files_sent(second, copy)
    assert files_sent(original, first) == files_sent(second, copy) == []
    pets.put("dog", [7, 7])
    assert files_sent(original, first) == files_sent(second, copy) == ["dog"]
    subprocess.run(["diff", "-r", "--no-dereference", original, copy], check=True)


def test_two_mounts_lose_none_of_each_others_changes(first, second):
    first.collection("t/d/shared").put("a", {"document": "text", "embedding": [1, 0]})

    def work(mount, name):
        for n in range(8):
            os.setxattr(mount / "t/d/shared/documents/a", f"user.{name}{n}", b"1")
            (mount / f"t/{name}{n}").mkdir()
            write_file(mount / f"t/d/shared/records/{name}{n}", [n, 0])

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, (first, second), "xy"))
    names = {f"{name}{n}" for name in "xy" for n in range(8)}
    shared = Collection(second / "t/d/shared")
    assert set(shared.get("a")["metadata"]) == names
    assert set(os.listdir(second / "t")) == names | {"d"}
    assert len({os.stat(shared / "records" / name).st_ino for name in names}) == len(names)


def test_folders_of_documents_move(first, second):
    collection = first.collection("t/d/folders")
    collection.load(PETS)
    (collection / "documents/farm/empty").mkdir()
    (collection / "documents/farm").rename(collection / "documents/yard")
    seen = Collection(second / "t/d/folders")
    assert sorted(os.listdir(seen / "documents/yard")) == ["empty", "hen"]
    assert seen.names() == ["cat", "dog", "eel", "owl", "yard%2Fhen"]


def test_an_index_goes_with_its_collection_and_a_lost_one_is_an_error(
    session_cluster, store, first, second
):
    def indexes(collection):
        return f"/{store}.{collection.stats()['uuid']}*"

    removed, lost = first.collection("t/d/removed"), second.collection("t/d/lost")
    removed.put("a", [1])
    lost.put("a", [1])
    patterns = [indexes(removed), indexes(lost)]
    shapes = [session_cluster.call("GET", f"/_cat/indices{p}?format=json")[0] for p in patterns]
    assert [(shape["pri"], shape["rep"]) for shape in shapes] == [("3", "1"), ("1", "1")]

    subprocess.run(["rm", "-r", second / "t/d/removed"], check=True)
    with fails_with(errno.ENOENT):
        removed.put("b", [1])
    session_cluster.call("DELETE", patterns[1])
    for use in (lost.export, lost.names, lambda: lost.load([{"id": "b", "embedding": [1]}])):
        with fails_with(errno.EIO):
            use()
        assert "has lost the index" in lost.errors()[-1]
    assert [session_cluster.call("GET", pattern) for pattern in patterns] == [{}, {}]


def test_a_read_only_mount_makes_no_store(session_cluster, tmp_path):
    result = vecfs("mount", "-o", "ro", session_cluster.address("none"), tmp_path / "m", status=1)
    assert "no store named none" in result.stderr
    assert session_cluster.call("GET", "/none*") == {}
