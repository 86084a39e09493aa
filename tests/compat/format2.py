"""What tests/data/format2 holds: all that format 1's does, and these. None of it may change."""

from harness import REPO

from . import format1
from .format1 import point

DATA = REPO / "tests/data/format2"

SMALL = "default_tenant/default_database/small"
GERMAN = "default_tenant/default_database/german"

SETTINGS = {
    **format1.SETTINGS,
    SMALL: {
        **format1.settings(64, "cosine", keep=5),
        "hnsw": {"max_neighbors": 4, "ef_construction": 32, "ef_search": 100, "code_bits": 2},
    },
    GERMAN: {
        **format1.settings(2),
        "keywords": {"language": "german"},
        "chroma": {"embedding_function": {"config": {}, "name": "own", "type": "known"}},
    },
}

RECORDS = {
    **format1.RECORDS,
    SMALL: [{"id": f"s{n}", "embedding": point(f"s{n}", 64)} for n in range(200)],
    # In the order of insertion, which is neither that of the ids nor that of the last writes.
    GERMAN: [
        {"id": "z", "document": "Die Häuser stehen am Fluss.", "embedding": [1, 0]},
        {"id": "a", "document": "Katzen schlafen gern.", "embedding": [0, 1]},
        {"id": "m", "document": "Der Zug kommt spät.", "embedding": [1, 1]},
    ],
}

# The optional links, which GERMAN has.
LINKS = ["by", "find", "map.svg", "summary"]
