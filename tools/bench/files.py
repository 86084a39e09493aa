"""vecfs sync and vecfs find, each timed as a whole process.

The large folders are embedded by a stand-in, a local server that hashes words, since the model
would take most of an hour over them. Their passages are therefore cut by the estimate of tokens
that is used for servers. The rows that say so use the built-in model, on this project's manual.

A search is five words in a row from the folder, never asked twice. `vecfs find` gives up to three
hits a file and checks each against the file, and find/WORDS gives one. In Python's manual it is
slowest when searchindex.js, one line of 3.6 MB, is a hit, as the stand-in often makes it: the
daemon then loads all of that record's vectors, and `find` reads the whole file.
"""

import itertools
import json
import os
import random
import re
import shutil
import subprocess
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .bench import Bench
from .measure import by_turns, seconds
from .mount import Mount
from .passages import PYTHON_MANUAL
from .paths import REPOSITORY
from .results import Figure, Row

TITLE = "Searching files"
DIMENSION = 64
FILES = 10_000
FILES_IN_A_FOLDER = 20
SEARCHES = 40
SAVES = 5
PATIENCE = 60  # seconds
CONVERTED = (".html", ".pdf", ".docx", ".odt", ".ipynb")


class _HashingEmbedder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        data: list[dict[str, object]] = []
        for text in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]:
            counts = [0] * DIMENSION
            for word in text.lower().encode().split():
                counts[zlib.crc32(word) % DIMENSION] += 1
            data.append({"index": len(data), "embedding": counts})
        body = json.dumps({"data": data}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _mount_with_stand_in(bench: Bench) -> Mount:
    server = bench.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _HashingEmbedder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench.callback(server.shutdown)
    file = bench.folder() / "embedders.json"
    url = f"http://127.0.0.1:{server.server_port}/v1"
    file.write_text(json.dumps({"hash": {"url": url, "model": "hash"}}))
    return bench.mount(f"embedder=hash,embedders={file}")


class _Synced:
    """A folder, synced with the mount as the user's own store."""

    def __init__(self, bench: Bench, mount: Mount, path: Path) -> None:
        self.vecfs = bench.vecfs
        self.path = path.resolve()
        self.collection = mount.path / "local/files" / self.path.name
        self.env = {**os.environ, "XDG_STATE_HOME": str(bench.folder())}
        self.env["VECFS_STORE"] = str(mount.store)
        self.first = self.sync()

    def run(self, *command: str | Path, below: str = ".") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.path / below, env=self.env, capture_output=True, text=True
        )

    def sync(self) -> subprocess.CompletedProcess[str]:
        return self.run(self.vecfs, "sync")

    def status_row(self, what: str) -> Row:
        status = Figure("vecfs", [self.first.returncode])
        note = (self.first.stdout or self.first.stderr).strip().split("\n")[-1]
        return Row(f"A sync of {what}", "exit status", status, at_most=0, note=note)

    def passages(self, glob: str) -> int:
        request = {"where": {"#id": {"$glob": glob}}, "format": "ids"}
        names = self.run(self.vecfs, "query", self.collection, json.dumps(request)).stdout
        records = ((self.collection / "records" / name).read_bytes() for name in names.splitlines())
        return sum(len(json.loads(record).get("passages", [0])) for record in records)


def _questions(folder: Path) -> Iterator[str]:
    """Runs of words from its prose. None comes twice, so no answer is from a cache."""
    files = sorted([*folder.rglob("*.md"), *folder.rglob("*.txt")])
    text = " ".join(file.read_text(errors="replace") for file in files[:60])
    runs = sorted(set(re.findall(r"\b(?:[a-z]+ ){4}[a-z]+\b", text)))
    return iter(random.Random(1).sample(runs, len(runs)))


def _find_row(bench: Bench, folder: _Synced, what: str) -> Row:
    questions = _questions(folder.path)

    def milliseconds(command: Callable[[str], list[str | Path]]) -> float:
        def search() -> None:
            for words in itertools.islice(questions, SEARCHES):
                if not folder.run(*command(words)).stdout:
                    raise RuntimeError(f"a search for {words!r} found nothing")

        return 1000 * seconds(search) / SEARCHES

    def find() -> float:
        return milliseconds(lambda words: [folder.vecfs, "find", *words.split()])

    def cat() -> float:
        return milliseconds(lambda words: ["/bin/cat", folder.collection / ".live/find" / words])

    find()  # loads the indexes and the model
    ours, other = by_turns(bench.rounds, {"vecfs find": find, "cat find/WORDS": cat})
    return Row(f"A search of {what}", "ms", ours, other, at_most=3)


def _paths_row(folder: _Synced, what: str, places: list[str]) -> Row:
    hits = wrong = 0
    for words, below in zip(_questions(folder.path), places * SEARCHES, strict=False):
        for line in folder.run(folder.vecfs, "find", words, below=below).stdout.split("\n")[:-1]:
            name, number, shown = line.split(":", 2)
            path = folder.path / below / name
            hits += 1
            if not path.is_file():
                wrong += 1
            elif path.suffix not in CONVERTED:
                text = path.read_bytes().decode(errors="replace")
                wrong += shown not in text.split("\n")[int(number) - 1]
    work = f"Hits in {what} whose path or line is wrong"
    return Row(
        work, "hits", Figure("vecfs", [wrong]), at_most=0, holds=hits > 0, note=f"of {hits:,}"
    )


def _watch_row(folder: _Synced, what: str) -> Row:
    def save(number: int) -> None:
        (folder.path / "saved.md").write_text(f"The word of the day is zebra{number}.\n")
        deadline = time.monotonic() + PATIENCE
        while folder.run(folder.vecfs, "find", f'"zebra{number}"').returncode != 0:
            if time.monotonic() > deadline:
                raise RuntimeError("a saved file was never found")
            time.sleep(0.02)

    command = [str(folder.vecfs), "sync", "--watch", str(folder.path)]
    with subprocess.Popen(command, env=folder.env, stdout=subprocess.DEVNULL) as watcher:
        try:
            save(0)
            slowest = max(seconds(partial(save, number + 1)) for number in range(SAVES))
        finally:
            watcher.terminate()
    work = f"From saving a file in {what} to finding it"
    return Row(work, "s", Figure("vecfs", [slowest]), at_most=2, note=f"the slowest of {SAVES}")


def _many_files(bench: Bench, mount: Mount) -> Iterator[Row]:
    tree, copy, count = bench.folder(), bench.folder(), bench.scaled(FILES)
    for number in range(count):
        folder = number // FILES_IN_A_FOLDER
        file = tree / f"part{folder % 25}/topic{folder}/note{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# Note {number}\n\nIt is about subject {number * 7919 % 1000}.\n")
    (tree / ".gitignore").write_text("*.o\n*.log\nbuild/\nnode_modules/\n/dist\n")
    synced = _Synced(bench, mount, tree)

    def sync() -> None:
        if not synced.sync().stdout.startswith("0 added, 0 changed, 0 removed, 0 skipped"):
            raise RuntimeError(f"the folder was not synced: {synced.first}")

    def rsync() -> None:
        synced.run("rsync", "-a", f"{tree}/", copy).check_returncode()

    rsync()
    subprocess.run(["sync", "--file-system", copy], check=True)
    ours, other = by_turns(
        3 * bench.rounds,
        {"vecfs sync": lambda: 1000 * seconds(sync), "rsync -a": lambda: 1000 * seconds(rsync)},
    )
    disk = subprocess.check_output(["df", "--output=fstype", copy], text=True).split()[-1]
    yield Row(f"{count:,} files, none changed", "ms", ours, other, at_most=2, note=f"on {disk}")
    yield _watch_row(synced, f"{count:,}")


def _python_manual(bench: Bench, mount: Mount) -> Iterator[Row]:
    what = "Python's HTML manual"
    manual = _Synced(bench, mount, PYTHON_MANUAL)
    yield manual.status_row(what)
    pages = Figure("HTML", [manual.passages("**/*.html")])
    sources = Figure("its sources", [manual.passages("_sources/**")])
    yield Row(what, "passages", pages, sources, at_most=1.3, note="with its index pages")
    yield _find_row(bench, manual, what)
    yield _paths_row(manual, what, [".", "_sources/library"])


def run(bench: Bench) -> Iterator[Row]:
    mount = _mount_with_stand_in(bench)
    yield from _many_files(bench, mount)

    clone = bench.folder() / "clone"
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, clone], check=True)
    project = _Synced(bench, mount, clone)
    yield project.status_row("a clone of this project")
    yield _paths_row(project, "that clone", [".", "docs", "tools/cli"])
    if not bench.quick:
        yield from _python_manual(bench, mount)

    docs = bench.folder() / "docs"
    shutil.copytree(clone / "docs", docs, ignore=shutil.ignore_patterns("*.svg"))
    manual = _Synced(bench, bench.mount(), docs)
    yield _find_row(bench, manual, "this manual, with the model")
    yield _watch_row(manual, "this manual, with the model,")
