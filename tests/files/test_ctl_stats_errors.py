"""The files that run commands and report, in a collection and at the root."""

import errno
import os
import re

import pytest

from harness import fails_with, wait_until
from harness.vectors import (
    load_vectors,
    named,
    not_finding_themselves,
    random_vectors,
    wait_for_index,
)


@pytest.mark.parametrize("command", ["sync", "purge", "vacuum", "reindex"])
def test_maintenance_changes_no_record(mount, collection, rng, command):
    collection.ctl(command)
    vectors = named(random_vectors(rng, 200, 4))
    load_vectors(collection, vectors)
    before = collection.export()
    for scope in [collection, mount]:
        scope.ctl(command + "\n")
        assert collection.export() == before
        assert not_finding_themselves(collection, vectors) == []


@pytest.mark.parametrize("command", ["explode", "sync now", "delete", "delete {}"])
def test_a_bad_command_is_refused(collection, command):
    collection.put("a", [1])
    with fails_with(errno.EINVAL):
        collection.ctl(command)
    assert "ctl" in collection.errors()[-1]
    assert collection.names() == ["a"]


def test_purge_covers_one_collection_or_at_the_root_all(mount):
    first, second = mount.collection("a/d/c"), mount.collection("b/d/c")
    first.put("a", [1])
    second.put("a", [1])
    first.ctl("purge")
    assert (len(first.wal()), len(second.wal())) == (0, 1)
    mount.ctl("purge")
    assert second.wal() == []


def test_stats_count_what_is_there(mount, collection):
    collection.load({"id": number, "embedding": [number, 1]} for number in range(5))
    collection.delete("0")
    mount.collection("other/database/collection").put("a", [1])
    stats = wait_for_index(collection)
    counts = {"records": 4, "dimension": 2, "wal_entries": 6, "wal_first": 1, "wal_last": 6}
    assert {key: stats[key] for key in counts} == counts
    assert stats["index_bytes"] > 0
    totals = {"format": 2, "tenants": 2, "collections": 2, "records": 5, "wal_entries": 7}
    assert {key: mount.stats()[key] for key in totals} == totals


def test_an_index_is_loaded_on_first_use(mount, collection):
    collection.put("a", [1])
    mount.remount()
    assert (collection.stats()["index_state"], collection.stats()["index_bytes"]) == ("unloaded", 0)
    assert collection.ids([1]) == ["a"]
    assert collection.stats()["index_bytes"] > 0


def test_idle_indexes_are_unloaded_to_fit_the_budget(mount, rng):
    vectors = named(random_vectors(rng, 1000, 64))
    collections = [mount.collection(f"t/d/{number}") for number in range(6)]
    for collection in collections:
        load_vectors(collection, vectors)
    budget = wait_for_index(collections[0])["index_bytes"] * 5 // 2
    mount.remount(f"memory={budget}")
    for collection in collections * 2:
        assert collection.ids(embedding=vectors["r000007"], k=1) == ["r000007"]
    wait_until(lambda: mount.stats()["index_bytes"] <= budget, "indexes to be unloaded")


def test_the_kernel_can_be_forced(make_mount):
    assert make_mount(env={"VECFS_SIMD": "portable"}).collection().stats()["simd"] == "portable"


def test_a_failure_is_one_line_in_errors_and_in_the_daemons_log(mount, collection):
    other = mount.collection("other/database/collection")
    assert collection.errors() == []
    collection.put("a", [1, 2, 3])
    with fails_with(errno.EINVAL):
        collection.put("a", [1, 2])
    [line] = collection.errors()
    assert re.match(r"\d{4}-\d\d-\d\dT[\d:.]+Z\s+\S*records/a:?\s+EINVAL:?\s+\w", line)
    assert mount.errors() == [line]
    assert line in mount.log()
    assert other.errors() == []


@pytest.mark.parametrize(
    "record",
    [
        '{"document":"classified","embedding":[31337]}',
        '{"document":"classified\\q","embedding":[1,2]}',
        '{"document":classified}',
        '{"document":"a" "classified"}',
        '{"embedding":[31337e99,1]}',
        '{"embedding":[1,2],"metadata":{"k":["classified",31337]}}',
        "classified\n",
    ],
)
def test_errors_never_quote_a_document_or_a_vector(mount, collection, record):
    collection.put("a", [1, 2])
    with fails_with(errno.EINVAL):
        collection.put("a", record)
    assert not re.search("classified|31337", collection.errors()[-1] + mount.log())


def test_errors_stay_inert_and_bounded(mount, collection):
    for number in range(3000):
        with fails_with(errno.EINVAL):
            collection.put("a", {f"\x1b[2J\n{number}": 1})
    lines = collection.errors()
    assert len(lines) < 3000 and "2999" in lines[-1]
    assert all(line.isprintable() for line in "\n".join(lines).replace("\t", " ").split("\n"))
    assert "\x1b" not in mount.log()


@pytest.mark.parametrize("name", ["export", "stats.json", "errors", "README"])
def test_generated_files_cannot_be_written(collection, name):
    with fails_with(errno.EACCES):
        os.open(collection / name, os.O_WRONLY)
