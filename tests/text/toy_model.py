"""A toy network, which is a table of token vectors, and the other files of a model folder."""

import json
import struct

import numpy as np
import pytest

from .reference import tokenizers, unit, write_json

onnx = pytest.importorskip("onnx")

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "<s>", "</s>", "cat", "Cat", "##s", "dog", "."]
TABLE = np.random.default_rng(1).normal(size=(len(TOKENS), 8)).astype(np.float32)
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def write_model(path, inputs=INPUTS, table=TABLE):
    tensor, kind = onnx.helper.make_tensor_value_info, onnx.TensorProto
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Gather", ["table", inputs[0]], ["states"])],
        "toy",
        [tensor(name, kind.INT64, ["rows", "columns"]) for name in inputs],
        [tensor("states", kind.FLOAT, None)],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    operators = [onnx.helper.make_opsetid("", 13)]
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.helper.make_model(graph, ir_version=7, opset_imports=operators), path)


def write_toy(folder):
    write_model(folder / "model.onnx")
    (folder / "vocab.txt").write_text("\n".join(TOKENS) + "\n")


def tokenizer_json(**options):
    """The content of the toy's tokenizer.json."""
    vocabulary = {token: number for number, token in enumerate(TOKENS)}
    return json.loads(tokenizers.BertWordPieceTokenizer(vocabulary, **options).to_str())


def write_modules(folder, *modules):
    """Each of those after the Transformer is a class and the content of its config.json."""
    listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for number, (name, config) in enumerate(modules, 1):
        listed.append({"path": f"{number}_{name}", "type": f"sentence_transformers.models.{name}"})
        if config is not None:
            write_json(folder / f"{number}_{name}/config.json", config)
    write_json(folder / "modules.json", listed)


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def states_of(*tokens):
    return TABLE[[TOKENS.index(token) for token in tokens]]


def direction(vector):
    return pytest.approx(unit(vector), abs=1e-6)


def mean_of(*tokens):
    return direction(states_of(*tokens).sum(0))


def embed(collection, text):
    collection.put("a", {"document": text})
    return collection.get("a")["embedding"]
