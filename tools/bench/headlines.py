"""Which rows of which parts the manual and the README show, and in what words."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .results import Results, Row


@dataclass(frozen=True)
class Headline:
    """A line of a table. Patterns pick its rows by their work and by who was measured."""

    words: str
    part: str
    work: str
    ours: str = "*"
    other: str = "*"
    optional: bool = False  # only some machines have it

    def rows(self, results: Mapping[str, Results]) -> list[Row]:
        """Empty if the part has not been measured."""
        if self.part not in results:
            return []
        rows = [
            row
            for row in results[self.part].rows
            if fnmatchcase(row.work, self.work)
            and fnmatchcase(row.ours.who, self.ours)
            and fnmatchcase(row.other.who if row.other else "", self.other)
        ]
        if not rows and not self.optional:
            raise RuntimeError(f"the results of `{self.part}` have no row for {self}")
        return rows


def _huge(words: str, work: str) -> Headline:
    return Headline(words, "huge", f"10,000,000 records: {work}")


MANUAL = {
    "Beside index libraries": [
        Headline("A batch at recall 0.99, beside the fastest", "batch", "*the fastest peer"),
        Headline("That batch on AVX2, beside AVX-512", "batch", "*beside AVX-512", optional=True),
        Headline("A bulk load, until durable and linked", "batch", "*load", other="faiss*"),
        Headline("That load, beside an index with no graph", "batch", "*load", other="*IVF"),
        Headline("Memory", "batch", "*memory", "vecfs"),
        Headline("Memory with small codes", "batch", "*memory", "*small codes"),
    ],
    "Beside embedded Chroma": [
        Headline("One query at a time", "database", "*at a time", "vecfs", "Chroma"),
        Headline("That, with the client's JSON", "database", "*at a time", "*json"),
        Headline("Its recall, at the default settings", "database", "*default settings"),
        Headline("A bulk load, with the client's encoding", "database", "*load", "*base64"),
        Headline("One file a record, beside single adds", "writes", "*create, write, close"),
        Headline("`tar -x`, beside single adds", "shell", "*`tar -x` of*"),
    ],
    "Through Chroma's HTTP client": [
        Headline("Queries", "server", "Queries"),
        Headline("Queries with a filter that 10% match", "server", "Queries, 10% match"),
        Headline("Batched adds, until durable and linked", "server", "Batched adds, until*"),
    ],
    "Text": [
        Headline("Loading, by `vecfs sync`", "text", "`vecfs sync` of*"),
    ],
    "Sharing the machine": [
        Headline("A batch, beside 50 writes a second", "busy", "*to another collection"),
        Headline("Loading, on two processors", "processors", "*loading on two*"),
        Headline("Linking, on two processors", "processors", "*linking on two*"),
        Headline("Batches, on two processors", "processors", "*batches on two*"),
        Headline("Of eight threads, work that one does alone", "processors", "*no other could run"),
    ],
    "Ten million records": [
        _huge("The load, until durable and linked", "bulk load"),
        _huge("Peak memory in that load", "peak memory in the load"),
        _huge("Another collection's queries meanwhile, 99th percentile", "*99th percentile"),
        _huge("Mount to first answer", "mount to first answer"),
        _huge("A batch at recall 0.95 / 0.99", "a batch at*"),
        _huge("Peak memory in those batches", "peak memory in queries"),
    ],
}

# Each is a ratio of speeds. "{}" stands for the peer's name.
README = [
    (
        Headline("A batch of queries at recall 0.99", "batch", "*the fastest peer"),
        "{}, the fastest of six indexes",
    ),
    (Headline("A bulk load, until durable", "batch", "*load", other="faiss*"), "{}, in memory"),
    (Headline("One query at a time", "database", "*at a time", "*json"), "embedded {}"),
    (Headline("A bulk load", "database", "*load", "*base64"), "embedded {}"),
    (Headline("A query over HTTP", "server", "Queries"), "`{}`"),
    (Headline("That, with a filter that 10% match", "server", "Queries, 10% match"), "`{}`"),
    (Headline("Batched adds over HTTP", "server", "Batched adds, until*"), "`{}`"),
]

PARTS = list(dict.fromkeys(line.part for lines in MANUAL.values() for line in lines))
