"""vecfs query"""

import json
import os

import pytest

from harness import vecfs, vecfs_on_terminal
from harness.collection import decode_lines


@pytest.fixture
def pets(collection):
    collection.load(
        [
            {"id": "a", "embedding": [0, 0], "document": "cats", "metadata": {"n": 1}},
            {"id": "猫猫猫", "embedding": [1, 0], "document": "猫" * 30, "metadata": {"n": 2}},
            {"id": "e\u0301/", "embedding": [4, 0], "document": "dogs", "metadata": {"n": 3}},
        ]
    )
    return collection


def ids(*args, **options):
    return [hit["id"] for hit in decode_lines(vecfs("query", *args, **options).stdout.encode())]


@pytest.mark.parametrize("words", [["[1,0]"], ["1", "0"], ["1\n0"], ['{"embedding":[1,0]}']])
def test_a_pipe_gets_tsv_from_arguments_or_standard_input(pets, words):
    tsv = pets.ask({"embedding": [1, 0], "format": "tsv"}).decode()
    assert vecfs("query", pets, *words).stdout == tsv
    assert vecfs("query", pets, input=" ".join(words).replace("\n", " ")).stdout == tsv


def test_json_is_what_the_query_file_gives(pets):
    assert vecfs("query", "--json", pets, "[0.1,0.7]").stdout.encode() == pets.ask([0.1, 0.7])


def test_options_apply_to_every_request(pets):
    requests = '[0,0]\n{"embedding":[0,0],"n_results":3,"where":{"n":{"$ne":2}}}\n4 0'
    answer = vecfs("query", pets, "-k", 1, "--where", '{"n":{"$gt":1}}', input=requests).stdout
    hits = [(hit["query"], hit["metadata"]["n"]) for hit in decode_lines(answer.encode())]
    assert hits == [(0, 2), (1, 3), (2, 3)]


def test_several_searches_are_answered_in_json(pets):
    assert ids(pets, '{"query_embeddings":[[0,0],[1,0]],"k":1}') == ["a", "猫猫猫"]
    assert len(ids(pets, input="[0,0]\n" * 5000)) == 15000


def test_a_filter_alone_lists_its_matches(pets):
    assert ids(pets, "--json", "--where", '{"n":{"$lt":3}}') == ["a", "猫猫猫"]


def test_a_request_may_choose_its_format(pets):
    request = '{"like":"a","k":1,"format":"ids"}'
    assert vecfs("query", pets, request).stdout == "猫猫猫\n"
    assert ids(pets, request, "--json") == ["猫猫猫"]


def test_a_terminal_gets_a_table_aligned_by_display_width(pets):
    assert vecfs_on_terminal("query", pets, "[0,0]", columns=54).splitlines() == [
        "DISTANCE  NAME    LINE  TEXT                  METADATA",
        "  0.0000  a          1  cats                  n=1",
        "  1.0000  猫猫猫     1  猫猫猫猫猫猫猫猫猫…   n=2",
        " 16.0000  e\u0301/         1  dogs                  n=3",
    ]


def test_a_table_has_real_paths_flowing_text_and_the_metadata_of_what_is_no_file(collection):
    file = {"document": "one\n\n\ttwo\n", "metadata": {"size": 9}, "uri": "file:///a/b.md"}
    bare = {"metadata": {"name": "teal", "rgb": [0, 128], "x": 0.1}}
    collection.load([{"id": "a/  md", "embedding": [0], **file}])
    collection.put("c", {"embedding": [1], **bare})
    assert vecfs_on_terminal("query", collection, "0").splitlines() == [
        "DISTANCE  NAME    LINE  TEXT     METADATA",
        "  0.0000  a/  md     1  one two",
        '  1.0000  c                      name="teal" rgb=[0,128] x=0.1',
    ]


def test_a_table_shows_prose_and_not_front_matter(collection):
    collection.put("a", {"embedding": [0], "document": "---\ntags: [x]\n---\n\nBoil it.\n"})
    collection.put("b", {"embedding": [1], "document": "---\ntags: [x]\n---\n"})
    assert vecfs_on_terminal("query", collection, "0").splitlines()[1:] == [
        "  0.0000  a        5  Boil it.",
        "  1.0000  b        1  --- tags: [x] ---",
    ]


def test_in_a_collection_of_text_numbers_are_words(make_mount, endpoint, tmp_path):
    collection = make_mount(endpoint.mount_options(tmp_path)).collection()
    collection.load([{"id": text, "document": text} for text in ["404", "500 503", "1e99"]])
    for words in ["404", "500 503", "1e99"]:
        assert ids(collection, "--json", *words.split())[0] == words
        assert ids(collection, "--json", input=words)[0] == words
    vector = collection.get("404")["embedding"]
    assert ids(collection, "--json", "--", *vector)[0] == "404"
    assert "dimension" in vecfs("query", collection, "[404]", status=1).stderr


def test_a_table_leaves_out_empty_columns(collection):
    collection.put("a", [1e-3])
    shown = vecfs_on_terminal("query", collection, "0")
    assert shown == "DISTANCE  NAME\n1.00e-06  a\n"
    shown = vecfs_on_terminal("query", collection, "--where", '{"n":1}')
    assert shown == "vecfs: no record matches\n"


def test_text_is_inert_on_a_terminal(collection):
    text = "\x1b]0;title\a\x9b2J\x7f\r"
    collection.load([{"id": text, "embedding": [1], "document": text + "\u202e"}])
    table = vecfs_on_terminal("query", collection, "1", columns=200)
    assert len(table.splitlines()) == 2 and table.replace("\n", "").isprintable()
    collection.load([{"id": text, "embedding": [1], "document": text}])
    line = vecfs_on_terminal("query", collection, "1", "--json").rstrip("\n")
    assert line.isprintable() and json.loads(line)["document"] == text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["[1,2,3]"], "3"),
        (["[1,2"], "JSON"),
        (["some", "words"], "embedder"),
        (['{"like":"nobody"}'], "nobody"),
        (["[0,0]", "--where", '{"n":{"$near":1}}'], "$near"),
        (["[0,0]", "--where", "{bad"], "--where"),
    ],
)
def test_a_failure_prints_its_reason(pets, arguments, reason):
    result = vecfs("query", pets, *arguments, status=1)
    assert result.stdout == "" and reason in result.stderr


def test_a_path_that_is_no_collection_is_explained(mount, pets):
    for path in [mount.path, pets.path.parent, mount.root]:
        assert "is not a collection" in vecfs("query", path, "1", status=1).stderr
    assert "No such file" in vecfs("query", mount / "missing", "1", status=1).stderr


@pytest.mark.parametrize("arguments", [[], [" "], ["1", "-k"], ["1", "-k", "-1"], ["1", "-kx"]])
def test_wrong_usage(pets, arguments):
    assert vecfs("query", pets, *arguments, status=2).stdout == ""


def test_a_closed_pipe_ends_it_quietly(pets):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert vecfs("query", pets, "[0,0]", stdout=pipe).stderr == ""
