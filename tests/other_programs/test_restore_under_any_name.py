"""A program that fills a collection that it has just made is known by its calls, not its name."""

import errno
import os
import shutil
import subprocess

import pytest

from harness import fails_with


@pytest.fixture
def backup(mount, tmp_path):
    original = mount.collection("t/d/original", space="ip")
    original.load({"id": str(n), "embedding": [n]} for n in range(5))
    subprocess.run(["cp", "-a", original, tmp_path / "c"], check=True)
    return tmp_path / "c"


def assert_restored(mount):
    original, copy = mount.collection("t/d/original"), mount.collection("t/d/c")
    assert (copy.export(), copy.config()) == (original.export(), original.config())


@pytest.mark.parametrize("command", ["cp -a", "cp -r", "cp -an", "mv"])
def test_a_renamed_copy_of_the_program(mount, backup, tmp_path, command):
    program, *options = command.split()
    renamed = shutil.copy(shutil.which(program), tmp_path / f"g{program}")
    subprocess.run([renamed, *options, backup, mount / "t/d"], check=True)
    assert_restored(mount)


def test_python_copytree(mount, backup):
    shutil.copytree(backup, mount / "t/d/c", symlinks=True)
    assert_restored(mount)


def test_the_maker_can_use_the_entries_and_then_cannot_make_them(mount):
    collection = mount.collection()
    os.close(os.open(collection / "records/.a", os.O_WRONLY | os.O_CREAT | os.O_EXCL))
    os.unlink(collection / "records/.a")
    assert collection.config()["space"] == "l2"
    with fails_with(errno.EEXIST):
        os.mkdir(collection / "records")
    with fails_with(errno.EEXIST):
        os.open(collection / "config.json", os.O_WRONLY | os.O_CREAT | os.O_EXCL)


def test_only_the_maker_may_make_them(mount):
    collection = mount.collection()
    assert subprocess.run(["mkdir", collection / "records"], capture_output=True).returncode == 1
