"""SentencePiece models: a small one is trained here, and `tokenizers` is the reference."""

import io
import json
import random

import numpy as np
import pytest

from harness import require_runtime

from .reference import SAMPLES, token_ids, tokenizers, write_json
from .texts import passages_of, prose
from .toy_model import direction, write_model

sentencepiece = pytest.importorskip("sentencepiece")
proto = pytest.importorskip("sentencepiece.sentencepiece_model_pb2")

TEXTS = [
    *SAMPLES.values(),
    "<s> a</s>b <mask> c<mask><pad> <unk <S>",
    "  leading,  doubled and\ttrailing space \n",
    "ﬁve ＷＩＤＥ ① ㍿ x² a▁b",
    "東京は日本の首都です。" * 60,
]


@pytest.fixture(scope="module")
def trained():
    """The content of a .model file."""
    file = io.BytesIO()
    lines = [*prose(20).splitlines(), *(text[:200] for text in SAMPLES.values())]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=file, vocab_size=400, minloglevel=2
    )
    return file.getvalue()


def converted(trained, layout):
    """As transformers converts the model of XLM-RoBERTa, at one time or another."""
    model = proto.ModelProto.FromString(trained)
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [(piece.piece, piece.score) for piece in model.pieces[3:]]
    vocabulary = [*((token, 0) for token in special), *pieces, ("<mask>", 0)]
    made = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, 3))
    normalizers, splitters = tokenizers.normalizers, tokenizers.pre_tokenizers
    steps = [normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)]
    made.pre_tokenizer = splitters.Sequence([splitters.WhitespaceSplit(), splitters.Metaspace()])
    if layout == "joined spaces":
        steps.append(normalizers.Replace(tokenizers.Regex(" {2,}"), " "))
        made.pre_tokenizer = splitters.Metaspace()
    if layout == "lower case":
        steps.insert(0, normalizers.Lowercase())
    made.normalizer = normalizers.Sequence(steps)
    made.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    made.add_special_tokens([*special, "<mask>"])
    return made


@pytest.mark.parametrize("layout", ["split", "joined spaces", "lower case", "no tokenizer.json"])
def test_token_ids(trained, tmp_path, layout):
    reference = converted(trained, layout)
    if layout == "no tokenizer.json":
        (tmp_path / "sentencepiece.bpe.model").write_bytes(trained)
        write_json(tmp_path / "config.json", {"model_type": "xlm-roberta"})
    else:
        reference.save(str(tmp_path / "tokenizer.json"))
    reference.enable_truncation(256)
    for text, ids in zip(TEXTS, token_ids(tmp_path, TEXTS), strict=True):
        # The same pieces in another order have the same score, and rounding decides between them.
        order = sorted if text == SAMPLES["long words"] else list
        assert order(ids) == order(reference.encode(text).ids), ascii(text)


def test_passages_fit_the_window_with_or_without_spaces(trained, make_mount, tmp_path):
    require_runtime()
    reference = converted(trained, "split")
    table = np.random.default_rng(1).normal(size=(reference.get_vocab_size(), 8)).astype("f4")
    write_model(tmp_path / "toy/model.onnx", table=table)
    write_json(tmp_path / "toy/tokenizer.json", json.loads(reference.to_str()))
    write_json(tmp_path / "embedders.json", {"toy": {"path": "toy", "max_tokens": 64}})
    collection = make_mount(f"embedder=toy,embedders={tmp_path}/embedders.json").collection()

    unspaced = "".join(random.Random(1).choices("東京は日本の首都です。สวัสดีครับ", k=1500))
    collection.put("a", {"document": prose(10) + unspaced})
    passages = passages_of(collection.get("a"))
    assert len(passages) > 30
    for text, vector in passages:
        assert vector == direction(table[reference.encode(text).ids].sum(0))
