"""A copy made with ordinary tools is a whole backup, and copying it back is the restore.

The mounts that are restored into have no embedder, since a restore must need none.
"""

import ctypes
import json
import os
import shutil

import numpy as np
import pytest

from harness import Collection, require

from . import sample
from .programs import assert_same, content_only, exactly, manifest, paths_under, sh, to_the_second

pytestmark = pytest.mark.large

# Each copies the directory $from to be, or to merge with, $to. Beside it is what it claims to keep.
TOOLS = {
    "tar": ('mkdir -p "$to"; tar -C "$from" -c . | tar -C "$to" -xp', to_the_second),
    "tar-posix": ('mkdir -p "$to"; tar -C "$from" -cH posix . | tar -C "$to" -xp', exactly),
    "cp-a": ('cp -aT "$from" "$to"', exactly),
    "cp-r": ('cp -rT "$from" "$to"', content_only),
    "rsync": ('rsync -a "$from/" "$to"', exactly),
    "rsync-delete": ('rsync -a --delete "$from/" "$to"', exactly),
    "rsync-inplace": ('rsync -a --inplace "$from/" "$to"', exactly),
    "rsync-delta": ('rsync -a --inplace --no-whole-file --delete "$from/" "$to"', exactly),
    "rsync-xattrs": ('rsync -aHAXS "$from/" "$to"', exactly),
}
LEVELS = {"mount": ".", "tenant": "acme", "collection": sample.VECTORS, "texts": sample.TEXTS}

each_tool = pytest.mark.parametrize("tool", TOOLS)
each_level = pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)


def copy(tool, source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    assert sh(TOOLS[tool][0], **{"from": source, "to": target}) == ""


def float32(text):
    """By way of a double, 7.038531e-26 would be rounded twice and come out one bit off."""
    strtof = ctypes.CDLL(None).strtof
    strtof.restype = ctypes.c_float
    return strtof(text.encode(), None)


def assert_no_errors(mount):
    assert mount.errors() == []


def test_the_sample_has_several_owners(original):
    require(os.geteuid() == 0, "root, to back up the files of several users")
    assert {entry.owner for entry in manifest(original.path).values()} == set(sample.OWNERS)


@each_level
@each_tool
def test_to_disk_and_into_an_empty_mount(original, mount, tmp_path, tool, level):
    wanted, view = manifest(original / level), TOOLS[tool][1]
    copy(tool, original / level, tmp_path / "backup")
    assert_same(manifest(tmp_path / "backup"), wanted, view)
    copy(tool, tmp_path / "backup", mount / level)
    assert_same(manifest(mount / level), wanted, view)
    assert_no_errors(mount)
    mount.remount()
    assert_same(manifest(mount / level), wanted, view)
    restored = sample.answers(mount.path)
    assert restored and restored.items() <= sample.answers(original.path).items()
    mount.unmount()
    mount.check()


@pytest.mark.parametrize("level", [".", "acme", sample.VECTORS], ids=list(LEVELS)[:3])
@each_tool
def test_over_existing_data(filled, tmp_path, tool, level):
    wanted, view = manifest(filled / level), TOOLS[tool][1]
    answers = sample.answers(filled.path)[sample.VECTORS]
    copy(tool, filled / level, tmp_path / "backup")
    added = sample.damage(filled.path)
    filled.remount(options="")
    sample.answers(filled.path)
    copy(tool, tmp_path / "backup", filled / level)
    found = manifest(filled / level)
    if "--delete" not in TOOLS[tool][0]:
        for path in added:
            del found[os.path.relpath(path, level)]
            os.unlink(filled / path)
    assert_same(found, wanted, view)
    assert sample.answers(filled.path)[sample.VECTORS] == answers
    assert_no_errors(filled)
    filled.unmount()
    filled.check()


@each_tool
def test_from_one_mount_to_another_twice(original, mount, tool):
    for _ in range(2):
        copy(tool, original.path, mount.path)
        assert_same(manifest(mount.path), manifest(original.path), TOOLS[tool][1])
    assert_no_errors(mount)


def test_values_come_back_as_they_were_first_given(original, mount, seed):
    copy("tar", original.path, mount.path)
    vectors = Collection(mount / sample.VECTORS)
    lines = (vectors / "export").read_bytes().split(b"\n")[:-1]
    records = [json.loads(line, parse_int=float32, parse_float=float32) for line in lines]
    restored = {record["id"]: record["embedding"] for record in records}
    for id, vector in sample.odd_vectors(seed).items():
        assert np.float32(restored[id]).tobytes() == vector.tobytes(), id
    for metadata in (vectors.get("typed")["metadata"], vectors.config()["metadata"]):
        assert repr(sorted(metadata.items())) == repr(sorted(sample.METADATA.items()))
    documents = mount / sample.TEXTS / "documents"
    for name, text in sample.DOCUMENTS.items():
        assert (documents / name).read_bytes() == text.encode()
    assert os.getxattr(documents / "short.md", "user.year") == b"2024"


@pytest.mark.parametrize("level", [sample.VECTORS, sample.TEXTS], ids=["vectors", "texts"])
@pytest.mark.parametrize("reverse", [False, True], ids=["ascending", "descending"])
@pytest.mark.parametrize("place", ["first", "last"])
def test_the_order_of_arrival_makes_no_difference(original, mount, tmp_path, place, reverse, level):
    source = original / level
    records = [
        f"records/{name}" for name in sorted(os.listdir(source / "records"), reverse=reverse)
    ]
    others = sorted({*os.listdir(source)} - {"config.json", "records"})
    names = [*others, "records", *records]
    names = ["config.json", *names] if place == "first" else [*names, "config.json"]
    (tmp_path / "names").write_text("\0".join([".", *names]))
    target = mount.collection(level)
    sh(
        'tar -cH posix --no-recursion --null -T "$names" | tar -C "$to" -xp',
        source,
        names=tmp_path / "names",
        to=target,
    )
    assert_same(manifest(target.path), manifest(source))
    assert sample.answers(mount.path)[level] == sample.answers(original.path)[level]


@pytest.mark.parametrize("level", ["acme", "acme/prod", sample.VECTORS, sample.TEXTS])
def test_cp_and_mv_within_a_mount(filled, level):
    wanted = manifest(filled / level)
    sh('cp -a "$top" "$top.copy"; mv "$top.copy" "$top.moved"', top=filled / level)
    assert_same(manifest(filled / f"{level}.moved"), wanted)
    assert_same(manifest(filled / level), wanted)
    assert not (filled / f"{level}.copy").exists()


def test_mv_of_a_collection_to_another_tenant(filled):
    wanted = manifest(filled / sample.TEXTS)
    sh(f"mv {sample.TEXTS} zeta/db/", filled)
    assert_same(manifest(filled / "zeta/db/texts"), wanted)
    assert Collection(filled / "zeta/db/texts").ids(text="cats purr", k=1) == ["short.md"]
    assert not (filled / sample.TEXTS).exists()


@pytest.mark.parametrize("level", ["acme", sample.VECTORS, sample.TEXTS])
def test_mv_between_mounts_and_by_way_of_a_disk(filled, mount, tmp_path, level):
    here, there = filled / level, mount / level
    wanted = manifest(here)
    there.parent.mkdir(parents=True, exist_ok=True)
    for source, target in [(here, there), (there, tmp_path / "out"), (tmp_path / "out", here)]:
        sh('mv "$source" "$target"', source=source, target=target)
        assert_same(manifest(target), wanted)
        assert not source.exists()


@pytest.mark.parametrize("remove", ["rm -r", "busybox rm -r", "find-delete"])
@pytest.mark.parametrize("level", ["acme", "acme/prod", sample.VECTORS, sample.TEXTS])
def test_removing_a_level(filled, level, remove):
    others = {
        path: entry
        for path, entry in manifest(filled.path).items()
        if not f"{path}/".startswith(f"{level}/")
    }
    sh(f"find {level} -delete" if remove == "find-delete" else f"{remove} {level}", filled)
    assert_same(manifest(filled.path), others, content_only)


def test_removing_everything(filled):
    sh("rm -r -- *", filled)
    assert os.listdir(filled) == []
    assert (filled.stats()["collections"], filled.stats()["records"]) == (0, 0)
    filled.unmount()
    filled.check()


@pytest.mark.parametrize("what", ["records", "documents/*", "*"])
def test_removing_what_a_collection_holds_keeps_its_settings(filled, what):
    texts = Collection(filled / sample.TEXTS)
    entries, settings = sorted(os.listdir(texts)), texts.config()
    sh(f"rm -r {what}", texts)
    assert (sorted(os.listdir(texts)), texts.config(), texts.names()) == (entries, settings, [])


def test_inode_numbers_are_distinct_and_outlast_a_remount(filled):
    """tar and cp take files of one number for hard links, and incremental backups compare them."""

    def numbers():
        return {path: path.lstat().st_ino for path in paths_under(filled.path)}

    before = numbers()
    assert len(set(before.values())) == len(before)
    filled.remount()
    assert numbers() == before


def test_python_copies_a_tree_out(original, tmp_path):
    shutil.copytree(original.path, tmp_path / "backup", symlinks=True)
    assert_same(manifest(tmp_path / "backup"), manifest(original.path), content_only)


def test_the_database_file_alone_is_the_store_after_an_unmount(filled, make_mount, tmp_path):
    wanted, answers = manifest(filled.path), sample.answers(filled.path)
    filled.unmount()
    sh('mkdir copy; cp "$store/vecfs.sqlite3" copy/', tmp_path, store=filled.store)
    restored = make_mount(store=tmp_path / "copy")
    assert_same(manifest(restored.path), wanted)
    assert sample.answers(restored.path) == answers


@pytest.mark.parametrize("option", ["", "--update", "--size-only", "--ignore-existing"])
def test_rsync_never_takes_new_default_settings_for_current_ones(make_mount, option):
    """These settings are as long as the defaults, and were written in the same second."""
    source, target = make_mount(), make_mount()
    wanted = source.collection(space="ip", dimension=1536).config()
    sh(f'rsync -a {option} "$from/" "$to"', **{"from": source, "to": target})
    assert target.collection().config() == wanted


@pytest.mark.parametrize(
    "script",
    [
        'busybox cp -af "$from"/* .',
        'busybox tar -C "$from" -c . | busybox tar -x',
        'tar -C "$from" --xattrs -c . | tar --xattrs -x',
        'tar -C "$from" -c . | tar --overwrite -x',
    ],
    ids=["busybox-cp", "busybox-tar", "tar-xattrs", "tar-overwrite"],
)
def test_other_ways_to_restore(original, mount, script):
    for _ in range(2):
        sh(script, mount, **{"from": original})
        assert_same(manifest(mount.path), manifest(original.path), content_only)
