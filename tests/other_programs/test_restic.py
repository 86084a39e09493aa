"""A real backup program, which sizes each file first and then fills it from several threads."""

import errno
import itertools
import json
import os
import random
import subprocess
import sys

import pytest

from harness import Collection, fails_with, wait_until

from . import sample
from .programs import assert_same, manifest, sh


@pytest.fixture
def restic(tmp_path):
    def run(arguments, cwd="/"):
        variables = {"RESTIC_REPOSITORY": tmp_path / "repository", "RESTIC_PASSWORD": "test"}
        return sh(f"restic --no-cache {arguments}", cwd, **variables)

    run("init")
    return run


def below(top):
    """restic does not keep the directory that it is run in."""
    return {path: entry for path, entry in manifest(top).items() if path != "."}


@pytest.mark.large
def test_round_trip(filled, mount, restic, tmp_path):
    wanted, answers = below(filled.path), sample.answers(filled.path)
    restic("backup .", filled)
    for target in (tmp_path / "disk", mount.path):
        restic(f"restore latest --verify --target {target}")
        assert_same(below(target), wanted)
    assert sample.answers(mount.path) == answers

    added = sample.damage(filled.path)
    for path in added:
        (filled / path).unlink()
    for name in ("acme/prod/unused", "zeta/db/vectors"):
        restic(f"restore latest --target {filled} --include /{name}")
    # On any file system, restic 0.14 refuses to restore a link that is already there.
    restic(f"restore latest --verify --target {filled} --include config.json --include records")
    assert_same(below(filled.path), wanted)
    assert sample.answers(filled.path) == answers


def test_a_later_backup_reads_only_what_changed(filled, restic):
    def backup():
        summary = json.loads(restic("backup --json .", filled).splitlines()[-1])
        return summary["files_new"], summary["files_changed"]

    backup()
    filled.remount()
    Collection(filled / "zeta/db/vectors").put("plain", [2, 0.1])
    assert backup() == (0, 1)


@pytest.mark.large
def test_records_that_span_many_packs(make_mount, restic, seed):
    source, target = make_mount(), make_mount()
    chance = random.Random(seed)
    for name in "abc":
        text = chance.randbytes(7_000_000).hex()
        source.collection().put(name, {"embedding": [1], "document": text})
    restic("backup --pack-size 4 --compression off .", source)
    restic(f"restore latest --verify --target {target}")
    assert_same(below(target.path), below(source.path))
    assert target.errors() == []


RECORD = b'{"id":"a","document":"new","embedding":[2]}\n'
# Does what restic does, in an order that the test chooses. The first argument has the flags of the
# first open, and each other is START:END, or "time".
PIECEWISE = f"""
import os, sys
with open("/proc/self/comm", "w") as name:
    name.write("restic")
record = {RECORD!r}
for number, step in enumerate(sys.argv[2:]):
    if step == "time":
        os.utime("records/a", (5, 5))
        continue
    start, end = map(int, step.split(":"))
    file = os.open("records/a", os.O_WRONLY | (0 if number else int(sys.argv[1])))
    if not number:
        os.posix_fallocate(file, 0, len(record))
        os.ftruncate(file, len(record))
    os.pwrite(file, record[start:end], start)
    os.close(file)
"""


def write_pieces(collection, steps, in_place=False):
    flags = os.O_CREAT | (0 if in_place else os.O_TRUNC)
    command = [sys.executable, "-c", PIECEWISE, str(flags), *steps]
    subprocess.run(command, cwd=collection, check=True)


@pytest.mark.parametrize("exists", [False, True], ids=["new", "existing"])
def test_pieces_in_any_order_make_one_change(collection, exists):
    for pieces in itertools.permutations(["0:9", "9:30", "30:43", "43:44"]):
        if exists:
            collection.put("a", [1])
        before = collection.stats()["wal_last"]
        write_pieces(collection, [*pieces, "time"])
        assert (collection / "records/a").read_bytes() == RECORD
        assert collection.stats()["wal_last"] == before + 1
        collection.delete("a")
    assert collection.errors() == []


@pytest.mark.parametrize("exists", [False, True], ids=["new", "existing"])
def test_a_restore_that_stops_between_pieces_changes_nothing(collection, exists):
    if exists:
        collection.put("a", [1])
    before = manifest(collection / "records")
    write_pieces(collection, ["30:44", "0:9"])
    # The kernel releases a file some time after its close.
    wait_until(lambda: collection.names() == ["a"] * exists, "the unfinished file to go")
    assert_same(manifest(collection / "records"), before)
    assert "before the last piece" in collection.errors()[-1]


@pytest.mark.parametrize("old", ["", "old", "an older one"])
@pytest.mark.parametrize("steps", ["30:44 0:9 9:30", "9:30 30:44 time", "30:44 9:30 time"])
def test_patches_make_one_change(collection, old, steps):
    collection.put("a", {"embedding": [1], "document": old})
    before = collection.stats()["wal_last"]
    write_pieces(collection, steps.split(), in_place=True)
    assert ((collection / "records/a").stat().st_mtime == 5) == ("time" in steps)
    assert (collection / "records/a").read_bytes() == RECORD
    assert collection.stats()["wal_last"] == before + 1
    assert collection.errors() == []


def test_half_a_patch_changes_nothing_though_it_is_valid(collection):
    collection.put("a", {"embedding": [1], "document": "old"})
    before = manifest(collection / "records")
    write_pieces(collection, ["9:30"], in_place=True)
    assert_same(manifest(collection / "records"), before)
    assert "before the last piece" in collection.errors()[-1]


def test_any_other_program_must_finish_before_it_closes(collection):
    def write(*pieces):
        with open(collection / "records/a", "wb", buffering=0) as file:
            file.truncate(len(RECORD))
            for start, end in pieces:
                os.pwrite(file.fileno(), RECORD[start:end], start)

    with fails_with(errno.EINVAL):
        write((30, 44), (0, 9))
    assert collection.names() == []
    write((30, 44), (0, 9), (9, 30))
    assert (collection / "records/a").read_bytes() == RECORD
