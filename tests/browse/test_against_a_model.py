"""Every member of a request, `update`, `delete` and documents/, held to a naive evaluator."""

import fnmatch
import json
import operator
import os
import random
from collections import Counter

from harness import Collection

KEYS = ["n", "s", "tags", "mixed", "a\nb"]
NUMBERS = [-1, 0, 2, 2.0, 2.5, 7, 2**53 + 1, 1e100]
STRINGS = ["", "2", "a", "ab", "b\n", "2024-01-02", "2024-01-02T10:00", "2024-01-02T09:00", "é"]
WORDS = ["red", "green", "blue", "fox", "den"]
FOLDERS = ["", "", "a/", "a/b/", "a/b/c/", "b/", "a/.hidden/", "a//"]
IDS = [f"{folder}{name}" for folder in FOLDERS for name in ["a", "b", "c", *range(22)]]
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def ranked(value):
    """Values that tie are equal here, and the rest are in the order of `order_by`."""
    kind = 2 if isinstance(value, bool) else 1 if isinstance(value, str) else 0
    return kind, value.encode() if kind == 1 else value


def values_of(record, key):
    value = record["metadata"].get(key, [])
    return list(dict.fromkeys(map(ranked, value if isinstance(value, list) else [value])))


def holds(record, key, name, operand):
    value = record["id"] if key == "#id" else record["metadata"].get(key)
    if name == "$exists":
        return (value is not None) == operand
    if name == "$ne":
        return not holds(record, key, "$eq", operand)
    if name == "$contains":
        return isinstance(value, list) and ranked(operand) in values_of(record, key)
    if value is None or isinstance(value, list) or ranked(value)[0] != ranked(operand)[0]:
        return False
    if name == "$prefix":
        return value.startswith(operand)
    if name == "$glob":
        return value.count("/") == operand.count("/") and fnmatch.fnmatchcase(value, operand)
    return ORDERS.get(name, operator.eq)(ranked(value), ranked(operand))


def selected(records, request):
    def matches(record):
        conditions = request.get("where", {}).items()
        word = request.get("where_document", {}).get("$contains", "")
        return (
            all(holds(record, key, *next(iter(test.items()))) for key, test in conditions)
            and word in record["document"]
            and record["id"] in request.get("ids", [record["id"]])
        )

    return [records[id] for id in sorted(records) if matches(records[id])]


def in_order(matches, request):
    if "embedding" in request:
        return sorted(matches, key=lambda r: abs(r["embedding"][0] - request["embedding"][0]))
    key = request.get("order_by", "")
    name = key.removeprefix("-")
    if name == "#id":
        return matches if key == name else matches[::-1]
    last = [r for r in matches if isinstance(r["metadata"].get(name, []), list)]
    first = [r for r in matches if not isinstance(r["metadata"].get(name, []), list)]
    first.sort(key=lambda record: ranked(record["metadata"][name]), reverse=key != name)
    first.sort(key=lambda record: ranked(record["metadata"][name])[0])
    return first + last


def evaluate(records, request):
    matches = selected(records, request)
    if request.get("count"):
        return [len(matches)]
    start = request.get("offset", 0)
    page = slice(start, start + request.get("limit", 10 if "embedding" in request else 10**6))
    if "distinct" in request:
        counts = Counter(v for record in matches for v in values_of(record, request["distinct"]))
        return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[page]
    matches = in_order(matches, request)
    if "group_by" not in request:
        return [(record["id"], record["metadata"], None) for record in matches[page]]
    groups = {}
    for record in matches:
        for value in values_of(record, request["group_by"]):
            groups.setdefault(value, []).append((record["id"], record["metadata"], value))
    size = request.get("group_size", 1)
    return [hit for hits in list(groups.values())[page] for hit in hits[:size]]


def comparable(line):
    if "value" in line:
        return ranked(line["value"]), line["count"]
    if "count" in line:
        return line["count"]
    return line["id"], line.get("metadata", {}), ranked(line["group"]) if "group" in line else None


def random_metadata(chance):
    choices = {
        "n": chance.choice([*NUMBERS, chance.randrange(60)]),
        "s": chance.choice(STRINGS),
        "tags": chance.choices(STRINGS, k=chance.randrange(4)),
        "mixed": chance.choice([*NUMBERS, *STRINGS, True, False, [2, 7], [True], ["a"]]),
        "a\nb": chance.random() < 0.97,
    }
    return {key: choices[key] for key in chance.sample(KEYS, chance.randrange(len(KEYS) + 1))}


def random_selector(chance):
    test = chance.choice(
        [
            {chance.choice(["$eq", "$ne", "$contains", *ORDERS]): chance.choice(NUMBERS + STRINGS)},
            {"$exists": chance.random() < 0.5},
            {"$prefix": chance.choice(["a", "a/", "2024-01-02T"])},
            {"$glob": chance.choice(["a*", "a/*", "*/1?", "2024*[19]0:00"])},
        ]
    )
    members = {
        "where": {chance.choice([*KEYS, "#id"]): test},
        "where_document": {"$contains": chance.choice(WORDS)},
        "ids": chance.choices(IDS, k=chance.choice([0, 3, 40, 200])),
    }
    return {name: members[name] for name in chance.sample(list(members), chance.randrange(3))}


def random_request(chance):
    request = random_selector(chance)
    key = chance.choice([*KEYS, "absent"])
    kind = chance.choice(["count", "distinct", "list", "sort", "sort", "search", "search"])
    if kind == "count":
        return {**request, "count": True}
    for member in chance.sample(["limit", "offset"], chance.randrange(3)):
        request[member] = chance.choice([0, 1, 2, 5, 30])
    if kind == "distinct":
        return {**request, "distinct": key}
    if kind == "sort":
        request["order_by"] = chance.choice(["", "-"]) + chance.choice([*KEYS, "absent", "#id"])
    if kind == "search":
        request.update(embedding=[chance.randrange(300)], exact=True)
    if chance.random() < 0.4:
        request.update(group_by=key, group_size=chance.choice([1, 1, 2, 9]))
    return request


def put(collection, records, chance, count):
    new = [
        {
            "id": id,
            "document": " ".join(chance.sample(WORDS, 2)),
            "metadata": random_metadata(chance),
            "embedding": [chance.randrange(300)],
        }
        for id in chance.choices(IDS, k=count)
    ]
    collection.load(new)
    records.update((record["id"], record) for record in new)


def change(collection, records, chance):
    """Makes one change, to the collection and to its model."""
    action = chance.choice(["put", "put", "update", "update", "delete"])
    command = random_selector(chance) or {"ids": chance.sample(IDS, 2)}
    if action == "put":
        put(collection, records, chance, chance.choice([1, 3, 150]))
        return
    matches = selected(records, command)
    if action == "update":
        command["metadata"] = {**random_metadata(chance), chance.choice(KEYS): None}
    assert collection.command(f"{action} {json.dumps(command)}") == [{"matched": len(matches)}]
    for record in matches:
        del records[record["id"]]
        if action == "update":
            merged = {**record["metadata"], **command["metadata"]}
            kept = {key: value for key, value in merged.items() if value is not None}
            records[record["id"]] = {**record, "metadata": kept}


def shown_paths(records):
    for id in records:
        parts = id.split("/")
        is_displaced = any("/".join(parts[:n]) in records for n in range(1, len(parts)))
        is_path = all(part and part[0] != "." for part in parts) and not is_displaced
        yield id if is_path else id.replace("/", "%2F")


def assert_agrees(collection, records, requests):
    for request, lines in zip(requests, collection.query_batch(requests), strict=True):
        assert list(map(comparable, lines)) == evaluate(records, request), request
    top = collection / "documents"
    found = [f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names]
    assert sorted(found) == sorted(f"{top}/{path}" for path in shown_paths(records))


def test_it_agrees_through_writes_updates_deletes_and_remounts(mount, collection, seed, size):
    chance = random.Random(seed)
    records, frozen, requests = {}, {}, []
    put(collection, records, chance, 400)
    for step in range(1, size(130, 5000)):
        change(collection, records, chance)
        if step % 50 == 0:
            mount.remount()
        if step == 70:
            (mount / ".snapshots/s").mkdir()
            frozen = dict(records)
        # Some are asked again, since answers are remembered until a write.
        requests = requests[-4:] + [random_request(chance) for _ in range(12)]
        assert_agrees(collection, records, requests + requests[-1:])
    assert_agrees(Collection(mount / ".snapshots/s/tenant/database/collection"), frozen, requests)
    assert collection.stats()["export_bytes"] == len((collection / "export").read_bytes())
    mount.unmount()
    mount.check()
