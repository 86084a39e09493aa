"""A mount of a Chroma server and of an OpenSearch cluster, beside each one's own Python client.

Both use the same server. A query's JSON is inside both clocks. `import` is given a file of JSON
Lines as `export` writes it, and the client arrays, in batches of the size that suits it best.
"""

import json
import runpy
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle
from pathlib import Path

import numpy as np

from .bench import Bench
from .client import Collection, number_objects
from .data import K, Vectors, nearest, recall
from .measure import by_turns, rate, resident_mib, seconds
from .mount import Mount
from .paths import REPOSITORY
from .remote_peers import HOST, ChromaPeer, OpenSearchPeer, Peer, Records
from .results import Figure, Row
from .server import start_chroma

TITLE = "Remote back ends"
RECORDS = 10_000
DIMENSION = 384
QUERIES = 50
# Memory is compared between two collections of small records.
FEW, MANY = 10_000, 40_000
SMALL_DIMENSION = 16
VOCABULARY, DOCUMENT_WORDS = 5000, 30


def _records(vectors: Vectors) -> Records:
    words = np.random.default_rng(1).zipf(1.3, (len(vectors), DOCUMENT_WORDS)) % VOCABULARY
    return Records(
        np.ascontiguousarray(vectors),
        [" ".join(f"w{word}" for word in row) for row in words],
        [{"rank": row, "kind": f"kind-{row % 10}"} for row in range(len(vectors))],
    )


def _write_lines(records: Records, path: Path) -> Path:
    with path.open("wb") as file:
        for row, vector in enumerate(records.vectors):
            members = {"document": records.documents[row], "metadata": records.metadata[row]}
            file.writelines(number_objects(vector[None], id=str(row), **members))
    return path


def _import(collection: Collection, lines: Path) -> None:
    with (collection.path / "import").open("wb") as file:
        subprocess.run(["cat", lines], stdout=file, check=True)


def _read_through(command: list[str | Path], wanted: int) -> None:
    """Its output, which goes to a pipe, must have a line at least for each record."""
    script = 'set -o pipefail; "$@" | wc -l'
    lines = int(subprocess.check_output(["bash", "-c", script, "bash", *command]))
    if lines < wanted:
        raise RuntimeError(f"{command[0]} gave {lines} lines for {wanted} records")


def _query(collection: Collection, vector: Vectors) -> list[str]:
    request = json.dumps({"embedding": vector.tolist(), "k": K}).encode() + b"\n"
    return [json.loads(line)["id"] for line in collection.ask(request).splitlines()]


class _Contest:
    """One engine. Each load is into a new collection, and the reads are from the latest."""

    def __init__(self, bench: Bench, mount: Mount, peer: Peer, records: Records) -> None:
        self._mount, self._peer, self._records = mount, peer, records
        self._lines = _write_lines(records, bench.folder() / "records.jsonl")
        self._names = (f"records-{number}" for number in count())
        self._count = len(records.vectors)
        self.collection: Collection

    def our_import(self) -> float:
        self.collection = Collection(self._mount, next(self._names))
        # A cluster makes an index at the first record. The peer's is made before the clock too.
        first = self.collection.path / "records/first"
        first.write_text(json.dumps(self._records.vectors[0].tolist()))
        first.unlink()
        elapsed = seconds(partial(_import, self.collection, self._lines))
        elapsed += seconds(partial(_query, self.collection, self._records.vectors[0]))
        return self._count / elapsed

    def their_import(self, batch: int) -> float:
        self._peer.create(next(self._names))
        elapsed = seconds(partial(self._peer.load, self._records, batch))
        elapsed += seconds(partial(self._peer.query, self._records.vectors[0]))
        return self._count / elapsed

    def our_export(self) -> float:
        command: list[str | Path] = ["cat", self.collection.path / "export"]
        return self._count / seconds(partial(_read_through, command, self._count))

    def our_tar(self) -> float:
        command: list[str | Path] = ["tar", "-C", self.collection.path, "-c", "."]
        return self._count / seconds(partial(_read_through, command, self._count))

    def their_export(self, batch: int) -> float:
        def export() -> None:
            if self._peer.export(batch) != self._count:
                raise RuntimeError(f"{self._peer.name} did not read every record")

        return self._count / seconds(export)


def _speed(
    bench: Bench, engine: str, mount: Mount, peer: Peer, records: Records, queries: Vectors
) -> Iterator[Row]:
    def beside_best_batches(
        work: str, rounds: int, ours: Callable[[], float], theirs: Callable[[int], float]
    ) -> Row:
        best = max(peer.batch_sizes, key=theirs)  # which also warms the server up
        first, second = by_turns(rounds, {"vecfs": ours, peer.name: partial(theirs, best)})
        return Row(f"{engine}: {work}", "records/s", first, second, 0.9, note=f"batches of {best}")

    def milliseconds(query: Callable[[Vectors], object]) -> float:
        return 1000 / rate(query, cycle(queries), bench.time_box)

    contest = _Contest(bench, mount, peer, records)
    yield beside_best_batches(
        "`import`", bench.long_rounds, contest.our_import, contest.their_import
    )
    yield beside_best_batches("`export`", bench.rounds, contest.our_export, contest.their_export)
    tar, export = by_turns(bench.rounds, {"tar": contest.our_tar, "export": contest.our_export})
    yield Row(f"{engine}: `tar -c`", "records/s", tar, export, at_least=0.5)

    truth = nearest("l2", queries, records.vectors)
    askers: dict[str, Callable[[Vectors], list[str]]] = {
        "vecfs": partial(_query, contest.collection),
        peer.name: peer.query,
    }
    recalls = [recall([ask(query) for query in queries], truth) for ask in askers.values()]
    ours, theirs = by_turns(
        bench.rounds, {who: partial(milliseconds, ask) for who, ask in askers.items()}
    )
    note = f"recall {recalls[0]:.3f} and {recalls[1]:.3f}"
    holds = recalls[0] >= recalls[1] - 0.01
    yield Row(f"{engine}: a query", "ms", ours, theirs, at_most=1.2, holds=holds, note=note)


def _memory(bench: Bench, engine: str, mount: Callable[[Bench], Mount]) -> Row:
    def peak(size: int) -> Figure:
        shape = (size, SMALL_DIMENSION)
        records = _records(np.random.default_rng(1).random(shape, dtype=np.float32))
        with bench.scope() as scope:
            collection = Collection(mount(scope), f"small-{size}")
            _import(collection, _write_lines(records, scope.folder() / "records.jsonl"))
            _read_through(["cat", collection.path / "export"], size)
            _query(collection, records.vectors[0])
            return Figure(f"{size:,} records", [resident_mib(collection.mount.pid, "VmHWM")])

    many, few = peak(bench.scaled(MANY)), peak(bench.scaled(FEW))
    note = "over `import`, `export` and a query"
    bound = None if bench.quick else 1.2  # a tenth of FEW does not fill one batch
    return Row(f"{engine}: the daemon's peak memory", "MiB", many, few, at_most=bound, note=note)


def run(bench: Bench) -> Iterator[Row]:
    data = bench.dataset("fashion-rotated")
    records = _records(data.vectors[: bench.scaled(RECORDS), :DIMENSION])
    queries = np.ascontiguousarray(data.queries[:QUERIES, :DIMENSION])

    def measure(engine: str, address: str, options: str, peer: Peer) -> Iterator[Row]:
        def mount(scope: Bench) -> Mount:
            return scope.mount(options, address=address)

        with bench.scope() as scope:
            yield from _speed(scope, engine, mount(scope), peer, records, queries)
        yield _memory(bench, engine, mount)

    with bench.scope() as servers:
        port = start_chroma(servers)
        address = f"chroma+http://{HOST}:{port}"
        yield from measure("Chroma", address, "allow_write,tenant=bench", ChromaPeer(port))

    print("remote: starting three nodes of OpenSearch", file=sys.stderr)
    running_cluster = runpy.run_path(str(REPOSITORY / "tests/harness/opensearch.py"))[
        "running_cluster"
    ]
    with running_cluster(optimize=not bench.quick) as cluster, cluster.store() as name:
        peer = OpenSearchPeer(cluster.hosts, name)
        yield from measure("OpenSearch", cluster.address(name), "", peer)
