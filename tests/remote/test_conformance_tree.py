"""Directories, settings, backups and other clients, on every back end."""

import errno
import os
import subprocess

from harness import Collection, fails_with, vecfs

from .backend import DATABASE, PETS, by_id


def test_a_collection_is_made_set_up_renamed_and_removed(backend):
    database = backend.mount / "acme/trial"
    database.mkdir(parents=True)
    assert "acme" in os.listdir(backend.mount) and "trial" in os.listdir(database.parent)
    assert os.listdir(database) == []

    made = backend.mount.collection("acme/trial/first", space="ip", metadata={"owner": "ann"})
    assert {"config.json", "records", "query", "import", "export"} <= set(os.listdir(made))
    with fails_with(errno.EEXIST):
        made.path.mkdir()
    made.put("a", [1, 2])
    with fails_with(errno.EINVAL):
        made.configure(dimension=3)
    for directory in (made.path, database):
        with fails_with(errno.ENOTEMPTY):
            directory.rmdir()

    made.path.rename(database / "second")
    assert os.listdir(database) == ["second"]
    seen = Collection(backend.other / "acme/trial/second")
    config = seen.config()
    assert (config["space"], config["dimension"]) == ("ip", 2)
    assert config["metadata"] == {"owner": "ann"}
    assert [(hit["id"], hit["distance"]) for hit in seen.query([2, 1])] == [("a", -3)]

    subprocess.run(["rm", "-r", database], check=True)
    assert "trial" not in os.listdir(database.parent)


def test_a_database_is_renamed(backend):
    tenant = backend.mount / "acme"
    (tenant / "before").mkdir(parents=True)
    if backend.can("directory_moves"):
        (tenant / "before").rename(tenant / "after")
    else:
        subprocess.run(["mv", tenant / "before", tenant / "after"], check=True)
    assert {"before", "after"} & set(os.listdir(tenant)) == {"after"}
    (tenant / "after").rmdir()


def test_what_is_missing_or_has_no_meaning_is_refused(backend, pets):
    for path in ("nobody", "acme/nothing", f"{DATABASE}/nothing", f"{DATABASE}/pets/records/x"):
        with fails_with(errno.ENOENT):
            os.stat(backend.mount / path)
    with fails_with(errno.EPERM):
        (backend.mount / DATABASE / "file").write_text("")


def test_counts_and_ls(backend, pets):
    stats = pets.stats()
    assert (stats["records"], stats["dimension"]) == (5, 2)
    assert stats["capabilities"] == backend.capabilities
    assert vecfs("ls", pets).stdout.split("\t")[1] == "5"


def test_tar_makes_a_backup_that_restores_into_a_folder(backend, pets, mount, tmp_path):
    archive = tmp_path / "backup.tar"
    tar = ["tar", "--format=posix", "-f", archive, "-C"]
    made = subprocess.run([*tar, pets.path.parent, "-c", "pets"], capture_output=True, text=True)
    assert (made.returncode, made.stderr) == (0, "")
    (mount / DATABASE).mkdir(parents=True)
    subprocess.run([*tar, mount / DATABASE, "-xp"], check=True)
    restored = Collection(mount / DATABASE / "pets")
    assert restored.export() == by_id(PETS)
    subprocess.run(["diff", "-r", "--no-dereference", pets, restored], check=True)


def test_tar_restores_a_backup_of_a_folder(backend, mount, tmp_path):
    original = mount.collection(f"{DATABASE}/restored", space="ip", metadata={"n": 1})
    original.load(PETS)
    (backend.mount / DATABASE).mkdir(parents=True, exist_ok=True)
    tar = ["tar", "--format=posix", "-f", tmp_path / "backup.tar", "-C"]
    subprocess.run([*tar, mount / DATABASE, "-c", "restored"], check=True)
    subprocess.run([*tar, backend.mount / DATABASE, "-xp"], check=True)
    restored = Collection(backend.other / DATABASE / "restored")
    assert by_id(restored.export()) == by_id(PETS)
    assert restored.config() == original.config()
    if backend.can("attributes"):
        times = [os.stat(c / "records/cat").st_mtime_ns for c in (original, restored)]
        assert times[0] == times[1]


def test_another_clients_changes_show_within_cache_seconds(backend, points):
    seen = backend.seen_by_other(points)
    points.load([{"id": name, "embedding": [0, 0]} for name in ("changed", "removed")])

    def view():
        size = os.stat(seen / "records/changed").st_size
        content = (seen / "records/changed").read_bytes()
        assert size == len(content)
        exists = os.path.exists(seen / "records/removed")
        return sorted(seen.names()), seen.ids([9, 9]), seen.get("changed")["embedding"], exists

    backend.wait_for_other()
    assert view() == (["changed", "removed"], ["changed", "removed"], [0, 0], True)
    points.put("changed", [1.5, 1.5])
    points.put("added", [8, 8])
    points.delete("removed")
    points.configure(metadata={"round": 2})
    backend.wait_for_other()
    assert view() == (["added", "changed"], ["added", "changed"], [1.5, 1.5], False)
    assert seen.config()["metadata"] == {"round": 2}


def test_the_log(backend, points):
    points.put("a", [1, 0])
    with backend.needs("log"):
        last = points.wal()[-1]
        assert (last["op"], last["id"]) == ("add", "a")


def test_snapshots(backend, pets):
    snapshot = backend.mount / ".snapshots/monday"
    with backend.needs("snapshots"):
        snapshot.mkdir()
        assert Collection(snapshot / DATABASE / "pets").export() == by_id(PETS)
        snapshot.rmdir()


def test_purge_erases(backend, points):
    points.put("secret", [1, 0])
    points.delete("secret")
    points.ctl("sync\n")
    with backend.needs("erasure"):
        points.ctl("purge\n")
        assert points.stats()["wal_entries"] == 0
