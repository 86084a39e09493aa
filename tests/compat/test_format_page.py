"""Reads the store of format 1 without vecfs, by what docs/format.md says."""

import contextlib
import ctypes
import hashlib
import json
import math
import re
import sqlite3
import struct

import pytest

from harness import REPO

from . import format1 as f
from .compare import in_id_order

STORE = f.DATA / "store"
HEADER = struct.Struct("<8s36s4IIQQ")


@pytest.fixture
def sql():
    address = f"{(STORE / 'vecfs.sqlite3').as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        database.row_factory = sqlite3.Row
        yield lambda statement, *values: database.execute(statement, values).fetchall()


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


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)))


def test_the_page_names_every_table_and_column(sql):
    words = set(re.findall(r"\w+", (REPO / "docs/format.md").read_text()))
    for (table,) in sql("SELECT name FROM sqlite_schema WHERE type = 'table'"):
        assert {table, *(row["name"] for row in sql(f"PRAGMA table_info({table})"))} <= words
    pragmas = {"user_version": 1, "application_id": 0x76656366, "page_size": 8192, "auto_vacuum": 2}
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
    [(digest,)] = sql("SELECT digest FROM vectors WHERE digest IS NOT NULL")
    assert digest == hashlib.sha256(text.encode()).digest()[:16]


def test_the_index_file(sql):
    uuid = find_collection(sql, f.GRAPH)["uuid"]
    data = (STORE / uuid / "index").read_bytes()
    count = len(f.RECORDS[f.GRAPH])
    wanted = (b"vecfsix1", uuid.encode(), 0, 8, 8, 64, count, count, len(data) - 8)
    assert HEADER.unpack_from(data) == wanted
    labels = list(struct.iter_unpack("<IQ", data[HEADER.size :][: count * 12]))
    assert labels == sorted(labels)
    assert sorted(version for _, version in labels) == list(range(1, count + 1))
    assert int.from_bytes(data[-8:], "little") == xxh3(data[:-8])
