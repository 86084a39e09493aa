"""Other models of the family, named in `embedders=`. Each is a toy: a table of token vectors."""

import errno

import numpy as np
import pytest

from harness import fails_with, require_runtime

from .reference import tokeniser, write_json
from .texts import passages_of
from .toy_model import INPUTS, TABLE, embed, mean_of, write_model, write_toy


@pytest.fixture
def folder(tmp_path):
    """The model is read at first use, so a test may change it under the mount."""
    write_toy(tmp_path / "toy")
    return tmp_path / "toy"


@pytest.fixture
def mount(make_mount, folder, tmp_path):
    require_runtime()
    embedders = {"toy": {"path": "toy"}, "short": {"path": str(folder), "max_tokens": 16}}
    write_json(tmp_path / "embedders.json", embedders)
    return make_mount(f"embedder=toy,embedders={tmp_path}/embedders.json")


@pytest.mark.parametrize("inputs", [INPUTS, INPUTS[:2]], ids=["token types", "no token types"])
def test_inputs(collection, folder, inputs):
    write_model(folder / "model.onnx", inputs)
    assert embed(collection, "Cats") == mean_of("[CLS]", "cat", "##s", "[SEP]")


def test_case_and_special_tokens(collection, folder):
    settings = {"do_lower_case": False, "cls_token": "<s>", "sep_token": {"content": "</s>"}}
    write_json(folder / "tokenizer_config.json", {**settings, "model_max_length": 10**30})
    assert embed(collection, "Cats DOG") == mean_of("<s>", "Cat", "##s", "[UNK]", "</s>")


def test_pooling_by_the_first_token(collection, folder):
    write_json(folder / "1_Pooling/config.json", {"pooling_mode_cls_token": True})
    assert embed(collection, "cat") == mean_of("[CLS]")


@pytest.mark.parametrize(
    ("embedder", "file", "member", "window"),
    [
        ("toy", "sentence_bert_config.json", "max_seq_length", 40),
        ("toy", "tokenizer_config.json", "model_max_length", 40),
        ("toy", "config.json", "max_position_embeddings", 40),
        ("short", "sentence_bert_config.json", "max_seq_length", 16),
    ],
)
def test_window_and_padding(collection, folder, embedder, file, member, window):
    """The passages are many and of unequal length, so they are sorted and padded."""
    write_json(folder / file, {member: 40})
    collection.configure(embedder=embedder)
    words = np.random.default_rng(2).choice(["cat", "dogs", "cats"], 6000)
    collection.put("a", {"document": " ".join(words)})
    reference = tokeniser(folder, window=1000)
    lengths = []
    for text, vector in passages_of(collection.get("a")):
        tokens = reference.encode(text).tokens
        assert vector == mean_of(*tokens)
        lengths.append(len(tokens))
    assert max(lengths) == window and len(lengths) > 256


@pytest.mark.parametrize(
    ("spoil", "code", "reason"),
    [
        (lambda toy: (toy / "vocab.txt").unlink(), errno.ENODATA, "no vocab.txt"),
        (lambda toy: (toy / "config.json").write_text("{"), errno.ENODATA, "config.json"),
        (lambda toy: (toy / "model.onnx").unlink(), errno.ENODATA, "model.onnx"),
        (lambda toy: (toy / "model.onnx").write_text("junk"), errno.ENODATA, "ONNX Runtime"),
        (lambda toy: write_model(toy / "model.onnx", ["pixels"]), errno.ENODATA, "input_ids"),
        (lambda toy: write_model(toy / "model.onnx", table=TABLE[:2]), errno.EIO, "ONNX Runtime"),
        (lambda toy: write_model(toy / "model.onnx", table=TABLE[:, 0]), errno.EIO, "each token"),
        (lambda toy: write_model(toy / "model.onnx", table=TABLE * np.nan), errno.EIO, "finite"),
    ],
)
def test_a_broken_folder_is_explained(collection, folder, spoil, code, reason):
    spoil(folder)
    with fails_with(code):
        embed(collection, "cat")
    assert reason in collection.errors()[-1]
    assert collection.names() == []
