"""Through the real sshfs, over a pair of pipes to sftp-server: the result, or a message."""

import contextlib
import json
import os
import select
import shutil
import subprocess

import pytest

from harness import VECFS, require, vecfs, wait_until
from harness.mount import detach, is_mounted

SERVER = "/usr/lib/openssh/sftp-server"


@pytest.fixture
def remote(mount, collection):
    """`remote(options)` mounts sshfs, and gives the collection's path through it."""
    require(shutil.which("sshfs") and os.path.exists(SERVER), "sshfs and sftp-server")
    collection.load({"id": str(n), "embedding": [n]} for n in range(3000))
    path = mount.root / "remote"
    path.mkdir()

    def connect(options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = cleanup.enter_context(subprocess.Popen([SERVER], **pipes))
        command = ["sshfs", "-f", "-o", f"passive,{options}", f":{mount}", path]
        client = subprocess.Popen(command, stdin=server.stdout, stdout=server.stdin)
        cleanup.callback(client.wait, 60)
        cleanup.callback(detach, path)
        wait_until(lambda: is_mounted(path), "sshfs")
        return path / collection.path.relative_to(mount.path)

    with contextlib.ExitStack() as cleanup:
        yield connect


def write_records(path, *vectors):
    records = ({"id": f"new{n}", "embedding": vector} for n, vector in enumerate(vectors))
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("command", ["query", "follow", "import"])
def test_without_direct_io_each_command_names_it(remote, collection, tmp_path, command):
    arguments = {"query": ["[5]"], "import": [write_records(tmp_path / "in.jsonl", [1])]}
    result = vecfs(command, remote("rw"), *arguments.get(command, []), status=1, timeout=20)
    assert "direct_io" in result.stderr
    assert collection.stats()["records"] == 3000


def test_query_gives_the_whole_answer(remote, collection):
    path = remote("direct_io")
    for arguments in (["[5]", "-k", 3000, "--json"], ["--where", '{"no":1}']):
        assert vecfs("query", path, *arguments).stdout == (
            vecfs("query", collection, *arguments).stdout
        )


def test_a_bad_request_fails_the_batch(remote):
    result = vecfs("query", remote("direct_io"), input="[1]\n[1,2]\n[3]\n", status=1)
    assert result.stdout == ""
    assert "errors file" in result.stderr


def test_a_search_that_fails_is_not_taken_for_no_hits(remote, collection):
    collection.put("long", {"document": "a" * 50 + "!", "embedding": [0]})
    request = json.dumps({"where_document": {"$regex": r"^(a|aa)+\1$"}})
    cause = vecfs("query", collection, request, status=1).stderr.removeprefix("vecfs: ")
    assert cause in vecfs("query", remote("direct_io"), request, status=1).stderr


def test_shells_that_share_the_server_do_not_get_each_others_answers(remote):
    query = remote("direct_io") / "query"
    query.write_text('{"embedding":[1],"k":1,"format":"ids"}')
    assert query.read_text() == "1\n"
    for n in (2, 3):
        query.write_text(f'{{"embedding":[{n}],"k":1,"format":"ids"}}')
    # sshfs 3.7 reports the failed read as the end of the file.
    assert subprocess.run(["cat", query], capture_output=True).stdout == b""
    assert "one descriptor" in query.with_name("errors").read_text()


def test_follow_sees_later_entries(remote, collection):
    command = [VECFS, "follow", remote("direct_io"), "--from", "3000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as follower:
        try:
            assert json.loads(follower.stdout.readline())["seq"] == 3000
            collection.put("later", [1])
            assert select.select([follower.stdout], [], [], 30)[0]
            assert json.loads(follower.stdout.readline())["id"] == "later"
        finally:
            follower.kill()


def test_import_never_counts_what_was_refused(remote, collection, tmp_path):
    path = remote("direct_io")
    result = vecfs("import", path, write_records(tmp_path / "bad.jsonl", [1, 2]), status=1)
    assert "1 record kept" not in result.stderr
    vecfs("import", path, write_records(tmp_path / "good.jsonl", [1], [2]))
    assert collection.stats()["records"] == 3002


def test_mirror_copies_each_way(remote, collection, make_mount, tmp_path):
    def mirror(source, target):
        return vecfs("mirror", source, target, env={"XDG_STATE_HOME": tmp_path}).stdout

    far, near = remote("direct_io"), make_mount().collection()
    os.utime(collection / "README", (1, 1), follow_symlinks=False)
    assert mirror(far, near) == "3000 copied, 0 removed, 0 unchanged\n"
    assert mirror(near, far.with_name("standby")) == "3000 copied, 0 removed, 0 unchanged\n"
    near.delete("7")
    near.put("8", [-1])
    assert mirror(near, far.with_name("standby")) == "1 copied, 1 removed, 2998 unchanged\n"
    standby = collection.path.with_name("standby")
    assert (standby / ".live/dump").read_bytes() == (near / ".live/dump").read_bytes()


def test_mirror_does_not_take_a_failed_read_for_the_end(remote, mount, make_mount, tmp_path):
    state = {"XDG_STATE_HOME": tmp_path}
    mount.collection().put("0", {"document": "a rare otter", "embedding": [0]})
    far, copy = remote("direct_io"), make_mount().collection()
    vecfs("mirror", far, copy, env=state)
    mount.stop()
    database = mount.store / "vecfs.sqlite3"
    database.write_bytes(database.read_bytes().replace(b"a rare otter", b"a rare OTTER"))
    mount.start()
    assert "gave only" in vecfs("mirror", far, copy, env=state, status=1).stderr
    assert copy.stats()["records"] == 3000
