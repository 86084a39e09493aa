"""Embedding text, beside fastembed with the same ONNX file, passages and threads.

vecfs is timed from the start of `cp -r` to its end, so it also splits and stores. fastembed is
given the passages that vecfs made, all at once and sorted by length, which spares it padding.
A search is the whole of opening and reading search/WORDS; fastembed only embeds the words.
The tree is a sample of the manual. $VECFS_BENCH_TEXT_BYTES sets its size; 20000000 takes all.
"""

import itertools
import json
import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .bench import Bench
from .client import Collection
from .measure import THREADS, by_turns, rate, seconds
from .passages import MODEL, PYTHON_MANUAL
from .results import Row

TITLE = "Text"
SOURCES = PYTHON_MANUAL / "_sources"
TREE_BYTES = 400_000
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


def pull_model(vecfs: Path) -> Path:
    subprocess.run([vecfs, "model", "pull"], check=True)
    listed = subprocess.check_output([vecfs, "model", "list", MODEL.split("/")[1]], text=True)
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


def run(bench: Bench) -> Iterator[Row]:
    tree = bench.folder()
    _sample_tree(tree, int(os.environ.get("VECFS_BENCH_TEXT_BYTES", bench.scaled(TREE_BYTES))))
    peer = bench.worker(partial(Fastembed, pull_model(bench.vecfs), bench.folder()))
    mount = bench.mount()
    (Collection(mount, "warm").path / "documents/text").write_text(WARM_UP)
    loaded: list[Path] = []
    texts: list[str] = []

    def copy() -> float:
        collection = Collection(mount, f"text{len(loaded)}")
        documents = f"{collection.path}/documents/"
        took = seconds(lambda: subprocess.run(["cp", "-r", f"{tree}/.", documents], check=True))
        subprocess.run(["diff", "-r", tree, documents], check=True)
        collection.wait_for_index()
        loaded.append(collection.path)
        texts[:] = _passages(collection.path)
        return len(texts) / took

    ours, other = by_turns(
        bench.rounds,
        {"vecfs": copy, "fastembed": lambda: peer.call(Fastembed.passage_rate, texts)},
    )
    note = f"{len(list(tree.rglob('*.txt')))} files, {len(texts):,} passages"
    yield Row("`cp -r` of Python's manual", "passages/s", ours, other, at_least=0.9, note=note)

    queries = _queries(texts)
    unused = itertools.cycle(queries)

    def search(words: str) -> None:
        if not (loaded[-1] / "search" / words).read_bytes():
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
