"""`#id`, `$prefix`, `$glob` and the order of strings."""

import errno
import operator
import random

import pytest

from harness import fails_with

ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
PATHS = ["a.md", "a*.md", "b.txt", "é.md", "w/a.md", "w/b.c", "w/x/a.md", "w/x/y/z.md", "wx/a.md"]


@pytest.fixture(scope="module")
def shared_mount(make_module_mount):
    return make_module_mount()


@pytest.fixture(scope="module")
def paths(shared_mount):
    collection = shared_mount.collection()
    collection.load({"id": path, "embedding": [1], "metadata": {"path": path}} for path in PATHS)
    return collection


@pytest.mark.parametrize(
    ("glob", "wanted"),
    [
        ("*.md", "a*.md a.md é.md"),
        ("?.md", "a.md é.md"),
        ("[!a].*", "b.txt é.md"),
        ("[a-b].*", "a.md b.txt"),
        ("a\\*.md", "a*.md"),
        ("a", ""),
        ("w*", ""),
        ("w/*", "w/a.md w/b.c"),
        ("w?a.md", ""),
        ("w[!a]a.md", ""),
        ("*/a.md", "w/a.md wx/a.md"),
        ("w/**", "w/a.md w/b.c w/x/a.md w/x/y/z.md"),
        ("**/a.md", "a.md w/a.md w/x/a.md wx/a.md"),
        ("w/**/*.md", "w/a.md w/x/a.md w/x/y/z.md"),
        ("**/x/*", "w/x/a.md"),
        ("**/*/z.md", "w/x/y/z.md"),
        ("**.c", "w/b.c"),
        ("w**z.md", "w/x/y/z.md"),
        ("w/**.md", "w/a.md w/x/a.md w/x/y/z.md"),
        ("**", " ".join(sorted(PATHS))),
    ],
)
def test_globs(paths, glob, wanted):
    for key in ("#id", "path"):
        assert paths.ids(where={key: {"$glob": glob}}) == wanted.split()


def test_random_conditions_on_strings_and_ids_agree_with_a_model(shared_mount):
    chance = random.Random(1)

    def string():
        """Many share their first eight bytes, and some need escapes in JSON."""
        tail = chance.choices('ab"\\\n\0é🦦', k=chance.randrange(4))
        return chance.choice(["", "2024-0", "2024-03-0"]) + "".join(tail)

    def holds(name, operand, value):
        if name in ("$eq", "$ne"):
            return (value == operand) == (name == "$eq")
        if not isinstance(value, str):
            return False
        if name == "$prefix":
            return value.startswith(operand)
        return ORDERS[name](value.encode(), operand.encode())

    def record(name):
        values = {key: chance.choice([string(), string(), 7, [string()]]) for key in ("s", "#id")}
        metadata = {key: value for key, value in values.items() if chance.random() < 0.6}
        return {"id": name, "embedding": [1], "metadata": metadata}

    collection = shared_mount.collection("tenant/database/random")
    names = sorted({string().replace("\0", "c") or "empty" for _ in range(300)})
    for _ in range(3):
        records = [record(name) for name in names]
        collection.load(records)
        for _ in range(100):
            key = chance.choice(["s", "#id"])
            used = chance.sample([*ORDERS, "$prefix", "$eq", "$ne"], chance.choice([1, 1, 2]))
            condition = {name: string() for name in used}
            values = {r["id"]: ({"#id": r["id"]} | r["metadata"]).get(key) for r in records}
            wanted = [
                name
                for name, value in values.items()
                if all(holds(*pair, value) for pair in condition.items())
            ]
            assert collection.ids(where={key: condition}, include=[]) == wanted, (key, condition)


def test_ids_can_be_listed_in_a_filter_and_deleted_by_prefix(shared_mount):
    collection = shared_mount.collection("tenant/database/deleted")
    collection.load({"id": path, "embedding": [1]} for path in PATHS)
    assert collection.ids(embedding=[1]) == sorted(PATHS)
    assert collection.ids(embedding=[1], where={"#id": {"$in": ["é.md", "nope"]}}) == ["é.md"]
    with fails_with(errno.EINVAL):
        collection.ctl('delete {"where":{"#id":{"$prefix":""}}}\n')
    collection.ctl('delete {"where":{"#id":{"$prefix":"w/"}}}\n')
    assert collection.ids(k=99) == sorted(path for path in PATHS if not path.startswith("w/"))
