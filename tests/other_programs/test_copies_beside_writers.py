"""Whatever call a program copies or maps a file with, it gets one whole version or an error."""

import contextlib
import errno
import functools
import io
import itertools
import json
import mmap
import os
import shutil
import subprocess
import tarfile

import pytest

from harness import fails_with, require
from harness.background import repeating

FILES = ["records/a", "documents/a", "scratch", "records/.scratch", "config.json"]


@pytest.fixture
def mount(make_mount, endpoint, tmp_path):
    return make_mount(endpoint.mount_options(tmp_path))


def write(collection, name, letter, length):
    text = letter * length
    if name == "records/a":
        text = json.dumps({"document": text, "embedding": [1]})
    elif name == "config.json":
        text = json.dumps({"metadata": {"note": text}})
    (collection / name).write_text(text)


def version(collection, name, letter, length):
    write(collection, name, letter, length)
    return (collection / name).read_bytes()


def by_sendfile(source, target):
    while os.sendfile(target, source, None, 1 << 20):
        pass


def by_splice(source, target):
    reading, writing = os.pipe()
    while count := os.splice(source, writing, 4096):
        os.write(target, os.read(reading, count))
    os.close(reading)
    os.close(writing)


def by_copy_file_range(source, target):
    while os.copy_file_range(source, target, 1 << 20):
        pass


def by_fstat_and_read(source, target):
    os.write(target, os.read(source, os.fstat(source).st_size))


def by_mmap(source, target):
    with mmap.mmap(source, 0, flags=mmap.MAP_PRIVATE) as mapping:
        os.write(target, mapping[:])


def copy_of(collection, source, method):
    with open(collection / "copy", "wb", buffering=0) as target:
        method(source.fileno(), target.fileno())
    return (collection / "copy").read_bytes()


@pytest.mark.parametrize("name", FILES)
def test_a_descriptor_copies_the_version_that_it_opened(collection, name):
    methods = [by_sendfile, by_splice, by_copy_file_range, by_fstat_and_read, by_mmap]
    for method, mode, length in itertools.product(methods, ["rb", "r+b"], [None, 10, 9000]):
        old = version(collection, name, "o", 5000)
        with open(collection / name, mode, buffering=0) as source, contextlib.ExitStack() as stack:
            if length:
                new = version(collection, name, "n", length)
                assert (collection / name).stat().st_size == len(new) != len(old)
            else:
                stack.enter_context(open(collection / name, "wb"))
            assert copy_of(collection, source, method) == old, (method, mode, length)
            if not length:
                write(collection, name, "n", 1)


@pytest.mark.parametrize("name", FILES)
def test_a_copy_begun_after_another_process_truncates_is_whole(collection, name):
    old = version(collection, name, "o", 5000)
    with open(collection / name, "wb"), open(collection / name, "rb", buffering=0) as source:
        assert copy_of(collection, source, by_sendfile) == old


@pytest.mark.parametrize("name", ["records/a", "documents/a"])
def test_the_name_shows_a_change_by_another_route_at_once(collection, name):
    # A document gives the collection an embedder, and then it takes no other vectors.
    vector = {} if name.startswith("documents") else {"embedding": [1]}
    for length in range(1, 30):
        old = (collection / name).read_bytes() if length > 1 else version(collection, name, "o", 99)
        with open(collection / name, "rb", buffering=0) as source:
            collection.load([{"id": "a", "document": "n" * length, **vector}])
            size = (collection / name).stat().st_size
            assert os.fstat(source.fileno()).st_size == len(old) != size
            assert len((collection / name).read_bytes()) == size


@pytest.mark.parametrize("name", FILES)
def test_copies_beside_a_writer_are_whole(collection, tmp_path, size, name):
    shapes = [("a", 10), ("b", 9000), ("c", 3000)]
    whole = {version(collection, name, *shape) for shape in shapes}
    following = itertools.cycle(shapes)
    # A child of this process would close the writer's descriptor, and any close commits a scratch
    # file, even one that was just emptied. So cp is started by a shell that is there before.
    copier = subprocess.Popen(
        ["sh", "-c", 'while read -r _; do cp "$0" copy; echo $?; done', name],
        cwd=collection,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    with copier, repeating(lambda: write(collection, name, *next(following))):
        for _ in range(size(100, 5000)):
            shutil.copyfile(collection / name, tmp_path / "copy")
            assert (tmp_path / "copy").read_bytes() in whole
        for _ in range(size(15, 500)):
            copier.stdin.write(b"\n")
            assert copier.stdout.readline() == b"0\n"
            assert (collection / "copy").read_bytes() in whole


def test_sendfile_without_fstat_beside_every_kind_of_change(collection, tmp_path, size):
    records = [{"id": "a", "document": "x" * n, "embedding": [1]} for n in (10, 9000, 3000)]
    following = itertools.cycle(records)

    def rename_over():
        collection.put(".new", next(following))
        os.rename(collection / "records/.new", collection / "records/a")

    def overwrite():
        collection.put("a", next(following))

    overwrite()
    copies = 0
    with repeating(overwrite, rename_over, lambda: collection.load([next(following)])):
        while copies < size(200, 50_000):
            source = os.open(collection / "records/a", os.O_RDONLY)
            try:
                with open(tmp_path / "copy", "wb") as target:
                    by_sendfile(source, target.fileno())
            except OSError as error:
                assert error.errno in (errno.EINVAL, errno.EIO)
                continue
            finally:
                os.close(source)
            assert json.loads((tmp_path / "copy").read_bytes()) in records
            copies += 1


@pytest.mark.parametrize("name", FILES)
def test_each_private_mapping_keeps_its_own_version(collection, name):
    def mapped():
        with open(collection / name, "rb") as file:
            return mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE)

    old = version(collection, name, "o", 9000)
    with mapped() as older:
        assert older[:] == old
        new = version(collection, name, "n", 9000)
        with mapped() as newer:
            assert (older[:], newer[:], older[:]) == (old, new, old)


def test_a_file_in_use_can_be_reopened_and_renamed_to_itself(collection):
    version(collection, "scratch", "o", 10)
    with open(collection / "scratch", "rb") as held:
        new = version(collection, "scratch", "n", 20)
        os.rename(collection / "scratch", collection / "scratch")
        with open(f"/proc/self/fd/{held.fileno()}", "rb") as again:
            assert again.read() == new
        os.chmod(collection / "scratch", 0o600)
        assert os.fstat(held.fileno()).st_mode & 0o777 == 0o600
        assert os.path.samestat(os.fstat(held.fileno()), os.stat(collection / "scratch"))


@pytest.mark.parametrize("route", ["write", "import", "rename"])
@pytest.mark.parametrize(("before", "after"), [(50, 90), (90, 50), (1300, 1400), (1400, 1300)])
def test_copying_the_size_of_an_earlier_stat_fails(collection, route, before, after):
    """As cpio does it."""
    version(collection, "records/a", "o", before)
    left = (collection / "records/a").stat().st_size
    record = {"id": "a", "document": "n" * after, "embedding": [1]}
    if route == "import":
        collection.load([record])
    else:
        collection.put("a" if route == "write" else ".new", record)
    if route == "rename":
        os.rename(collection / "records/.new", collection / "records/a")
    descriptor = os.open(collection / "records/a", os.O_RDONLY)
    with fails_with(errno.ESTALE):
        while left and (piece := os.read(descriptor, min(left, 512))):
            left -= len(piece)
    os.close(descriptor)
    assert collection.get("a") == record


def test_ordinary_readers_are_not_taken_for_such_a_copier(collection):
    for length in range(60, 30, -1):
        write(collection, "records/a", "o", length)
        whole = (collection / "records/a").read_bytes()
        for block in (1, 16, 4096):
            descriptor = os.open(collection / "records/a", os.O_RDONLY)
            assert b"".join(iter(functools.partial(os.read, descriptor, block), b"")) == whole
            os.close(descriptor)


@pytest.mark.parametrize("program", ["tar", "bsdtar", "cpio"])
def test_archivers_under_any_name_store_whole_records_or_complain(
    collection, tmp_path, size, program
):
    require(shutil.which(program) and shutil.which("bsdtar"), f"{program} and bsdtar")
    renamed = shutil.copy(shutil.which(program), tmp_path / "archiver")
    arguments = ["-o", "-H", "ustar"] if program == "cpio" else ["-cf", "-", "records/a"]
    lengths = itertools.cycle([20, 300, 100, 200])
    write(collection, "records/a", "x", 20)
    with repeating(lambda: write(collection, "records/a", "x", next(lengths))):
        for _ in range(size(60, 3000)):
            result = subprocess.run(
                [renamed, *arguments], input=b"records/a\n", cwd=collection, capture_output=True
            )
            # cpio reports a failed read, but its status stays 0.
            if program != "tar" and (result.returncode or b"Read error" in result.stderr):
                continue
            with tarfile.open(fileobj=io.BytesIO(result.stdout)) as archive:
                assert json.loads(archive.extractfile("records/a").read())["id"] == "a"
