"""The default embedder, with the real model."""

import errno
import os
import time
from pathlib import Path

import numpy as np
import pytest

from harness import REPO, fails_with, require_runtime

from .reference import DEFAULT, SAMPLES, WINDOW, Reference, pulled_model, tokeniser
from .texts import embedded, passages_of, run, search

NOTES = REPO / "tools/sample/texts"


@pytest.fixture(scope="module")
def reference():
    return Reference(pulled_model())


@pytest.fixture(scope="module")
def shared_mount(make_module_mount):
    require_runtime()
    pulled_model()
    return make_module_mount()


@pytest.fixture
def collection(shared_mount, request):
    return shared_mount.collection(f"tenant/database/{request.node.name}")


def test_notes_are_found_by_meaning(collection):
    run("cp", "-r", f"{NOTES}/.", f"{collection}/documents/")
    assert collection.config()["embedder"] == DEFAULT
    for words, name in [
        ("how do I rotate the keys", "work%2Fcredentials.md"),
        ("my bike has a flat", "home%2Fbicycle.md"),
        ("growing vegetables", "home%2Ftomatoes.md"),
    ]:
        assert search(collection, words)[0][1] == name
        assert collection.ask({"text": words, "k": 1, "format": "ids"}).decode() == f"{name}\n"


def test_passages_match_the_reference(collection, reference):
    unbounded = tokeniser(pulled_model(), window=100_000)
    collection.load({"id": name, "document": text} for name, text in SAMPLES.items())
    for record in collection.export():
        passages = passages_of(record)
        assert bool(passages) == bool(record["document"])
        for text, vector in passages:
            assert len(unbounded.encode(text).ids) <= WINDOW
            assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
            assert reference.embed(text) @ vector > 0.99999, record["id"]


def test_queries_match_the_reference(collection, reference):
    """A query is not split: an over-long one is cut to the window. An empty one is refused."""
    collection.configure(space="cosine", embedder=DEFAULT)
    collection.load(
        {"id": name, "embedding": reference.embed(text)} for name, text in SAMPLES.items()
    )
    for name, text in SAMPLES.items():
        hits = collection.query(text=text or " ", k=100)
        distances = {hit["id"]: hit["distance"] for hit in hits}
        assert distances[name] < 1e-5, name


def test_each_part_of_a_long_file_is_found_with_its_line(collection):
    notes = [note.read_text() for note in sorted(NOTES.rglob("*.md"))]
    text = "\n".join(notes)
    (collection / "documents/all").write_text(text)
    for note in notes:
        (hit,) = collection.query(text=note)
        assert note.splitlines()[2] in hit["passage"]
        assert hit["line"] == text.count("\n", 0, text.index(hit["passage"])) + 1

    before = embedded(collection)
    (collection / "documents/all").write_text(text + "\nAnd one more line.\n")
    assert 1 <= embedded(collection) - before <= 2


def test_the_runtime_is_loaded_late_and_then_rests(make_mount):
    require_runtime()
    pulled_model()
    mount = make_mount()
    process = Path(f"/proc/{mount.pid}")
    mount.collection("a/b/vectors").put("a", [1, 2])
    maps = (process / "maps").read_text()
    assert "libonnxruntime" not in maps and "libcurl" not in maps

    def processor_seconds():
        user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    collection = mount.collection()
    collection.put("a", {"document": "words"})
    assert "libonnxruntime" in (process / "maps").read_text()
    collection.ctl("sync")
    before = processor_seconds()
    time.sleep(1)
    assert processor_seconds() - before < 0.25


def test_a_missing_model_names_the_command_and_is_looked_for_again(make_mount, tmp_path):
    require_runtime()
    collection = make_mount(env={"XDG_CACHE_HOME": tmp_path}).collection()
    with fails_with(errno.ENODATA), open(collection / "documents/a", "wb", buffering=0) as file:
        file.write(b"words")
    assert "vecfs model pull" in collection.errors()[-1]
    assert collection.names() == [] and os.listdir(tmp_path) == []

    (tmp_path / "vecfs").mkdir()
    (tmp_path / "vecfs/models").symlink_to(pulled_model().parent)
    (collection / "documents/a").write_text("words")
    assert collection.ids(text="words") == ["a"]


def test_find_has_what_is_typed_and_what_is_meant(collection):
    def best(words):
        return (collection / ".live/find" / words).read_text().split("\n")[0]

    documents = collection / "documents"
    run("cp", "-r", f"{NOTES}/.", f"{REPO}/tests/data/notes/unknown-script/.", f"{documents}/")
    (documents / "home/bread.md").unlink()
    (documents / "log.md").write_text("The train left the station late.\n" * 99 + "Knead the dough")
    assert best("knead the dough") == "log.md:100:Knead the dough"
    assert best("my bike has a flat").startswith("home/bicycle.md:")
    assert best("ข้าวผัด").startswith("food.txt:1:")
    assert best("ฝนจะตก").startswith("rain.txt:1:")
