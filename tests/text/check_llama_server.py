"""A real llama.cpp server as the embedder. Not part of the suite; docs/text.md says how to run it.

The server gets the default model, rewritten as GGUF, so its vectors can be compared too.
"""

import base64
import random
import shutil
import socket
import subprocess
import urllib.request

import gguf
import onnx
import pytest

from harness import REPO, require, wait_until

from .reference import SAMPLES, Reference, pulled_model, unit, write_json
from .texts import passages_of, run, search

KEY = "local-test-key"
LAYERS = 6


def weights_of(file):
    """By their names in PyTorch. The export transposed and renamed those of each MatMul."""
    graph = onnx.load(file).graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            name = node.name.strip("/").replace("/", ".").replace("MatMul", "weight")
            weights[name] = weights.pop(node.input[1]).T.copy()
    return weights


def spelling(token):
    """GGUF marks the start of a word, where BERT marks its continuation."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token[2:] if token.startswith("##") else "▁" + token


def write_gguf(folder, path):
    tokens = (folder / "vocab.txt").read_text().split("\n")[:-1]
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_context_length(512)
    writer.add_embedding_length(384)
    writer.add_feed_forward_length(1536)
    writer.add_block_count(LAYERS)
    writer.add_head_count(12)
    writer.add_layer_norm_eps(1e-12)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(2)
    writer.add_token_list([spelling(token) for token in tokens])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, LAYERS)
    for name, values in weights_of(folder / "onnx/model.onnx").items():
        if known := names.get_name(name, try_suffixes=(".weight", ".bias")):
            writer.add_tensor(known, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def server(tmp_path):
    require(shutil.which("llama-server"), "llama-server")
    write_gguf(pulled_model(), tmp_path / "model.gguf")
    (tmp_path / "key").write_text(KEY + "\n")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = f"-m model.gguf --embeddings --api-key-file key --host 127.0.0.1 --port {port} -t 1"
    process = subprocess.Popen(["llama-server", *options.split()], cwd=tmp_path)

    def is_ready():
        assert process.poll() is None
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
        except OSError:
            return False

    try:
        wait_until(is_ready, "llama-server")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def test_llama_server(server, make_mount, tmp_path):
    entry = {"url": server, "model": "minilm", "key_file": "key"}
    write_json(tmp_path / "embedders.json", {"llama": entry})
    collection = make_mount(f"embedder=llama,embedders={tmp_path}/embedders.json").collection()
    run("cp", "-r", f"{REPO}/tools/sample/texts/.", f"{collection}/documents/")
    assert search(collection, "how do I rotate the keys")[0][1] == "work%2Fcredentials.md"
    reference = Reference(pulled_model())
    for record in collection.export():
        for text, vector in passages_of(record):
            assert reference.embed(text) @ unit(vector) > 0.999

    # The server refuses a text of more than 512 tokens, so these try the estimate of length.
    noise = random.Random(1).randbytes(2000)
    dense = {**SAMPLES, "hex": noise.hex(), "base64": base64.b64encode(noise).decode()}
    for name, text in dense.items():
        collection.put(name, {"document": (text * 20)[:3000]})
        assert collection.query(text=f"{name} {text * 20}")
