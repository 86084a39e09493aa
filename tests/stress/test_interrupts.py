"""Ctrl-C ends a command that waits on the daemon, and the daemon drops the work."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from harness import VECFS, wait_until
from harness.collection import encode, write_file
from harness.process import cpu_seconds
from harness.vectors import wait_for_index

pytestmark = pytest.mark.slow

ENDLESS_RECORDS = """seq inf | sed 's/.*/{"id":"&","embedding":[&,1]}/'"""


@contextlib.contextmanager
def interrupted(script, folder):
    """Starts a job, and after the block sends it what Ctrl-C does. It must end of that."""
    command = ["env", "--default-signal=INT", "bash", "-c", script]
    job = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        yield
        assert job.poll() is None, "it ended by itself"
        os.killpg(job.pid, signal.SIGINT)
        assert job.wait(60) in (-signal.SIGINT, 128 + signal.SIGINT)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)


@pytest.mark.parametrize("filters", [100, 30_000], ids=["a batch", "one long request"])
@pytest.mark.large
def test_a_query_that_would_take_minutes(mount, collection, filters):
    text = "ab" * 10_000
    collection.load({"id": n, "embedding": [1], "document": text} for n in range(500))
    either = [{"$contains": f"{text[:8]}{n}a"} for n in range(filters)]
    request = encode({"embedding": [1], "where_document": {"$or": either}})
    write_file(mount.root / "requests", request * (200 if filters == 100 else 1))
    wait_for_index(collection)
    script = f"exec 3<>{collection}/query; cat requests >&3; rm requests; exec cat <&3"
    with interrupted(script, mount.root):
        wait_until(lambda: not (mount.root / "requests").exists(), "the requests to be written")
        before = cpu_seconds(mount.pid)
        wait_until(lambda: cpu_seconds(mount.pid) > before + 0.5, "the search to start")
    assert any("\tEINTR\t" in line for line in collection.errors())
    assert len(collection.query([1])) == 10


@pytest.mark.parametrize("writer", ["cat > import", f"{VECFS} import . -"], ids=["cat", "vecfs"])
def test_an_endless_import(mount, collection, writer):
    with interrupted(f"{ENDLESS_RECORDS} | {writer}", collection):
        wait_until(lambda: collection.stats()["records"], "the first records")
    kept = sorted(int(record["id"]) for record in collection.export())
    assert kept and kept == list(range(1, len(kept) + 1))
    mount.stop()
    mount.check()


@pytest.mark.parametrize(
    "script",
    [
        """echo '{"id":"b","document":"words"}' | cat > import""",
        "echo words | cat > documents/b",
        "echo words > query; cat query",
        "cat search/words",
    ],
)
def test_waiting_for_an_embedder(make_mount, endpoint, tmp_path, script):
    collection = make_mount(endpoint.mount_options(tmp_path)).collection()
    collection.put("a", {"document": "first"})
    with endpoint.held(), interrupted(script, collection):
        wait_until(lambda: "words" in "".join(endpoint.texts()), "the request")
    assert collection.names() == ["a"]


@pytest.mark.parametrize("name", ["import", "records/b"])
def test_a_writer_that_handles_the_signal_is_not_left_retrying(
    make_mount, endpoint, tmp_path, name
):
    collection = make_mount(endpoint.mount_options(tmp_path)).collection()
    program = f"""import os, signal
signal.signal(signal.SIGINT, lambda *_: None)
os.write(os.open({name!r}, os.O_WRONLY | os.O_CREAT), b'{{"id":"b","document":"words"}}')"""
    with endpoint.held():
        writer = subprocess.Popen(
            [sys.executable, "-c", program], cwd=collection, stderr=subprocess.PIPE
        )
        try:
            wait_until(endpoint.texts, "the request")
            writer.send_signal(signal.SIGINT)
            assert b"Operation canceled" in writer.communicate(timeout=60)[1]
        finally:
            writer.kill()
