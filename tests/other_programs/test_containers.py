"""A daemon that cannot see who calls: its clients are outside its pid namespace, or hidden."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import VECFS, Collection, require, vecfs, wait_until
from harness.mount import is_mounted

# A copy of another test's mount in the new namespace would keep that test's daemon from ending.
PRIVATE_MOUNTS = "umount -al -t fuse.vecfs,fuse.sshfs 2>/dev/null"
HIDE_PROCESSES = "mount -t proc -o hidepid=2,gid=12345 proc /proc"
NEW_PIDS = ["unshare", "--pid", "--fork", "--kill-child"]
WRAPPERS = {
    "container": [*NEW_PIDS, "--mount-proc", "sh", "-c", f'{PRIVATE_MOUNTS}; exec "$@"', "sh"],
    "proc of another namespace": NEW_PIDS,
    "hidepid": [
        *["unshare", "--fork", "--kill-child", "--mount", "sh", "-c"],
        f'{PRIVATE_MOUNTS}; {HIDE_PROCESSES}; exec setpriv --bounding-set -sys_ptrace "$@"',
        "sh",
    ],
}


def require_namespaces():
    probe = subprocess.run([*NEW_PIDS, "--mount-proc", "true"], capture_output=True)
    require(probe.returncode == 0, "the right to make pid and mount namespaces")


def child_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return int(wait_until(children.read_text, "the daemon's process").split()[0])


@pytest.fixture(params=WRAPPERS)
def isolated(request, make_mount):
    """A collection of 50 records, record N at N, whose daemon does not see this process."""
    require_namespaces()
    mount = make_mount(start=False)
    mount.wrapper = WRAPPERS[request.param]
    mount.launch()
    daemon = child_of(mount.pid)
    try:
        mounts = Path(f"/proc/{daemon}/mounts")
        wait_until(lambda: f" {mount.path} " in mounts.read_text(), "the mount")
        collection = Collection(Path(f"/proc/{daemon}/root{mount.path}/t/d/c"))
        collection.path.mkdir(parents=True)
        collection.configure(space="l2", metadata={"kept": True})
        collection.load({"id": str(n), "embedding": [n]} for n in range(50))
        yield collection
    finally:
        os.kill(daemon, signal.SIGTERM)
        mount.reap(0)


ASK = """ask() { echo '{"embedding":['"$1"'],"k":1,"format":"ids"}' > query; }"""


def shell(collection, script, status=0, prefix=()):
    command = [*prefix, "sh", "-c", f"{ASK}; {script}"]
    result = subprocess.run(command, cwd=collection, capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result


def test_one_request_at_a_time_is_answered_once(isolated):
    assert shell(isolated, "cat query; ask 1; cat query; ask 2; cat query").stdout == "1\n2\n"
    assert "busy" in shell(isolated, "cat query", status=1).stderr


def test_overlapping_requests_fail_until_they_have_drained(isolated):
    script = "ask 1; ask 2; ! cat query && ask 3 && ! cat query && ! cat query"
    assert shell(isolated, script).stdout == ""
    assert "one descriptor" in isolated.errors()[-1]
    assert shell(isolated, "ask 4; cat query").stdout == "4\n"


def test_shells_never_get_each_others_answers(isolated):
    jobs = (
        'for n in $(seq 8); do for i in $(seq 10); do ask $n; echo $n "$(cat query || echo busy)"'
    )
    lines = shell(isolated, f"{jobs}; done & done; wait").stdout.splitlines()
    assert len(lines) == 80
    assert all(answer in (n, "busy") for n, answer in map(str.split, lines))
    assert isolated.ids(embedding=[7], k=1) == ["7"]


def test_a_removed_entry_is_in_the_next_backup(isolated):
    names = shell(isolated, "rm config.json query; tar c . | tar t").stdout.split()
    assert {"./config.json", "./query"} <= set(names)
    shell(isolated, "rm config.json")
    wait_until((isolated / "config.json").exists, "config.json to come back", seconds=20)


@pytest.mark.parametrize(
    "script",
    [
        "tar -C $1 -c copy | tar -C .. -x",
        "nsenter --mount --target $2 rsync -au $1/copy $3",  # it refuses a path through /proc
        "mv $1/copy ..",
        "! cp -a $1/copy .. && cp -a $1/copy ..",
    ],
    ids=["tar", "rsync", "mv", "cp fails aloud, and then works"],
)
def test_restoring(isolated, tmp_path, script):
    require(shutil.which("rsync"), "rsync")
    _, _, daemon, _, *database = isolated.path.parent.parts
    shell(
        isolated, f"set -- {tmp_path} {daemon} {Path('/', *database)}; cp -a . $1/copy && {script}"
    )
    copy = Collection(isolated.path.with_name("copy"))
    assert (copy.export(), copy.config()) == (isolated.export(), isolated.config())
    shell(isolated, "rm -r ../copy; ! test -e ../copy")


@pytest.mark.parametrize("isolated", ["proc of another namespace"], indirect=True)
def test_processes_of_the_same_number_in_a_foreign_proc_are_not_taken_for_callers(isolated):
    enter = ["nsenter", "--pid", "--target", isolated.path.parts[2]]
    script = "ask 1; (ask 2; :); cat query"
    assert "busy" in shell(isolated, script, status=1, prefix=enter).stderr


def test_unmount_waits_for_the_daemon_and_not_for_its_namesake(make_mount):
    require_namespaces()
    mount = make_mount(start=False)
    mount.wrapper = NEW_PIDS
    mount.start().collection().put("a", [1])
    assert vecfs("unmount", mount, timeout=30).stderr == ""
    mount.check()
    mount.reap(0)


def test_unmount_says_so_when_it_cannot_see_the_daemon(mount):
    require_namespaces()
    command = [*NEW_PIDS, VECFS, "unmount", mount]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (result.returncode, is_mounted(mount.path)) == (0, False)
    assert "cannot see the daemon" in result.stderr
    mount.reap(0)


def test_clients_in_a_container_get_their_own_answers(collection):
    require_namespaces()
    collection.load({"id": str(n), "embedding": [n]} for n in range(9))
    script = 'for n in $(seq 8); do (ask $n; sleep 0.1; echo $n "$(cat query)"; :) & done; wait'
    lines = shell(collection, script, prefix=NEW_PIDS).stdout.splitlines()
    assert sorted(lines) == [f"{n} {n}" for n in range(1, 9)]
