"""Reads a store of each format without vecfs, by what docs/format.md says."""

import contextlib
import ctypes
import hashlib
import json
import math
import re
import shutil
import sqlite3
import struct

import numpy as np
import pytest

from harness import REPO
from text.mock_endpoint import MockEndpoint

from . import format1 as f
from . import format2
from .compare import in_id_order

STORE = f.DATA / "store"
STORE_2 = format2.DATA / "store"
WRITTEN = "acme/prod/written"
XXHASH = ctypes.CDLL("libxxhash.so.0")
HEADER = struct.Struct("<8s36s2H3IIQQ")


@contextlib.contextmanager
def connect(store):
    address = f"{(store / 'vecfs.sqlite3').as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        database.row_factory = sqlite3.Row
        yield lambda statement, *values: database.execute(statement, values).fetchall()


@pytest.fixture(scope="module")
def migrated(make_module_mount):
    """The same store in format 2, with one more collection that was written in that format."""
    mount = make_module_mount(start=False)
    shutil.copytree(STORE, mount.store)
    with MockEndpoint(dimension=300) as endpoint:
        mount.options = endpoint.mount_options(mount.root)
        written = mount.start().collection(WRITTEN)
        written.load({"id": id, "document": f"{id} " * 9000} for id in "bac")
        written.put("a", {"document": "again", "metadata": {"n": 1}, "uri": "file:///a"})
    written.delete("c")
    mount.unmount()
    return mount.store


@pytest.fixture(params=["format-1", "format-2", "migrated"])
def folder(request):
    frozen = {"format-1": STORE, "format-2": STORE_2}
    return frozen.get(request.param) or request.getfixturevalue("migrated")


@pytest.fixture
def sql(folder):
    with connect(folder) as sql:
        yield sql


with_checksums = pytest.mark.parametrize("folder", ["format-2", "migrated"], indirect=True)


def find_collection(sql, path):
    [(ino,)] = sql("SELECT ino FROM entries WHERE kind = 0")
    for kind, name in enumerate(path.split("/"), 1):
        match = "kind = ? AND parent = ? AND area = 0 AND name = ?"
        [(ino,)] = sql(f"SELECT ino FROM entries WHERE {match}", kind, ino, name.encode())
    return sql("SELECT * FROM collections WHERE ino = ?", ino)[0]


def read_passage(sql, row, number):
    count, dimension = math.ceil(row["dimension"] / 250), row["dimension"]
    first = row["key"] + number * count
    pieces = sql("SELECT * FROM vectors WHERE key >= ? ORDER BY key LIMIT ?", first, count)
    values = []
    for p, piece in enumerate(pieces):
        assert (piece["key"], len(values)) == (first + p, dimension * p // count)
        values += [value for (value,) in struct.iter_unpack("<f", piece["piece"])]
    start, end = pieces[0]["passage_start"], pieces[0]["passage_end"]
    return {"start": start, "end": end, "embedding": values}


def read_record(sql, row):
    record = {key: row[key].decode() for key in ["id", "document", "uri"] if row[key] is not None}
    if row["metadata"] is not None:
        record["metadata"] = json.loads(row["metadata"])
    passages = [read_passage(sql, row, number) for number in range(row["vectors"])]
    if row["has_passages"]:
        return {**record, "passages": passages}
    return {**record, "embedding": passages[0]["embedding"]}


def xxh3(data, seed=0):
    function = XXHASH.XXH3_64bits_withSeed
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(seed))


def checksum(data, *numbers):
    seed = xxh3(struct.pack(f"<{len(numbers)}q", *numbers))
    return ctypes.c_int32(seed if data is None else xxh3(data, seed)).value


def attrs_checksum(row, size):
    names = ["ino", "mode", "uid", "gid", "mtime", "mtime_ns", "ctime"]
    return checksum(None, *(row[name] for name in names), size)


def vector_checksum(data, key):
    rows = np.frombuffer(data + bytes(-len(data) % 64), "<u8").reshape(-1, 8)
    running = rows.cumsum(axis=0)
    return xxh3(running[-1].tobytes() + running.sum(axis=0).tobytes(), key).to_bytes(8, "little")[
        :4
    ]


def test_the_page_names_every_table_and_column(sql, folder):
    words = set(re.findall(r"\w+", (REPO / "docs/format.md").read_text()))
    for (table,) in sql("SELECT name FROM sqlite_schema WHERE type = 'table'"):
        assert {table, *(row["name"] for row in sql(f"PRAGMA table_info({table})"))} <= words
    pragmas = {"application_id": 0x76656366, "page_size": 8192, "auto_vacuum": 2}
    pragmas["user_version"] = 1 if folder == STORE else 2
    assert {name: sql(f"PRAGMA {name}")[0][0] for name in pragmas} == pragmas
    assert {kind for (kind,) in sql("SELECT kind FROM entries")} == set(range(9))


@pytest.mark.parametrize("name", f.RECORDS)
def test_records(sql, name):
    rows = sql("SELECT * FROM records WHERE collection = ?", find_collection(sql, name)["ino"])
    assert in_id_order(read_record(sql, row) for row in rows) == in_id_order(f.RECORDS[name])


def test_the_log(sql):
    ino = find_collection(sql, f.LOGGED)["ino"]
    live = {version for (version,) in sql("SELECT version FROM records WHERE collection = ?", ino)}
    rows = sql("SELECT op, id, seq FROM log WHERE collection = ? ORDER BY seq", ino)
    ops = ["add", "update", "delete"]
    assert [(ops[op], id.decode(), seq in live) for op, id, seq in rows] == f.LOG
    assert find_collection(sql, f.GRAPH)["purged"] == 1495


def test_the_digest(sql):
    text = "\0".join([find_collection(sql, f.NOTES)["uuid"], "mock", f.EMBEDDED["document"]])
    [(key,)] = sql("SELECT key FROM records WHERE id = ?", f.EMBEDDED["id"].encode())
    [(digest,)] = sql("SELECT digest FROM vectors WHERE key = ?", key)
    assert digest == hashlib.sha256(text.encode()).digest()[:16]


@pytest.mark.parametrize(
    ("folder", "name", "settings", "kind_of_codes"),
    [
        ("format-1", f.GRAPH, (0, 0, 8, 8, 64), 1),
        ("format-2", f.GRAPH, (0, 0, 8, 8, 64), 1),
        ("format-2", format2.SMALL, (2, 2, 64, 4, 32), 2),
    ],
    indirect=["folder"],
)
def test_the_index_file(sql, folder, name, settings, kind_of_codes):
    uuid = find_collection(sql, name)["uuid"]
    data = (folder / uuid / "index").read_bytes()
    count = len(format2.RECORDS[name])
    wanted = (b"vecfsix1", uuid.encode(), *settings, count, count, len(data) - 8)
    assert struct.unpack_from("<4s20xI", data, HEADER.size + count * 12) == (b"HNSW", kind_of_codes)
    assert HEADER.unpack_from(data) == wanted
    labels = list(struct.iter_unpack("<IQ", data[HEADER.size :][: count * 12]))
    assert labels == sorted(labels)
    assert sorted(version for _, version in labels) == list(range(1, count + 1))
    assert int.from_bytes(data[-8:], "little") == xxh3(data[:-8])


@with_checksums
def test_the_checksums_of_records_and_vectors(sql, folder):
    embedded = []
    for row in sql("SELECT * FROM records"):
        key, document = row["key"], row["document"]
        numbers = [row[name] for name in ["key", "collection", "version", "sequence"]]
        numbers += [row["fingerprint"] or 0, row["dimension"], row["vectors"], row["has_passages"]]
        numbers.append(-1 if document is None else len(document))
        assert row["checksum"] == checksum(row["id"], *numbers)
        assert row["attrs_checksum"] == attrs_checksum(row, row["size"])
        for part in ["metadata", "uri", "document"]:
            assert row[f"{part}_checksum"] == checksum(row[part], key)

        count, values = math.ceil(row["dimension"] / 250), b""
        for first in (key + number * count for number in range(row["vectors"])):
            pieces = sql("SELECT * FROM vectors WHERE key >= ? LIMIT ?", first, count)
            vector, head = b"".join(piece["piece"] for piece in pieces), pieces[0]
            assert head["checksum"] == vector_checksum(vector, first)
            if row["has_passages"] or head["digest"]:
                passage = first, head["passage_start"], head["passage_end"]
                assert head["passage_checksum"] == checksum(head["digest"], *passage)
            values += vector
        if row["fingerprint"] is not None:
            assert row["fingerprint"] % 2**64 == xxh3(values) | 1
            embedded.append(row["id"].decode())
    assert sorted(embedded) == [*([] if folder == STORE_2 else "ab"), f.EMBEDDED["id"]]


@with_checksums
def test_the_other_checksums(sql):
    for row in sql("SELECT * FROM entries"):
        numbers = [row[name] for name in ["ino", "kind", "parent", "area"]]
        assert row["checksum"] == checksum(row["name"], *numbers, len(row["data"] or b""))
        assert row["attrs_checksum"] == attrs_checksum(row, 0)
        for part in ["metadata", "data"]:
            assert row[f"{part}_checksum"] == checksum(row[part], 0)
    for row in sql("SELECT * FROM collections"):
        assert row["checksum"] == checksum(row["uuid"].encode(), row["ino"], row["purged"])
    for row in sql("SELECT * FROM log"):
        numbers = [row[name] for name in ["collection", "seq", "time", "op"]]
        assert row["checksum"] == checksum(row["id"], *numbers)


@pytest.mark.parametrize("folder", ["migrated"], indirect=True)
def test_the_order_of_insertion(sql):
    ino = find_collection(sql, WRITTEN)["ino"]
    written = sql("SELECT id, sequence, version FROM records WHERE collection = ?", ino)
    assert sorted(map(tuple, written)) == [(b"a", 2, 4), (b"b", 1, 1)]
    for row in sql("SELECT ino, sequence FROM records WHERE collection != ?", ino):
        assert row["sequence"] == row["ino"] - 2**47
