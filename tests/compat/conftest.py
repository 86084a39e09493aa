import shutil
import subprocess

import pytest

from .format1 import DATA


def mount_copy(make):
    mount = make(start=False)
    shutil.copytree(DATA / "store", mount.store)
    return mount.start()


@pytest.fixture
def copy(make_mount):
    """The store, for a test to change."""
    return mount_copy(make_mount)


@pytest.fixture(scope="module")
def store(make_module_mount):
    return mount_copy(make_module_mount)


@pytest.fixture(scope="module")
def backup(make_module_mount):
    mount = make_module_mount()
    unpack = ["tar", "-C", mount.path, "--warning=no-timestamp", "-xpf", DATA / "backup.tar.gz"]
    subprocess.run(unpack, check=True)
    return mount


@pytest.fixture(params=["store", "backup"])
def either(request):
    return request.getfixturevalue(request.param)
