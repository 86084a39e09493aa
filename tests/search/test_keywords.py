"""`mode` keyword, on records that bring their own vectors. tests/unit/keywords has the analysis."""

import errno
import math
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fails_with, wait_until

FILLER = "".join(f"Line {number} is about something else entirely.\n" for number in range(60))


@pytest.fixture(scope="module")
def shared_mount(make_module_mount):
    return make_module_mount()


@pytest.fixture
def collection(shared_mount, request):
    return shared_mount.collection(f"tenant/database/{request.node.name}")


def load(collection, **documents):
    collection.load(
        {"id": id, "document": text, "embedding": [1, 0]} for id, text in documents.items()
    )


def find(collection, text, **members):
    return collection.query(text=text, mode="keyword", **members)


def found(collection, text, **members):
    return [hit["id"] for hit in find(collection, text, **members)]


def test_a_hit_has_a_score_and_the_line_that_answers(collection):
    load(collection, long=FILLER * 20 + "Now knead the dough\nuntil smooth.\n" + FILLER)
    load(collection, short="Dough rises.", other="Nothing of the kind.")
    first, second = find(collection, "kneading the dough", include=[])
    assert first.pop("score") > second["score"] > 0
    assert first == {
        "id": "long",
        "line": 1201,
        "end_line": 1202,
        "snippet": "Now knead the dough\nuntil smooth.",
        "query": 0,
    }
    assert find(collection, "rises")[0]["document"] == "Dough rises."
    assert find(collection, "rises", include=["embedding"])[0]["embedding"] == [1, 0]
    assert found(collection, "absent") == found(collection, "?!") == []
    assert found(collection, "dough", k=0) == []


def test_formats(collection):
    collection.put("a%2Fb%0A.md", {"document": "One.\r\n\tA \x1b\\ fox\r\nran.", "embedding": [1]})
    collection.put("bare", [2])
    request = {"text": "fox", "mode": "keyword"}
    assert collection.ask(request | {"format": "grep"}) == b"a/b\\n.md:2:A \\x1b\\ fox\n"
    assert collection.ask(request | {"format": "ids"}) == b"a%2Fb%0A.md\n"
    score, *rest = collection.ask(request | {"format": "tsv"}).split(b"\t")
    assert float(score) == find(collection, "fox")[0]["score"]
    assert rest == [b"a%2Fb%0A.md", b"2", b"\\tA \\x1b\\\\ fox\\r\\nran.\n"]
    for other in ({"embedding": [1]}, {}):
        assert collection.ask(other | {"format": "grep"}) == b"a/b\\n.md:1:One.\nbare:1:\n"
    with fails_with(errno.EINVAL):
        collection.ask(request | {"format": "grep"}, request)


def test_find_uses_keywords_alone_where_there_is_no_embedder(collection):
    load(collection, a="One.\nSee src/main.c:12.", b="Two.")
    assert (collection / ".live/find/src%2Fmain.c").read_text() == "a:2:See src/main.c:12.\n"
    assert list((collection / ".live/find").iterdir()) == []
    assert ".live/find/" in (collection / "README").read_text()


def test_a_long_document_can_give_several_hits(collection):
    load(collection, long=f"A fox.\n{FILLER}A red fox.\n{FILLER * 3}A fox!\n", short="A red fox.")
    hits = find(collection, "red fox", passages=5)
    assert [(hit["id"], hit["line"]) for hit in hits] == [
        ("short", 1),
        ("long", 62),
        ("long", 1),
        ("long", 243),
    ]
    assert hits[:2] == find(collection, "red fox")
    assert hits[:3] == find(collection, "red fox", passages=2)
    assert hits[:3] == find(collection, "red fox", passages=5, k=3)
    assert [hit["line"] for hit in find(collection, '"red fox"', passages=5)] == [1, 62]


def test_the_hits_of_a_very_long_document_are_its_best_lines(collection):
    """Only some sections are read. Those with the phrase are not the best by their words."""
    weak = f"{FILLER * 2}A fox.\n"
    strong = f"{FILLER * 2}Fox, fox, red, red.\n"
    text = weak * 20 + strong * 3 + weak * 20 + f"{FILLER * 2}The red fox.\n" * 2
    load(collection, long=text, other="A den.")
    hits = find(collection, "fox red", passages=3)
    assert [hit["snippet"] for hit in hits] == ["Fox, fox, red, red."] * 3
    assert len(find(collection, "fox", passages=40, k=100)) == 40
    hits = find(collection, '"red fox"', passages=3)
    assert [(hit["line"], hit["snippet"]) for hit in hits] == [
        (44 * 121, "The red fox."),
        (45 * 121, "The red fox."),
    ]


def test_one_huge_line_gives_several_hits(collection):
    bulk = FILLER.replace("\n", " ") * 100
    load(collection, minified=f"{bulk}A red fox. {bulk}A grey fox. {bulk}")
    hits = find(collection, "red fox", passages=3)
    assert [(hit["line"], hit["snippet"][:10]) for hit in hits] == [
        (1, "A red fox."),
        (1, "A grey fox"),
    ]


def test_a_phrase_must_be_present_and_is_what_the_hit_shows(collection):
    load(
        collection,
        a="fox and red and " * 50 + FILLER * 4 + "The red\nfox.",
        b="A fox, red.",
        c="A den.",
    )
    [hit] = find(collection, '"Red Fox" den')
    assert (hit["id"], hit["snippet"]) == ("a", "The red\nfox.")
    assert found(collection, '"red fox"', where={"#id": "b"}) == []
    assert found(collection, '"fox red"', where_document={"$contains": ","}) == ["b"]
    assert sorted(found(collection, '"red fox den')) == ["a", "b", "c"]


def test_the_language_is_a_setting(shared_mount, collection):
    load(collection, a="Les chevaux chantaient", b="cats")
    assert "keywords" not in collection.config()
    assert (found(collection, "cheval"), found(collection, "cat")) == ([], ["b"])
    collection.configure(keywords={"language": "french"})
    assert found(collection, "cheval") == ["a"]
    collection.configure(keywords={"language": "none"})
    shared_mount.remount()
    assert collection.config()["keywords"] == {"language": "none"}
    assert (found(collection, "cat"), found(collection, "CATS")) == ([], ["b"])
    with fails_with(errno.EINVAL):
        collection.configure(keywords={"language": "klingon"})
    assert "french" in collection.errors()[-1]
    collection.configure(keywords={"language": None})
    assert "keywords" not in collection.config()
    assert found(collection, "cat") == ["b"]


def test_bad_requests_say_what_is_wrong(collection):
    load(collection, a="fox")
    for request, code, words in [
        ({"text": "fox", "mode": "fuzzy"}, errno.EINVAL, "keyword"),
        ({"mode": "keyword"}, errno.EINVAL, "needs text"),
        ({"embedding": [1, 0], "mode": "hybrid"}, errno.EINVAL, "needs text"),
        ({"like": "a", "mode": "keyword"}, errno.EINVAL, "needs text"),
        ({"text": "fox", "embedding": [1, 0]}, errno.EINVAL, "hybrid"),
        ({"text": "fox", "embedding": [1], "mode": "hybrid"}, errno.EINVAL, "dimension"),
        ({"query_texts": ["a", "b"], "embedding": [1, 0], "mode": "hybrid"}, errno.EINVAL, "each"),
        ({"text": "fox", "mode": "hybrid"}, errno.ENODATA, "embedder"),
        ({"text": "fox", "mode": "hybrid", "weight": 1.5}, errno.EINVAL, "from 0 to 1"),
        ({"text": "fox", "mode": "keyword", "weight": 1}, errno.EINVAL, "hybrid"),
        ({"text": "fox", "mode": "keyword", "max_distance": 1}, errno.EINVAL, "max_distance"),
        ({"text": "fox", "mode": "keyword", "passages": 0}, errno.EINVAL, "at least 1"),
        ({"passages": 2}, errno.EINVAL, "passages"),
        ({"text": "fox " * 20_000, "mode": "keyword"}, errno.EFBIG, "64 KiB"),
        ({"text": '"a" ' * 33, "mode": "keyword"}, errno.EFBIG, "phrases"),
    ]:
        with fails_with(code):
            collection.query(request)
        assert words in collection.errors()[-1], request


def bm25(documents, words):
    average = sum(map(len, documents.values())) / len(documents)
    scores = {}
    for word in words:
        having = [id for id, text in documents.items() if word in text]
        rarity = math.log(1 + (len(documents) - len(having) + 0.5) / (len(having) + 0.5))
        for id in having:
            count, length = documents[id].count(word), len(documents[id]) / average
            score = rarity * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length))
            scores[id] = scores.get(id, 0) + score
    return scores


def test_scores_are_current_at_every_write_and_under_a_filter(collection, seed):
    chance = random.Random(seed)
    vocabulary = [f"w{number}" for number in range(30)]
    documents = {}
    for step in range(300):
        id, action = f"r{chance.randrange(25)}", chance.random()
        if id in documents and len(documents) > 1 and action < 0.2:
            collection.delete(id)
            del documents[id]
        elif id in documents and action < 0.3:
            (collection / "records" / id).rename(collection / "records/r0")
            documents["r0"] = documents.pop(id)
        elif documents and action < 0.35:
            collection.ctl(chance.choice(["vacuum", "reindex"]))
        else:
            documents[id] = chance.choices(vocabulary, k=chance.randint(1, 12))
            collection.put(id, {"document": " ".join(documents[id]), "embedding": [step % 2]})
        words, prefix = chance.sample(vocabulary, 3), chance.choice(["r", "r1"])
        hits = find(collection, " ".join(words), k=99, where={"#id": {"$prefix": prefix}})
        wanted = {id: s for id, s in bm25(documents, words).items() if id.startswith(prefix)}
        assert {hit["id"]: hit["score"] for hit in hits} == pytest.approx(wanted, rel=1e-5)
        assert hits == sorted(hits, key=lambda hit: (-hit["score"], hit["id"]))


def test_very_long_documents_are_current_too(collection):
    """A commit leaves those of over a megabyte to the next query."""
    bulk = FILLER * 500
    load(collection, a="first")
    assert found(collection, "first") == ["a"]
    load(collection, a=bulk + "second", b=bulk + "second", c=bulk + "second", d=bulk + "second")
    load(collection, b="third", d=bulk + "third")
    collection.delete("c")
    assert [found(collection, word, include=[]) for word in ("first", "second", "third")] == [
        [],
        ["a"],
        ["b", "d"],
    ]


def test_writes_during_the_first_query_are_not_lost(make_mount):
    mount = make_mount()
    collection = mount.collection()
    ids = [f"r{number}" for number in range(2000)]
    load(collection, **dict.fromkeys(ids, FILLER + "before"))
    mount.remount()
    changed = []
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(found, collection, "before")
        while not first.done() or not changed:
            changed.append(ids[len(changed) * 7 % len(ids)])
            collection.put(changed[-1], {"document": "afterwards", "embedding": [1, 0]})
    assert len(first.result()) == 10
    assert set(found(collection, "afterwards", k=9999, include=[])) == set(changed)
    assert set(found(collection, "before", k=9999, include=[])) == set(ids) - set(changed)


def test_the_index_is_made_when_asked_for_and_counts_towards_the_budget(make_mount):
    mount = make_mount()
    collections = [mount.collection(f"tenant/database/{name}") for name in "ab"]
    for collection in collections:
        load(collection, a=" ".join(f"w{number}" for number in range(20_000)))
    mount.remount()
    first, second = collections
    first.query([1, 0])
    vectors_alone = first.stats()["index_bytes"]
    assert found(first, "w7") == found(second, "w7") == ["a"]
    assert first.stats()["index_bytes"] > vectors_alone + 500_000
    assert second.stats()["index_state"] == "unloaded"

    mount.remount("memory=1200K")
    assert found(first, "w7") == found(second, "w7") == ["a"]
    wait_until(lambda: first.stats()["index_bytes"] == 0, "the older index to be unloaded")
    assert found(first, "w7") == ["a"]


def test_hybrid_with_a_vector_of_ones_own(collection):
    texts = ["nothing", "a fox among some other words", "nothing", "fox"]
    collection.load(
        {"id": id, "document": text, "embedding": [x]}
        for id, text, x in zip("abcd", texts, [1, 2, 3, 9], strict=True)
    )
    collection.put("e", [4])

    def ids(text="fox", **members):
        return "".join(collection.ids(text=text, embedding=[0], mode="hybrid", **members))

    assert ids(weight=1) == "abced"
    assert ids(weight=0) == "db"
    assert ids() == "baced"
    assert ids(weight=0.2) == "dbace"
    assert ids("absent") == "abced"
    assert ids('"a fox"') == "b"
    assert ids(where={"#id": {"$gt": "b"}}, k=2) == "ce"
    assert sorted(ids(max_distance=1)) == ["a", "b", "d"]


def test_hybrid_gives_k_hits_and_the_same_first_ones_for_any_k(collection, rng):
    words = [" ".join(f"w{word}" for word in rng.integers(9, size=5)) for _ in range(400)]
    collection.load(
        {"id": str(row), "document": text, "embedding": rng.normal(size=4)}
        for row, text in enumerate(words)
    )
    request = {"text": "w1 w2", "embedding": [1, 0, 0, 0], "mode": "hybrid", "exact": True}
    hits = collection.query(request | {"k": 999})
    assert sorted(int(hit["id"]) for hit in hits) == list(range(400))
    for k in (1, 10, 150, 300):
        assert collection.query(request | {"k": k}) == hits[:k]
    keyword = {"text": "w1", "mode": "keyword"}
    answers = collection.query_batch([request, keyword] * 20)
    assert [hit["id"] for hit in answers[-2]] == [hit["id"] for hit in hits[:10]]
    assert [hit["id"] for hit in answers[-1]] == collection.ids(keyword)
