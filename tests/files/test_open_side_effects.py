"""What opening and writing do beside moving bytes: making files, and clearing set-ID bits."""

import itertools
import os
import subprocess

import pytest

from harness import require

NOBODY = ["setpriv", "--reuid=1234", "--regid=1234"]


@pytest.mark.parametrize("name", ["new", "records/.new", "documents/new", "documents/.new"])
def test_a_read_only_open_makes_and_empties_a_file(make_mount, endpoint, tmp_path, name):
    mount = make_mount(endpoint.mount_options(tmp_path))
    path = mount.collection() / name
    os.close(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600))
    mount.remount()
    assert (path.stat().st_mode & 0o777, path.read_bytes()) == (0o600, b"")
    path.write_text("words")
    os.close(os.open(path, os.O_RDONLY | os.O_CREAT))
    assert path.read_text() == "words"
    os.close(os.open(path, os.O_RDONLY | os.O_TRUNC))
    assert path.read_text() == ""


@pytest.mark.parametrize("name", ["scratch", "records/a", "documents/a"])
def test_set_id_bits_are_cleared_as_on_a_local_file_system(make_mount, endpoint, tmp_path, name):
    require(os.geteuid() == 0, "root, to act as other users")
    mount = make_mount(endpoint.mount_options(tmp_path) + ",allow_other")
    paths = [mount.collection() / name, mount.root / "local"]
    changes = ['echo [2] > "$0"', 'printf "[3]%99s" 1<> "$0"', 'chown :1234 "$0"']
    if name != "records/a":
        changes += ['echo more >> "$0"', 'truncate -s 1 "$0"', ': > "$0"']
    users = [[], [*NOBODY, "--clear-groups"], [*NOBODY, "--groups=0"]]
    for change, user, mode in itertools.product(changes, users, [0o6777, 0o6666]):
        for path in paths:
            path.write_text("[1]")
            os.chown(path, 1234 if "chown" in change else 0, 0)
            path.chmod(mode)
            subprocess.run([*user, "sh", "-c", change, path], check=True)
        ours, local = (oct(path.stat().st_mode) for path in paths)
        assert ours == local, (change, user, oct(mode))
