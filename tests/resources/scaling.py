"""Shows how the daemon's processor time and peak memory grow when its input grows tenfold.

    VECFS=build/tools/vecfs PYTHONPATH=tests python3 -m resources.scaling [CASE]...

Each case runs on a new mount. A ratio of 10 is linear; a graph's cost has a logarithm besides.
The time includes the unmount, so that a short case also pays for what it left to the background.
"""

import resource
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import Mount
from harness.process import peak_bytes
from harness.vectors import packed, random_vectors


def vectors(mount, count):
    collection = mount.collection()
    values = random_vectors(np.random.default_rng(1), count, 16)
    collection.load({"id": n, "embedding": packed(v)} for n, v in enumerate(values))
    collection.query(values[0])


def records(mount, count):
    """Import, list, filter, export and delete."""
    collection = mount.collection()
    collection.load({"id": n, "embedding": [n], "metadata": {"n": n}} for n in range(count))
    assert len(collection.names()) == len(collection.export()) == count
    assert len(collection.ids(where={"n": {"$gte": 0}})) == count
    collection.ctl('delete {"where":{"n":{"$gte":0}}}')


def files(mount, count):
    collection = mount.collection()
    for n in range(count):
        collection.put(str(n), [n])
    shutil.rmtree(collection)


def collections(mount, count):
    for n in range(count):
        mount.collection(f"t/d/{n}").put("a", [1])
    assert mount.stats()["collections"] == count


def document(mount, size, text="x"):
    collection = mount.collection()
    collection.put("a", {"embedding": [1], "document": text * size})
    assert collection.get("a")["document"] == text * size


def escapes(mount, size):
    document(mount, size, "\n")


def metadata(mount, keys):
    collection = mount.collection()
    for n in range(10):
        collection.put(str(n), {"embedding": [1], "metadata": {f"k{k}": n for k in range(keys)}})
        assert collection.ids(where={"k1": n}) == [str(n)]


def batch(mount, count):
    collection = mount.collection()
    collection.put("a", [1])
    assert collection.ask(b"[1]\n" * count).count(b"\n") == count


def filter_values(mount, count):
    collection = mount.collection()
    collection.put("a", {"embedding": [1], "metadata": {"n": 1}})
    assert collection.ids(where={"n": {"$in": list(range(count))}}) == ["a"]


USUAL_SIZES = {
    vectors: 10_000,
    records: 10_000,
    files: 1000,
    collections: 200,
    document: 6_000_000,
    escapes: 3_000_000,
    metadata: 8000,
    batch: 20_000,
    filter_values: 70_000,
}


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(case, size):
    """The seconds and the MiB of one daemon's whole life."""
    before = children_seconds()
    with tempfile.TemporaryDirectory() as root:
        mount = Mount(Path(root).resolve())
        try:
            mount.start()
            case(mount, size)
            peak = peak_bytes(mount.pid)
        finally:
            mount.close()
    return np.array([children_seconds() - before, peak / 2**20])


def main(names):
    headings = [f"{unit:>9}{'at 10x':>9}{'ratio':>7}" for unit in ("seconds", "MiB")]
    print(f"{'size':>23}{''.join(headings)}")
    idle = measure(lambda mount, size: None, 0)
    for case, size in USUAL_SIZES.items():
        if not names or case.__name__ in names:
            pairs = zip(measure(case, size) - idle, measure(case, 10 * size) - idle, strict=True)
            figures = [f"{a:9.2f}{b:9.2f}{b / max(a, 0.01):7.1f}" for a, b in pairs]
            print(f"{case.__name__:14}{size:9}{''.join(figures)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
