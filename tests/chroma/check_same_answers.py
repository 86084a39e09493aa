"""Seeded sequences of calls, right and wrong, get the same answers from vecfs and `chroma run`.

The calls keep clear of the differences that docs/chroma.md lists.
"""

import random

import pytest

from harness.server import Api

IDS = [*"abcdefghijkl", "é/ü", ".", "a b", "10", "9"]
NAMES = ["one", "two", "a.b-c_d", "x", "1.2.3.4"]
WORDS = ["cat", "Cat", "dog", "café", "100%", "a_b", "x", '"', "\n"]
SCALARS = {
    "n": [-1, 0, 1, 2, 3, 1 << 40],
    "f": [-0.5, 0.1, 2.0, 2.5, 1e20],
    "s": ["", "a", "A", "b", "é"],
    "b": [True, False],
    "any.key": [1, "1", True, 0, ""],
}
TAGS = ["red", "green", "blue"]
FIELDS = ["documents", "embeddings", "metadatas", "uris"]
FUNCTIONS = [None, {"type": "legacy"}, {"type": "known", "name": "mine", "config": {"a": [0.1]}}]
# Each is merged into a request now and then.
MISTAKES = [
    {"embeddings": None},
    {"documents": ["too", "many"] * 5},
    {"include": ["nothing"]},
    {"where": {"n": 1, "f": 2}},
    {"where": {"s": {"$gt": "a"}}},
    {"where": {"n": {"$in": []}}},
    {"where_document": {"$regex": "("}},
    {"limit": -1},
    {"unknown": {"member": 1}},
]


class Calls(random.Random):
    def maybe(self, make, chance=0.5):
        return make() if self.random() < chance else None

    def some(self, items, most, least=1):
        return self.sample(items, self.randint(least, most))

    def vector(self):
        return [self.randint(-4000, 4000) / 1024 for _ in range(3)]

    def text(self):
        return " ".join(self.some(WORDS, 3, least=0))

    def metadata(self, may_remove=False):
        values = {key: self.choice(SCALARS[key]) for key in self.some(list(SCALARS), 3)}
        if self.random() < 0.3:
            values["tags"] = self.some(TAGS, 3, least=0)
        if may_remove and self.random() < 0.4:
            values[self.choice([*SCALARS, "tags"])] = None
        return values

    def group(self, make, depth):
        return {self.choice(["$and", "$or"]): [make(depth - 1) for _ in range(self.randint(2, 3))]}

    def where(self, depth=2):
        key, draw = self.choice(list(SCALARS)), self.random()
        if depth and draw < 0.25:
            return self.group(self.where, depth)
        if draw < 0.4:
            return {"tags": {self.choice(["$contains", "$not_contains"]): self.choice(TAGS)}}
        if key in "nf" and draw < 0.7:
            return {key: {self.choice(["$gt", "$gte", "$lt", "$lte"]): self.choice(SCALARS[key])}}
        if key in "nfs" and draw < 0.8:
            return {key: {self.choice(["$in", "$nin"]): self.some(SCALARS[key], 3)}}
        value = self.choice(SCALARS[key])
        return {key: self.choice([value, {"$eq": value}, {"$ne": value}])}

    def where_document(self, depth=1):
        if depth and self.random() < 0.2:
            return self.group(self.where_document, depth)
        if self.random() < 0.3:
            patterns = ["^cat", r"\<dog\>", "(?i)CAT$", r"caf\u00e9", "^[[:alpha:]]+$", r"\d+%"]
            return {self.choice(["$regex", "$not_regex"]): self.choice(patterns)}
        return {self.choice(["$contains", "$not_contains"]): self.choice(WORDS)}

    def selection(self):
        return {
            "where": self.maybe(self.where),
            "where_document": self.maybe(self.where_document, 0.25),
        }

    def write(self, route):
        ids = self.some(IDS, 5)

        def column(make, always=False):
            if always:
                return [make() for _ in ids]
            return self.maybe(lambda: [self.maybe(make, 0.8) for _ in ids], 0.7)

        return {
            "ids": ids,
            "embeddings": column(self.vector, always=route != "update"),
            "documents": column(self.text),
            "uris": column(self.text),
            "metadatas": column(lambda: self.metadata(may_remove=route != "add")),
        }

    def on_records(self):
        route = self.choice(["add", "add", "upsert", "update", "get", "get", "query", "delete"])
        include = self.some(FIELDS, 4, least=0)
        if route == "query":
            body = {"query_embeddings": [self.vector() for _ in range(self.randint(1, 2))]}
            body |= {"n_results": self.randint(1, 20), "include": [*include, "distances"]}
            body |= self.selection()
        elif route in ("get", "delete"):
            body = {"ids": self.maybe(lambda: self.some(IDS, 6)), **self.selection()}
            body["limit"] = self.maybe(lambda: self.randint(0, 5), 0.3)
            if route == "get":
                body |= {"offset": self.maybe(lambda: self.randint(0, 4), 0.3), "include": include}
        else:
            body = self.write(route)
        return route, body | (self.maybe(lambda: self.choice(MISTAKES), 0.06) or {})

    def graph(self, *names):
        return {name: self.randint(40, 200) for name in self.some(names, len(names), least=0)}

    def new_collection(self):
        space = self.choice(["l2", "ip", "cosine"])
        hnsw = {"space": space, **self.graph("ef_search", "ef_construction", "max_neighbors")}
        return {
            "name": self.choice(NAMES),
            "get_or_create": self.random() < 0.5,
            "metadata": self.choice([None, {"hnsw:space": space}, {"f": 2.0, "s": "é"}]),
            "configuration": {
                "hnsw": self.maybe(lambda: hnsw),
                "embedding_function": self.choice(FUNCTIONS),
            },
        }

    def change(self):
        return {
            "new_metadata": self.choice([None, {}, {"n": self.randint(0, 9)}]),
            "new_configuration": self.maybe(
                lambda: {"hnsw": self.graph("ef_search", "sync_threshold")}
            ),
        }


def comparable(value, key=None):
    """Keeps 2 apart from 2.0 and True. Vectors and distances may differ in their last bits."""
    if isinstance(value, dict):
        skipped = {"id", "message", "schema"}
        return {k: comparable(v, k) for k, v in value.items() if k not in skipped}
    if isinstance(value, list):
        return [comparable(item, key) for item in value]
    if key in ("embeddings", "distances") and value is not None:
        return type(value), pytest.approx(value, rel=1e-5, abs=1e-5)
    return type(value), value


class Pair:
    """Both servers, with a database of the same name. UUID in a path is that of `uuid_of`."""

    def __init__(self, ports, name):
        self.apis = [Api(port) for port in ports]
        self.uuids = [{}, {}]
        self.database = f"/tenants/default_tenant/databases/{name}"
        for api in self.apis:
            api.call("POST", "/tenants/default_tenant/databases", {"name": name})

    def send(self, method, path, body=None, uuid_of=None):
        answers = []
        for api, uuids in zip(self.apis, self.uuids, strict=True):
            own_path = path.replace("UUID", uuids[uuid_of]) if uuid_of else path
            status, reply = api.send(method, self.database + own_path, body)
            if isinstance(reply, dict) and "id" in reply:
                uuids[reply["name"]] = reply["id"]
            if isinstance(reply, list):
                reply.sort(key=lambda collection: collection["name"])
            answers.append((status, reply))
        ours, theirs = ((status, comparable(reply)) for status, reply in answers)
        assert ours == theirs, f"{method} {path} {body}\nvecfs: {answers[0]}\nChroma: {answers[1]}"
        return ours[0]


@pytest.fixture(scope="module")
def ports(server, run_chroma, tmp_path_factory):
    with run_chroma(tmp_path_factory.mktemp("chroma")) as port:
        yield server.port, port


@pytest.mark.parametrize("number", range(4))
def test_a_sequence_of_calls(ports, seed, size, number):
    calls, pair = Calls(f"{seed} {number}"), Pair(ports, f"sequence-{number}")
    statuses = []
    for _ in range(size(300, 5000)):
        draw, known = calls.random(), sorted(pair.uuids[0])
        name = calls.choice(known[:1] * 4 + known) if known else None
        if draw < 0.04 or not known:
            status = pair.send("POST", "/collections", calls.new_collection())
        elif draw < 0.045:
            status = pair.send("DELETE", f"/collections/{calls.choice(NAMES)}")
        elif draw < 0.07:
            status = pair.send("PUT", "/collections/UUID", calls.change(), name)
        elif draw < 0.15:
            paths = ["s", "s_count", f"s/{name}", "s/UUID/count", "s/by-id/UUID"]
            status = pair.send("GET", f"/collection{calls.choice(paths)}", None, name)
        else:
            route, body = calls.on_records()
            status = pair.send("POST", f"/collections/UUID/{route}", body, name)
        statuses.append(status)
    assert {200, 201, 400} <= set(statuses)
    for name in pair.uuids[0]:
        pair.send("POST", "/collections/UUID/get", {"include": FIELDS}, name)
