"""A vector that vecfs made is never kept for another text, whichever way the edit comes."""

import subprocess

import pytest

from .mock_endpoint import vector_of
from .texts import passages_of, prose

# Each edits records/a, and leaves the result under the name beside it. $T is a file outside.
EDITS = {
    "sed -i.bak": ("sed -i.bak s/cats/dogs/ a", "a"),
    "mv from outside": ('sed s/cats/dogs/ a > "$T" && mv "$T" a', "a"),
    "rm, then cp": ('sed s/cats/dogs/ a > "$T" && rm a && cp "$T" a', "a"),
    "mv away, then write": ("mv a old && sed s/cats/dogs/ old > a", "a"),
    "rm, then rename": ("sed s/cats/dogs/ a > new && rm a && mv new a", "a"),
    "rm, then import": ('sed s/cats/dogs/ a > "$T" && rm a && cat "$T" > ../import', "a"),
    "twice from one copy": (
        'cp a "$T" && sed s/cats/rats/ "$T" > a; sed s/cats/dogs/ "$T" > a',
        "a",
    ),
    "under another id": ("sed s/cats/dogs/ a > b", "b"),
    "under another id, after rm": ('sed s/cats/dogs/ a > "$T" && rm a && cp "$T" b', "b"),
}
TEXTS = {"short": "Bread for cats needs yeast", "long": prose(12) + " All about cats."}


def edit(collection, tmp_path, name):
    script, result = EDITS[name]
    env = {"PATH": "/usr/bin:/bin", "T": str(tmp_path / "t")}
    subprocess.run(["sh", "-ec", script], cwd=collection / "records", env=env, check=True)
    record = collection.get(result)
    assert "dogs" in record["document"]
    for text, vector in passages_of(record):
        assert vector == pytest.approx(vector_of(text), abs=1e-6)


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_gets_its_own_vector(mount, collection, tmp_path, name, text):
    collection.put("a", {"document": TEXTS[text]})
    mount.remount()
    edit(collection, tmp_path, name)


@pytest.mark.parametrize("name", [name for name in EDITS if EDITS[name][1] == "a"])
def test_an_edit_of_a_restored_record(mount, collection, tmp_path, name):
    collection.put("a", {"document": TEXTS["short"]})
    restored = mount.collection("tenant/database/restored", **collection.config())
    restored.load(collection.export())
    edit(restored, tmp_path, name)


def test_copies_and_restores_embed_nothing(collection, endpoint):
    collection.put("a", {"document": "cats"})
    record, asked = collection.get("a"), len(endpoint.texts())
    collection.put("copy", record | {"metadata": {"n": 1}})
    collection.delete("a")
    collection.put("a", record)
    (collection / "records/a").rename(collection / "records/b")
    assert len(endpoint.texts()) == asked


def test_vectors_of_ones_own_may_be_shared_by_several_texts(collection):
    collection.put("a", {"document": "cats"})
    own = [1.0] * len(collection.get("a")["embedding"])
    for id in ["x", "y"]:
        collection.put(id, {"document": f"text {id}", "embedding": own})
    collection.delete("x")
    collection.put("z", {"document": "text z", "embedding": own})
    assert [collection.get(id)["embedding"] for id in "yz"] == [own, own]
