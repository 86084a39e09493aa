"""Collections of texts with queries and judgments, and the measure of a ranking against them."""

import ast
import json
import math
import random
import re
import statistics
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .passages import PYTHON_MANUAL

PAGES = [
    "codecs",
    "errno",
    "exceptions",
    "functions",
    "io",
    "logging",
    "mmap",
    "re",
    "select",
    "shutil",
    "signal",
    "socket",
    "subprocess",
    "tempfile",
    "threading",
]
PIECE_BYTES = 1500
DEFINITION = re.compile(r"^ *\.\. (?:data|exception|function|method):: (?:\w+\.)*(\w{5,})", re.M)
SENTENCES = [
    "what does {} mean",
    "how do I use {} in my program",
    "where is {} described",
    "when would I need {}",
    "explain the purpose of {} with an example",
]
QUERIES = 200
FUNCTIONS = 1500


@dataclass(frozen=True)
class Judged:
    """`grades` has, for each query, the grades of its relevant documents."""

    name: str
    documents: dict[str, str]
    queries: dict[str, str]
    grades: dict[str, dict[str, int]]

    def ndcg(self, rankings: Mapping[str, Sequence[str]]) -> float:
        """The mean nDCG@10, as trec_eval computes it."""

        def gain(grades: Sequence[int]) -> float:
            return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(grades[:10]))

        return statistics.mean(
            gain([grades.get(name, 0) for name in rankings[query]])
            / gain(sorted(grades.values(), reverse=True))
            for query, grades in self.grades.items()
        )


def from_folder(folder: Path) -> Judged:
    """Reads corpus.jsonl (id, document), queries.jsonl (id, text) and qrels.tsv."""

    def texts(name: str, member: str) -> dict[str, str]:
        lines = (folder / name).read_bytes().splitlines()
        return {str(item["id"]): item[member] for item in map(json.loads, filter(None, lines))}

    grades: dict[str, dict[str, int]] = {}
    for line in filter(None, (folder / "qrels.tsv").read_text().splitlines()):
        query, document, grade = line.split("\t")
        if int(grade) > 0:
            grades.setdefault(query, {})[document] = int(grade)
    queries = texts("queries.jsonl", "text")
    judged = {query: queries[query] for query in grades}
    return Judged(folder.name, texts("corpus.jsonl", "document"), judged, grades)


def _pieces(text: str) -> Iterator[str]:
    piece = ""
    for paragraph in text.split("\n\n"):
        piece += paragraph + "\n\n"
        if len(piece) >= PIECE_BYTES:
            yield piece
            piece = ""
    if piece.strip():
        yield piece


def identifiers() -> tuple[Judged, Judged]:
    """Names that Python's manual defines, bare and in a sentence. What `grep -w` finds is relevant.

    A name that is in over five pieces, or is an English word such as `close`, is not asked for.
    """
    pages = {page: (PYTHON_MANUAL / f"_sources/library/{page}.rst.txt") for page in PAGES}
    documents = {
        f"{page}/{number}": piece
        for page, path in pages.items()
        for number, piece in enumerate(_pieces(path.read_text()))
    }
    words = {name: set(re.findall(r"\w+", text)) for name, text in documents.items()}
    prose = set(re.findall(r"(?<= )[a-z]+(?= [a-z])", " ".join(documents.values())))
    names = {name for text in documents.values() for name in DEFINITION.findall(text)} - prose
    grades = {name: {piece: 1 for piece in words if name in words[piece]} for name in sorted(names)}
    chance = random.Random(1)
    asked = chance.sample([name for name in grades if len(grades[name]) <= 5], QUERIES)
    grades = {name: grades[name] for name in asked}
    sentences = {name: chance.choice(SENTENCES).format(name) for name in asked}
    return (
        Judged("A bare identifier", documents, {name: name for name in asked}, grades),
        Judged("An identifier in a sentence", documents, sentences, grades),
    )


def code() -> Judged:
    """Functions of Python's library, each asked for by the first sentence of its docstring.

    The docstrings are taken out of the functions.
    """
    functions: dict[str, tuple[str, str]] = {}
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        source = path.read_text()
        lines = source.splitlines(keepends=True)
        for node in ast.walk(ast.parse(source)):
            if not isinstance(node, ast.FunctionDef) or len(node.body) < 2:
                continue
            summary = " ".join(re.split(r"\.\s|\n\n", ast.get_docstring(node) or "")[0].split())
            head = lines[node.lineno - 1 : node.body[0].lineno - 1]
            body = lines[node.body[0].end_lineno : node.end_lineno]
            if len(summary.split()) >= 4 and len(body) <= 15:
                text = textwrap.dedent("".join(head + body))
                functions[summary] = (f"{path.name}:{node.lineno}", text)
    chosen = random.Random(1).sample(sorted(functions), min(FUNCTIONS, len(functions)))
    queries = {functions[summary][0]: summary for summary in chosen[: 2 * QUERIES]}
    documents = dict(functions[summary] for summary in chosen)
    return Judged("Code", documents, queries, {name: {name: 1} for name in queries})
