"""A store and a backup of each format still give every record and the right answers."""

import json
import os
import shutil
import stat

import pytest

from harness import Collection, require, vecfs
from harness.vectors import wait_for_index
from text.mock_endpoint import MockEndpoint

from . import format1 as f
from . import format2
from .compare import exactly, in_id_order, nearest


@pytest.fixture(scope="module", params=[f, format2], ids=["format-1", "format-2"])
def frozen(request):
    return request.param


def assert_holds(collection, records):
    assert [exactly(record) for record in collection.export()] == in_id_order(records)
    by_name = {f.NAMES.get(record["id"], record["id"]): record for record in records}
    assert {name for name in collection.names() if name[0] != "."} == by_name.keys()
    for name, record in by_name.items():
        assert exactly(collection.get(name)) == exactly(record)


def test_the_tree(either, frozen):
    found = [path for depth in ["*", "*/*", "*/*/*"] for path in either.path.glob(depth)]
    names = {str(path.relative_to(either.path)) for path in found}
    parents = {name.rsplit("/", up)[0] for name in frozen.RECORDS for up in range(3)}
    assert {name for name in names if name[0] != "."} == {*parents, *f.BARE_FOLDERS}


@pytest.mark.parametrize("name", f.RECORDS)
def test_settings_and_records(either, name):
    collection = Collection(either / name)
    assert collection.config() == f.SETTINGS[name]
    assert_holds(collection, f.RECORDS[name])


@pytest.mark.parametrize("name", [f.ODD, f.LOGGED, f.GRAPH, f.WIDE, f.NOTES])
def test_exact_answers(either, name):
    settings = f.SETTINGS[name]
    for seed in "abc":
        query = f.point(seed, settings["dimension"])
        wanted = nearest(f.RECORDS[name], settings["space"], query, 5)
        hits = Collection(either / name).query(embedding=query, k=5, exact=True)
        assert [hit["id"] for hit in hits] == [id for _, id in wanted]
        assert [hit["distance"] for hit in hits] == pytest.approx([d for d, _ in wanted], abs=1e-5)


def test_filters(either):
    odd, graph = Collection(either / f.ODD), Collection(either / f.GRAPH)
    assert odd.ids(where={"integers": {"$contains": 2**53 + 1}, "true": True}) == ["metadata"]
    assert odd.ids(where={"integers": {"$contains": 2**53}}) == []
    assert odd.ids(where_document={"$contains": "🐈"}) == ["text"]
    query = f.point("a", 8)
    wanted = nearest(f.RECORDS[f.GRAPH][3::7], "l2", query, 5)
    assert graph.ids(embedding=query, k=5, where={"group": 3}) == [id for _, id in wanted]


def test_documents(either):
    notes = Collection(either / f.NOTES)
    for record in f.RECORDS[f.NOTES]:
        assert (notes / "documents" / record["id"]).read_text() == record["document"]
    assert os.getxattr(notes / "documents/guide/keys.md", "user.year") == b"2024"
    [hit] = notes.query(embedding=[0, 0, 1, 1], k=1)
    assert (hit["id"], hit["line"]) == ("guide/keys.md", 3)


def test_scratch_files_modes_and_times(either):
    for path, content in f.SCRATCH.items():
        assert (either / path).read_bytes() == content
    for path, (mode, _, _, time) in f.ATTRIBUTES.items():
        found = (either / path).stat()
        assert (stat.S_IMODE(found.st_mode), found.st_mtime_ns) == (mode, time), path


def test_owners(either):
    require(os.geteuid() == 0, "root, to restore owners")
    for path, (_, owner, group, _) in f.ATTRIBUTES.items():
        found = (either / path).stat()
        assert (found.st_uid, found.st_gid) == (owner, group), path


def test_what_only_the_store_keeps_in_documents(store):
    assert os.listdir(store / f.EMPTY_FOLDER) == []
    assert (store / f.DOCUMENTS_SCRATCH).read_text() == "a draft"
    assert os.getxattr(store / f.DOCUMENTS_SCRATCH, "user.year") == b"2025"


def test_the_logs(store):
    live = {record["id"]: record for record in f.RECORDS[f.LOGGED]}
    entries = Collection(store / f.LOGGED).wal()
    assert [entry["seq"] for entry in entries] == list(range(1, len(f.LOG) + 1))
    for entry, (op, id, shown) in zip(entries, f.LOG, strict=True):
        assert (entry["op"], entry["id"]) == (op, id)
        assert entry.get("record") == (live[id] if shown else None)
        assert entry.get("erased", False) == (op != "delete" and not shown)
    assert [entry["seq"] for entry in Collection(store / f.GRAPH).wal()] == list(range(1496, 1501))


def test_the_snapshot(store):
    assert os.listdir(store / ".snapshots") == ["before"]
    assert os.listdir(store / ".snapshots/before/acme/prod") == ["logged"]
    before = Collection(store / ".snapshots/before" / f.LOGGED)
    assert_holds(before, f.SNAPSHOT)
    assert before.ids(embedding=[1, 1], k=2) == ["old-name", "deleted"]


def test_the_graph_loads_without_a_rebuild(store):
    graph = Collection(store / f.GRAPH)
    queries = [f.point(f"q{n}", 8) for n in range(20)]
    assert wait_for_index(graph)["index_rebuilds"] == 0
    found = 0
    for query in queries:
        wanted = {id for _, id in nearest(f.RECORDS[f.GRAPH], "l2", query, 10)}
        found += len(wanted.intersection(graph.ids(query)))
    assert found >= 0.95 * 10 * len(queries)


def test_the_store_is_sound(tmp_path, frozen):
    shutil.copytree(frozen.DATA / "store", tmp_path / "store")
    vecfs("check", tmp_path / "store")
    vecfs("check", tmp_path / "store/snapshots/before")


def test_the_store_goes_on(copy, tmp_path):
    require(os.geteuid() == 0, "root, which owns the store's files")
    with MockEndpoint() as endpoint:
        copy.remount(endpoint.mount_options(tmp_path))
        notes = Collection(copy / f.NOTES)
        (notes / "documents/again.txt").write_text(f.EMBEDDED["document"])
        assert notes.get("again.txt")["embedding"] == f.EMBEDDED["embedding"]
        assert endpoint.texts() == []

    graph, new = Collection(copy / f.GRAPH), {"id": "new", "embedding": [9] * 8}
    graph.put("new", new)
    graph.delete("p0")
    assert json.loads((graph / "wal/000000001502.json").read_bytes())["id"] == "p0"
    copy.ctl("vacuum")
    copy.remount()
    assert [exactly(each) for each in graph.export()] == in_id_order([new, *f.RECORDS[f.GRAPH][1:]])
    assert graph.ids(embedding=[9] * 8, k=1) == ["new"]
    copy.unmount()
    copy.check()
