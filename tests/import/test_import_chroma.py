"""vecfs import-chroma, on stores that real Chroma wrote and on damaged copies of them."""

import json
import os
import pickle
import shutil
import socket
import sqlite3
import struct
import subprocess

import numpy as np
import pytest
from chroma_stores import VERSIONS, ChromaStore

from harness import VECFS, Collection, require, vecfs

SAVED = "acme/research/saved"
QUEUED = "default_tenant/default_database/queued"
NOTES = "acme/research/notes"
MODEL = "all-MiniLM-L6-v2"


@pytest.fixture
def unpack(tmp_path):
    return lambda version: ChromaStore.unpack(version, tmp_path)


@pytest.fixture
def store(unpack):
    return unpack("1.0.21")


def check_partial(store, mount):
    """What is imported is right, and each record that is not is named. Returns those."""
    messages = store.import_into(mount, status=1)
    missing = store.missing_from(mount)
    assert messages.count(": left out: ") == len(missing)
    for collection, name in missing:
        assert not name.isalnum() or f'{collection}: record "{name}": left out' in messages
    return missing, messages


@pytest.mark.parametrize("version", VERSIONS)
def test_a_store_equals_what_chroma_says_it_holds(version, unpack, mount):
    store = unpack(version)
    summary = store.import_into(mount).splitlines()[-1]
    store.check_imported(mount)
    assert f"{len(store.records)} records and {len(store.collections)} collections" in summary


def test_graph_settings_and_empty_databases_come_along(unpack, mount):
    store = unpack("1.5.5")
    store.sql("INSERT INTO tenants (id) VALUES ('nobody')")
    store.sql("INSERT INTO databases VALUES ('x', '.a/b', 'acme')")
    store.import_into(mount)
    assert Collection(mount / "acme/research/dot.product_1").config()["hnsw"]["max_neighbors"] == 8
    assert os.listdir(mount / "nobody") == os.listdir(mount / "acme/%2Ea%2Fb") == []


def state_of(mount):
    return {
        path: (path.lstat().st_mtime_ns, path.is_symlink() or path.is_dir() or path.read_bytes())
        for path in mount.path.rglob("*")
    }


def test_a_second_run_changes_nothing(store, mount):
    store.import_into(mount)
    Collection(mount / SAVED).configure(metadata={"mine": 1}, hnsw={"ef_search": 7})
    Collection(mount / SAVED).put("mine", [1, 2, 3, 4, 5])
    before = state_of(mount)
    store.import_into(mount)
    assert state_of(mount).items() ^ before.items() == set()


def test_a_run_after_an_interruption_finishes_the_job(unpack, mount):
    store = unpack("1.5.5")
    command = [VECFS, "import-chroma", store.path, mount.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.readline()  # about the first collection
        process.kill()
    store.import_into(mount)
    store.check_imported(mount)
    assert Collection(mount / NOTES).stats()["wal_last"] == 260


def test_another_collection_of_the_same_name_is_left_alone(store, mount):
    mine = mount.collection(SAVED, space="ip")
    mine.put("r9", [1, 2, 3, 4, 5])
    assert "another space or dimension" in store.import_into(mount, status=1)
    assert (mine.config()["space"], mine.names()) == ("ip", ["r9"])
    assert Collection(mount / QUEUED).names()


def test_a_read_only_source_in_wal_mode_with_an_odd_path(store, mount):
    store.sql("PRAGMA journal_mode = WAL")
    store.path = store.path.rename(store.path.with_name("a?b#c%20 d"))
    subprocess.run(["chmod", "-R", "a-w", store.path], check=True)
    store.import_into(mount)
    store.check_imported(mount)


def test_long_names_are_shortened_apart_and_reported(store, mount):
    for old, new in ("queued", "q" * 500 + "1"), ("never-written", "q" * 500 + "2"):
        store.sql("UPDATE collections SET name = ? WHERE name = ?", new, old)
    store.sql("UPDATE databases SET name = ? WHERE name = 'research'", "東" * 200)
    messages = store.import_into(mount)
    shortened = [*mount.path.glob("*/*/qqq*"), *mount.path.glob("acme/東*")]
    assert len(shortened) == messages.count("too long") == 3
    assert all(f"shortened to {path.name}\n" in messages for path in shortened)
    assert len(Collection(shortened[-1] / "saved").names()) == store.collections[SAVED]["count"]


def cut(name, size):
    return lambda index: os.truncate(index / name, size)


def patch(name, offset, data):
    def damage(index):
        with open(index / name, "r+b") as file:
            file.seek(offset)
            file.write(data)

    return damage


def remove(name):
    return lambda index: (index / name).unlink()


DAMAGE = {
    "no folder": (shutil.rmtree, "cannot open it"),
    "no pickle": (remove("index_metadata.pickle"), "index_metadata.pickle"),
    "no lengths": (remove("length.bin"), "length.bin"),
    "short pickle": (cut("index_metadata.pickle", 500), "index_metadata.pickle"),
    "short header": (cut("header.bin", 96), "header.bin"),
    "short data": (cut("data_level0.bin", 3000), "data_level0.bin"),
    "short lengths": (cut("length.bin", 40), "cut short"),
    "new format": (patch("header.bin", 0, b"\x02"), "index format 2"),
    "huge slots": (patch("header.bin", 28, b"\xff" * 8), "header.bin"),
    "zeroed data": (patch("data_level0.bin", 0, bytes(3000)), "data_level0.bin"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_index_loses_only_its_own_vectors(kind, unpack, mount):
    store, (damage, cause) = unpack("1.5.5"), DAMAGE[kind]
    damage(store.index(NOTES))
    missing, messages = check_partial(store, mount)
    assert {collection for collection, _ in missing} == {NOTES}
    assert len(missing) < store.collections[NOTES]["count"]
    assert cause in messages and f"left out {len(missing)} records" in messages


def test_an_add_that_chroma_ignored_is_not_taken_for_a_lost_vector(store, mount):
    for name in SAVED, "acme/research/dots", "default_tenant/default_database/saved":
        shutil.rmtree(store.index(name))
    missing, _ = check_partial(store, mount)
    assert ("default_tenant/default_database/saved", ".") in missing


def test_an_old_store_is_whole_without_its_index_folders(unpack, mount):
    store = unpack("0.4.24")
    for folder in store.path.glob("*-*"):
        shutil.rmtree(folder)
    store.import_into(mount)
    store.check_imported(mount)


@pytest.mark.parametrize("version", ["0.6.3", "1.0.21"])
def test_a_vector_that_may_be_out_of_date_is_left_out(version, unpack, mount):
    store = unpack(version)
    store.sql("DELETE FROM embeddings_queue")
    assert "may be out of date" in check_partial(store, mount)[1]


def test_writes_that_chroma_had_not_applied_are_reported(store, mount):
    store.sql(
        "INSERT INTO embeddings_queue (operation, topic, id, vector, encoding)"
        " SELECT 2, topic, '.', zeroblob(length(vector)), encoding FROM embeddings_queue"
        " WHERE vector IS NOT NULL LIMIT 1"
    )
    assert "1 write that Chroma had queued" in store.import_into(mount, status=1)
    store.check_imported(mount)


@pytest.mark.parametrize("table", ["embedding_metadata", "embeddings_queue"])
def test_a_damaged_page_loses_only_some_records(table, unpack, mount):
    store = unpack("1.5.5")
    leaves = store.sql("SELECT pgoffset FROM dbstat WHERE name = ? AND pagetype = 'leaf'", table)
    patch("chroma.sqlite3", leaves[len(leaves) // 2][0], b"\xff" * 64)(store.path)
    missing, messages = check_partial(store, mount)
    assert 0 < len(missing) < len(store.records) / 2 and "malformed" in messages


def test_an_infinite_value_is_reported(store, mount):
    store.sql("UPDATE embedding_metadata SET float_value = 1e999 WHERE key = 'half' AND id = 1")
    assert '"half" is infinite' in store.import_into(mount, status=1)
    assert mount.stats()["records"] == len(store.records)


def test_what_is_not_understood_is_refused_by_name(store, mount, tmp_path):
    assert "not the top of a mount" in vecfs("import-chroma", store.path, tmp_path, status=1).stderr
    store.sql("UPDATE migrations SET version = 99 WHERE dir = 'sysdb' AND version = 9")
    assert "sysdb is at version 99" in store.import_into(mount, status=1)
    (store.path / "chroma.sqlite3").write_text("not a database, though long enough" * 9)
    assert "not a database" in store.import_into(mount, status=1)
    (store.path / "chroma.sqlite3").rename(store.path / "chroma-collections.parquet")
    assert "Chroma 0.3" in store.import_into(mount, status=1)
    (store.path / "chroma-collections.parquet").unlink()
    assert "chroma.sqlite3" in store.import_into(mount, status=1)
    assert os.listdir(mount.path) == []
    vecfs("import-chroma", store.path, status=2)


def test_an_unfinished_transaction_is_not_rolled_back(store, mount, tmp_path):
    db = sqlite3.connect(store.path / "chroma.sqlite3")
    db.execute("PRAGMA cache_size = 1")
    db.execute("UPDATE embedding_metadata SET string_value = hex(zeroblob(200))")
    store.path = shutil.copytree(store.path, tmp_path / "as-after-a-crash")
    db.close()
    assert "middle of a write" in store.import_into(mount, status=1)


def set_function(store, function):
    store.sql(
        "UPDATE collections SET config_json_str ="
        " json_set(config_json_str, '$.embedding_function', json(?))",
        json.dumps(function),
    )


def test_nothing_stored_is_run_or_contacted(store, mount, tmp_path):
    class Call:
        def __reduce__(self):
            return os.system, (f"touch {tmp_path}/ran",)

    (store.index(SAVED) / "index_metadata.pickle").write_bytes(pickle.dumps(Call()))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        set_function(store, {"type": "known", "name": "ollama", "config": {"url": url}})
        _, messages = check_partial(store, mount)
        with pytest.raises(OSError):
            Collection(mount / QUEUED).query(text="words")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "was not run" in messages and not (tmp_path / "ran").exists()
    assert url not in (mount / QUEUED / "config.json").read_text()


def refill(store, vectors):
    """Makes QUEUED hold these documents and vectors alone, as if they had been added to it."""
    segment = store.segment(QUEUED, "METADATA")
    [(uuid,)] = store.sql("SELECT collection FROM segments WHERE id = ?", segment)
    topic = f"persistent://default/default/{uuid}"
    store.sql("UPDATE collections SET dimension = 384 WHERE id = ?", uuid)
    store.sql("DELETE FROM embeddings WHERE segment_id = ?", segment)
    store.sql("DELETE FROM embeddings_queue WHERE topic = ?", topic)
    store.sql("UPDATE max_seq_id SET seq_id = 9999 WHERE segment_id = ?", segment)
    for row, (text, vector) in enumerate(vectors.items(), 9000):
        store.sql(
            "INSERT INTO embeddings (id, segment_id, embedding_id, seq_id) VALUES (?1, ?2, ?1, ?1)",
            row,
            segment,
        )
        store.sql(
            "INSERT INTO embedding_metadata (id, key, string_value)"
            " VALUES (?, 'chroma:document', ?)",
            row,
            text,
        )
        store.sql(
            "INSERT INTO embeddings_queue (seq_id, operation, topic, id, vector, encoding)"
            " VALUES (?1, 0, ?2, ?1, ?3, 'FLOAT32')",
            row,
            topic,
            struct.pack("<384f", *vector),
        )


@pytest.fixture(scope="module")
def embedded(make_module_mount):
    """Documents and the default model's vectors for them."""
    collection = make_module_mount().collection()
    texts = ["Cats sleep all day.", "Rotate the keys.", "Bread needs yeast."]
    try:
        collection.load({"id": text, "document": text} for text in texts)
    except OSError:
        require(False, f"the model {MODEL} and ONNX Runtime")
    return {record["document"]: record["embedding"] for record in collection.export()}


@pytest.mark.parametrize("version", ["0.4.24", "1.0.21"])
def test_the_default_model_is_recognised(version, unpack, mount, embedded):
    store = unpack(version)
    refill(store, embedded)
    store.import_into(mount)
    collection = Collection(mount / QUEUED)
    assert collection.config()["embedder"] == MODEL
    assert collection.query(text="baking", k=1)[0]["document"] == "Bread needs yeast."


@pytest.mark.parametrize(
    "why", ["0.99 is needed", '"openai"', "does not name", "cannot be checked"]
)
def test_any_doubt_leaves_the_embedder_null(why, store, mount, embedded, tmp_path):
    vectors, env = dict(embedded), {}
    if why == "0.99 is needed":
        vectors["Rotate the keys."] = np.add(vectors["Rotate the keys."], 0.01)
    elif why == "cannot be checked":
        env = {"HOME": tmp_path, "XDG_CACHE_HOME": tmp_path}
    else:
        set_function(
            store, {"type": "known", "name": "openai"} if "openai" in why else {"type": "legacy"}
        )
    refill(store, vectors)
    messages = store.import_into(mount, env=env).splitlines()
    assert Collection(mount / QUEUED).config()["embedder"] is None
    assert any(f"{QUEUED}: the embedder stays null" in line and why in line for line in messages)
