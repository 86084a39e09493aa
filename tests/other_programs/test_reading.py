"""Programs that read a tree say the same of a mount as of its copy on disk."""

import hashlib
import itertools
import os
import shutil

import pytest

from harness.background import repeating

from . import sample
from .programs import sh

pytestmark = pytest.mark.large

EACH_FILE = "find . -type f -print0 | sort -z | xargs -0"
READERS = {
    "find": r"find . ! -type d -printf '%p %y %s %m %U %G %T@ %l %n\n' | sort",
    "find-tests": "find . -newermt 2000-01-01 -type f -size -2 -o -empty | sort",
    "ls": "ls -lAn --time-style=full-iso acme/prod/vectors/records | tail -n +2",
    "tree": "tree -apugD --noreport acme/prod/vectors/records",
    "grep": "grep -rc embedding . | sort",
    "head": f"{EACH_FILE} head -c 50 | sha256sum",
    "tail": f"{EACH_FILE} tail -c 50 | sha256sum; {EACH_FILE} tail -n 1 | sha256sum",
    "wc": f"{EACH_FILE} wc -c; {EACH_FILE} wc -lw",
    "sha256sum": f"{EACH_FILE} sha256sum",
    "dd": "dd if=acme/prod/vectors/records/large bs=999 skip=1000 count=3 status=none",
    "du": "du -b acme/prod/vectors/records/*",
    "jq": "jq -c '[.id, .metadata]' acme/prod/*/records/*",
    "busybox": f"for tool in cat 'tail -c 50' 'wc -c' sha256sum; do {EACH_FILE} busybox $tool; done"
    " | sha256sum; busybox find . | sort; busybox grep -rl purr acme/prod/texts/records",
    "busybox-tar": "busybox tar -c . | busybox tar -tv | sort",
}


@pytest.fixture(scope="module")
def on_disk(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    sh('cp -a . "$to"', original, to=folder)
    return folder


@pytest.mark.parametrize("reader", READERS)
def test_the_same_as_on_disk(original, on_disk, reader):
    assert sh(READERS[reader], original) == sh(READERS[reader], on_disk) != ""


def test_diff(original, on_disk):
    assert sh('diff -r --no-dereference . "$other"', original, other=on_disk) == ""


def test_recursive_tools_meet_only_data(original):
    assert sh("grep -rl 'Cats purr' .", original) == f"./{sample.TEXTS}/records/short.md\n"
    shown = sh("tree -afi", original)
    assert f"./{sample.TEXTS}/wal -> .live/wal\n" in shown
    assert "/.live" not in shown and ".snapshots" not in shown


def test_tools_that_follow_links_neither_hang_nor_change_anything(filled, tmp_path):
    before = sample.answers(filled.path), filled.stats()["wal_entries"]
    found = sh("grep -Rl 'Cats purr' .", filled / sample.TEXTS).splitlines()
    assert {"./documents/short.md", "./export", "./records/short.md"} <= set(found)
    sh('cp -rL . "$to"', filled, to=tmp_path / "copy")
    assert (sample.answers(filled.path), filled.stats()["wal_entries"]) == before


def test_du_counts_the_data(original):
    sizes = sum(map(int, sh(r"find . -type f -printf '%s\n'", original).split()))
    for du in ("du -sk", "busybox du -sk"):
        assert sizes <= int(sh(f"{du} .", original).split()[0]) * 1024 < 2 * sizes


def test_df_shows_the_disk_under_the_store(original):
    kind, size = sh("df -B1 --output=fstype,size . | tail -1", original).split()
    assert (kind, int(size)) == ("fuse.vecfs", shutil.disk_usage(original.store).total)


def version(number):
    """Each has a size and a letter of its own, and most take several reads."""
    text = chr(ord("a") + number) * (1 + number * 70_000)
    return text, f'{{"id":"a","document":"{text}","embedding":[{number}]}}\n'


def overwrite(collection, record):
    collection.put("a", record)


def rename_over(collection, record):
    collection.put(".new", record)
    os.replace(collection / "records/.new", collection / "records/a")


def load(collection, record):
    collection.load([record])


@pytest.mark.parametrize("view", ["documents", "records"])
def test_a_reader_never_sees_a_torn_record(collection, size, view):
    versions = [version(number) for number in range(4)]
    whole = {pair[view == "records"].encode() for pair in versions}
    collection.put("a", versions[0][1])
    turns, seen = itertools.cycle(versions), set()

    def writer(write):
        return lambda: write(collection, next(turns)[1])

    with repeating(*map(writer, (overwrite, rename_over, load))):
        for count in itertools.count():
            with open(collection / view / "a", "rb", buffering=0) as file:
                seen.add(b"".join(iter(lambda file=file: file.read(30_000), b"")))
            assert seen <= whole
            if count > size(100, 20_000) and seen == whole:
                break
        script = f"for n in $(seq 20); do cat {view}/a | sha256sum; sha256sum < {view}/a; done"
        sums = set(sh(script, collection).split()) - {"-"}
    assert sums <= {hashlib.sha256(data).hexdigest() for data in whole}
