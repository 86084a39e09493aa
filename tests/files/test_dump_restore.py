"""export and import with the attributes of each record's file."""

import errno
import json
import os

import pytest

from harness import fails_with, require
from harness.collection import decode_lines, write_file
from other_programs.programs import User, refused, sh

ATTRIBUTES = {"mode": 0o4640, "uid": 1001, "gid": 1002, "mtime": [-5, 123_456_789]}
LINE = {"attributes": ATTRIBUTES, "record": {"id": "a", "embedding": [1, 2]}}


def test_a_dump_has_each_files_attributes_and_reads_from_any_offset(collection):
    collection.load({"id": f"r{n}", "embedding": [n, 0]} for n in range(30))
    os.utime(collection / "records/r1", ns=(0, 7))
    whole = (collection / ".live/dump").read_bytes()
    lines = decode_lines(whole)
    assert [line["record"] for line in lines] == collection.export()
    wanted = {"mode": 0o644, "uid": os.getuid(), "gid": os.getgid(), "mtime": [0, 7]}
    assert lines[1]["attributes"] == wanted
    with open(collection / ".live/dump", "rb", buffering=0) as file:
        for offset in (2000, 1000, whole.index(b"\n") + 1, len(whole) - 3):
            assert os.pread(file.fileno(), 200, offset) == whole[offset : offset + 200]


def test_only_root_restores_owners_and_nobody_replaces_a_sticky_record(make_mount):
    require(os.geteuid() == 0, "root, to act as other users")
    collection = make_mount("allow_other").collection()
    collection.put("a", [1, 2])
    write_file(collection / ".live/restore", LINE)
    assert json.loads((collection / ".live/dump").read_bytes()) == LINE

    script = f"echo '{json.dumps(LINE)}' > .live/restore"
    sh("chmod 777 . records", collection)
    sh(script, collection, User(1003))
    found = os.stat(collection / "records/a")
    assert (found.st_uid, found.st_mode & 0o7777) == (1003, 0o640)
    sh("chmod 1777 records; chmod 666 records/a", collection)
    refused(script, errno.EPERM, collection, User(1004))


@pytest.mark.parametrize(
    "line",
    [
        LINE["record"],
        {"attributes": ATTRIBUTES},
        LINE | {"attributes": {"mode": 0o644}},
        LINE | {"attributes": ATTRIBUTES | {"mtime": [0, 10**9]}},
        LINE | {"attributes": ATTRIBUTES | {"mode": 0o100644}},
    ],
)
def test_a_bad_line_is_refused(collection, line):
    with fails_with(errno.EINVAL):
        write_file(collection / ".live/restore", line)
    assert collection.names() == [] and "line 1" in collection.errors()[-1]
