"""A name that exists throughout a listing is listed once, whatever else changes."""

import contextlib
import ctypes
import errno
import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import fails_with

libc = ctypes.CDLL(None, use_errno=True)
libc.opendir.restype = libc.readdir64.restype = ctypes.c_void_p
libc.telldir.restype = ctypes.c_long
NAME_OFFSET = 19  # of d_name in struct dirent64

# Long names, so that a few hundred take several reads of a directory.
PADDING = "x" * 200
COUNT = 400


class OpenDirectory(contextlib.AbstractContextManager):
    def __init__(self, path):
        self.stream = ctypes.c_void_p(libc.opendir(bytes(path)))
        assert self.stream

    def __exit__(self, *_):
        libc.closedir(self.stream)

    def read(self):
        ctypes.set_errno(0)
        entry = libc.readdir64(self.stream)
        if not entry and ctypes.get_errno():
            raise OSError(ctypes.get_errno(), "readdir")
        return ctypes.string_at(entry + NAME_OFFSET).decode() if entry else None

    def rest(self):
        return list(iter(self.read, None))

    def tell(self):
        return libc.telldir(self.stream)

    def seek(self, position):
        libc.seekdir(self.stream, ctypes.c_long(position))

    def rewind(self):
        libc.rewinddir(self.stream)


@dataclass
class Directory:
    path: Path
    names: list
    holds_directories: bool

    def make(self, name):
        if self.holds_directories:
            (self.path / name).mkdir()
        else:
            (self.path / name).write_text('{"document":""}')

    def remove(self, name):
        (os.rmdir if self.holds_directories else os.unlink)(self.path / name)

    def scan(self):
        """Yields the test's own names, and stops a listing that would not end."""
        with os.scandir(self.path) as entries:
            for entry in itertools.islice(entries, 3 * COUNT):
                if entry.name.endswith(PADDING):
                    yield entry.name


PLACES = {
    "records": "t/d/c/records",
    "documents": "t/d/c/documents",
    "folder": "t/d/c/documents/folder",
    "scratch": "t/d/c",
    "collections": "t/other",
    "databases": "other",
    "tenants": ".",
}


@pytest.fixture
def mount(make_mount, endpoint, tmp_path):
    return make_mount(endpoint.mount_options(tmp_path))


@pytest.fixture(params=PLACES)
def directory(request, mount):
    collection = mount.collection("t/d/c")
    path = mount / PLACES[request.param]
    path.mkdir(parents=True, exist_ok=True)
    names = [f"r{number:04}{PADDING}" for number in range(COUNT)]
    result = Directory(path, names, request.param in ("collections", "databases", "tenants"))
    if request.param in ("records", "documents", "folder"):
        prefix = "folder/" if request.param == "folder" else ""
        collection.load({"id": prefix + name, "document": ""} for name in names)
    else:
        for name in names:
            result.make(name)
    return result


@pytest.mark.large
def test_replacing_each_name_by_a_rename(directory):
    seen = []
    for name in directory.scan():
        seen.append(name)
        directory.make("temporary")
        os.rename(directory.path / "temporary", directory.path / name)
    assert sorted(seen) == directory.names


def test_renaming_a_listed_name_over_one_that_is_to_come(directory):
    scan = directory.scan()
    seen = [next(scan)]
    os.rename(directory.path / directory.names[0], directory.path / directory.names[-1])
    assert sorted([*seen, *scan]) == directory.names


def test_seeking_back_after_removals_and_rewinding(directory):
    with OpenDirectory(directory.path) as stream:
        early = [stream.read() for _ in range(COUNT // 2)]
        position = stream.tell()
        late = stream.rest()
        removed = [name for name in early if name.endswith(PADDING)][-5:]
        for name in removed:
            directory.remove(name)
        directory.make("added")
        stream.rewind()
        assert sorted(stream.rest()) == sorted({*early, *late, "added"} - {*removed})
        stream.seek(position)
        assert [name for name in stream.rest() if name != "added"] == late


@pytest.mark.parametrize("prefix", ["m", "zz"])
def test_giving_each_record_a_later_name_comes_to_an_end(collection, prefix):
    names = [f"{letter}{number:03}{PADDING}" for letter in "az" for number in range(COUNT // 2)]
    collection.load({"id": name, "document": ""} for name in names)
    records = Directory(collection / "records", names, False)
    for name in records.scan():
        os.rename(records.path / name, records.path / (prefix + name))
    assert collection.names() == [prefix + name for name in names]


def test_a_record_that_is_removed_and_made_again_is_listed(collection):
    names = [f"r{number:04}{PADDING}" for number in range(COUNT)]
    collection.load({"id": name, "document": ""} for name in names)
    records = Directory(collection / "records", names, False)
    scan = records.scan()
    seen = [next(scan)]
    records.remove(names[-2])
    records.make(names[-2])
    assert sorted([*seen, *scan]) == names


def test_a_folder_may_be_renamed_while_it_is_listed(collection):
    names = [f"r{number:04}{PADDING}" for number in range(COUNT)]
    collection.load({"id": f"old/{name}", "document": ""} for name in names)
    scan = Directory(collection / "documents/old", names, False).scan()
    seen = [next(scan)]
    os.rename(collection / "documents/old", collection / "documents/new")
    assert sorted([*seen, *scan]) == names


def test_seeking_to_a_name_that_is_no_longer_remembered(collection):
    collection.load({"id": f"{number:04}" + "x" * 8000, "document": ""} for number in range(COUNT))
    with OpenDirectory(collection / "records") as stream:
        early = [stream.read() for _ in range(10)]
        position = stream.tell()
        late = stream.rest()
        collection.delete(early[-2])
        stream.seek(position)
        assert stream.rest() == late and len(late) == COUNT - 8

        collection.delete(early[-1])
        stream.seek(position)
        with fails_with(errno.EINVAL):
            stream.read()
