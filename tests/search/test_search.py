"""Searches that go wrong in other stores, on small collections and on those that use the graph."""

import numpy as np
import pytest

from harness.collection import decode_lines
from harness.usage import NO_QUARANTINE, ONE_ARENA, anonymous_bytes, disk_bytes, is_sanitized
from harness.vectors import (
    GRAPH_RECORDS,
    SPACES,
    load_vectors,
    named,
    not_finding_themselves,
    packed,
    random_vectors,
    recall,
    wait_for_index,
)

DIMENSION = 12
# Each of the six threads that the daemon keeps fills its own when a large write first falls to it.
REQUEST_BUFFERS = 6 << 20


def graph(count):
    return pytest.param(count, marks=pytest.mark.large)


both_sizes = pytest.mark.parametrize("count", [40, graph(GRAPH_RECORDS)], ids=["small", "graph"])


def fill(collection, vectors):
    load_vectors(collection, vectors)
    wait_for_index(collection)
    return vectors


def fill_randomly(collection, rng, count):
    return fill(collection, named(random_vectors(rng, count, DIMENSION)))


def mean_recall(collection, vectors, queries, space="l2", k=10, **members):
    answers = collection.query_batch([{"embedding": q, "k": k, **members} for q in queries])
    pairs = zip(answers, queries, strict=True)
    return np.mean([recall(hits, vectors, query, k, space) for hits, query in pairs])


def test_the_large_size_does_use_the_graph(mount, rng):
    """A poor graph searched with little effort misses some; a scan never would."""
    collection = mount.collection(hnsw={"max_neighbors": 2, "ef_construction": 4})
    vectors = fill_randomly(collection, rng, GRAPH_RECORDS)
    queries = random_vectors(rng, 20, DIMENSION)
    assert mean_recall(collection, vectors, queries, ef=10) < 1
    assert mean_recall(collection, vectors, queries, ef=10, exact=True) == 1


@both_sizes
@pytest.mark.parametrize("space", SPACES)
def test_answers_agree_with_brute_force(mount, rng, space, count):
    collection = mount.collection(space=space)
    vectors = fill_randomly(collection, rng, count)
    queries = random_vectors(rng, 30, DIMENSION)
    assert mean_recall(collection, vectors, queries, space) >= (1 if count == 40 else 0.98)


@pytest.mark.parametrize("others", [0, GRAPH_RECORDS])
def test_a_removed_record_gives_way_to_the_next(collection, rng, others):
    three = {"a": [1, 2, 3], "b": [4, 5, 6], "c": [7, 8, 9]}
    fill(collection, three | named(random_vectors(rng, others, 3) * 5 + 50))
    collection.delete("a")
    [hit] = collection.query(embedding=[1, 2, 3], k=1)
    assert (hit["id"], hit["distance"]) == ("b", 27)


@pytest.mark.parametrize("count", [40, graph(2 * GRAPH_RECORDS)], ids=["small", "graph"])
def test_survivors_of_deletes_and_overwrites_find_themselves(mount, collection, rng, count):
    vectors = fill_randomly(collection, rng, count)
    for id in rng.choice(list(vectors), count // 2, replace=False):
        collection.delete(id)
        del vectors[id]
    for id in rng.choice(list(vectors), len(vectors) * 3 // 10, replace=False):
        vectors[id] = random_vectors(rng, 1, DIMENSION)[0]
        collection.put(id, vectors[id])
    assert not_finding_themselves(collection, vectors) == []
    mount.remount()
    wait_for_index(collection)
    assert not_finding_themselves(collection, vectors) == []


@pytest.mark.parametrize("count", [10, GRAPH_RECORDS], ids=["small", "graph"])
@pytest.mark.large
def test_rounds_of_adding_and_deleting_level_off(make_mount, rng, size, count):
    mount = make_mount(env=size(ONE_ARENA, NO_QUARANTINE))
    collection = mount.collection()
    base = fill_randomly(collection, rng, count)
    usage = []
    for number in range(size(18, 100)):
        passing = named(random_vectors(rng, 500, DIMENSION), f"round{number}-")
        load_vectors(collection, passing, metadata={"passing": True}, document="x" * 1000)
        assert mean_recall(collection, base | passing, random_vectors(rng, 2, DIMENSION)) >= 0.9
        if number % 6 == 0:
            for id in passing:
                collection.delete(id)
        else:
            collection.ctl('delete {"where":{"passing":true}}')
        assert mean_recall(collection, base, random_vectors(rng, 2, DIMENSION)) >= 0.9
        collection.ctl("purge")
        index_bytes = wait_for_index(collection)["index_bytes"]
        usage.append((index_bytes, disk_bytes(mount.store), anonymous_bytes(mount.pid)))
    third = len(usage) // 3
    early, late = np.max(usage[:third], axis=0), np.min(usage[-third:], axis=0)
    print(f"index, disk and memory: {early} early, {late} late")
    assert all(late[:2] <= early[:2] * 1.1), usage
    # A sanitizer's allocator swings by megabytes; it looks for leaks at the exit.
    if not is_sanitized():
        assert late[2] <= early[2] * 1.1 + REQUEST_BUFFERS, usage


@pytest.mark.parametrize("copies", [100, GRAPH_RECORDS // 5], ids=["small", "graph"])
@pytest.mark.parametrize("space", ["l2", "cosine"])
def test_copies_do_not_trap_the_search(mount, rng, space, copies):
    collection = mount.collection(space=space)
    originals = random_vectors(rng, 5, DIMENSION)
    groups = [named([vector] * copies, f"g{n}-") for n, vector in enumerate(originals)]
    for group in groups:
        fill(collection, group)
    distinct = fill_randomly(collection, rng, 20)
    for vector, group in zip(originals, groups, strict=True):
        assert collection.ids(embedding=vector, k=copies) == list(group)
    assert not_finding_themselves(collection, distinct) == []


@both_sizes
@pytest.mark.parametrize("place", [0, -1], ids=["first", "last"])
def test_an_outlier_finds_itself(collection, rng, place, count):
    points = random_vectors(rng, count, DIMENSION) / 1000
    points[place] = 1000
    vectors = fill(collection, named(points))
    assert not_finding_themselves(collection, vectors) == []


@pytest.mark.parametrize("count", [40, graph(10_000)], ids=["small", "graph"])
def test_a_filter_on_the_farthest_finds_them_all(collection, rng, count):
    points = random_vectors(rng, count, DIMENSION)
    vectors = named(sorted(points, key=np.linalg.norm))
    farthest = list(vectors)[-12:]
    collection.load(
        {"id": id, "embedding": packed(vectors[id]), "metadata": {"far": id in farthest}}
        for id in rng.permutation(list(vectors))
    )
    wait_for_index(collection)
    request = {"embedding": [0] * DIMENSION, "where": {"far": True}}
    assert collection.ids(**request, k=10) == farthest[:10]
    assert collection.ids(**request, k=50) == farthest


@both_sizes
def test_k_beyond_ef_search_is_honoured(mount, rng, count):
    collection = mount.collection(hnsw={"ef_search": 5})
    vectors = fill_randomly(collection, rng, count)
    for k in [30, 500, count, count + 1, 10**9]:
        assert mean_recall(collection, vectors, random_vectors(rng, 2, DIMENSION), k=k) >= 0.9


@both_sizes
def test_cosine_is_one_for_zero_and_never_negative(mount, rng, count):
    collection = mount.collection(space="cosine")
    zero = [0] * DIMENSION
    vectors = fill_randomly(collection, rng, count)
    collection.put("zero", zero)
    assert [hit["distance"] for hit in collection.query(zero)] == [1] * 10
    everything = collection.query(embedding=vectors["r000000"], k=count + 1)
    assert [hit["distance"] for hit in everything if hit["id"] == "zero"] == [1]
    requests = [{"embedding": vector, "k": 1} for vector in list(vectors.values())[:200]]
    assert all(0 <= hit["distance"] < 1e-6 for [hit] in collection.query_batch(requests))


@both_sizes
@pytest.mark.parametrize("space", SPACES)
def test_a_clean_remount_gives_the_same_bytes(mount, rng, space, count):
    """The graph is poor, so that any difference in it shows in the answers."""
    collection = mount.collection(space=space, hnsw={"max_neighbors": 4, "ef_search": 10})
    vectors = fill_randomly(collection, rng, count)
    for id in list(vectors)[::20]:
        collection.delete(id)
    wait_for_index(collection)
    queries = list(random_vectors(rng, 100, DIMENSION))
    before = collection.ask(*queries)
    mount.remount()
    assert collection.ask(*queries) == before
    assert before.count(b"\n") == 1000


@both_sizes
def test_changing_the_space_changes_the_distances(mount, collection, rng, count):
    vectors = fill_randomly(collection, rng, count)
    queries = random_vectors(rng, 20, DIMENSION)
    for space in ["cosine", "ip"]:
        collection.configure(space=space)
        assert mean_recall(collection, vectors, queries, space) >= 0.98
        wait_for_index(collection)
        assert mean_recall(collection, vectors, queries, space) >= 0.98
    mount.remount()
    assert mean_recall(collection, vectors, queries, "ip") >= 0.98


def test_equal_distances_sort_by_id(collection):
    fill(collection, {"c": [0, 1], "a": [1, 0], "d": [0, -1], "b": [-1, 0], "B": [1, 0]})
    assert collection.ids(embedding=[0, 0], k=4) == ["B", "a", "b", "c"]


def test_a_batch_that_is_sorted_by_place_answers_as_its_requests_do_alone(collection, rng):
    """So many requests beside so few records are searched in another order than they came."""
    vectors = named(random_vectors(rng, 5000, DIMENSION))
    collection.load(
        {"id": id, "embedding": packed(vector), "metadata": {"n": number % 3}}
        for number, (id, vector) in enumerate(vectors.items())
    )
    wait_for_index(collection)
    others = [{"like": "r000007"}, {"where": {"n": 1}, "k": 3}]
    extras = [{}, {"k": 1}, {"where": {"n": 2}}, {"where": {"n": 9}}, {"ef": 10, "include": []}]
    requests = [
        {"embedding": query, **extras[number % len(extras)]}
        for number, query in enumerate(random_vectors(rng, 150, DIMENSION))
    ]
    requests[70:70] = others
    alone = [
        {**hit, "query": number}
        for number, request in enumerate(requests)
        for hit in collection.query(request)
    ]
    assert decode_lines(collection.ask(*requests)) == alone


def test_long_vectors_and_their_copies_come_back_after_a_remount(mount, rng):
    """So many values are restored by several threads, which must leave the copies to one."""
    collection = mount.collection()
    values = random_vectors(rng, 1500, 1000)
    values[::7] = values[0]
    fill(collection, named(values))
    requests = [{"embedding": packed(vector), "exact": True} for vector in values[::31]]
    before = collection.ask(*requests)
    mount.stop()
    mount.start()
    assert collection.ask(*requests) == before
    assert collection.stats()["index_backlog"] == 0
