"""A slow query holds up neither writes nor erasure, in its own collection or in any other."""

import json
import subprocess

import pytest

from harness import wait_until
from harness.process import cpu_seconds
from harness.workload import Workload, assert_erased

SLOW_FILTERS = {
    "patterns": {"$or": [{"$regex": rf"(\w+ )+(\w+ )+zebra{n}\d"} for n in range(60)]},
    "substrings": {"$or": [{"$contains": f"word word zebra{n}"} for n in range(20_000)]},
}


@pytest.mark.parametrize("where", ["in another collection", "in the same collection"])
@pytest.mark.parametrize("kind", SLOW_FILTERS)
def test_a_delete_is_erased_while_a_slow_filter_runs(mount, seed, one_second, kind, where):
    searched = mount.collection("t/d/searched")
    work = Workload(searched if "same" in where else mount.collection("t/d/other"), seed)
    searched.put("large", {"document": "word word word zebra. " * 250_000, "embedding": [0] * 16})
    for id in "ab":
        work.write(id)
    searched.ids(where={"load": "the facets"})
    mount.ctl("sync")

    request = json.dumps({"where_document": SLOW_FILTERS[kind], "include": []})
    ask = ["sh", "-c", 'exec 3<>"$0" && cat >&3 && exec cat <&3', searched / "query"]
    before = cpu_seconds(mount.pid)
    with subprocess.Popen(ask, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as asker:
        asker.stdin.write(request.encode())
        asker.stdin.close()
        wait_until(lambda: cpu_seconds(mount.pid) > before + 0.3, "the query to be under way")
        work.delete("a")
        with one_second(mount):
            assert_erased(mount.store, work.dead, work.live)
            assert asker.poll() is None, "the erasure waited for the query"
        mount.kill()
