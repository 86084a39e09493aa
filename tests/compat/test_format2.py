"""What format 2 adds. test_frozen.py has what both formats hold."""

import os
import shutil

import pytest

from harness import Collection, require
from harness.server import Server
from harness.vectors import wait_for_index

from . import format2 as f
from .compare import exactly, in_id_order, nearest


@pytest.fixture(scope="module")
def frozen():
    return f


@pytest.mark.parametrize("name", [f.SMALL, f.GERMAN])
def test_settings_and_records(either, name):
    collection = Collection(either / name)
    assert collection.config() == f.SETTINGS[name]
    assert [exactly(record) for record in collection.export()] == in_id_order(f.RECORDS[name])


def test_the_language_and_the_optional_links(either):
    german = Collection(either / f.GERMAN)
    assert german.ids(text="Haus", mode="keyword") == ["z"]
    for name in f.LINKS:
        assert os.readlink(german / name) == f".live/{name}"
        assert not os.path.lexists(either / f.SMALL / name)


def test_the_graph_of_small_codes_loads_without_a_rebuild(store):
    small, query = Collection(store / f.SMALL), f.point("q", 64)
    stats = wait_for_index(small)
    assert (stats["index_code_bits"], stats["index_rebuilds"]) == (2, 0)
    wanted = nearest(f.RECORDS[f.SMALL], "cosine", query, 10)
    assert small.ids(query) == [id for _, id in wanted]


def test_the_order_of_insertion(tmp_path):
    require(os.geteuid() == 0, "root, which owns the store's files")
    shutil.copytree(f.DATA / "store", tmp_path / "store")
    with Server(tmp_path) as server:
        found = server.api().collection("german").get()["ids"]
    assert found == [record["id"] for record in f.RECORDS[f.GERMAN]]
