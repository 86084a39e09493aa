"""A folder gives the vectors of sentence-transformers, or is refused by name.

The expected vectors are worked out here; check_sentence_transformers.py asks the library itself.
"""

import errno
import shutil

import numpy as np
import pytest

from harness import fails_with, require_runtime

from .reference import unit, write_json
from .texts import passages_of
from .toy_model import (
    INPUTS,
    TOKENS,
    direction,
    embed,
    mean_of,
    states_of,
    tokenizer_json,
    write_model,
    write_modules,
    write_safetensors,
    write_toy,
)

TEXT = "cats dog"
STATES = states_of("[CLS]", "cat", "##s", "dog", "[SEP]")
MEAN = ("Pooling", {"pooling_mode": "mean"})
PROMPTS = "config_sentence_transformers.json"


@pytest.fixture
def folder(tmp_path):
    write_toy(tmp_path / "toy")
    return tmp_path / "toy"


@pytest.fixture
def collection_with(make_mount, folder, tmp_path):
    """The model is read at first use, so a test may change it under the mount."""
    require_runtime()

    def make(**members):
        write_json(tmp_path / "embedders.json", {"toy": {"path": "toy", **members}})
        return make_mount(f"embedder=toy,embedders={tmp_path}/embedders.json").collection()

    return make


@pytest.fixture
def collection(collection_with):
    return collection_with()


@pytest.mark.parametrize(
    ("config", "vector"),
    [
        ({"pooling_mode": "cls"}, STATES[0]),
        ({"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False}, STATES.max(0)),
        (
            {"pooling_mode": ["lasttoken", "weightedmean", "mean_sqrt_len_tokens"]},
            [*STATES[-1], *np.average(STATES, 0, range(1, 6)), *STATES.sum(0) / 5**0.5],
        ),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True},
            [*STATES[0], *STATES.mean(0)],
        ),
    ],
)
def test_pooling(collection, folder, config, vector):
    write_modules(folder, ("Pooling", config), ("Normalize", None))
    assert embed(collection, TEXT) == direction(vector)


def test_dense_modules_and_the_length_of_the_result(collection_with, folder):
    chance = np.random.default_rng(3)
    first, bias, second = (chance.normal(size=size).astype("<f4") for size in [(9, 8), 9, (3, 9)])
    plain = {"bias": False, "activation_function": "torch.nn.modules.linear.Identity"}
    write_modules(
        folder,
        MEAN,
        ("Dense", {"in_features": 8, "out_features": 9}),
        ("Normalize", None),
        ("Dense", {"in_features": 9, "out_features": 3, **plain}),
    )
    tensors = {"linear.bias": bias, "linear.weight": first}
    write_safetensors(folder / "2_Dense/model.safetensors", tensors)
    write_safetensors(folder / "4_Dense/model.safetensors", {"linear.weight": second})
    vector = second @ unit(np.tanh(first @ STATES.mean(0) + bias))
    assert embed(collection_with(), TEXT) == direction(vector)
    assert embed(collection_with(normalize=False), TEXT) == pytest.approx(vector, abs=1e-5)


def test_a_vector_is_cut_to_its_dimensions(collection_with, folder):
    write_json(folder / PROMPTS, {"truncate_dim": 5})
    assert embed(collection_with(), TEXT) == direction(STATES.sum(0)[:5])
    assert embed(collection_with(dimensions=3), TEXT) == direction(STATES.sum(0)[:3])


def test_the_transformer_may_have_a_folder_of_its_own(collection, folder):
    write_modules(folder, MEAN)
    modules = folder / "modules.json"
    modules.write_text(modules.read_text().replace('""', '"0_Transformer"'))
    write_toy(folder / "0_Transformer")
    (folder / "vocab.txt").unlink()
    (folder / "model.onnx").unlink()
    assert embed(collection, TEXT) == direction(STATES.sum(0))


@pytest.mark.parametrize(
    ("config", "tokens"),
    [
        (None, ["Cat", "##s"]),
        ({"tokenizer_class": "BertTokenizer", "do_lower_case": True}, ["cat", "##s"]),
        ({"tokenizer_class": "TokenizersBackend", "do_lower_case": True}, ["Cat", "##s"]),
    ],
    ids=["alone", "under the model's class", "under a plain class"],
)
def test_a_cased_tokenizer_json(collection, folder, config, tokens):
    (folder / "vocab.txt").unlink()
    write_json(folder / "tokenizer.json", tokenizer_json(lowercase=False))
    if config:
        write_json(folder / "tokenizer_config.json", config)
    assert embed(collection, "Cats") == mean_of("[CLS]", *tokens, "[SEP]")


def test_sentence_transformers_may_lower_the_case_itself(collection, folder):
    write_json(folder / "tokenizer_config.json", {"do_lower_case": False})
    write_json(folder / "sentence_bert_config.json", {"do_lower_case": True})
    assert embed(collection, "Cat") == mean_of("[CLS]", "cat", "[SEP]")


def test_a_document_prompt_leaves_room_in_each_passage(collection_with, folder):
    write_json(folder / PROMPTS, {"prompts": {"query": "cat ", "passage": "dogs . "}})
    collection = collection_with(max_tokens=16)
    collection.put("a", {"document": "cat " * 40 + "dog"})
    for text, vector in passages_of(collection.get("a")):
        assert vector == mean_of("[CLS]", "dog", "##s", ".", *text.split(), "[SEP]")
    assert embed(collection_with(document_prefix=""), "cat") == mean_of("[CLS]", "cat", "[SEP]")


def test_a_query_gets_its_own_prompt(collection, folder):
    write_json(folder / PROMPTS, {"prompts": {"query": "dog "}, "default_prompt_name": "query"})
    collection.put("a", {"document": "cat"})
    collection.put("b", {"document": "dog cat"})
    best = collection.query(text="cat")[0]
    assert (best["id"], best["distance"]) == ("b", pytest.approx(0, abs=1e-6))


def test_pooling_may_leave_out_the_prompt(collection, folder):
    write_json(folder / PROMPTS, {"prompts": {"all": "dog . "}, "default_prompt_name": "all"})
    write_modules(folder, ("Pooling", {"pooling_mode": "mean", "include_prompt": False}))
    assert embed(collection, "cats") == mean_of("cat", "##s", "[SEP]")


def file(name, value):
    return lambda folder: write_json(folder / name, value)


def modules(*listed):
    return lambda folder: write_modules(folder, *listed)


def tokenizer(**members):
    return file("tokenizer.json", {**tokenizer_json(), **members})


def gelu(folder):
    write_modules(folder, MEAN, ("Dense", {"activation_function": "torch.nn.GELU"}))
    (folder / "2_Dense/model.safetensors").touch()


REFUSALS = {
    "LayerNorm": modules(MEAN, ("LayerNorm", {})),
    "no Pooling": modules(),
    "1_Pooling": modules(("Pooling", None)),
    "median": modules(("Pooling", {"pooling_mode": "median"})),
    "pooling_mode_median": modules(("Pooling", {"pooling_mode_median": True})),
    "model.safetensors": modules(MEAN, ("Dense", {})),
    "token_embeddings": modules(MEAN, ("Normalize", {"module_input_name": "token_embeddings"})),
    "GELU": gelu,
    "no modules.json": file("2_Dense/config.json", {}),
    "StaticEmbedding": file("modules.json", [{"type": "sentence_transformers.StaticEmbedding"}]),
    "custom_st.Transformer": file("modules.json", [{"type": "custom_st.Transformer"}]),
    "SparseEncoder": file(PROMPTS, {"model_type": "SparseEncoder"}),
    "half of the window": file(PROMPTS, {"prompts": {"query": "cat " * 200}}),
    "fill-mask": file("sentence_bert_config.json", {"transformer_task": "fill-mask"}),
    "tokenizer_args": file("sentence_bert_config.json", {"tokenizer_args": {"a": 1}}),
    "Japanese": file("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}),
    "truncation_side": file("tokenizer_config.json", {"truncation_side": "left"}),
    "covid": file("added_tokens.json", {"covid": 11}),
    "BPE": tokenizer(model={"type": "BPE"}),
    "NFKC": tokenizer(normalizer={"type": "NFKC"}),
    "ByteLevel": tokenizer(pre_tokenizer={"type": "ByteLevel"}),
    "post-processor": tokenizer(post_processor=None),
    "do_lower_case": lambda toy: (toy / "vocab.txt").write_text("\n".join([*TOKENS, "Dog"])),
    "Git LFS": lambda toy: (toy / "vocab.txt").write_text("version https://git-lfs.example/v1"),
    "cannot read modules.json": lambda toy: (toy / "modules.json").symlink_to("gone"),
    "position_ids": lambda toy: write_model(toy / "model.onnx", [*INPUTS[:2], "position_ids"]),
}


def test_what_is_not_supported_is_named(collection, folder):
    for name, spoil in REFUSALS.items():
        spoil(folder)
        with fails_with(errno.ENODATA):
            embed(collection, "cat")
        assert name in collection.errors()[-1]
        shutil.rmtree(folder)
        write_toy(folder)
    assert embed(collection, TEXT) == direction(STATES.sum(0))
