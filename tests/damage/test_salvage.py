"""vecfs check --salvage copies what is left, exactly, and lists the rest."""

import contextlib
import os
import random
import re
import shutil
import sqlite3
import struct
from types import SimpleNamespace

import numpy as np
import pytest

from compat import format1
from compat.compare import in_id_order
from harness import VECFS, Collection, vecfs
from harness.disks import SmallDisk
from harness.usage import files_under, peak_bytes
from harness.vectors import packed

PAGE = 8192
FRAME = 24 + PAGE
INTERIOR_INDEX, INTERIOR_TABLE, LEAF_TABLE = 2, 5, 13
PATH = "acme/prod/docs"
DATABASE, WAL = "vecfs.sqlite3", "vecfs.sqlite3-wal"


def attributes(path):
    found = os.lstat(path)
    return found.st_mode, found.st_uid, found.st_gid, found.st_mtime_ns, found.st_ctime_ns


def read_records(collection):
    """The bytes and the attributes of each record, by name."""
    folder = collection / "records"
    names = [name for name in os.listdir(folder) if name[0] != "."]
    return {name: ((folder / name).read_bytes(), attributes(folder / name)) for name in names}


def make_records(rng, count, dimension, words):
    for number in range(count):
        text = " ".join(f"w{word}" for word in rng.integers(9999, size=rng.integers(words) + 1))
        vector = packed(rng.standard_normal(dimension))
        yield {"id": f"r{number}", "document": text, "metadata": {"n": number}, "embedding": vector}


def build(make, seed, count, dimension, words):
    """A closed store that has seen updates and deletes, and what it holds."""
    mount = make()
    collection = mount.collection(PATH, space="cosine", hnsw={"ef_construction": 16})
    collection.load(make_records(np.random.default_rng(seed), count, dimension, words))
    collection.load(make_records(np.random.default_rng(seed + 1), count // 10, dimension, words))
    for number in range(0, count, 13):
        collection.delete(f"r{number}")
    for number in range(1, count, 13):
        os.chmod(collection / f"records/r{number}", 0o640)
        os.utime(collection / f"records/r{number}", ns=(0, number * 10**15 + 7))
        if os.geteuid() == 0:
            os.chown(collection / f"records/r{number}", number, number + 1)
    (collection / "notes.txt").write_text("a note\n" * 3000)
    (mount / "acme/unused").mkdir()
    records = read_records(collection)
    mount.unmount()
    return SimpleNamespace(store=mount.store, records=records)


@pytest.fixture(scope="module")
def small(make_module_mount, seed, size):
    return build(make_module_mount, seed, size(4000, 100_000), 8, 10)


@pytest.fixture(scope="module")
def wide(make_module_mount, seed, size):
    return build(make_module_mount, seed, size(1500, 50_000), 384, 300)


@pytest.fixture
def damaged(small, tmp_path):
    return shutil.copytree(small.store, tmp_path / "damaged")


def state_of(store):
    paths = [store, *files_under(store)]
    return {path: (path.is_file() and path.read_bytes(), attributes(path)) for path in paths}


@pytest.fixture
def salvage(make_mount):
    """Salvages a store, which must not change, into one that is sound. Gives its mount."""

    def run(store, status=None):
        mount = make_mount("ro", start=False)
        before = state_of(store)
        done = vecfs("check", "--salvage", store, mount.store, status=status)
        assert state_of(store) == before
        assert "is ready to mount" in done.stderr.splitlines()[-1]
        assert os.listdir(mount.store) == [DATABASE]
        mount.check()
        mount.said = done.stderr
        mount.lost = set(re.findall(r"/records/(.+) is lost$", done.stderr, re.MULTILINE))
        assert done.returncode == 1 or not mount.lost
        return mount.start()

    return run


def assert_accounted_for(mount, records, path=PATH):
    """Each record is there exactly, or is listed or counted as lost, and there is no other."""
    found = read_records(Collection(mount / path))
    assert {name: records.get(name) for name in found} == found
    unnamed = re.search(r"together with their ids: (\d+)", mount.said)
    assert mount.lost <= records.keys() - found.keys()
    assert len(found) + len(mount.lost) + (int(unnamed[1]) if unnamed else 0) == len(records)
    return found


def pages_of(store):
    data = (store / DATABASE).read_bytes()
    return {start // PAGE + 1: data[start : start + PAGE] for start in range(0, len(data), PAGE)}


def overwrite(store, number, data=bytes(PAGE), offset=0):
    with open(store / DATABASE, "r+b") as file:
        os.pwrite(file.fileno(), data, (number - 1) * PAGE + offset)


def root_of(store, name):
    address = f"{(store / DATABASE).as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        rows = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [name])
        return rows.fetchone()[0]


def leaves_with(store, text):
    return [n for n, page in pages_of(store).items() if page[0] == LEAF_TABLE and text in page]


@pytest.mark.parametrize("kind", ["small", "wide"])
@pytest.mark.large
def test_one_page_in_a_hundred_is_zeroed(request, salvage, tmp_path, seed, size, kind):
    sound = request.getfixturevalue(kind)
    for trial in range(size(1, 5)):
        store = shutil.copytree(sound.store, tmp_path / f"damaged{trial}")
        numbers = list(pages_of(store))
        for number in random.Random(seed + trial).sample(numbers, -(-len(numbers) // 100)):
            overwrite(store, number)
        mount = salvage(store)
        share = len(assert_accounted_for(mount, sound.records)) / len(sound.records)
        print(f"{kind}: {share:.2%} of {len(sound.records)} records, {len(numbers)} pages")
        assert share >= 0.95
        mount.unmount()


def lose_the_first_two_pages(store):
    overwrite(store, 1, bytes(2 * PAGE))


def lose_every_interior_page(store):
    for number, page in pages_of(store).items():
        if number > 2 and page[0] in (INTERIOR_INDEX, INTERIOR_TABLE):
            overwrite(store, number, b"\xa5" * PAGE)


def understate_the_page_count(store):
    overwrite(store, 1, struct.pack(">I", 20), offset=28)


def lose_the_headers_of_leaves(store):
    for number in leaves_with(store, b'{"n":'):
        overwrite(store, number, bytes(12))


@pytest.mark.parametrize(
    "harm",
    [
        lose_the_first_two_pages,
        lose_every_interior_page,
        understate_the_page_count,
        lose_the_headers_of_leaves,
    ],
)
def test_damage_that_spares_the_rows_loses_nothing(small, damaged, salvage, harm):
    harm(damaged)
    assert "sound" not in vecfs("check", damaged, status=1).stderr
    mount = salvage(damaged, status=0)
    collection = Collection(mount.remount("") / PATH)
    assert read_records(collection) == small.records
    assert collection.config()["space"] == "cosine"
    assert (collection / "notes.txt").read_text() == "a note\n" * 3000
    assert collection.ids(embedding=collection.get("r2")["embedding"], k=1) == ["r2"]
    collection.put("new", [1] * 8)
    assert collection.wal()[-1]["seq"] > len(small.records)


def test_a_file_that_is_cut_short(small, damaged, salvage):
    os.truncate(damaged / DATABASE, (damaged / DATABASE).stat().st_size * 3 // 4 + 1000)
    mount = salvage(damaged, status=1)
    assert "pages short" in mount.said
    found = read_records(Collection(mount / PATH))
    assert found.items() <= small.records.items() and len(found) > len(small.records) / 2
    assert mount.lost and mount.lost <= small.records.keys() - found.keys()


# In the index, an id follows its row's header and collection. In the table, metadata follows it.
@pytest.mark.parametrize(
    "pattern", [rb"\x04\x01\x16[\x01\x02].(r\d{4})", rb'(r\d{4})\{"n"'], ids=["index", "table"]
)
def test_an_id_that_is_cut_in_two_is_not_listed(small, damaged, salvage, pattern):
    first_leaf = 16 * PAGE
    found = re.search(pattern, (damaged / DATABASE).read_bytes()[first_leaf:], re.DOTALL)
    os.truncate(damaged / DATABASE, first_leaf + found.start(1) + 2)
    assert salvage(damaged, status=1).lost <= small.records.keys()


def test_a_damaged_id_displaces_no_other_record(small, damaged, salvage):
    [number] = leaves_with(damaged, b'r2003{"n":2003}')
    overwrite(damaged, number, b"r2004", pages_of(damaged)[number].index(b'r2003{"n"'))
    mount = salvage(damaged, status=1)
    assert mount.lost == {"r2003"}
    assert_accounted_for(mount, small.records)


def test_directories_get_their_names_back_from_the_index(small, damaged, salvage):
    overwrite(damaged, root_of(small.store, "entries"))
    mount = salvage(damaged, status=1)
    collection = Collection(mount / PATH)
    assert read_records(collection) == small.records
    assert sorted(os.listdir(mount / "acme")) == ["prod", "unused"]
    for sentence in ["docs has lost its mode", "docs/config.json is lost", "notes.txt is lost"]:
        assert sentence in mount.said
    assert collection.path.stat().st_mode & 0o777 == 0o700
    assert collection.config()["dimension"] == 8
    assert collection.ids(embedding=collection.get("r2")["embedding"], k=1) == ["r2"]


def test_a_collection_whose_name_is_lost(small, damaged, salvage):
    for name in ["entries", "entries_by_name", "collections"]:
        overwrite(damaged, root_of(small.store, name))
    mount = salvage(damaged, status=1)
    [path] = re.findall(r"(lost\+found/lost\+found/collection-\d+) holds", mount.said)
    assert read_records(Collection(mount / path)) == small.records


@pytest.fixture
def crashed(make_mount, damaged):
    """The last changes are in the -wal file alone. Gives the records as they should be."""
    mount = make_mount(store=damaged)
    collection = Collection(mount / PATH)
    with mount.janitor.after_one_pass():
        before = (damaged / DATABASE).read_bytes()
        collection.delete("r2")
        collection.put("r3", {"document": "newer", "embedding": collection.get("r3")["embedding"]})
        collection.put("added", [1] * 8)
        for number in range(5):
            (collection / "later.txt").write_text(str(number))
        records = read_records(collection)
        mount.kill()
    assert (damaged / DATABASE).read_bytes() == before
    return records


def test_commits_in_the_wal_file(one_second, crashed, damaged, salvage):
    overwrite(damaged, 1)
    with open(damaged / WAL, "ab") as wal:
        wal.write(b"\x55" * (FRAME + 100))
    assert read_records(Collection(salvage(damaged, status=0) / PATH)) == crashed


@pytest.mark.parametrize("harm", ["flipped", "zeroed"])
@pytest.mark.large
def test_a_damaged_frame_brings_nothing_back(one_second, crashed, damaged, salvage, harm):
    """The database file still has the deleted record, and the older version of the other."""
    wal = bytearray((damaged / WAL).read_bytes())
    pages = pages_of(damaged)
    stale = [n for text in (b'r2{"n":2}', b'r3{"n":3}') for n in leaves_with(damaged, text)]
    for start in range(32, len(wal), FRAME):
        [number] = struct.unpack_from(">I", wal, start)
        if harm == "flipped" and number in stale:
            wal[start + 5000] ^= 1
        elif harm == "zeroed" and pages.get(number, b"?")[0] == LEAF_TABLE and number > 14:
            wal[start : start + 16] = bytes(16)
    (damaged / WAL).write_bytes(wal)
    mount = salvage(damaged, status=1)
    assert "damaged frames" in mount.said
    found = assert_accounted_for(mount, crashed)
    assert len(found) > 0.9 * len(crashed)


@pytest.mark.large
def test_old_pages_bring_nothing_back(make_mount, small, damaged, salvage):
    """As after writes that the disk dropped or misplaced: every page is there twice."""
    old = (damaged / DATABASE).read_bytes()
    mount = make_mount(store=damaged)
    collection = Collection(mount / PATH)
    collection.delete("r2")
    collection.put("r3", {"document": "newer", "embedding": collection.get("r3")["embedding"]})
    collection.put("r4", [4] * 8)
    records = read_records(collection)
    mount.unmount()
    with open(damaged / DATABASE, "ab") as file:
        file.write(old[2 * PAGE :])
    lose_the_first_two_pages(damaged)
    assert read_records(Collection(salvage(damaged) / PATH)) == records


def test_format_1(salvage, tmp_path):
    store = shutil.copytree(format1.DATA / "store", tmp_path / "damaged")
    overwrite(store, 1)
    lose_every_interior_page(store)
    mount = salvage(store, status=0)
    assert "format 1" in mount.said and "snapshots/before is not copied" in mount.said
    for path, records in format1.RECORDS.items():
        assert Collection(mount / path).config() == format1.SETTINGS[path]
        assert in_id_order(Collection(mount / path).export()) == in_id_order(records)
    for path, content in format1.SCRATCH.items():
        assert (mount / path).read_bytes() == content
    for path, (mode, owner, group, time) in format1.ATTRIBUTES.items():
        found = attributes(mount / path)
        assert (found[0] & 0o7777, *found[1:4]) == (mode, owner, group, time)
    assert len(Collection(mount / format1.LOGGED).wal()) == len(format1.LOG)

    mount.unmount()
    shutil.copytree(store / "snapshots", mount.store / "snapshots")
    before = Collection(mount.start() / ".snapshots/before" / format1.LOGGED)
    assert in_id_order(before.export()) == in_id_order(format1.SNAPSHOT)


def test_format_1_with_zeros_in_a_long_text(salvage, tmp_path):
    store = shutil.copytree(format1.DATA / "store", tmp_path / "damaged")
    overflow = [n for n, page in pages_of(store).items() if page[0] == 0 and b"tab\t nul" in page]
    overwrite(store, overflow[-1])
    assert salvage(store, status=1).lost == {"text"}


@pytest.mark.large
def test_memory_does_not_grow_with_the_store(make_mount, tmp_path):
    mount = make_mount()
    record = {"document": "x" * 500_000, "embedding": [1]}
    mount.collection().load({"id": str(number), **record} for number in range(200))
    mount.unmount()
    assert peak_bytes([VECFS, "check", "--salvage", mount.store, tmp_path / "new"]) < 50 << 20


def test_what_is_refused_changes_nothing(make_mount, damaged, tmp_path):
    def refusal(*args, status=1):
        return vecfs("check", "--salvage", *args, status=status).stderr

    new, other = tmp_path / "new", tmp_path / "other"
    other.mkdir()
    (other / DATABASE).write_text("not a database\n" * 5000)
    before = state_of(damaged), state_of(other)
    assert "takes STORE and NEW" in refusal(damaged, status=2)
    assert "outside STORE" in refusal(damaged, damaged / "new", status=2)
    assert "has files" in refusal(damaged, other)
    assert "No such file" in refusal(tmp_path / "missing", new)
    assert "holds nothing of a store" in refusal(other, new)
    assert (state_of(damaged), state_of(other)) == before
    make_mount(store=damaged)
    assert "in use" in refusal(damaged, new)
    assert not new.exists()


def test_a_full_disk_leaves_no_half_of_a_store(wide, tmp_path):
    size = (wide.store / DATABASE).stat().st_size
    with contextlib.closing(SmallDisk(tmp_path, megabytes=size // 2 >> 20)) as disk:
        said = vecfs("check", "--salvage", wide.store, disk.path / "new", status=1).stderr
        assert "needs room for twice" in said
        assert os.listdir(disk.path) == []
