"""Compares records and answers with what they should be, without help from vecfs."""

import json

import numpy as np


def vectors_of(record):
    return [part["embedding"] for part in record.get("passages", [record])]


def exactly(record):
    """Text that differs if a bit of a vector does, or the type of a value."""

    def with_bits(part):
        if "passages" in part:
            return {**part, "passages": [with_bits(passage) for passage in part["passages"]]}
        return {**part, "embedding": np.array(part["embedding"], "<f4").tobytes().hex()}

    return json.dumps(with_bits(record), sort_keys=True)


def in_id_order(records):
    return [exactly(record) for record in sorted(records, key=lambda each: each["id"].encode())]


def distance(space, a, b):
    a, b = np.array(a, float), np.array(b, float)
    if space == "l2":
        return ((a - b) ** 2).sum()
    lengths = np.linalg.norm(a) * np.linalg.norm(b) if space == "cosine" else 1
    return 1 - a @ b / lengths if lengths else 1


def nearest(records, space, query, k):
    """Pairs of a distance and an id."""
    return sorted(
        (min(distance(space, query, vector) for vector in vectors_of(record)), record["id"])
        for record in records
        if vectors_of(record)
    )[:k]
