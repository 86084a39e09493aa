"""A program that reads many records in a row gets each whole and current."""

import io
import itertools
import json
import subprocess
import tarfile

import pytest

from harness.background import repeating

from .programs import manifest, sh

pytestmark = pytest.mark.large

COUNT = 300


def record(number, version):
    """The size changes with the version, and spans pages for some."""
    return {
        "id": f"r{number:03}",
        "document": f"v{version};" * (1 + version % 5 * 700),
        "embedding": [1],
    }


@pytest.fixture
def collection(collection):
    collection.load(record(number, 1) for number in range(COUNT))
    return collection


@pytest.mark.parametrize(
    "copy", ['tar -cH posix . | tar -C "$to" -xp', 'cp -a . "$to"', 'rsync -ac . "$to"']
)
def test_a_copy_after_each_change_is_current(mount, collection, make_mount, copy):
    target = make_mount()
    for version in (2, 7, 3):
        sh(copy, mount, to=target)
        assert target.collection().export() == collection.export()
        collection.load(record(number, version) for number in range(COUNT))


@pytest.mark.parametrize(
    "script",
    [
        "sed -i s/v1/v22/g *",
        "vim -N -u NONE -i NONE -es -c 'set backupskip=' -c 'argdo %s/v1/v22/g | w' -c q *",
        """/usr/bin/python3 -Sc 'import os
for name in os.listdir():
    with open(name) as old, open(name, "w") as new:
        new.write(old.read().replace("v1", "v22"))'""",
    ],
    ids=["sed", "vim", "python"],
)
def test_one_program_edits_them_all(collection, script):
    sh(script, collection / "records")
    assert {found["document"] for found in collection.export()} == {"v22;" * 701}
    assert len(collection.names()) == COUNT


@pytest.mark.parametrize(
    "change",
    [
        "echo [2] > records/r299",
        "echo [2] > new; mv new records/r299",
        """echo '{"id":"r299","embedding":[2]}' > import""",
        "rm records/r299; echo [2] > records/r299",
        "mv records/r299 records/moved; echo [2] > records/r299",
        "chmod 600 records/r299; touch records/r299; echo [2] > records/r299",
    ],
)
def test_a_record_changes_while_such_a_program_has_it_open(collection, change):
    before = manifest(collection / "records")
    for name in collection.names()[:-1]:
        collection.get(name)
    with open(collection / "records/r299", "rb", buffering=0) as file:
        start = file.read(10)
        sh(change, collection)
        assert collection.get("r299") == {"id": "r299", "embedding": [2]}
        assert start + file.read() == before["r299"].content


@pytest.mark.parametrize(("count", "runs"), [(COUNT, 5), (1, 150)], ids=["all", "one-busy-record"])
def test_tar_beside_a_writer_gets_whole_records(collection, size, count, runs):
    """tar copies as many bytes as fstat says, so that must be the size of the version it opened."""
    turns = itertools.count()
    command = ["tar", "-c", *(f"records/{name}" for name in collection.names()[:count])]

    def write():
        turn = next(turns)
        collection.put(f"r{turn * 7 % count:03}", record(0, turn))

    with repeating(write):
        for _ in range(size(runs, 20 * runs)):
            tar = subprocess.run(command, cwd=collection, capture_output=True)
            assert tar.returncode in (0, 1), tar.stderr  # 1 is "file changed as we read it"
            with tarfile.open(fileobj=io.BytesIO(tar.stdout)) as archive:
                files = [archive.extractfile(member).read() for member in archive]
            assert len(files) == count
            for text in (json.loads(file)["document"] for file in files):
                assert text == record(0, int(text[1 : text.index(";")]))["document"]
