"""ctl is a stream of commands, however it is divided among writes."""

import errno
import json
import os
import subprocess

import pytest

from harness import Collection, fails_with

DELETE_ONE = 'delete {"where":{"n":1}}'


@pytest.fixture
def collection(mount):
    made = mount.collection()
    made.load(
        {"id": str(number), "embedding": [1], "metadata": {"n": number}} for number in range(1, 4)
    )
    return made


def write_in_pieces(collection, data, size):
    with open(collection / "ctl", "wb", buffering=0) as file:
        for start in range(0, len(data), size):
            file.write(data[start : start + size])


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize(
    "writer", ['echo "$1" >', 'printf %s "$1" >', 'echo "$1" | dd status=none bs=1 of=']
)
def test_a_long_command_runs(collection, shell, writer, indent):
    command = "delete " + json.dumps({"where": {"n": {"$in": [*range(3, 2000)]}}}, indent=indent)
    script = [shell, "-c", writer + "ctl", shell, command]
    subprocess.run(script, cwd=collection, check=True, timeout=100)
    assert collection.names() == ["1", "2"] and collection.errors() == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("write_size", [1, 7, 1000])
def test_several_commands_run_in_order(collection, write_size, encoding):
    script = DELETE_ONE + '\r\n\ndelete {"where":\n{"n":2}}\nsync\npurge'
    write_in_pieces(collection, script.encode(encoding), write_size)
    assert collection.names() == ["3"] and collection.wal() == []


@pytest.mark.parametrize(
    "text", ["purged\n", "purge later\n", "purg", DELETE_ONE[:-1], DELETE_ONE + ',"more":1}\n']
)
def test_the_start_of_a_line_does_not_run_by_itself(collection, text):
    with fails_with(errno.EINVAL):
        write_in_pieces(collection, text.encode(), 1)
    assert len(collection.names()) == len(collection.wal()) == 3


def test_the_rest_of_a_refused_line_does_not_run(collection):
    with open(collection / "ctl", "wb", buffering=0) as file:
        file.write(b"re")
        for piece in (b"-", b"purge\n"):
            with fails_with(errno.EINVAL):
                file.write(piece)
        file.write(DELETE_ONE.encode() + b"\n")
    assert len(collection.wal()) == 4


def test_a_whole_command_in_one_write_needs_no_line_break(collection):
    with open(collection / "ctl", "wb", buffering=0) as file:
        with fails_with(errno.EINVAL):
            file.write(b"explode")
        file.write(DELETE_ONE.encode())
        assert collection.names() == ["2", "3"]
        file.write(b"purge")
        assert collection.wal() == []


def test_purge_empties_errors(mount, collection):
    other = mount.collection("other/database/collection")
    for target, name in [(collection, "secret"), (other, "kept"), (collection, "secret")]:
        with fails_with(errno.EINVAL):
            target.put(name, "not JSON")
    os.rename(collection.path, collection.path.with_name("renamed"))
    Collection(mount / "tenant/database/renamed").ctl("purge")
    assert (mount / "tenant/database/renamed/errors").read_text() == ""
    assert mount.errors() == other.errors() and "kept" in other.errors()[0]
    mount.ctl("purge")
    assert mount.errors() == other.errors() == []
