"""Embedding text, beside fastembed with the same passages and threads.

fastembed runs the float32 model, as it does for its users, and for one row the int8 file too.
vecfs is timed from the start of a command to its end, so it also splits and stores. fastembed is
given the passages that vecfs made, all at once and sorted by length, which spares it padding.
A search is the whole of opening and reading search/WORDS; fastembed only embeds the words.
The tree is a sample of the manual. $VECFS_BENCH_TEXT_BYTES sets its size; 20000000 takes all.
The small files are a quarter as much text, cut at the ends of paragraphs.
"""

import itertools
import json
import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .bench import Bench
from .client import Collection
from .measure import THREADS, by_turns, rate, seconds
from .mount import Mount
from .passages import MODEL, PYTHON_MANUAL
from .results import Row
from .worker import Worker

TITLE = "Text"
UNIT = "passages/s"
SOURCES = PYTHON_MANUAL / "_sources"
TREE_BYTES = 400_000
SMALL_FILE_BYTES = (100, 1000)
FLOAT32 = MODEL.split("/")[1]
INT8 = f"{FLOAT32}-int8"
WINDOW = 256
PEER_BATCH = 8
WORDS = 6
SPIN_SECONDS = 0.5  # the threads of fastembed go on spinning after its work
WARM_UP = "Both load their model before the clock starts. " * 500


class Fastembed:
    def __init__(self, model: Path, folder: Path) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
        from tokenizers import BertWordPieceTokenizer

        # The Hub's tokenizer.json would pad every text to 128 tokens.
        BertWordPieceTokenizer(str(model / "vocab.txt")).save(str(folder / "tokenizer.json"))
        settings = {"model_max_length": WINDOW, "pad_token": "[PAD]"}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
        (folder / "config.json").write_text("{}")
        (folder / "special_tokens_map.json").write_text("{}")
        (folder / "onnx").symlink_to(model / "onnx")
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MODEL), dim=384
        )
        self._model = TextEmbedding(MODEL, specific_model_path=str(folder), threads=THREADS)
        self.passage_rate([WARM_UP] * PEER_BATCH)

    def passage_rate(self, texts: list[str]) -> float:
        vectors = self._model.embed(sorted(texts, key=len), batch_size=PEER_BATCH)
        return len(texts) / seconds(lambda: list(vectors))

    def query_milliseconds(self, queries: list[str], limit: float) -> float:
        return 1000 / rate(lambda words: list(self._model.query_embed(words)), queries, limit)


def pull_model(vecfs: Path, name: str) -> Path:
    subprocess.run([vecfs, "model", "pull", name], check=True)
    listed = subprocess.check_output([vecfs, "model", "list", name], text=True)
    return Path(listed.rstrip("\n").split("\t")[-1])


def _sample_tree(folder: Path, size: int) -> None:
    """Whole files of the manual, in a seeded random order, as many as fit in `size` bytes."""
    files = sorted(SOURCES.rglob("*.txt"))
    if not files:
        raise RuntimeError("python3-doc is not installed")
    random.Random(1).shuffle(files)
    for file in files:
        if file.stat().st_size <= size:
            size -= file.stat().st_size
            copy = folder / file.relative_to(SOURCES)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def _cut_into_small_files(tree: Path, folder: Path, size: int) -> None:
    text = "\n\n".join(file.read_text() for file in sorted(tree.rglob("*.txt")))[:size]
    chance = random.Random(1)
    for number in itertools.count():
        end = text.find("\n\n", chance.randint(*SMALL_FILE_BYTES))
        if end < 0:
            return
        (folder / f"{number}.txt").write_text(text[:end])
        text = text[end:].lstrip()


def _passages(collection: Path) -> Iterator[str]:
    for line in (collection / "export").read_bytes().splitlines():
        record = json.loads(line)
        text = record["document"].encode()
        for passage in record.get("passages", [{"start": 0, "end": len(text)}]):
            yield text[passage["start"] : passage["end"]].decode()


def _queries(texts: list[str]) -> list[str]:
    """Distinct, so that no answer comes from a cache."""
    words = [word for text in texts for word in text.split() if word.isalpha()]
    return list(dict.fromkeys(" ".join(words[at : at + WORDS]) for at in range(len(words))))


class _Loads:
    """Ways to load one tree, each into a new collection. Each gives passages a second."""

    def __init__(self, bench: Bench, mount: Mount, tree: Path) -> None:
        self._bench, self._mount, self._tree = bench, mount, tree
        self._files = sorted(tree.rglob("*.txt"))
        self._names = (f"{tree.name}-{number}" for number in itertools.count())
        self.latest: dict[str, Path] = {}  # a collection for each model
        self.texts: list[str] = []

    def _rate(self, model: str, load: Callable[[Collection], object]) -> float:
        collection = Collection(self._mount, next(self._names), embedder=model)
        took = seconds(lambda: load(collection))
        subprocess.run(["diff", "-r", self._tree, collection.path / "documents"], check=True)
        collection.wait_for_index()
        self.latest[model] = collection.path
        self.texts = list(_passages(collection.path))
        return len(self.texts) / took

    def _run(self, *command: str | Path) -> None:
        """With a home folder of its own, where `vecfs sync` keeps what it remembers."""
        home = {"HOME": str(self._bench.folder()), "PATH": os.environ["PATH"]}
        subprocess.run(command, env=home, capture_output=True, check=True)

    def copy(self, model: str) -> float:
        source = f"{self._tree}/."
        return self._rate(model, lambda to: self._run("cp", "-r", source, to.path / "documents"))

    def sync(self) -> float:
        return self._rate(
            INT8, lambda to: self._run(self._bench.vecfs, "sync", self._tree, to.path)
        )

    def extract(self) -> float:
        archive = self._bench.folder() / "text.tar"
        self._run("tar", "-cf", archive, "-C", self._tree, ".")
        return self._rate(
            INT8, lambda to: self._run("tar", "-xf", archive, "-C", to.path / "documents")
        )

    def write_to_import(self) -> float:
        records = (
            {"id": str(file.relative_to(self._tree)), "document": file.read_bytes().decode()}
            for file in self._files
        )
        lines = "".join(json.dumps(record) + "\n" for record in records).encode()
        return self._rate(INT8, lambda to: to.load([lines]))

    def peer_rate(self, peer: Worker[Fastembed]) -> float:
        passages_a_second = peer.call(Fastembed.passage_rate, self.texts)
        time.sleep(SPIN_SECONDS)
        return passages_a_second

    def __str__(self) -> str:
        return f"{len(self._files)} files, {len(self.texts):,} passages"


def _manual(bench: Bench, loads: _Loads, peers: dict[str, Worker[Fastembed]]) -> Iterator[Row]:
    synced, copied, other, copied_float32, other_int8 = by_turns(
        bench.long_rounds,
        {
            "vecfs sync": loads.sync,
            "vecfs int8": partial(loads.copy, INT8),
            "fastembed": partial(loads.peer_rate, peers[FLOAT32]),
            "vecfs float32": partial(loads.copy, FLOAT32),
            "fastembed int8": partial(loads.peer_rate, peers[INT8]),
        },
    )
    yield Row("`vecfs sync` of Python's manual", UNIT, synced, other, at_least=2, note=str(loads))
    yield Row("The same, beside the same model", UNIT, synced, other_int8)
    yield Row("`cp -r` of it", UNIT, copied, other, at_least=2)
    yield Row("`cp -r` of it", UNIT, copied_float32, other, at_least=0.9)


def _small_files(bench: Bench, loads: _Loads, peer: Worker[Fastembed]) -> Iterator[Row]:
    ways: dict[str, Callable[[], float]] = {
        "vecfs sync": loads.sync,
        "import": loads.write_to_import,
        "cp -r": partial(loads.copy, INT8),
        "tar -x": loads.extract,
    }
    *ours, other = by_turns(bench.rounds, ways | {"fastembed": partial(loads.peer_rate, peer)})
    for figure in ours:
        yield Row("Many small files, int8", UNIT, figure, other, at_least=2, note=str(loads))


def run(bench: Bench) -> Iterator[Row]:
    size = int(os.environ.get("VECFS_BENCH_TEXT_BYTES", bench.scaled(TREE_BYTES)))
    tree, small_files = bench.folder(), bench.folder()
    _sample_tree(tree, size)
    _cut_into_small_files(tree, small_files, size // 4)
    mount = bench.mount()
    peers = {}
    for model in (FLOAT32, INT8):
        peers[model] = bench.worker(
            partial(Fastembed, pull_model(bench.vecfs, model), bench.folder())
        )
        (Collection(mount, model, embedder=model).path / "documents/text").write_text(WARM_UP)
    peer, loads = peers[FLOAT32], _Loads(bench, mount, tree)
    yield from _manual(bench, loads, peers)
    yield from _small_files(bench, _Loads(bench, mount, small_files), peer)

    queries = _queries(loads.texts)
    unused = itertools.cycle(queries)

    def search(words: str) -> None:
        if not (loads.latest[FLOAT32] / "search" / words).read_bytes():
            raise RuntimeError("a search found nothing")

    def embed_only() -> float:
        took = peer.call(Fastembed.query_milliseconds, queries, bench.time_box)
        time.sleep(SPIN_SECONDS)
        return took

    time.sleep(SPIN_SECONDS)
    ours, other = by_turns(
        bench.rounds,
        {"vecfs": lambda: 1000 / rate(search, unused, bench.time_box), "fastembed": embed_only},
    )
    yield Row("`search/WORDS`", "ms", ours, other, at_most=1.2, note="fastembed only embeds")
