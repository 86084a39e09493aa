"""`where` and `where_document`: Chroma's recorded answers, and random filters against a model."""

import errno
import json
import operator
import random
import re

import pytest

from harness import REPO, fails_with


def recorded(name):
    lines = (REPO / "tests/data/filters" / f"{name}.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def filters_of(case):
    return {name: case[name] for name in ("where", "where_document") if name in case}


RECORDS = recorded("records")
VECTOR = RECORDS[7]["embedding"]
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
COMPLEMENTS = {"$ne": "$eq", "$nin": "$in", "$not_contains": "$contains", "$not_regex": "$regex"}


def same(a, b):
    return isinstance(a, bool) == isinstance(b, bool) and a == b


def holds(name, operand, value, is_document=False):
    """Python compares integers with floats exactly, as the filters must."""
    if name in COMPLEMENTS:
        return not holds(COMPLEMENTS[name], operand, value, is_document)
    if name == "$exists":
        return (value is not None) == operand
    if value is None:
        return False
    if is_document:
        return operand in value if name == "$contains" else bool(re.search(operand, value))
    if name in ORDERS:
        kinds = (str,) if type(operand) is str else (int, float)
        return type(value) in kinds and ORDERS[name](value, operand)
    if name == "$contains":
        return isinstance(value, list) and any(same(item, operand) for item in value)
    return any(same(value, item) for item in (operand if name == "$in" else [operand]))


def member_matches(key, body, record):
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(matches(child, record) for child in body)
    if key.startswith("$"):
        return holds(key, body, record["document"], is_document=True)
    if key == "#document":
        return matches(body, record)
    operators = body if isinstance(body, dict) else {"$eq": body}
    value = (record["metadata"] or {}).get(key)
    return all(holds(name, operand, value) for name, operand in operators.items())


def matches(condition, record):
    return all(member_matches(key, body, record) for key, body in condition.items())


def matching_ids(filters, records):
    return sorted(r["id"] for r in records if all(matches(f, r) for f in filters.values()))


def assert_finds(collection, filters, wanted):
    assert collection.ids(include=[], **filters) == wanted, filters
    hits = collection.ids(embedding=VECTOR, k=10_000, include=[], **filters)
    assert sorted(hits) == wanted, filters
    assert collection.ids(embedding=VECTOR, k=3, exact=True, **filters) == hits[:3], filters


@pytest.fixture(scope="module")
def shared_mount(make_module_mount):
    return make_module_mount()


@pytest.fixture(scope="module")
def loaded(shared_mount):
    collection = shared_mount.collection()
    collection.load(RECORDS)
    return collection


@pytest.mark.parametrize(("name", "answer"), [("cases", "ids"), ("disputed", "plain_ids")])
def test_recorded_filters_give_the_recorded_ids(loaded, name, answer):
    for case in recorded(name):
        assert_finds(loaded, filters_of(case), case[answer])


@pytest.mark.parametrize("space", ["l2", "ip", "cosine"])
def test_neighbours_and_distances_are_chromas(shared_mount, space):
    collection = shared_mount.collection(f"tenant/database/{space}", space=space)
    collection.load(RECORDS)
    cases = [case for case in recorded("neighbours") if case["space"] == space]
    answers = collection.query_batch([{"embedding": case["embedding"], "k": 5} for case in cases])
    assert len(answers) == 10
    for case, hits in zip(cases, answers, strict=True):
        assert [hit["id"] for hit in hits] == case["ids"]
        assert [hit["distance"] for hit in hits] == pytest.approx(case["distances"], abs=1e-4)


def extensions():
    """What Chroma refuses and vecfs gives a meaning."""
    two, otter = {"n": 2}, {"$contains": "otter"}
    lists = [[], [2, "otter"], [2, 0.5], [0.5, 2], [2, True]]
    where = [{}, {"n": 2, "colour": "otter"}, {"n": {"$gt": 1, "$lt": 2}}, {"n": {"$exists": True}}]
    where += [{"n": {name: values}} for name in ("$in", "$nin") for values in lists]
    where += [{name: children} for name in ("$and", "$or") for children in ([two], [two, {}])]
    where += [{"$and": [two, two], "$or": [two, two]}]
    where += [{"n": {name: "otter"}} for name in ORDERS]
    where += [{"$and": [two, {"$or": [two, {"n": {"$gt": "otter"}}]}]}]
    document = [{}, {**otter, "$not_contains": "x"}, {"$and": [otter]}, {"$or": [otter]}]
    document += [{"$regex": pattern} for pattern in (r"(a)\1", "a(?=b)", "(?<!a)b")]
    return [{"where": f} for f in where] + [{"where_document": f} for f in document]


def test_what_chroma_refuses_is_refused_by_name(loaded):
    refused = [f for f in map(filters_of, recorded("rejected")) if f not in extensions()]
    assert len(refused) == len(recorded("rejected")) - len(extensions())
    for filters in refused:
        [(member, condition)] = filters.items()
        with fails_with(errno.EINVAL):
            loaded.query(embedding=VECTOR, **filters)
        keys = re.findall(r'"([^"]+)":', json.dumps(condition)) if type(condition) is dict else []
        message = loaded.errors()[-1].partition(f"{member}: ")[2].partition(";")[0]
        assert message and "otter" not in message, filters
        assert not keys or any(
            key in message if key[0] == "$" else f'"{key}' in message.replace("\\", "")
            for key in keys
        ), message


def test_extensions_have_their_plain_meaning(loaded):
    for filters in extensions():
        assert_finds(loaded, filters, matching_ids(filters, RECORDS))


def test_a_listing_is_paged_by_id(loaded):
    where = {"n": {"$gte": 0}}
    wanted = matching_ids({"where": where}, RECORDS)
    pages = [loaded.ids(where=where, k=7, offset=start) for start in range(0, len(wanted) + 7, 7)]
    assert [name for page in pages for name in page] == wanted
    assert pages[-1] == []
    assert loaded.ids(where=where, offset=5) == wanted[5:]


def test_max_distance_takes_a_printed_distance(loaded):
    request = {"embedding": VECTOR, "k": 20, "where": {"flag": True}}
    hits = loaded.query(**request)
    assert len(hits) == 20
    for count, hit in enumerate(hits, 1):
        assert loaded.query(**request, max_distance=hit["distance"]) == hits[:count]


def test_chromas_spellings_take_a_filter(loaded):
    vectors, where = [VECTOR, RECORDS[9]["embedding"]], {"flag": False}
    ours = [{"embedding": v, "k": 4, "where": where, "include": ["metadata"]} for v in vectors]
    theirs = {"query_embeddings": vectors, "n_results": 4, "where": where}
    hits = loaded.query(**theirs, include=["metadatas", "distances"])
    assert [hit["query"] for hit in hits] == [0] * 4 + [1] * 4
    assert hits == [hit for answer in loaded.query_batch(ours) for hit in answer]


@pytest.mark.parametrize("subject", [{}, {"embedding": VECTOR}, {"like": "r001"}])
def test_every_format_shows_the_same_matches(loaded, subject):
    request = {**subject, "k": 6, "where_document": {"$contains": "\t"}}
    wanted = loaded.ids(request)
    assert len(wanted) == 6
    assert loaded.ask({**request, "format": "ids"}).decode().split() == wanted
    rows = [
        row.split("\t") for row in loaded.ask({**request, "format": "tsv"}).decode().splitlines()
    ]
    assert [(len(row), row[1]) for row in rows] == [(4, name) for name in wanted]


def test_a_runaway_pattern_fails_and_deletes_nothing(collection):
    collection.put("a", {"embedding": [1], "document": "aaa"})
    collection.put("b", {"embedding": [1], "document": "a" * 80 + "!"})
    runaway = {"where_document": {"$regex": "(a+)+$"}}
    with fails_with(errno.EINVAL):
        collection.query(embedding=[1], **runaway)
    assert "$regex" in collection.errors()[-1]
    with fails_with(errno.EINVAL):
        collection.ctl("delete " + json.dumps(runaway))
    assert collection.names() == ["a", "b"]


class Generator:
    KEYS = ("a", "b", "c.d", 'é"')
    NUMBERS = (0, -0.0, 1, 1.0, 2, 2.5, -3, 2**53, 2**53 + 1, 2.0**53, 2**63 - 1, 2.0**63, -1e300)
    SCALARS = (*NUMBERS, True, False, "", "1", "x", "X", "a\0b")
    ARRAYS = ([], [1, 2, 2], [1.0, 2.5], ["x", "1"], [True])
    WORDS = ("cat", "Cat", "dog", "é", "a.b", "\0")
    PATTERNS = ("^cat", "dog$", r"\bé", "(?i)cat.*dog", r"^\w+$")

    def __init__(self, seed):
        self.random = random.Random(seed)

    def some(self, items, most):
        return self.random.sample(items, self.random.randint(1, most))

    def record(self, name):
        choice = self.random.choice
        return {
            "id": name,
            "embedding": [self.random.gauss(0, 1) for _ in VECTOR],
            "document": choice([None, "", *[" ".join(self.some(self.WORDS, 3))] * 4]),
            "metadata": {
                key: choice((*self.SCALARS, *self.ARRAYS, None)) for key in self.some(self.KEYS, 4)
            },
        }

    def operand(self, name):
        if name in ("$in", "$nin"):
            return self.some(self.SCALARS, 5)
        if name == "$exists":
            return self.random.random() < 0.5
        return self.random.choice(self.NUMBERS if name in ORDERS else self.SCALARS)

    def on_keys(self):
        names = [*ORDERS, "$eq", "$ne", "$in", "$nin", "$contains", "$not_contains", "$exists"]
        key = self.random.choice(self.KEYS)
        return self.random.choices(
            [
                {key: {name: self.operand(name) for name in self.some(names, 2)}},
                {key: self.operand("$eq")},
                {"#document": {"$contains": self.random.choice(self.WORDS)}},
            ],
            weights=[6, 1, 1],
        )[0]

    def on_document(self):
        name = self.random.choice(["$contains", "$not_contains", "$regex", "$not_regex"])
        return {name: self.random.choice(self.PATTERNS if "regex" in name else self.WORDS)}

    def tree(self, leaf, depth):
        if depth == 0 or self.random.random() < 0.4:
            return leaf()
        children = [self.tree(leaf, depth - 1) for _ in range(self.random.randint(1, 3))]
        return {self.random.choice(["$and", "$or"]): children}

    def filters(self):
        both = {
            "where": self.tree(self.on_keys, 3),
            "where_document": self.tree(self.on_document, 2),
        }
        return {member: both[member] for member in self.some(list(both), 2)}


def change_at_random(generate, collection, model):
    names = [f"r{generate.random.randrange(300)}" for _ in range(30)]
    for name in names[:4]:
        model[name] = generate.record(name)
        collection.put(name, model[name])
    batch = [generate.record(name) for name in names[4:24]]
    collection.load(batch)
    model.update((record["id"], record) for record in batch)
    for name in names[24:28]:
        if model.pop(name, None):
            collection.delete(name)
    source, target = names[28:]
    if source in model:
        (collection / "records" / source).rename(collection / "records" / target)
        model[target] = {**model.pop(source), "id": target}


def test_random_filters_agree_with_a_model_through_changes(mount, collection, seed, size):
    generate, model = Generator(seed), {}
    for step in range(1, size(60, 2000)):
        change_at_random(generate, collection, model)
        if step % 25 == 0:
            mount.remount()
        if step % 10 == 0:
            filters = generate.filters()
            collection.ctl("delete " + json.dumps(filters))
            for name in matching_ids(filters, model.values()):
                del model[name]
            assert collection.names() == sorted(model)
        for _ in range(8):
            filters = generate.filters()
            assert_finds(collection, filters, matching_ids(filters, model.values()))
