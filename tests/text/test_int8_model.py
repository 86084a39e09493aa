"""The built-in model with 8-bit weights."""

import numpy as np
import pytest

from harness import REPO, require_runtime

from .reference import INT8, SAMPLES, Reference, pulled_model
from .texts import passages_of

NOTES = [path.read_text() for path in sorted((REPO / "tools/sample/texts").rglob("*.md"))]
# Short texts of nearly one length, which the float32 model would run as one batch.
SHORT = [f"Note {number} is about {word}." for number, word in enumerate(["tax", "bread", "keys"])]
TEXTS = [*NOTES[:4], *SHORT, SAMPLES["code"], SAMPLES["accents"], " ".join(NOTES)]


@pytest.fixture(scope="module")
def shared_mount(make_module_mount):
    require_runtime()
    pulled_model(INT8)
    return make_module_mount()


@pytest.fixture(scope="module")
def together(shared_mount):
    """Each passage with its vector, from one import of all the texts."""
    collection = shared_mount.collection("a/b/together", embedder=INT8)
    collection.load({"id": str(number), "document": text} for number, text in enumerate(TEXTS))
    passages = [passage for record in collection.export() for passage in passages_of(record)]
    assert len(passages) > len(TEXTS)
    return passages


def test_a_vector_does_not_depend_on_its_batch(shared_mount, together):
    """A lone text also runs on all the processors, where each of many has one."""
    collection = shared_mount.collection("a/b/alone", embedder=INT8)
    for text, vector in together:
        collection.put("one", {"document": text})
        [(_, alone)] = passages_of(*collection.export())
        assert np.float32(alone).tobytes() == np.float32(vector).tobytes(), text


def test_its_vectors_are_close_to_those_of_float32(together):
    """They would not be if the processor's 8-bit arithmetic saturated."""
    reference = Reference(pulled_model())
    assert min(reference.embed(text) @ vector for text, vector in together) > 0.98
