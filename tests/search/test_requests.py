"""What `query` and `similar/` answer."""

import errno
import os

import pytest

from harness import fails_with
from harness.collection import decode_lines


@pytest.fixture
def pets(collection):
    collection.load(
        [
            {"id": "a", "embedding": [0, 0], "document": "cats", "metadata": {"n": 1}, "uri": "u"},
            {"id": "b/c", "embedding": [1, 0], "document": "dogs\tand\nmice\x1b[2J"},
            {"id": "d", "embedding": [3, 0], "metadata": {"n": 3}},
        ]
    )
    return collection


def test_a_hit_has_the_promised_form(pets):
    hit = b'{"id":"a","distance":0.25,"document":"cats","metadata":{"n":1},"query":0}\n'
    assert pets.ask({"embedding": [-0.5, 0], "k": 1}) == hit


@pytest.mark.parametrize(
    "spelling",
    [
        "[3,0]",
        "3 0\n",
        "3,0",
        "\ufeff[3,0]\r\n",
        "[3,0]\n".encode("utf-16"),
        {"query_embeddings": [[3, 0]], "n_results": 3, "include": ["documents", "metadatas"]},
    ],
)
def test_any_spelling_gets_the_same_answer(pets, spelling):
    assert pets.ask(spelling) == pets.ask({"embedding": [3, 0]})
    assert pets.ids(spelling) == ["d", "b/c", "a"]


def test_k_is_ten_unless_given(collection):
    assert collection.query([0]) == []
    collection.load({"id": number, "embedding": [number]} for number in range(12))
    assert collection.ids([0]) == [str(number) for number in range(10)]


def test_include_chooses_the_parts(pets):
    def parts(include):
        [hit] = pets.query(embedding=[0, 0], k=1, include=include)
        return set(hit) - {"id", "distance", "query"}

    assert parts([]) == set()
    assert parts(["uri", "embedding"]) == {"uri", "embedding"}


def test_max_distance_cuts_off_beyond_float32_too(collection):
    collection.put("far", [1e30])
    assert collection.ids(embedding=[0], max_distance=1e39) == []
    assert collection.ids(embedding=[0], max_distance=1e61) == ["far"]


def test_max_distance_is_inclusive(pets):
    assert pets.ids(embedding=[0, 0], max_distance=1) == ["a", "b/c"]


def test_like_leaves_the_record_out(pets):
    assert pets.ids(like="b/c") == ["a", "d"]


def test_a_batch_numbers_its_hits(pets):
    answer = pets.ask({"embedding": [3, 0], "k": 1}, {"query_embeddings": [[0, 0], [1, 0]], "k": 1})
    hits = [(hit["query"], hit["id"]) for hit in decode_lines(answer)]
    assert hits == [(0, "d"), (1, "a"), (2, "b/c")]


def test_without_a_vector_it_lists_by_id(pets):
    assert pets.ids({}) == ["a", "b/c", "d"]
    assert pets.ids(k=1, offset=1) == ["b/c"]
    assert pets.ids(where={"n": {"$gt": 0}}) == ["a", "d"]


def test_tsv_and_ids_give_file_names_and_inert_text(pets):
    assert pets.ask({"embedding": [0, 0], "format": "ids"}) == b"a\nb%2Fc\nd\n"
    answer = pets.ask({"embedding": [0, 0], "format": "tsv"}).decode()
    rows = [line.split("\t") for line in answer.splitlines()]
    assert [row[:2] for row in rows] == [["0", "a"], ["1", "b%2Fc"], ["9", "d"]]
    assert all(len(row) == 4 and row[3].isprintable() for row in rows)
    assert rows[0][3] == "cats"


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ([[1, 2, 3]], "3"),
        ([{"embedding": [0, 0], "colour": 1}], "colour"),
        ([{"embedding": None}], "embedding"),
        ([{"text": None}], "text"),
        ([{"like": None}], "like"),
        ([{"embedding": [0, 0], "like": "a"}], "like"),
        ([{"embedding": [0, 0], "k": -1}], "k"),
        ([{"embedding": [0, 0], "format": "xml"}], "format"),
        ([{"embedding": [0, 0], "include": ["colour"]}], "include"),
        ([{"embedding": [0, 0], "format": "tsv"}] * 2, "tsv"),
        ([{"query_embeddings": [[0, 0]] * 2, "format": "ids"}], "ids"),
        (['{"embedding":[0,'], ""),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(pets, requests, cause):
    with fails_with(errno.EINVAL):
        pets.ask(*requests)
    assert cause in pets.errors()[-1].split("EINVAL")[1]


def test_a_bad_request_deep_in_one_large_write_fails_the_batch(pets):
    """The kernel splits the write, and reports the failure of a later part as a short count."""
    good = [b"[0,0]".ljust(1023) + b"\n"] * 3000
    for place in [1024, 2000, 2999]:
        with fails_with(errno.EINVAL):
            pets.ask(*good[:place], b"[0]".ljust(1023) + b"\n", *good[place:])


def test_long_requests_that_are_parsed_side_by_side_keep_their_order_and_lines(pets):
    requests = [b'{"embedding":[%d,0],%s"k":1}\n' % (n % 2 * 3, b" " * 5000) for n in range(600)]
    hits = decode_lines(pets.ask(*requests))
    assert [(hit["query"], hit["id"]) for hit in hits] == list(enumerate("ad" * 300))
    requests[400] = requests[400].replace(b'"k"', b'"x"')
    requests[410] = requests[410].replace(b'"k"', b'"y"')
    requests[420] = b"{]\n"
    with fails_with(errno.EINVAL):
        pets.ask(*requests)
    assert "line 401: " in pets.errors()[-1]


def test_a_held_handle_takes_one_request_after_another(pets):
    with open(pets / "query", "r+b", buffering=0) as file:
        for request, nearest in [(b"[0,0]", "a"), (b"[3,0]", "d"), (b"[1,0]", "b/c")]:
            file.write(request)
            assert decode_lines(file.readall())[0]["id"] == nearest


def test_similar_answers_in_tsv_with_a_true_size(pets):
    path = pets / "similar/b%2Fc"
    assert path.read_bytes() == pets.ask({"like": "b/c", "format": "tsv"})
    assert path.stat().st_size == len(path.read_bytes())
    pets.put("e", [1, 0])
    assert path.read_text().startswith("0\te\t")
    pets.delete("b%2Fc")
    with fails_with(errno.ENOENT):
        path.read_bytes()
    assert os.listdir(pets / "similar") == []


@pytest.mark.parametrize("passages", [1, 2])
def test_tsv_shows_prose_and_not_front_matter(collection, passages):
    note = "---\ntags: [x]\n---\n\nBoil it.\n"
    collection.put("a", {"embedding": [0], "document": note})
    collection.put("b", {"embedding": [1], "document": "---\ntags: [x]\n---\n"})
    collection.put("c", {"document": note, "passages": [{"start": 0, "end": 9, "embedding": [2]}]})
    answer = collection.ask({"embedding": [0], "format": "tsv", "passages": passages})
    assert answer.decode().splitlines() == [
        "0\ta\t5\tBoil it.\\n",
        "1\tb\t1\t---\\ntags: [x]\\n---\\n",
        "4\tc\t5\tBoil it.\\n",
    ]
