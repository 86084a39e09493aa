"""What tests/data/format1 holds. Nothing here comes from vecfs, and none of it may change."""

import hashlib

from harness import REPO

DATA = REPO / "tests/data/format1"
CENTURY = 100 * 365 * 86400

ODD, LOGGED, GRAPH = "acme/prod/odd", "acme/prod/logged", "acme/prod/graph"
WIDE, NOTES, EMPTY = "acme/test/wide", "ünï/a%2Fb/notes", "ünï/a%2Fb/empty"
BARE_FOLDERS = ["acme/no-collections", "no-databases"]


def point(seed, dimension):
    """Multiples of 1/64 from a hash, since a library's random numbers may change."""
    return [(byte - 128) / 64 for byte in hashlib.shake_128(seed.encode()).digest(dimension)]


def settings(dimension, space="l2", embedder=None, metadata=None, hnsw=(16, 100, 100), keep=1000):
    return {
        "space": space,
        "dimension": dimension,
        "embedder": embedder,
        "metadata": metadata or {},
        "hnsw": dict(zip(["max_neighbors", "ef_construction", "ef_search"], hnsw, strict=True)),
        "wal": {"keep_entries": keep, "keep_seconds": CENTURY},
    }


SETTINGS = {
    ODD: settings(3, metadata={"team": "search", "version": 3, "ratio": 0.5, "public": False}),
    LOGGED: settings(2, "ip"),
    GRAPH: settings(8, hnsw=(8, 64, 40), keep=5),
    WIDE: settings(601, "cosine"),
    NOTES: settings(4, "cosine", embedder="mock"),
    EMPTY: settings(None),
}

LONG_IDS = ["x" * 256, "x" * 8192]
# The file name of each id that is not its own.
NAMES = {
    "a/b": "a%2Fb",
    ".hidden": "%2Ehidden",
    "..": "%2E.",
    "tab\tnul\0line\n": "tab%09nul%00line%0A",
    "%2F": "%252F",
    "guide/keys.md": "guide%2Fkeys.md",
    "guide/deep/empty.md": "guide%2Fdeep%2Fempty.md",
    **{id: f"{id[:200]}%~{hashlib.sha256(id.encode()).hexdigest()[:32]}" for id in LONG_IDS},
}
ODD_IDS = ["a/b", ".hidden", "..", "tab\tnul\0line\n", "%2F", "100%", "-rf", 'it\'s "so"', "猫🐈"]

METADATA = {
    "": "an empty key",
    "booleans": [True, False],
    "double": 2.0,
    "doubles": [0.1, -1.7976931348623157e308, 5e-324],
    "false": False,
    "integer": 2,
    "integers": [-(2**63), 2**63 - 1, 2**53 + 1],
    "string": 'naïve "quoted"\n\0🐈',
    "strings": ["a", ""],
    "true": True,
}
LONG_TEXT = "Rotate the keys.\nThen revoke the old ones.\nCafés close at six.\n"

# A mock server embedded this one, so that the store has its digest.
EMBEDDED = {"id": "embedded.txt", "document": "Cats purr.\n", "embedding": [0.5, -0.5, 0.5, 0.5]}

RECORDS = {
    ODD: [
        *({"id": id, "embedding": point(id, 3)} for id in [*ODD_IDS, "x" * 255, *LONG_IDS]),
        {"id": "largest", "embedding": [3.4028235e38, -3.4028235e38, 16777216.0]},
        {"id": "smallest", "embedding": [1e-45, 1.1754944e-38, -0.0]},
        {"id": "inexact", "embedding": [0.1, 1 / 3, 1.0000001]},
        {"id": "metadata", "metadata": METADATA, "embedding": [1, 2, 3]},
        {"id": "uri", "uri": "file:///photos/a%20cat.png", "embedding": [3, 2, 1]},
        {"id": "blank", "document": "", "embedding": [0, 0, 9]},
        {"id": "text", "document": "tab\t nul\0 \\ \u2028 🐈\r\n" * 900, "embedding": [0, 9, 0]},
    ],
    LOGGED: [
        {"id": "kept", "embedding": [1, 0]},
        {"id": "changed", "document": "second", "embedding": [0, 2]},
        {"id": "renamed", "embedding": [3, 3]},
    ],
    GRAPH: [
        {"id": f"p{n}", "metadata": {"group": n % 7}, "embedding": point(f"p{n}", 8)}
        for n in range(1500)
    ],
    WIDE: [
        {"id": "zero", "embedding": [0] * 601},
        *({"id": f"w{n}", "embedding": point(f"w{n}", 601)} for n in range(3)),
    ],
    NOTES: [
        {
            "id": "guide/keys.md",
            "document": LONG_TEXT,
            "metadata": {"year": 2024},
            "passages": [
                {"start": 0, "end": 17, "embedding": [1, 0, 0, 0]},
                {"start": 11, "end": 43, "embedding": [0, 1, 0, 0]},
                {"start": 43, "end": 64, "embedding": [0, 0, 1, 1]},
            ],
        },
        {"id": "guide/deep/empty.md", "document": "", "passages": []},
        EMBEDDED,
    ],
    EMPTY: [],
}

# The snapshot "before" has only LOGGED, with these. The changes since then made LOG.
SNAPSHOT = [
    RECORDS[LOGGED][0],
    {"id": "changed", "document": "first", "embedding": [0, 1]},
    {"id": "deleted", "embedding": [2, 2]},
    {"id": "old-name", "embedding": [3, 3]},
]
# The operation, the id, and whether the entry still shows its record.
LOG = [
    ("add", "kept", True),
    ("add", "changed", False),
    ("add", "deleted", False),
    ("add", "old-name", False),
    ("update", "changed", True),
    ("delete", "deleted", False),
    ("delete", "old-name", False),
    ("add", "renamed", True),
]

SCRATCH = {f"{ODD}/NOTES.txt": b"beside config.json\n", f"{ODD}/records/.swap": b"\0\xff not JSON"}
# A backup leaves these out.
DOCUMENTS_SCRATCH, EMPTY_FOLDER = f"{NOTES}/documents/guide/.draft", f"{NOTES}/documents/unused"

# The mode, owner, group and time in nanoseconds. All may read, so that any user can run the tests.
ATTRIBUTES = {
    "acme": (0o775, 1001, 2001, 1_000_000_000_000_000_001),
    "acme/prod": (0o2755, 1002, 2002, 1_100_000_000_000_000_000),
    ODD: (0o1777, 1003, 2003, 1_200_000_000_999_999_999),
    f"{ODD}/config.json": (0o664, 1004, 2004, 1_300_000_000_000_000_000),
    f"{ODD}/records": (0o775, 1005, 2005, 1_400_000_000_000_000_000),
    f"{ODD}/records/uri": (0o444, 4_000_000_000, 65534, 5_000_000_000_123_456_789),
    f"{ODD}/records/inexact": (0o604, 0, 2006, -86_400_000_000_000),
    f"{ODD}/NOTES.txt": (0o755, 1007, 2007, 0),
}
