"""Records, documents, import, export and ctl, on every back end."""

import errno
import os
import subprocess

import numpy as np
import pytest

from harness import fails_with, vecfs
from harness.collection import write_file
from text.mock_endpoint import vector_of

from .backend import by_id

WHOLE = (
    b'{"id":"a","document":"caf\xc3\xa9 \\"\\n","metadata":{"big":9223372036854775807,'
    b'"dotted.key":true,"float":2.0,"int":2,"list":["x","y"],"text":"2"},'
    b'"uri":"file:///a","embedding":[0.1,-2.5]}\n'
)


def test_a_record_comes_back_as_it_was_written(points):
    points.put("a", WHOLE)
    assert (points / "records/a").read_bytes() == WHOLE
    assert os.stat(points / "records/a").st_size == len(WHOLE)
    assert (points / "export").read_bytes() == WHOLE


def test_a_write_replaces_the_whole_record(points):
    points.put("a", WHOLE)
    points.put("a", {"metadata": {"int": "now text"}, "embedding": [3, 4]})
    assert points.get("a") == {"id": "a", "metadata": {"int": "now text"}, "embedding": [3, 4]}
    assert points.ids(where={"float": 2}) == []
    assert points.ids(where_document={"$contains": "caf"}) == []


def test_a_bad_write_leaves_the_old_record(points):
    points.put("a", WHOLE)
    for bad in ([1, 2, 3], b'{"embedding":[1,}', {"embedding": [1, 2], "colour": "red"}):
        with fails_with(errno.EINVAL):
            points.put("a", bad)
    assert (points / "records/a").read_bytes() == WHOLE


def test_the_next_query_sees_each_write(points):
    for step in range(3):
        points.put(f"r{step}", {"metadata": {"step": step}, "embedding": [step, 0]})
        assert points.ids(embedding=[9, 0], k=1) == [f"r{step}"]
        assert points.query(count=True)[0]["count"] == step + 1
    points.delete("r2")
    assert points.ids([9, 0]) == ["r1", "r0"]
    assert points.names() == ["r0", "r1"]
    with fails_with(errno.ENOENT):
        points.delete("r2")


def test_ids_stay_text(points):
    ids = ["a/b", ".dot", "100%2F", "?q=1&x#y", 'say "hi"\\', "_search", "東京 🦦", "x" * 600]
    points.load([{"id": name, "embedding": [n, 0]} for n, name in enumerate(ids)])
    assert points.ids([0, 0]) == ids
    assert sorted(points.get(name)["id"] for name in points.names()) == sorted(ids)
    for name in points.names():
        points.delete(name)
    assert points.export() == []


def test_mv_renames_a_record_and_commits_a_scratch_file(points):
    points.put("a", {"metadata": {"year": 2024}, "embedding": [1, 0]})
    subprocess.run(["mv", points / "records/a", points / "records/b"], check=True)
    assert points.export() == [{"id": "b", "metadata": {"year": 2024}, "embedding": [1, 0]}]
    write_file(points / "records/.new", [0, 1])
    assert points.ids([0, 1]) == ["b"]
    os.rename(points / "records/.new", points / "records/b")
    assert points.export() == [{"id": "b", "embedding": [0, 1]}]


def test_a_rename_is_atomic_or_is_left_to_mv(backend, points):
    points.put("a", [1, 0])
    try:
        os.rename(points / "records/a", points / "records/b")
    except OSError as error:
        assert error.errno == errno.EXDEV and not backend.can("atomic_batches")
        assert points.names() == ["a"]
    else:
        assert points.names() == ["b"]


def test_modes_and_times(backend, points):
    points.put("a", [1, 0])
    os.chmod(points / "records/a", 0o640)
    os.utime(points / "records/a", ns=(1, 1_500_000_000_123_456_789))
    seen = backend.seen_by_other(points)
    assert points.get("a")["embedding"] == [1, 0]
    if backend.can("attributes"):
        backend.wait_for_other()
        found = os.stat(seen / "records/a")
        assert (found.st_mode & 0o777, found.st_mtime_ns) == (0o640, 1_500_000_000_123_456_789)
        points.put("a", [2, 0])
        assert os.stat(points / "records/a").st_mtime_ns > found.st_mtime_ns


def test_import_and_export_go_past_any_page(backend, points, rng):
    vectors = rng.standard_normal((1100, 2), dtype=np.float32)
    records = [
        {"id": f"r{n}", "metadata": {"n": n, "x": rng.random()}, "embedding": vector}
        for n, vector in enumerate(vectors)
    ]
    points.load(records)
    exported = points.export()
    if backend.can("id_order"):
        assert exported == by_id(exported)
    assert points.names() == sorted(record["id"] for record in records)
    assert points.stats()["records"] == len(exported) == 1100
    tolerance = 0 if backend.can("exact_values") else 1e-6
    for found, wanted in zip(by_id(exported), by_id(records), strict=True):
        assert found["id"] == wanted["id"]
        assert found["metadata"] == pytest.approx(wanted["metadata"], rel=tolerance, abs=0)
        assert np.allclose(np.float32(found["embedding"]), wanted["embedding"], tolerance, 0)
    assert points.command('delete {"where":{"n":{"$gte":50}}}') == [{"matched": 1050}]
    assert points.stats()["records"] == 50


def test_an_import_keeps_what_came_before_a_bad_record(points):
    records = [{"id": "a", "embedding": [1, 0]}, {"id": "a", "embedding": [2, 0]}]
    with fails_with(errno.EINVAL):
        points.load([*records, {"id": "b", "embedding": [1]}, {"id": "c", "embedding": [3, 0]}])
    assert points.export() == records[1:]
    assert "line 3" in points.errors()[-1]


def test_update_and_delete_by_filter(points):
    points.load(
        {"id": f"r{n}", "metadata": {"n": n, "old": 1}, "embedding": [n, 0]} for n in range(4)
    )
    update = 'update {"where":{"n":{"$lt":2}},"metadata":{"seen":true,"old":null}}'
    assert points.command(update) == [{"matched": 2}]
    assert points.get("r1") == {"id": "r1", "metadata": {"n": 1, "seen": True}, "embedding": [1, 0]}
    assert points.command('delete {"where":{"seen":true},"ids":["r0","r3"]}') == [{"matched": 1}]
    assert points.ids([0, 0]) == ["r1", "r2", "r3"]


def test_documents_are_embedded_and_found(texts):
    documents = texts / "documents"
    (documents / "pets").mkdir()
    (documents / "pets/cats.md").write_text("cats purr")
    (documents / "boats.md").write_text("boats sail")
    assert sorted(os.listdir(documents)) == ["boats.md", "pets"]
    assert os.listdir(documents / "pets") == ["cats.md"]
    assert texts.get("boats.md")["embedding"] == pytest.approx(vector_of("boats sail"))
    assert texts.ids(text="purr", k=1) == ["pets/cats.md"]
    assert (texts / "search/sail").read_text().split("\t")[1] == "boats.md"

    os.setxattr(documents / "boats.md", "user.year", b"2024")
    (documents / "boats.md").write_text("ferries cross")
    hit = texts.query(text="ferries", k=1)[0]
    assert (hit["document"], hit["metadata"]) == ("ferries cross", {"year": 2024})
    subprocess.run(["rm", "-r", documents / "pets"], check=True)
    assert texts.names() == ["boats.md"]


def test_a_record_is_found_once_by_its_best_passage(backend, points):
    passages = [
        {"start": 0, "end": 4, "embedding": [0, 0]},
        {"start": 4, "end": 7, "embedding": [5, 0]},
        {"start": 7, "end": 9, "embedding": [6, 0]},
    ]
    record = {"id": "long", "document": "one\ntwo\n3", "passages": passages}
    points.put("short", [3, 0])
    with backend.needs("passages"):
        points.put("long", record)
        assert points.get("long") == record
        hits = points.query([5, 0])
        assert [(hit["id"], hit["distance"]) for hit in hits] == [("long", 0), ("short", 4)]
        assert hits[0]["line"] == 2
        assert points.ids(embedding=[5, 0], passages=2) == ["long", "long", "short"]
    assert points.names() == (["long", "short"] if backend.can("passages") else ["short"])


def test_reembed(backend, texts):
    texts.put("a", {"document": "cats purr"})
    with backend.needs("atomic_batches"):
        assert texts.command("reembed mock") == [{"matched": 1}]
    assert texts.ids(text="cats") == ["a"]


def test_sync_restores_what_was_removed_from_the_collection(texts, tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "cats.md").write_text("cats purr")
    for _ in range(2):
        vecfs("sync", folder, texts, env={"XDG_STATE_HOME": str(tmp_path / "state")})
        assert texts.names() == ["cats.md"]
        vecfs("sync", folder, texts, env={"XDG_STATE_HOME": str(tmp_path / "state")})
        texts.delete("cats.md")
