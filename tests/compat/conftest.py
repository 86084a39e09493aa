import shutil
import subprocess

import pytest

from . import format1


@pytest.fixture(scope="module")
def frozen():
    """The format whose store and backup the other fixtures give. A module may choose another."""
    return format1


def mount_copy(make, frozen):
    mount = make(start=False)
    shutil.copytree(frozen.DATA / "store", mount.store)
    return mount.start()


@pytest.fixture
def copy(make_mount, frozen):
    """The store, for a test to change."""
    return mount_copy(make_mount, frozen)


@pytest.fixture(scope="module")
def store(make_module_mount, frozen):
    return mount_copy(make_module_mount, frozen)


@pytest.fixture(scope="module")
def backup(make_module_mount, frozen):
    mount = make_module_mount()
    archive = frozen.DATA / "backup.tar.gz"
    unpack = ["tar", "-C", mount.path, "--warning=no-timestamp", "-xpf", archive]
    subprocess.run(unpack, check=True)
    return mount


@pytest.fixture(params=["store", "backup"])
def either(request, frozen):
    return request.getfixturevalue(request.param)
