"""A second backup sends nothing, and after a change it sends just that."""

import os

import pytest

from harness import Collection, wait_until

from . import sample
from .programs import assert_same, manifest, sh

pytestmark = pytest.mark.large

# Each leaves the size of the record as it was, so only its time can show the change.
ROUTES = {
    "write": "sed s/2024/2025/ records/short.md > $scratch; cat $scratch > records/short.md",
    "overwrite-one-byte": "at=$(grep -bo 2024 records/short.md | head -1 | cut -d: -f1);"
    " printf 3 | dd of=records/short.md bs=1 seek=$at conv=notrunc status=none",
    "scratch-rename": "sed s/2024/2025/ records/short.md > .new; mv .new records/short.md",
    "sed": "sed -i s/2024/2025/ records/short.md",
    "import": "sed s/2024/2025/ records/short.md > import",
    "import-command": "sed s/2024/2025/ records/short.md > $scratch; vecfs import . $scratch 2>&1",
    "document": "echo 'Cats PURR.' > documents/short.md",
    "document-sed": "sed -i s/purr/PURR/ documents/short.md",
    "attribute": "setfattr -n user.year -v 2025 documents/short.md",
}


def rsync(source, target, options=""):
    """The lines of its report that are not about directories."""
    report = sh(f'rsync -ai --delete {options} "$from/" "$to"', **{"from": source, "to": target})
    return [line for line in report.splitlines() if line[1] != "d" or line[0] == "*"]


def assert_nothing_to_send(source, target):
    script = 'rsync -ai --delete --modify-window=-1 "$from/" "$to"'
    assert sh(script, **{"from": source, "to": target}) == ""


def test_a_second_run_sends_nothing_in_either_direction(filled, mount, tmp_path):
    backup = tmp_path / "backup"
    assert rsync(filled, backup) and rsync(backup, mount)
    for _ in range(2):
        assert_nothing_to_send(filled, backup)
        assert_nothing_to_send(backup, mount)
        filled.remount()
        mount.remount()


def test_reading_and_upkeep_give_it_nothing_to_send(filled, tmp_path):
    rsync(filled, tmp_path)
    sample.answers(filled.path)
    sh("cat search/cats similar/short.md wal/* stats.json errors README", filled / sample.TEXTS)
    sh("mkdir .snapshots/s; rmdir .snapshots/s", filled)
    for command in ("sync", "purge", "vacuum", "reindex"):
        Collection(filled / sample.VECTORS).ctl(command)
    assert_nothing_to_send(filled, tmp_path)
    filled.kill()
    filled.start()
    assert_nothing_to_send(filled, tmp_path)


@pytest.mark.parametrize("route", ROUTES)
def test_one_changed_record_is_the_one_sent(filled, tmp_path, route):
    backup, name = tmp_path / "backup", f"{sample.TEXTS}/records/short.md"
    rsync(filled, backup)
    before = (filled / name).read_bytes()
    sh(ROUTES[route], filled / sample.TEXTS, scratch=tmp_path / "scratch.jsonl")
    after = (filled / name).read_bytes()
    assert after != before and len(after) == len(before)
    assert [(line[:2], line[12:]) for line in rsync(filled, backup)] == [(">f", name)]
    filled.remount()
    assert_same(manifest(backup), manifest(filled.path), lambda entry: entry.content)
    assert rsync(filled, backup) == []


@pytest.mark.parametrize("folder", ["records", "documents"])
def test_a_rename_over_a_record_of_the_same_size_and_time(collection, tmp_path, folder):
    for id in "ab":
        collection.put(id, {"document": id, "embedding": [ord(id) - 96]})
        os.utime(collection / "records" / id, (1e9, 1e9))
    rsync(collection, tmp_path)
    os.rename(collection / folder / "a", collection / folder / "b")
    assert rsync(collection, tmp_path) == ["*deleting   records/a", ">f..t...... records/b"]


@pytest.mark.parametrize(
    "delete",
    [
        "rm records/short.md",
        "rm documents/short.md",
        """echo 'delete {"where":{"year":2024}}'>ctl""",
    ],
    ids=["record", "document", "filter"],
)
def test_one_deleted_record_is_the_one_removed(filled, tmp_path, delete):
    texts = filled / sample.TEXTS
    rsync(texts, tmp_path)
    sh(delete, texts)
    assert rsync(texts, tmp_path) == ["*deleting   records/short.md"]


def test_a_document_that_is_emptied(filled, tmp_path):
    texts = filled / sample.TEXTS
    rsync(texts, tmp_path)
    sh(": > documents/short.md", texts)
    wait_until(lambda: Collection(texts).get("short.md")["document"] == "", "the commit")
    assert rsync(texts, tmp_path) == [">f.st...... records/short.md"]


def test_settings_that_a_first_record_sets_are_sent(filled, tmp_path):
    unused = Collection(filled / "acme/prod/unused")
    rsync(unused, tmp_path)
    unused.put("a", [0] * 1000)  # "1000" is as long as "null"
    assert rsync(unused, tmp_path) == [">f..t...... config.json", ">f+++++++++ records/a"]


def test_changes_within_one_second(collection, tmp_path):
    for value in range(10):
        collection.put("a", [value])
        rsync(collection, tmp_path, "--modify-window=-1")
        assert (tmp_path / "records/a").read_bytes() == (collection / "records/a").read_bytes()


def test_incremental_tar(filled, mount, tmp_path):
    def archive(number):
        script = f"tar -cvH posix --warning=no-new-directory -g $work/state -f $work/{number}.tar ."
        return [line for line in sh(script, filled, work=tmp_path).splitlines() if line[-1] != "/"]

    archive(0)
    Collection(filled / sample.VECTORS).load([{"id": "plain", "embedding": [1] * 8}])
    Collection(filled / sample.VECTORS).delete("typed")
    assert archive(1) == [f"./{sample.VECTORS}/records/plain"]
    sh("for n in 0 1; do tar -xpG -f $work/$n.tar; done", mount, work=tmp_path)
    assert_same(manifest(mount.path), manifest(filled.path), lambda entry: entry.content)


def test_restoring_what_is_already_there_logs_nothing(filled, tmp_path):
    rsync(filled, tmp_path)
    before = filled.stats()["wal_entries"]
    sh(
        'cp -a "$from/." .; rsync -aI "$from/" .; rsync -aI --inplace "$from/" .',
        filled,
        **{"from": tmp_path},
    )
    assert filled.stats()["wal_entries"] == before
