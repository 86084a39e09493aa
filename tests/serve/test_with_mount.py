"""One store behind both a mount and the API."""

import errno
import os
import subprocess

import pytest

from harness import Collection, fails_with, wait_until
from harness.server import ANY_PORT, DEFAULT_DATABASE, Api, port_in

HOME = "default_tenant/default_database"
COLLECTIONS = f"{DEFAULT_DATABASE}/collections"
DEFAULT_FUNCTION = {"type": "known", "name": "default", "config": {}}
OTHER_FUNCTION = {"type": "known", "name": "mine", "config": {"scale": 0.1, "of": [None, "é"]}}


def api_of(mount):
    return Api(port_in(mount.log()))


def test_nothing_listens_unless_it_is_asked(make_mount):
    mount = make_mount()
    with open(f"/proc/{mount.pid}/maps") as maps:
        assert "microhttpd" not in maps.read()
    assert port_in(mount.log()) is None and not (mount / "default_tenant").exists()


def test_a_write_by_either_way_shows_at_once_by_the_other(mount, api):
    things, files = api.collection(), Collection(mount / HOME / "things")
    things.add(ids=["a/b"], embeddings=[[1, 0]], documents=["short"])
    assert files.names() == ["a%2Fb"]
    size = (files / "records/a%2Fb").stat().st_size
    things.update(ids=["a/b"], documents=["a longer one"])
    assert (files / "records/a%2Fb").stat().st_size == size + len("a longer one") - len("short")
    assert (files / "documents/a/b").read_text() == "a longer one"
    files.put("c", {"embedding": [0, 1], "metadata": {"n": 1}})
    assert things.query(query_embeddings=[[0, 1]], where={"n": 1})["ids"] == [["c"]]
    things.delete(ids=["a/b"])
    assert not (files / "records/a%2Fb").exists()
    files.delete("c")
    assert things.count() == 0
    assert [entry["op"] for entry in files.wal()] == ["add", "update", "add", "delete", "delete"]


def test_directories_show_at_once(mount, api):
    home = mount / HOME
    assert os.listdir(home) == []
    things = api.collection()
    things.add(ids=["a"], embeddings=[[1]])
    assert os.listdir(home) == ["things"] and (home / "things/find").is_symlink()
    inside = os.open(home / "things", os.O_RDONLY)
    things.modify(new_name="renamed", new_metadata={"n": 1})
    assert not (home / "things").exists() and os.listdir(home) == ["renamed"]
    assert os.stat("records/a", dir_fd=inside) == (home / "renamed/records/a").stat()
    assert Collection(home / "renamed").config()["metadata"] == {"n": 1}

    api.call("DELETE", f"{COLLECTIONS}/renamed")
    with fails_with(errno.ENOENT):
        os.stat("records/a", dir_fd=inside)
    os.close(inside)
    assert not (home / "renamed").exists()
    api.collection("renamed").add(ids=["b"], embeddings=[[1, 2]])
    assert Collection(home / "renamed").names() == ["b"]

    api.call("DELETE", DEFAULT_DATABASE)
    assert not (home / "renamed/records/b").exists() and os.listdir(home.parent) == []
    mount.unmount()
    mount.check()


def test_a_collection_made_by_mkdir_is_served_under_any_name(mount, api):
    mount.collection("t/my notes/a%2Fb", space="cosine").put("x", [1, 2])
    database = "/tenants/t/databases/my%20notes"
    [listed] = api.call("GET", f"{database}/collections")
    assert (listed["name"], listed["configuration_json"]["hnsw"]["space"]) == ("a/b", "cosine")
    assert api.call("GET", f"{database}/collections/a%2Fb")["id"] == listed["id"]
    assert api.collection("a/b", database).get()["ids"] == ["x"]


@pytest.fixture
def embedding_mount(make_mount, endpoint, tmp_path):
    return make_mount(f"{ANY_PORT},{endpoint.mount_options(tmp_path)}")


@pytest.mark.parametrize("function", [None, {"type": "legacy"}, OTHER_FUNCTION])
def test_a_clients_collection_never_takes_the_mounts_embedder(embedding_mount, function):
    api_of(embedding_mount).collection(configuration={"embedding_function": function})
    files = Collection(embedding_mount / HOME / "things")
    with fails_with(errno.ENODATA):
        files.put("a", {"document": "some words"})
    assert files.config()["embedder"] is None


def test_the_int8_model_is_served_as_the_default_function(embedding_mount):
    embedding_mount.collection(f"{HOME}/things", embedder="all-MiniLM-L6-v2-int8")
    configuration = api_of(embedding_mount).collection().model["configuration_json"]
    assert configuration["embedding_function"] == DEFAULT_FUNCTION


@pytest.mark.parametrize("dimension, embedder", [(384, "all-MiniLM-L6-v2"), (3, None)])
def test_the_default_function_is_the_default_model(embedding_mount, dimension, embedder):
    """Unless the vectors cannot be that model's."""
    api, files = api_of(embedding_mount), Collection(embedding_mount / HOME / "things")
    things = api.collection(configuration={"embedding_function": DEFAULT_FUNCTION})
    assert files.config()["embedder"] == "all-MiniLM-L6-v2"
    things.add(ids=["a"], embeddings=[[1] * dimension])
    assert files.config()["embedder"] == embedder
    assert api.collection().model["configuration_json"]["embedding_function"] == DEFAULT_FUNCTION


def test_passages_and_the_rules_of_editors(embedding_mount):
    files = embedding_mount.collection(f"{HOME}/things")
    (files / "documents/long").write_text("".join(f"Sentence {n} of many. " for n in range(2000)))
    (files / "documents/empty").write_text("")
    things = api_of(embedding_mount).collection()
    wait_until(lambda: things.count() == 2, "the empty document, which is committed after close")
    passages = files.get("long")["passages"]
    first = passages[0]["embedding"]
    assert len(passages) > 1
    assert things.get(include=["embeddings"])["embeddings"] == [first, [0] * len(first)]

    things.update(ids=["long"], metadatas=[{"n": 1}])
    assert files.get("long")["passages"] == passages
    # Through the mount, a new text beside the old vector would be embedded again.
    things.update(ids=["long"], documents=["new"])
    things.upsert(ids=["copy"], embeddings=[first], documents=["another"])
    assert files.get("long")["embedding"] == files.get("copy")["embedding"] == first


def test_all_that_a_client_set_survives_tar(mount, api, make_mount, tmp_path):
    off = {"string": {"string_inverted_index": {"enabled": False, "config": {}}}}
    hnsw = {"space": "ip", "max_neighbors": 500, "ef_search": 7, "sync_threshold": 9}
    things = api.collection(
        "n" * 400,
        metadata={"owner": "me", "weight": 2.0},
        configuration={"hnsw": hnsw, "embedding_function": OTHER_FUNCTION},
        schema={"defaults": {}, "keys": {"secret": off}},
    )
    things.add(ids=["a"], embeddings=[[0.1, 2]], uris=["u"], metadatas=[{"secret": "x"}])
    [before] = api.call("GET", COLLECTIONS)
    shown = before["configuration_json"]
    assert hnsw.items() <= shown["hnsw"].items() and shown["embedding_function"] == OTHER_FUNCTION

    restored = make_mount(ANY_PORT)
    subprocess.run(["tar", "-cf", tmp_path / "all.tar", "-C", mount.path, "."], check=True)
    subprocess.run(["tar", "-xf", tmp_path / "all.tar", "-C", restored.path], check=True)
    [after] = api_of(restored).call("GET", COLLECTIONS)
    assert {**after, "id": None} == {**before, "id": None} and after["name"] == "n" * 400
    again, parts = api_of(restored).collection("n" * 400), ["embeddings", "uris", "metadatas"]
    assert again.get(include=parts) == things.get(include=parts)
    assert "'secret'" in again.refusal(400, "get", where={"secret": "x"})


def test_a_setting_changed_on_the_mount_is_what_clients_see(mount, api):
    api.collection(configuration={"hnsw": {"max_neighbors": 500}})
    Collection(mount / HOME / "things").configure(hnsw={"max_neighbors": 8})
    assert api.collection().model["configuration_json"]["hnsw"]["max_neighbors"] == 8


def test_read_only(make_mount):
    mount = make_mount()
    mount.collection("ten/dat/things").put("a", [1])
    mount.remount(f"ro,{ANY_PORT},allow_reset")
    api, database = api_of(mount), "/tenants/ten/databases/dat"
    assert api.call("GET", "/tenants/default_tenant") and api.call("GET", DEFAULT_DATABASE)
    things = api.collection("things", database)
    record = {"ids": ["a"], "embeddings": [[2]]}
    for method, path, body in [
        *(("POST", f"{things.path}/{to}", record) for to in ["add", "update", "upsert", "delete"]),
        ("PUT", things.path, {"new_name": "other"}),
        ("DELETE", f"{database}/collections/things", None),
        ("POST", f"{database}/collections", {"name": "other"}),
        ("DELETE", database, None),
        ("POST", "/tenants", {"name": "other"}),
        ("POST", "/reset", None),
    ]:
        assert "read-only" in api.refusal(403, method, path, body)
    assert things.query(query_embeddings=[[1]])["distances"] == [[0]]
