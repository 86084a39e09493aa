"""How tests/data/format1 was made. Once format 1 is released, the files must stay as they are.

As root: tests/run --plain tests/compat/make_format1.py
"""

import os
import shutil
import subprocess

from harness.vectors import wait_for_index
from text.mock_endpoint import MockEndpoint, Reply

from . import format1 as f


def write_history(mount):
    logged = mount.collection(f.LOGGED, **f.SETTINGS[f.LOGGED])
    logged.load(f.SNAPSHOT)
    (mount / ".snapshots/before").mkdir()
    logged.put("changed", f.RECORDS[f.LOGGED][1])
    logged.delete("deleted")
    (logged / "records/old-name").rename(logged / "records/renamed")


def write_records(mount):
    for name in [name for name in f.RECORDS if name != f.LOGGED]:
        collection = mount.collection(name, **f.SETTINGS[name])
        if name != f.NOTES:
            collection.load(f.RECORDS[name])
    # One by one, since an import would be refused for vectors that are not the embedder's.
    for record in [record for record in f.RECORDS[f.NOTES] if record is not f.EMBEDDED]:
        mount.collection(f.NOTES).put(f.NAMES[record["id"]], record)
    (mount / f.NOTES / "documents" / f.EMBEDDED["id"]).write_text(f.EMBEDDED["document"])


def write_other_files(mount):
    for path in [*f.BARE_FOLDERS, f.EMPTY_FOLDER]:
        (mount / path).mkdir()
    for path, content in f.SCRATCH.items():
        (mount / path).write_bytes(content)
    (mount / f.DOCUMENTS_SCRATCH).write_text("a draft")
    os.setxattr(mount / f.DOCUMENTS_SCRATCH, "user.year", b"2025")
    for path, (mode, owner, group, time) in f.ATTRIBUTES.items():
        os.chown(mount / path, owner, group)
        os.chmod(mount / path, mode)
        os.utime(mount / path, ns=(time, time))


def write_contents(make_mount, tmp_path):
    with MockEndpoint() as endpoint:
        endpoint.default = Reply(
            200, {"data": [{"index": 0, "embedding": f.EMBEDDED["embedding"]}]}
        )
        mount = make_mount(endpoint.mount_options(tmp_path))
        write_history(mount)
        write_records(mount)
    write_other_files(mount)
    for name in f.RECORDS.keys() - {f.EMPTY}:
        wait_for_index(mount.collection(name))
    return mount


def freeze(mount, data):
    data.mkdir()
    backup = data / "backup.tar.gz"
    subprocess.run(
        ["tar", "-C", mount.path, "--format=posix", "--numeric-owner", "-czf", backup, "."],
        check=True,
    )
    mount.unmount()
    mount.check()
    shutil.copytree(mount.store, data / "store")


def test_make(make_mount, tmp_path):
    assert not f.DATA.exists(), f"{f.DATA} exists, and is not to be made again"
    freeze(write_contents(make_mount, tmp_path), f.DATA)
