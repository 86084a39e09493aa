"""A mount of a real Chroma server, whose data another client made: its traps and its quotas."""

import errno
import json
import os
import subprocess

import pytest

from harness import Collection, fails_with, require_runtime
from harness.collection import decode_lines
from harness.server import Server
from text.reference import pulled_model

from .foreign import DATABASE, make_collection, seen_in

DEFAULT_FUNCTION = {"type": "known", "name": "default", "config": {}}
WHOLE = ["metadatas", "documents", "uris", "embeddings"]
LARGE = 700


@pytest.fixture(scope="module")
def large(chroma_port):
    """Over two pages. No test changes it."""
    return make_collection(chroma_port, LARGE, metadata={"owner": "ann"})


def test_it_is_read_only_without_allow_write(large, proxy, mount_proxy):
    mount = mount_proxy("rw")
    collection = seen_in(mount, large)
    assert {"by", "find", "summary", "map.svg", "query", "export"} <= set(os.listdir(collection))
    assert collection.get("r7") == {
        "id": "r7",
        "metadata": {"n": 7, "odd": True},
        "embedding": [7, 1],
    }
    assert collection.ids(embedding=[7.1, 1], k=2) == ["r7", "r8"]
    assert sorted(os.listdir(collection / "by/odd")) == ["false", "true"]
    assert "Records   700\n  Size      not known" in (collection / "summary").read_text()
    for change in (
        lambda: collection.put("r7", [0, 0]),
        lambda: collection.delete("r7"),
        (mount / DATABASE / "new").mkdir,
    ):
        with fails_with(errno.EROFS):
            change()
    assert "allow_write" in collection.errors()[-1]
    assert {r.route for r in proxy.requests if r.method != "GET"} == {"get", "query"}


def test_tar_fetches_ahead_and_restores_into_a_folder(large, proxy, mount_proxy, mount, tmp_path):
    original = seen_in(mount_proxy("cache_seconds=600"), large)
    tar = ["tar", "--format=posix", "-f", tmp_path / "backup.tar", "-C"]
    subprocess.run([*tar, original.path.parent, "-c", original.path.name], check=True)
    assert len(proxy.sent("get")) <= 8, "three pages of names and three of records would do"

    (mount / DATABASE).mkdir(parents=True)
    subprocess.run([*tar, mount / DATABASE, "-xp"], check=True)
    restored = Collection(mount / DATABASE / original.path.name)
    assert restored.config() == original.config()
    assert restored.config()["metadata"] == {"owner": "ann"}
    assert restored.export() == sorted(original.export(), key=lambda record: record["id"])
    assert restored.stats()["records"] == LARGE


def test_documents_are_listed_and_replaced_in_batches(chroma_port, proxy, mount_proxy):
    made = make_collection(chroma_port, configuration={"embedding_function": DEFAULT_FUNCTION})
    ids = [f"d{n}" for n in range(350)]
    made.add(ids=ids, embeddings=[[n, 1] for n in range(350)], documents=ids)
    collection = seen_in(mount_proxy("allow_write,cache_seconds=600"), made)
    assert sorted(os.listdir(collection / "documents")) == sorted(ids)
    assert (collection / "documents/d0").read_text() == "d0"
    collection.load({"id": name, "embedding": [0, 0]} for name in ids[:200])
    assert collection.command('delete {"where":{"#id":{"$prefix":"d"}}}') == [{"matched": 350}]
    assert len(proxy.sent("get")) < 40


def count_predicates(where):
    ((key, value),) = where.items()
    return sum(map(count_predicates, value)) if key in ("$and", "$or") else 1


def test_requests_keep_to_the_hosted_quotas(chroma_port, proxy, mount_proxy):
    collection = seen_in(mount_proxy(), make_collection(chroma_port))
    keys = {f"k{n}": n for n in range(12)}
    collection.load({"id": f"r{n}", "metadata": keys, "embedding": [n, 1]} for n in range(LARGE))
    every = [f"r{n}" for n in range(LARGE)]
    assert collection.ids(embedding=[0, 1], k=400) == every[:400]
    assert collection.ids(embedding=[0, 1], k=3, where=keys) == every[:3]
    assert collection.ids(embedding=[0, 1], k=3, where={"#id": {"$prefix": "r69"}}) == [
        "r69",
        "r690",
        "r691",
    ]
    assert collection.command("delete " + json.dumps({"ids": every})) == [{"matched": LARGE}]
    assert len(proxy.sent("add", "upsert")) == 3, "an import goes in batches"
    for request in proxy.sent("get", "query", "add", "upsert", "delete"):
        body = request.body
        assert 0 < (body.get("limit") or body.get("n_results") or len(body["ids"])) <= 300
        assert len(body.get("ids", [])) <= 300
        assert "where" not in body or count_predicates(body["where"]) <= 8


def export_around(collection, proxy, meddle):
    """The ids of an export, with a change by another client just before its second page."""

    def before_second_page(_, request):
        if request.body.get("offset"):
            proxy.fault = None
            meddle()

    proxy.fault = before_second_page
    return [record["id"] for record in decode_lines((collection / "export").read_bytes())]


@pytest.mark.parametrize(
    ("deleted", "added_again"),
    [([0], []), (range(290), []), (range(296), []), (range(400, 500), []), (range(295), [292])],
)
def test_paging_skips_nothing_when_another_client_deletes(
    chroma_port, proxy, mount_proxy, deleted, added_again
):
    made = make_collection(chroma_port, 520)

    def meddle():
        made.delete(ids=[f"r{n}" for n in deleted])
        for n in added_again:
            made.add(ids=[f"r{n}"], embeddings=[[n, 1]])

    found = export_around(seen_in(mount_proxy(), made), proxy, meddle)
    lasting = [f"r{n}" for n in range(520) if n not in deleted]
    assert [name for name in found if int(name[1:]) not in deleted] == lasting


def test_paging_that_has_lost_its_place_fails(chroma_port, proxy, mount_proxy):
    made = make_collection(chroma_port, 400)
    collection = seen_in(mount_proxy(), made)
    with fails_with(errno.EIO):
        export_around(
            collection, proxy, lambda: made.delete(ids=[f"r{n}" for n in range(200, 350)])
        )
    assert "read it again" in collection.errors()[-1]
    assert len(collection.export()) == 250


def test_a_write_replaces_what_chroma_would_merge(chroma_port, mount_proxy):
    made = make_collection(chroma_port)
    made.add(ids=["a"], embeddings=[[1, 1]], metadatas=[{"x": 1}], documents=["d"], uris=["u"])
    collection = seen_in(mount_proxy(), made)
    time = os.stat(collection / "records/a").st_mtime_ns
    collection.put("a", {"document": "d", "metadata": {"y": 1}, "uri": "u", "embedding": [1, 1]})
    assert made.get(include=WHOLE)["metadatas"] == [{"y": 1}]
    assert os.stat(collection / "records/a").st_mtime_ns != time, "or rsync would miss it"
    collection.put("a", [2, 2])
    found = made.get(include=WHOLE)
    assert [found[column] for column in WHOLE] == [[None], [None], [None], [[2, 2]]]


@pytest.mark.parametrize("metadata", [{"chroma:document": "x"}, {"#id": 1}, {"tags": []}])
def test_what_chroma_cannot_hold_is_never_sent(large, proxy, mount_proxy, metadata):
    collection = seen_in(mount_proxy(), large)
    with fails_with(errno.ENOTSUP):
        collection.put("r1", {"metadata": metadata, "embedding": [0, 0]})
    assert next(iter(metadata)) in collection.errors()[-1]
    with fails_with(errno.ENOTSUP):
        collection.ctl('update {"ids":["r1"],"metadata":{"\\u0063hroma:document":null}}\n')
    assert not proxy.sent("add", "upsert", "update", "delete")


def test_an_import_names_the_record_that_the_server_refuses(chroma_port, proxy, mount_proxy):
    def refuse_r5(handler, request):
        if request.route in ("add", "upsert") and "r5" in request.body["ids"]:
            handler.answer(422, b'{"error":"ChromaError","message":"Quota exceeded"}')
            return True
        return False

    collection = seen_in(mount_proxy(), make_collection(chroma_port))
    proxy.fault = refuse_r5
    with fails_with(errno.EINVAL):
        collection.load({"id": f"r{n}", "embedding": [n, 1]} for n in range(9))
    assert collection.names() == ["r0", "r1", "r2", "r3", "r4"]
    assert "line 6" in collection.errors()[-1] and "Quota exceeded" in collection.errors()[-1]


def test_rmdir_spares_what_another_client_has_just_written(chroma_port, mount_proxy):
    made = make_collection(chroma_port)
    mount = mount_proxy("allow_write,cache_seconds=600")
    collection = seen_in(mount, made)
    assert collection.stats()["records"] == 0
    made.add(ids=["a"], embeddings=[[1, 1]])
    with fails_with(errno.ENOTEMPTY):
        collection.path.rmdir()
    with fails_with(errno.ENOTSUP):
        collection.configure(space="ip")
    with fails_with(errno.ENOTSUP):
        (mount / "default_tenant").rmdir()
    assert made.count() == 1


def test_only_chromas_default_function_is_taken_for_an_embedder(chroma_port, mount_proxy):
    other = {"type": "known", "name": "openai", "config": {}}
    mount = mount_proxy()
    theirs = seen_in(
        mount, make_collection(chroma_port, configuration={"embedding_function": other})
    )
    assert theirs.config()["chroma"] == {"embedding_function": other}
    with fails_with(errno.ENODATA):
        theirs.put("a", {"document": "cats purr"})

    made = make_collection(chroma_port, configuration={"embedding_function": DEFAULT_FUNCTION})
    assert seen_in(mount, made).config()["embedder"] == "all-MiniLM-L6-v2"


def test_find_searches_by_meaning(chroma_port, mount_proxy):
    require_runtime()
    pulled_model()
    made = make_collection(chroma_port, configuration={"embedding_function": DEFAULT_FUNCTION})
    collection = seen_in(mount_proxy(), made)
    collection.load(
        [{"id": "pet", "document": "Cats purr"}, {"id": "sea", "document": "Boats sail"}]
    )
    assert (collection / "find/a kitten").read_text().splitlines()[0] == "pet:1:Cats purr"


def test_a_database_of_many_collections_is_listed_whole(make_mount, tmp_path):
    with Server(tmp_path) as server:
        names = sorted(make_collection(server.port).model["name"] for _ in range(205))
        mount = make_mount("", store=f"chroma+http://127.0.0.1:{server.port}")
        assert sorted(os.listdir(mount / DATABASE)) == names
        assert mount.stats()["collections"] == 205
