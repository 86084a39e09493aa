"""Searches in words over documents that vecfs embeds: hybrid, `find/WORDS` and `passages`."""

import errno
import shutil

import pytest

from harness import REPO, fails_with

from .texts import passages_of, prose, search

NOTES = REPO / "tests/data/notes"
MODES = ["vector", "keyword", "hybrid"]


def find(collection, words):
    return (collection / ".live/find" / words).read_text().splitlines()


def test_blank_and_binary_files_are_not_hits(collection, documents):
    shutil.copytree(NOTES / "blank-notes", documents, dirs_exist_ok=True)
    blanks = ["\0" * 5000, " \t\r\n", "\ufeff\u3000\u200b", *["\n\n"] * 40]
    collection.load({"id": f"blank{n}", "document": text} for n, text in enumerate(blanks))
    collection.put("vector", collection.get("Untitled.md")["embedding"])
    # To the mock, a text with no words is just like a blank one.
    assert [row[1] for row in search(collection, "?")] == ["vector", "standup.md"]
    assert collection.ids(text="?", k=2) == ["vector", "standup.md"]
    assert collection.ids(text="?", mode="hybrid") == ["vector", "standup.md"]
    assert collection.ids(text="friday", mode="keyword") == ["standup.md"]
    assert collection.ids(like="vector", k=1) == ["Untitled.md"]


def test_front_matter_is_searched_but_not_shown(collection, documents):
    shutil.copy(NOTES / "front-matter/kettle.md", documents)
    line = (documents / "kettle.md").read_text().splitlines()[11]
    for mode in MODES[1:]:
        [hit] = collection.query(text="descaling chores", mode=mode)
        assert (hit["line"], hit["snippet"]) == (12, line)
    assert find(collection, "descaling") == [f"kettle.md:12:{line}"]


def test_an_empty_collection_says_so(collection):
    for name in ("search", ".live/find"):
        with fails_with(errno.ENODATA):
            (collection / name / "anything").read_text()
        assert "is empty" in collection.errors()[-1] and "documents/" in collection.errors()[-1]
    assert collection.query(text="anything", mode="keyword") == []


def test_keywords_need_no_embedder_at_hand(mount, collection, documents):
    (documents / "a").write_text("A fox.")
    mount.remount("")
    assert collection.ids(text="fox", mode="keyword") == ["a"]


@pytest.mark.parametrize("mode", MODES)
def test_the_line_is_the_one_that_answers_and_a_file_can_give_several(collection, documents, mode):
    needle = "Knead the dough, knead the dough well.\n"
    text = f"{prose(9)}\n{needle}\n{prose(20, 2)}\n{needle}\n{prose(9, 3)}"
    (documents / "long.md").write_text(text)
    lines = [n + 1 for n, line in enumerate(text.splitlines(keepends=True)) if line == needle]
    wanted = [f"long.md:{line}:{needle}" for line in lines]
    request = {"text": "knead the dough", "mode": mode, "format": "grep"}
    assert collection.ask(request).decode() in wanted
    hits = collection.ask(request | {"passages": 99, "k": 99}).decode().splitlines(keepends=True)
    assert set(wanted) <= set(hits) and len(set(hits)) == len(hits)
    assert mode == "vector" or sorted(hits[:2]) == sorted(wanted)


def test_a_hit_by_meaning_alone_starts_after_the_overlap(collection, documents):
    (documents / "long.md").write_text("".join(f"Sentence number {n}.\n" for n in range(400)))
    record = collection.get("long.md")
    before, passage = record["passages"][2:4]
    assert passage["start"] < before["end"]
    [hit] = collection.query(text="absent", embedding=passage["embedding"], mode="hybrid")
    assert hit["line"] == record["document"][: before["end"]].count("\n") + 1


def test_passages_of_a_vector_search_are_the_nearest_of_all(collection, documents, rng):
    for name in range(4):
        (documents / str(name)).write_text(prose(15, name))
    (documents / "short").write_text("One passage.")
    vector = rng.normal(size=64)
    ranked = sorted(
        (((vector - embedding) ** 2).sum(), record["id"], text)
        for record in collection.export()
        for text, embedding in passages_of(record)
    )
    ids = [id for _, id, _ in ranked]
    allowed = [hit for at, hit in enumerate(ranked) if ids[:at].count(hit[1]) < 3]
    for k in (4, 99):
        hits = collection.query(embedding=vector, passages=3, k=k)
        shown = [(hit["id"], hit.get("passage", hit["document"])) for hit in hits]
        assert shown == [(id, text) for _, id, text in allowed[:k]]
        assert [hit["distance"] for hit in hits] == pytest.approx([hit[0] for hit in allowed[:k]])
    assert collection.query(embedding=vector, passages=1) == collection.query(embedding=vector)
    assert len(collection.query(like="short", passages=2, k=99)) == 8
