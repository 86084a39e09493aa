"""What one run of vecfs mirror copies, and what the next one does."""

import os
import signal

import pytest

from harness import VECFS, Collection, require, vecfs_on_terminal, wait_until
from harness.usage import peak_bytes
from other_programs.programs import User, assert_same, manifest, sh

from .runs import NAME, finish, mirror, points, start

LONG = {
    "id": "guide/" + "x" * 300,
    "document": "one two",
    "metadata": {"float": 2.0, "big": 2**63 - 1},
    "passages": [
        {"start": 0, "end": 3, "embedding": [0.1, 1]},
        {"start": 4, "end": 7, "embedding": [1, 0.1]},
    ],
}


def assert_alike(source, target):
    found, wanted = manifest(target.path), manifest(source.path)
    del found["."], wanted["."]
    assert_same(found, wanted)


def test_a_whole_mount_is_copied_exactly_and_then_only_what_differs(mount, make_mount):
    target = make_mount("shortcuts")
    notes = mount.collection(space="cosine", keywords={"language": "french"}, chroma={"a": 1.0})
    notes.load([*points(5), LONG, {"id": "blank", "document": "", "passages": []}])
    mount.collection("tenant/database/empty")
    sh(
        """mkdir -p ../../../other/bare .drafts/old; echo x > .drafts/old/a; echo y > summary
        echo z > records/.swap; ln -s .live/by by
        chmod 600 records/r00001; chmod 750 records ..; chmod 700 ../..
        touch -d 1960-01-01 records/r00002""",
        notes,
    )
    assert mirror(mount, target) == "7 copied, 0 removed, 0 unchanged"
    assert_alike(mount, target)

    copy = Collection(target / NAME)
    position = copy.stats()["wal_last"]
    assert mirror(mount, target) == "0 copied, 0 removed, 7 unchanged"
    assert copy.stats()["wal_last"] == position

    notes.put("r00000", [7, 7])
    notes.configure(keywords={"language": None}, chroma=None)
    sh("chmod 640 records/r00001; rm -r records/guide* .drafts by; echo w > summary", notes)
    (mount / "tenant/database/empty").rmdir()
    assert mirror(mount, target) == "2 copied, 1 removed, 4 unchanged; 1 collection removed"
    assert_alike(mount, target)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_part_of_a_snapshot_is_copied_under_another_name(mount, collection, target, depth):
    collection.load(points(3))
    (mount / ".snapshots/monday").mkdir()
    collection.delete("r00000")
    parts = NAME.split("/")
    place = target / "/".join(["new"] * depth)
    mirror(mount / ".snapshots/monday" / "/".join(parts[:depth]), place)
    assert Collection(place.joinpath(*parts[depth:])).export() == points(3)


def test_nothing_is_embedded_again(make_mount, endpoint, tmp_path):
    source, target = (make_mount(endpoint.mount_options(tmp_path)) for _ in range(2))
    notes = source.collection()
    # In any other restore, this looks like an edit of a~ that still has the old vectors.
    notes.load([{"id": "a", "document": "cats purr"}, {"id": "a~", "document": "Cats purr"}])
    notes.put("long", {"document": "The otter swims. " * 1000})
    mirror(source, target)
    notes.put("a", {"document": "CATS PURR"})
    endpoint.requests.clear()
    mirror(source, target)
    assert endpoint.requests == []
    assert_alike(source, target)
    assert Collection(target / NAME).ids(text="otter", k=1) == ["long"]


def test_a_copy_is_replaced_when_the_dimension_has_changed(mount, collection, target):
    collection.load(points(3))
    (collection / "notes.txt").write_text("kept")
    mirror(mount, target)
    sh("rm records/*", collection)
    collection.configure(dimension=3)
    collection.put("wide", [1, 2, 3])
    mirror(mount, target)
    assert_alike(mount, target)
    assert mirror(mount, target) == "0 copied, 0 removed, 1 unchanged"


def test_a_user_gets_modes_and_times_and_root_owners_too(make_mount):
    require(os.geteuid() == 0, "root, to act as other users")
    source, target = make_mount("allow_other"), make_mount("allow_other")
    notes = source.collection()
    notes.load(points(2))
    sh("chown 1002:1003 records/r00000; chmod 555 records", notes)
    mirror(source, target)
    assert_alike(source, target)

    # The build may be in a folder that others cannot enter.
    home = target.root / "home"
    sh(f"mkdir -m 777 {home} mine; cp {VECFS} {home}", target)
    again = f"XDG_STATE_HOME={home}/state {home}/vecfs mirror {notes} mine/database/notes"
    assert sh(again, target, User(1001)) == "2 copied, 0 removed, 0 unchanged\n"
    notes.put("r00001", [5, 5])
    assert sh(again, target, User(1001)) == "1 copied, 0 removed, 1 unchanged\n"
    assert os.stat(target / "mine/database/notes/records").st_mode & 0o777 == 0o555


@pytest.fixture(scope="module")
def large(make_module_mount):
    """Records with no vectors, which cost no indexing."""
    mount = make_module_mount()
    for name, count in (("some", 10_000), ("many", 50_000)):
        record = {"document": "", "metadata": {"filler": "x" * 200}, "passages": []}
        mount.collection(f"t/d/{name}").load({"id": f"{n:040}", **record} for n in range(count))
    return mount


@pytest.mark.large
def test_the_run_after_ctrl_c_goes_on_from_there(large, target):
    copy = target.collection()
    with start(large / "t/d/many", copy) as process:
        wait_until(lambda: copy.stats()["records"], "the first batch")
        process.send_signal(signal.SIGINT)
        assert "interrupted" in finish(process, 128 + signal.SIGINT)[1]
    done = copy.stats()["records"]
    assert done < 50_000
    shown = vecfs_on_terminal("mirror", large / "t/d/many", copy)
    assert shown.endswith(f"{50_000 - done} copied, 0 removed, {done} unchanged\n")
    assert "records" in shown and "left" in shown
    assert (copy / ".live/dump").read_bytes() == (large / "t/d/many/.live/dump").read_bytes()


@pytest.mark.large
def test_memory_does_not_grow_with_the_collection(large, target):
    def peak(name):
        command = [VECFS, "mirror", large / "t/d" / name, target / "t/d" / name]
        return max(peak_bytes(command) for _ in ("copying", "comparing"))

    # Even a hash and a pointer for each record would be more than this.
    assert peak("many") < peak("some") + 40_000 * 16
