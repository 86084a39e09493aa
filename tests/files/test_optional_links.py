"""A link into .live/ that a collection may lack. The daemon here is shared_store.c."""

import errno
import os
import shutil
import subprocess

import pytest

from harness import VECFS, fails_with, require

PROGRAM = VECFS.parents[1] / "tests/files/shared_store"
TARGET = ".live/extra"
COPIES = {
    "cp": 'cp -a "$1" "$2"',
    "tar": 'mkdir "$2"; tar -cC "$1" . | tar -xC "$2"',
    "rsync": 'rsync -a "$1/" "$2"',
}


@pytest.fixture
def start(make_mount):
    require(PROGRAM.exists(), "a build with the tests")

    def start(options):
        mount = make_mount(start=False)
        mount.path.mkdir()
        mount.options = options
        mount.wrapper = [PROGRAM, "inf", os.devnull, os.devnull]
        return mount.start()

    return start


def test_it_is_made_and_removed_for_good(start):
    mount = start("")
    link = mount.collection() / "extra"
    assert not os.path.lexists(link)
    with fails_with(errno.EPERM):
        link.symlink_to(".live/query")
    link.symlink_to(TARGET)
    with fails_with(errno.EEXIST):
        link.symlink_to(TARGET)
    mount.remount()
    assert os.readlink(link) == TARGET
    link.unlink()
    mount.remount("shortcuts")
    assert not os.path.lexists(link)
    link.write_text("mine")
    assert link.read_text() == "mine"
    mount.unmount()
    mount.check()


def test_shortcuts_gives_it_to_a_new_collection(start):
    collection = start("shortcuts").collection()
    assert os.readlink(collection / "extra") == TARGET
    subprocess.run(["rm", "-r", collection.path], check=True)
    assert not collection.path.exists()


@pytest.mark.parametrize("options", ["", "shortcuts"])
@pytest.mark.parametrize("is_link", [True, False], ids=["link", "scratch file"])
def test_a_copy_has_what_the_original_had_there(start, options, is_link):
    require(shutil.which("rsync"), "rsync")
    original = start(options).collection()
    path = original / "extra"
    path.unlink(missing_ok=True)
    if is_link:
        path.symlink_to(TARGET)
    else:
        path.write_text("mine")

    for name, script in COPIES.items():
        subprocess.run(
            ["sh", "-ec", script, "sh", original.path, original.path.with_name(name)], check=True
        )
    for name in COPIES:
        copy = original.path.with_name(name) / "extra"
        assert copy.is_symlink() == is_link, name
        assert os.readlink(copy) == TARGET if is_link else copy.read_text() == "mine", name


def test_the_maker_of_a_collection_may_make_it_again(start):
    original = start("shortcuts").collection()
    copy = shutil.copytree(original.path, original.path.with_name("copy"), symlinks=True)
    assert os.readlink(copy / "extra") == TARGET
