"""Vectors from two models are not mixed unnoticed, and a mistaken embedder can be corrected."""

import errno
import json

import pytest

from harness import fails_with, vecfs

from .mock_endpoint import Reply, vector_of
from .reference import write_json

TEXTS = [f"note {n} on topic{n % 7}" for n in range(40)]


@pytest.fixture
def mount(make_mount, endpoint, tmp_path):
    """The prefix makes "other" another model, of the same dimension."""
    mock = {"url": endpoint.url, "model": "words"}
    other = {**mock, "document_prefix": "some other words that outweigh the text: "}
    trusting = {**other, "check_vectors": False}
    named = {"mock": mock, "twin": mock, "other": other, "trusting": trusting}
    write_json(tmp_path / "embedders.json", named)
    return make_mount(f"embedder=mock,embedders={tmp_path}/embedders.json")


def records(scale=1):
    vectors = ([value * scale for value in vector_of(text)] for text in TEXTS)
    return [
        {"id": text, "document": text, "embedding": vector}
        for text, vector in zip(TEXTS, vectors, strict=True)
    ]


def refusal(collection, **settings):
    with fails_with(errno.EINVAL):
        collection.configure(**settings)
    return collection.errors()[-1]


def test_a_name_that_the_mount_lacks_can_be_corrected(collection):
    collection.load(records())
    for name in ["mok", None, "mocc", "mock"]:
        collection.configure(embedder=name)
    assert collection.ids(text=TEXTS[3], k=1) == [TEXTS[3]]
    assert "cannot change" in refusal(collection, embedder="mok")


def test_an_embedder_that_made_the_vectors_yields_only_to_its_equal(collection):
    collection.put("a", {"document": "cats"})
    assert "cannot change" in refusal(collection, embedder=None)
    assert "cosine" in refusal(collection, embedder="other")
    collection.configure(embedder="twin")


def test_naming_another_model_is_refused(collection, endpoint):
    collection.load(records())
    assert "not those of the embedder other" in refusal(collection, embedder="other")
    assert collection.config()["embedder"] is None and len(endpoint.texts()) == 8
    endpoint.dimension = 3
    assert "64 values" in refusal(collection, embedder="mock")
    collection.configure(embedder="trusting")


def test_lengths_count_outside_the_cosine_space(collection):
    collection.load(records(scale=3))
    assert "other lengths" in refusal(collection, embedder="mock")
    collection.configure(embedder="mock", space="cosine")


def test_an_export_does_not_go_into_another_models_collection(mount, endpoint, tmp_path):
    old = mount.collection("t/d/old")
    old.load([{"id": text, "document": text} for text in TEXTS])
    export = (old / "export").read_bytes()
    new = mount.collection("t/d/new", embedder="other")
    with fails_with(errno.EINVAL):
        (new / "import").write_bytes(export)
    assert "not those of the embedder other" in new.errors()[-1]

    (tmp_path / "old.jsonl").write_bytes(export)
    said = vecfs("import", "--skip-bad", new.path, tmp_path / "old.jsonl", status=1).stderr
    assert said.count("not those of the embedder") == 1 and new.names() == []

    same = mount.collection("t/d/same", embedder="twin")
    (same / "import").write_bytes(export)
    assert same.export() == old.export()


def test_another_model_later_in_a_stream_is_found(mount):
    collection = mount.collection(embedder="mock")
    with fails_with(errno.EINVAL), open(collection / "import", "wb", buffering=0) as stream:
        for number, record in enumerate(records()):
            if number > 2:
                record["embedding"].reverse()
            stream.write(json.dumps(record).encode() + b"\n")
    assert len(collection.names()) < 8


@pytest.mark.parametrize("blank", [0, 20])
def test_a_new_collection_does_not_take_an_embedder_beside_other_vectors(collection, blank):
    rows = records()
    for row in rows:
        row["embedding"].reverse()
    del rows[blank]["embedding"]
    with fails_with(errno.EINVAL):
        collection.load(rows)
    assert "not those of the embedder mock" in collection.errors()[-1]
    assert collection.names() == [] and collection.config()["embedder"] is None


def test_a_check_that_cannot_be_made_hides_no_other_failure(mount):
    collection = mount.collection(embedder="absent")
    beyond = {"start": 0, "end": 99, "embedding": vector_of("a")}
    with fails_with(errno.EINVAL):
        collection.load([*records(), {"id": "a", "document": "a", "passages": [beyond]}])
    assert "line 41: " in collection.errors()[-1] and "passage" in collection.errors()[-1]


def test_a_restore_needs_no_model(mount, endpoint):
    endpoint.default = Reply(401)
    for name in ["absent", "mock"]:
        collection = mount.collection(f"t/d/{name}", embedder=name)
        collection.load(records())
        assert len(collection.names()) == len(TEXTS)
    assert "taken unchecked" in collection.errors()[-1]
