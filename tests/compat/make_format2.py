"""How tests/data/format2 was made. Once format 2 is released, the files must stay as they are.

As root: tests/run --plain tests/compat/make_format2.py
"""

from harness.vectors import wait_for_index

from . import format2 as f
from .make_format1 import freeze, write_contents


def write_additions(mount):
    small = mount.collection(f.SMALL, **f.SETTINGS[f.SMALL])
    small.load(f.RECORDS[f.SMALL])
    wait_for_index(small)

    german = mount.collection(f.GERMAN, **f.SETTINGS[f.GERMAN])
    first, *others = f.RECORDS[f.GERMAN]
    german.load([{**first, "document": "Ein Entwurf."}, *others])
    german.put(first["id"], first)
    for name in f.LINKS:
        (german / name).symlink_to(f".live/{name}")


def test_make(make_mount, tmp_path):
    assert not f.DATA.exists(), f"{f.DATA} exists, and is not to be made again"
    mount = write_contents(make_mount, tmp_path)
    write_additions(mount)
    freeze(mount, f.DATA)
