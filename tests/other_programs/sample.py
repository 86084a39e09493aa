"""A store with one of everything that a backup could get wrong."""

import os
import random
import shutil

import numpy as np

from harness import Collection
from harness.vectors import packed

from .programs import SECOND, paths_under

VECTORS = "acme/prod/vectors"
TEXTS = "acme/prod/texts"
COLLECTIONS = [VECTORS, TEXTS, "acme/prod/unused", "acme/a%2Fb é/%2Eodd name", "zeta/db/vectors"]
DIMENSION = 8

ODD_IDS = [
    *["plain", "with space", " ", "-rf", "*", "a/b", "/", ".", "..", ".hidden", "~", "f", "f~"],
    *["100%.txt", "a%20b", "a%2Fb", "%25", "line\nbreak", "tab\t", "nul\0", "back\\slash", "'\""],
    *[
        "é",
        "e\u0301",
        "日本語",
        "🦉",
        "Case",
        "case",
        "config.json",
        "records",
        "4913",
        "sedAb12Cd",
    ],
    *["n" * 100, "n" * 101, "n" * 255, "x" + "日" * 84, "xx" + "🦉" * 63, "x%~" + "0" * 32],
    *["n" * 256, "n" * 8191 + "a", "n" * 8191 + "b", "日" * 2730, "/" * 100, "\n" * 8192],
]
# Both zeros, the ends of the subnormal and normal ranges, and values whose printing is delicate.
EDGE_BITS = [0, 1 << 31, 1, 0x007FFFFF, 0x00800000, 0x7F7FFFFF, 0xFF7FFFFF, 0x15AE43FD]
METADATA = {
    "text": 'quote " backslash \\ nul \0 🦉',
    "digits": "2",
    "integer": 2,
    "whole": 2.0,
    "negative zero": -0.0,
    "sum": 0.30000000000000004,
    "tiny": 5e-324,
    "huge": 1.7976931348623157e308,
    "past doubles": 9007199254740993,
    "least": -(2**63),
    "most": 2**63 - 1,
    "yes": True,
    "no": False,
    "strings": ["a", ""],
    "integers": [1, -1],
    "doubles": [1.0, 2.5],
    "booleans": [True, False],
}
DOCUMENTS = {
    "short.md": "Cats purr.\n",
    "empty.md": "",
    "guide/deep/long.md": "".join(
        f"Paragraph {n} is about topic{n}. " * 9 + "\n\n" for n in range(40)
    ),
    "guide/crlf.txt": "\ufeffA mark, CRLF,\r\nand no last newline: é",
}
OWNERS = [(0, 0), (1001, 1001), (1002, 2000), (70000, 80000)]
FILE_MODES = [0o644, 0o600, 0o640, 0o444, 0o755, 0o666]
FOLDER_MODES = [0o755, 0o700, 0o750, 0o2775, 0o1777]


def odd_vectors(seed):
    """By id. Their bits are spread over every finite float32."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(0, 0x7F800000, (len(ODD_IDS), DIMENSION), dtype=np.uint32)
    bits |= rng.integers(0, 2, bits.shape, dtype=np.uint32) << 31
    bits[0] = EDGE_BITS
    return dict(zip(ODD_IDS, bits.view(np.float32), strict=True))


def fill_vectors(collection, seed):
    collection.configure(
        space="cosine",
        metadata=METADATA,
        hnsw={"max_neighbors": 24, "ef_construction": 77, "ef_search": 55},
        wal={"keep_entries": 500, "keep_seconds": 123456},
    )
    collection.load({"id": id, "embedding": packed(v)} for id, v in odd_vectors(seed).items())
    ones = [1] * DIMENSION
    collection.put("typed", {"embedding": ones, "metadata": METADATA, "uri": "file:///a b"})
    # Larger than any one read, write or chunk of the programs under test.
    large = random.Random(seed).randbytes(600_000).hex()
    collection.put("large", {"embedding": ones, "document": large})
    collection.put(".draft.swp", b"\xff\0not JSON")
    collection.put(".empty", b"")
    (collection / "notes.txt").write_text("beside config.json\n")
    (collection / ".gitignore").write_text("*\n")


def fill_texts(collection):
    for name, text in DOCUMENTS.items():
        path = collection / "documents" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    os.setxattr(collection / "documents/short.md", "user.year", b"2024")
    # An empty document is committed just after its close.
    collection.put("empty.md", {"document": ""})
    assert len(collection.get("guide%2Fdeep%2Flong.md")["passages"]) > 1


def vary_attributes(top, seed):
    """Only root can give files away, so for anyone else the owners stay as they are."""
    chance = random.Random(seed)
    for path in sorted(paths_under(top))[1:]:
        if os.geteuid() == 0:
            os.lchown(path, *chance.choice(OWNERS))
        if not path.is_symlink():
            mode = chance.choice(FOLDER_MODES if path.is_dir() else FILE_MODES)
            path.chmod(mode if os.geteuid() == 0 else mode | 0o200)
        time = chance.randrange(10**8 * SECOND, 16 * 10**8 * SECOND)
        os.utime(path, ns=(time, time), follow_symlinks=False)
    os.utime(top, ns=(1, 1_500_000_000_123_456_789))


def fill(mount, seed):
    """The mount needs an embedder."""
    vectors, texts, _, *others = [mount.collection(name) for name in COLLECTIONS]
    fill_vectors(vectors, seed)
    fill_texts(texts)
    for number, collection in enumerate(others):
        collection.configure(space="ip")
        collection.put("plain", [number, 0.1])
    (mount / "acme/no collections").mkdir()
    (mount / "no databases").mkdir()
    vary_attributes(mount.path, seed)


def damage(top):
    """What might happen between a backup and its restore. Returns the paths that it adds."""
    vectors, texts = Collection(top / VECTORS), Collection(top / TEXTS)
    for number, name in enumerate(name for name in vectors.names() if name[0] != "."):
        if number % 3 == 0:
            vectors.delete(name)
        elif number % 3 == 1:
            vectors.put(name, {**vectors.get(name), "document": "longer than before " * 9})
    vectors.put("typed", [2] * DIMENSION)
    vectors.put("large", {**vectors.get("typed"), "document": "0123456789abcdef" * 50_000})
    vectors.put(".draft.swp", "another draft, and a longer one")
    vectors.configure(space="l2", metadata={"other": 1}, hnsw={"ef_search": 10})
    (texts / "documents/short.md").write_text("Dogs bark.\n")
    (texts / "documents/guide/deep/long.md").write_text("Now it is short.\n")
    shutil.rmtree(top / "acme/prod/unused")
    shutil.rmtree(top / "zeta")
    vectors.put("added", [3] * DIMENSION)
    return [f"{VECTORS}/records/added"]


def answers(top):
    """What each collection under `top` says when it is used as a database."""
    found = {}
    for name in COLLECTIONS:
        collection = Collection(top / name)
        if collection.path.exists():
            probe = [1] * (collection.config()["dimension"] or 1)
            found[name] = (
                (collection / "export").read_bytes(),
                collection.ask({"embedding": probe, "k": 100, "include": ["metadata"]}),
                collection.ask({"where": {"past doubles": 9007199254740993}, "format": "ids"}),
            )
    return found
