"""What vecfs mirror must not destroy."""

import os
import shutil

import pytest

from harness import Collection, vecfs

from .runs import NAME, mirror, points, refusal


@pytest.fixture
def copy(mount, collection, target):
    collection.load(points(3))
    mirror(mount, target)
    return Collection(target / NAME)


def test_other_data_is_replaced_only_when_asked(mount, collection, target):
    collection.load(points(3))
    other = target.collection(space="ip")
    other.load([*points(1, y=9), *points(1, start=7)])
    (other / "notes.txt").write_text("mine")
    before = other.export()
    assert "3 of its records or files would be lost" in refusal(mount, target)
    assert (other.export(), other.config()["space"]) == (before, "ip")
    assert mirror(mount, target, "--overwrite") == "3 copied, 1 removed, 0 unchanged"
    assert other.export() == points(3)


def test_a_partial_copy_from_elsewhere_is_taken_up(mount, collection, target):
    collection.load(points(3))
    target.collection().load(points(2))
    mirror(mount, target)
    assert Collection(target / NAME).export() == points(3)


def test_collections_from_elsewhere_are_left_alone(mount, make_mount, target, copy):
    second = make_mount()
    second.collection("tenant/database/second").load(points(1))
    target.collection("tenant/database/own").load(points(1))
    os.chmod(target / "tenant", 0o711)
    for source in (second, mount, second, mount):
        mirror(source, target, "--overwrite")
    assert sorted(os.listdir(copy.path.parent)) == ["collection", "own", "second"]
    assert os.stat(target / "tenant").st_mode & 0o777 == 0o711


def test_a_source_that_is_not_there_costs_nothing(mount, target, copy):
    assert "No such file" in refusal(mount / "tenant/database/typo", copy)
    mount.kill(keep_mount_point=True)
    assert "has died" in refusal(mount, target)
    vecfs("unmount", mount, status=None)
    assert "is it mounted?" in refusal(mount, target)
    assert "is it mounted?" in refusal(target, mount)
    assert os.listdir(mount) == [] and copy.export() == points(3)


def test_a_new_store_in_the_place_of_the_source_costs_nothing(mount, target, copy):
    mount.unmount()
    shutil.rmtree(mount.store)
    mount.start()
    assert "a new store" in refusal(mount, target)
    mount.collection("tenant/database/fresh").load(points(1))
    for _ in range(2):
        assert "a new store" in refusal(mount, target)
    mount.collection()
    assert "is not a copy" in refusal(mount, target)
    assert copy.export() == points(3)
    (mount / NAME).rmdir()
    assert mirror(mount, target, "--overwrite").endswith("1 collection removed")


def test_a_damaged_source_costs_nothing(mount, collection, target, copy):
    collection.put("r00001", {"document": "a rare otter", "embedding": [1, 0]})
    mount.collection("tenant/database/sound").load(points(1))
    mirror(mount, target)
    before = copy.export()
    (mount / "tenant/database/sound").rename(mount / "tenant/database/moved")
    mount.unmount()
    database = mount.store / "vecfs.sqlite3"
    database.write_bytes(database.read_bytes().replace(b"a rare otter", b"a rare OTTER"))
    mount.start()
    assert "r00001" in refusal(mount, target)
    assert copy.export() == before
    assert sorted(os.listdir(copy.path.parent)) == ["collection", "moved", "sound"]


def test_wrong_places_are_refused(mount, collection, target):
    assert "is a database" in refusal(collection, target / "tenant/database")
    assert "the same" in refusal(collection, collection / ".")
    assert "is not a mount" in refusal(collection / "records", target / NAME)
    assert "is not a mount" in refusal(mount / ".snapshots", target / "tenant")
    vecfs("mirror", mount, status=2)
    assert os.listdir(target) == []
    target.remount("ro")
    assert "Read-only" in refusal(mount, target)
