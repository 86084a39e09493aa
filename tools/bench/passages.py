"""Real text: the paragraphs of Debian's documentation packages, and their MiniLM embeddings."""

import html
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .paths import CACHE

MODEL = "Xenova/all-MiniLM-L6-v2"
DOCS = Path("/usr/share/doc")
PYTHON_MANUAL = DOCS / f"python3.{sys.version_info.minor}/html"
MANUALS = [
    PYTHON_MANUAL,
    *sorted(DOCS.glob("postgresql-doc-*/html"))[:1],
    DOCS / "python-django-doc/html",
    DOCS / "git-doc",
    Path("/usr/share/debian-reference"),
]
WORDS = range(12, 51)
BATCH = 32


def _paragraphs(page: Path) -> Iterator[str]:
    source = page.read_text(encoding="utf-8", errors="replace")
    for match in re.finditer(r"<p(?: [^>]*)?>(.*?)</p>", source, re.DOTALL):
        words = html.unescape(re.sub(r"<[^>]*>", "", match[1])).split()
        if len(words) in WORDS:
            yield " ".join(words)


def passages(count: int) -> list[str]:
    """Distinct paragraphs, in a seeded random order."""
    # The model ignores case, so paragraphs that differ only in case would share a vector.
    found = {
        text.lower(): text
        for manual in MANUALS
        for page in sorted(manual.rglob("*.html"))
        for text in _paragraphs(page)
    }
    if len(found) < count:
        raise RuntimeError(f"found {len(found)} of {count} passages; tools/bench/run installs them")
    return random.Random(1).sample(sorted(found.values()), count)


def embed(texts: list[str]) -> NDArray[np.float32]:
    """Unit vectors, mean-pooled as sentence-transformers does."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    def download(name: str) -> str:
        return str(hf_hub_download(MODEL, name, cache_dir=CACHE / "models"))

    tokenizer = Tokenizer.from_file(download("tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(download("onnx/model.onnx"), options)

    # A batch holds texts of one length, so there is no padding to compute or to mask.
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), 384), dtype=np.float32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, -(-len(rows) // BATCH)):
            ids = np.array([tokens[row] for row in batch], dtype=np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vectors[batch] = session.run(None, inputs)[0].mean(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors
