"""What real users can do, with their own programs, in a mount that they share."""

import errno
import os
import shutil

import pytest

from harness import VECFS, Collection, require

from .changes import CHANGES, OWNERS_CHANGES, WRITES
from .programs import User, assert_same, attempt, manifest, refused, sh

ANN, BOB, TEAMMATE = User(1001), User(1002), User(1003, groups=(1001,))
HOME = "tenant/database/collection"
READS = [
    "ls records/",
    "cat records/a",
    "cat documents/a",
    "getfattr -n user.n documents/a",
    "cat export",
    "cat wal/000000000001.json",
    "cat errors",
    "cat stats.json",
    "cat similar/a",
    "ls .live/by/",
    "ls .live/by/n/1/.and/n/",
    "cat .live/by/n/1/a .live/by/n/1/.find/text",
    "cat .live/summary",
    "cat .live/map.svg",
    "echo [1] > query; cat query",
    "exec 3<> query; echo [1] >&3; cat <&3",
]


@pytest.fixture
def mount(make_mount):
    """Ann owns a tenant, and has made a collection in it."""
    require(os.geteuid() == 0, "root, to act as other users")
    mount = make_mount("allow_other")
    sh("install -d -o 1001 -g 1001 tenant", mount)
    record = '{"embedding":[1],"document":"text","metadata":{"n":1}}'
    sh(f"umask 022; mkdir -p {HOME}; echo '{record}' > {HOME}/records/a", mount, ANN)
    return mount


def assert_reads(home, user):
    for read in READS:
        sh(read, home, user)
    assert '"id":"a"' in sh("echo [1] > query; cat query", home, user)


def assert_kept_out(home, user):
    """The shell starts inside, like one that was there before the door was shut."""
    for read in READS:
        refused(read, errno.EACCES, home, user)


def assert_no_way_in(home, user):
    for name in ("records/a", "documents/a", "export", "query", "errors", "wal/000000000001.json"):
        refused(f"cat {home}/{name}", errno.EACCES, user=user)


def test_what_a_user_makes_is_theirs(mount):
    sh("""umask 077; echo '{"id":"b","embedding":[2]}' > import""", mount / HOME, ANN)
    found = manifest(mount / "tenant")
    assert {entry.owner for entry in found.values()} == {(1001, 1001)}
    assert found["database/collection/records/a"].mode == "-rw-r--r--"


def test_a_user_who_did_not_mount_imports_into_a_new_collection(mount):
    program = shutil.copy(VECFS, mount.path.parent / "vecfs-for-anyone")
    script = """echo '{"id":"b","embedding":[2]}' | "$program" import tenant/new/collection -"""
    result = attempt(script, mount.path, ANN, program=program)
    assert result.returncode == 0, result.stderr
    assert os.listdir(mount / "tenant/new/collection/records") == ["b"]


def test_a_reader_can_query_and_change_nothing(mount):
    wanted, log = manifest(mount.path), Collection(mount / HOME).wal()
    assert_reads(mount / HOME, BOB)
    for change in WRITES:
        refused(change, errno.EACCES, mount / HOME, BOB)
    for change in OWNERS_CHANGES:
        refused(change, errno.EPERM, mount / HOME, BOB)
    assert_same(manifest(mount.path), wanted)
    assert Collection(mount / HOME).wal() == log


@pytest.mark.parametrize("folder", ["tenant", "tenant/database", HOME, f"{HOME}/records"])
def test_chmod_700_keeps_others_out_of_it_and_its_snapshots(mount, folder):
    os.mkdir(mount / ".snapshots/before")
    homes = [mount / HOME, mount / ".snapshots/before" / HOME]
    for home in homes:
        assert_reads(home, BOB)
    sh(f"chmod 700 {folder}", mount, ANN)
    os.mkdir(mount / ".snapshots/after")
    for _ in range(2):
        for home in [*homes, mount / ".snapshots/after" / HOME]:
            assert_reads(home, ANN)
            assert_no_way_in(home, BOB)
        mount.remount()


def test_closing_records_shuts_out_a_shell_that_is_inside(mount):
    assert_reads(mount / HOME, BOB)
    sh("chmod 700 records", mount / HOME, ANN)
    assert_kept_out(mount / HOME, BOB)


def test_a_private_tenant_stays_private_in_a_snapshot_once_it_is_removed(mount):
    os.mkdir(mount / ".snapshots/before")
    sh("chmod 700 tenant", mount, ANN)
    os.mkdir(mount / ".snapshots/after")
    sh("rm -r tenant", mount)
    assert_reads(mount / ".snapshots/after" / HOME, ANN)
    assert_no_way_in(mount / ".snapshots/after" / HOME, BOB)


def test_a_group_can_share_a_collection(mount):
    sh("chmod -R g+w,o= tenant", mount, ANN)
    script = """echo [2] > records/b; echo '{"id":"c","embedding":[3]}' > import; echo sync > ctl"""
    sh(script, mount / HOME, TEAMMATE)
    assert_reads(mount / HOME, TEAMMATE)
    assert_no_way_in(mount / HOME, BOB)
    assert Collection(mount / HOME).names() == ["a", "b", "c"]


def test_the_whole_store_is_for_whoever_mounted(mount):
    sh("chmod 777 .; mkdir .snapshots/s", mount)
    for script in (
        "cat .live/stats.json",
        "cat .live/errors",
        "echo sync > .live/ctl",
        "mkdir .snapshots/mine",
        "rmdir .snapshots/s",
    ):
        refused(script, errno.EACCES, mount, ANN)
    refused(f"cat {mount.store}/vecfs.sqlite3", errno.EACCES, user=BOB)
    refused(f"cat {mount.store}/snapshots/s/vecfs.sqlite3", errno.EACCES, user=BOB)


def test_one_user_does_not_get_the_answer_to_another(mount):
    as_ann, as_bob = (" ".join(user.prefix()) for user in (ANN, BOB))
    script = f"{as_ann} sh -c 'echo [1] > query'; {as_bob} cat query"
    assert sh(script, mount / HOME) == ""


@pytest.mark.parametrize(
    "copy",
    [
        "cp -a database copy",
        "rsync -a database/ copy",
        "mkdir copy; tar -C database -cH posix . | tar -C copy -xp",
    ],
    ids=["cp", "rsync", "tar"],
)
def test_a_user_can_restore_what_they_made_read_only(mount, copy):
    # rsync leaves a time alone if it is right to the second.
    sh("find database -exec touch -hd 2001-01-01T00:00:00.5 {} +", mount / "tenant", ANN)
    sh(f"chmod -R a-w database; {copy}", mount / "tenant", ANN)
    assert_same(manifest(mount / "tenant/copy"), manifest(mount / "tenant/database"))


def test_without_allow_other_nobody_else_gets_in(mount):
    mount.remount(options="")
    refused(f"ls {mount}", errno.EACCES, user=ANN)


def test_a_read_only_mount_answers_and_refuses_every_change(make_mount):
    mount = make_mount()
    mount.collection().put("a", {"embedding": [1], "document": "text", "metadata": {"n": 1}})
    os.mkdir(mount / ".snapshots/s")
    wanted = manifest(mount.path)
    mount.remount(options="ro")
    assert_reads(mount / HOME, None)
    assert_reads(mount / ".snapshots/s" / HOME, None)
    for change in CHANGES:
        refused(change, errno.EROFS, mount / HOME)
    for change in ("mkdir .snapshots/t", "rmdir .snapshots/s", "echo purge > .live/ctl"):
        refused(change, errno.EROFS, mount)
    mount.remount(options="")
    assert_same(manifest(mount.path), wanted)
