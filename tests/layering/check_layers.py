"""Checks the C sources against layers.toml, and for circles among their folders and files.

Usage: check_layers.py [TOP [TABLE]]

It reads the text of the sources and needs no build. It counts on the layout that clang-format
gives them: a definition starts in the first column.
"""

import re
import sys
import tomllib
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

HERE = Path(__file__).resolve().parent
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+)"|<([^>]+)>)', re.M)
SQL = re.compile(
    r'"\s*(SELECT|INSERT|UPDATE|DELETE FROM|REPLACE INTO|CREATE|DROP|ALTER|PRAGMA|WITH|ATTACH'
    r"|BEGIN|COMMIT|ROLLBACK|SAVEPOINT|VACUUM)\b"
)
ATTRIBUTE = re.compile(r"\b(__attribute__|[A-Z_]+)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
FUNCTION = re.compile(r"^(?=\w)([^;{}()=#]*?)\b(\w+)\([^;{}]*\)\n\{", re.M)
# Not the member of a struct, nor the tag of a type.
NAME = re.compile(r"(?<![.\w])(?<!->)(?<!struct )(?<!enum )[A-Za-z_]\w*")


class Source:
    """One .c or .h file. A .c file and the header of the same name are one module."""

    def __init__(self, top, path):
        self.path = path.relative_to(top).as_posix()
        self.folder = folder_of(self.path)
        self.module = self.path[:-2]
        text = COMMENT_OR_LITERAL.sub(
            lambda match: " " if match[0].startswith("/") else match[0], path.read_text()
        )
        includes = INCLUDE.findall(text)
        self.own_headers = [own for own, _ in includes if own]
        self.system_headers = [system for _, system in includes if system]
        self.has_sql = any(SQL.match(literal) for literal in COMMENT_OR_LITERAL.findall(text))

        code = COMMENT_OR_LITERAL.sub('""', INCLUDE.sub("", text))
        plain = re.sub(r"^ +(?=\w)", "", ATTRIBUTE.sub("", code), flags=re.M)
        definitions = FUNCTION.findall(plain)
        self.defined = {name for _, name in definitions}
        self.exported = {name for kind, name in definitions if "static" not in kind.split()}
        # What a header only declares it does not use, so only its indented lines count.
        if self.path.endswith(".h"):
            code = "\n".join(re.findall(r"^\t.*", code, re.M))
        self.used = set(NAME.findall(re.sub(r"\(\*\w+\)\(", "(", code)))


def folder_of(path):
    return str(PurePosixPath(path).parent)


def matches(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def table_faults(sources, table):
    rows = table["may_include"]
    folders = {source.folder for source in sources}
    for folder in sorted(folders - set(rows)):
        yield f"{folder}/ has no row in the table"
    for row, patterns in rows.items():
        for pattern in [row, *patterns.split()]:
            if not any(matches(folder, pattern) for folder in folders):
                yield f"the table names {pattern}, which has no sources"


def include_faults(sources, table):
    paths = {source.path for source in sources}
    rows = table["may_include"]
    for source in sources:
        allowed = " ".join(value for row, value in rows.items() if matches(source.folder, row))
        for header in source.own_headers:
            if header not in paths:
                yield f'{source.path} includes "{header}", which is no path from the top'
            elif not matches(folder_of(header), f"{source.folder} {allowed}"):
                yield f"{source.path} may not include {header}"
        for header in paths.intersection(source.system_headers):
            yield f"{source.path} includes <{header}>, which belongs in quotes"


def confinement_faults(sources, table):
    for source in sources:
        for what, folders in table.get("only_in", {}).items():
            if matches(source.folder, folders):
                continue
            if what == "SQL" and source.has_sql:
                yield f"{source.path} holds SQL, which belongs in {folders}"
            for header in source.system_headers:
                if matches(header, what):
                    yield f"{source.path} includes <{header}>, which belongs in {folders}"


def reachable(graph, start):
    """Maps each node that `start` leads to, to the node before it on a shortest way there."""
    before, queue = {}, [start]
    for node in queue:
        for following in sorted(graph.get(node, {})):
            if following not in before:
                before[following] = node
                queue.append(following)
    return before


def circle_faults(what, edges):
    """`edges` has (from, to, reason). Each group that leads back to itself gives one fault."""
    graph = defaultdict(dict)
    for start, end, reason in edges:
        if start != end:
            graph[start].setdefault(end, reason)
    ways = {node: reachable(graph, node) for node in graph}
    groups = {
        tuple(sorted(other for other in ways[node] if node in ways.get(other, {}))) for node in ways
    }
    for group in sorted(groups - {()}):
        shortest = min((reasons_around(graph, ways[node], node) for node in group), key=len)
        heading = f"a circle of {what}: {' '.join(group)}; its shortest loop is"
        yield "\n    ".join([heading, *shortest])


def reasons_around(graph, before, start):
    reasons, node = [], start
    while not reasons or node != start:
        reasons.insert(0, graph[before[node]][node])
        node = before[node]
    return reasons


def call_edges(sources):
    """Taking a function's address counts as a call."""
    definers = defaultdict(list)
    for source in sources:
        for name in source.exported:
            definers[name].append(source.module)
    for source in sources:
        for name in sorted(source.used - source.defined):
            for module in definers.get(name, []):
                yield source.module, module, f"{source.path} uses {name}"


def find_faults(top, table):
    roots = {row.split("/")[0] for row in table["may_include"]} - {"*"}
    paths = sorted(path for root in roots for path in (top / root).rglob("*.[ch]"))
    sources = [Source(top, path) for path in paths]
    includes = [
        (source.path, header, f"{source.path} includes {header}")
        for source in sources
        for header in source.own_headers
    ]
    return [
        *table_faults(sources, table),
        *include_faults(sources, table),
        *confinement_faults(sources, table),
        *circle_faults("folders", [(folder_of(a), folder_of(b), why) for a, b, why in includes]),
        *circle_faults("includes", includes),
        *circle_faults("calls", call_edges(sources)),
    ]


def main(top=HERE.parents[1], table=HERE / "layers.toml"):
    faults = find_faults(Path(top), tomllib.loads(Path(table).read_text()))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
