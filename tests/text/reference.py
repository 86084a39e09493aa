"""What vecfs is compared with: the `tokenizers` library, and ONNX Runtime driven from Python."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import VECFS, require, vecfs

tokenizers = pytest.importorskip("tokenizers")
onnxruntime = pytest.importorskip("onnxruntime")

BUILD = VECFS.parents[1]
DEFAULT = "all-MiniLM-L6-v2"
INT8 = "all-MiniLM-L6-v2-int8"
WINDOW = 256

SAMPLES = {
    "plain": "How do I rotate the keys?",
    "accents": "Crème brûlée, ÅNGSTRÖM, Straße, İstanbul, Tiếng Việt, e\u0301 and ΟΔΥΣΣΕΥΣ",
    "cjk": "東京は日本の首都です。我们在北京工作，한국어 문장도 있습니다. ｶﾀｶﾅ 豈",
    "scripts": "Привет, мир! مرحبا بالعالم؟ שָׁלוֹם नमस्ते दुनिया। สวัสดีครับ",
    "emoji": "ship it 🚀🎉 👩\u200d💻 ❤\ufe0f 🇫🇷 a😀b 1\ufe0f\u20e3",
    "code": 'for (size_t i=0; i<n_items; ++i) {\n\tprintf("%s\\n", v[i]->name); /* ~$`^| */ }',
    "controls": "nul\0 bell\a soft\u00adhyphen \ufeffbom \ufffd v\vt f\ff next\x85line a\u2028b",
    "special": "[CLS] a[MASK]b [SEP][SEP] [mask] [UNK [PAD] [unused1] ##ing",
    "blank": " \n\t\u00a0\u3000 ",
    "long words": f"{'ab' * 50} {'ab' * 50}c {'é' * 100} {'x' * 3000} end",
    "empty": "",
    "over-long": " ".join(f"Unremarkable sentence number {n}." for n in range(300)),
}


def pulled_model(name=DEFAULT):
    """A built-in model's folder."""
    _, state, _, folder = vecfs("model", "list", name).stdout.rstrip("\n").split("\t")
    require(state == "present", "the model: run `vecfs model pull`")
    return Path(folder)


def tokeniser(folder, window=WINDOW, **options):
    made = tokenizers.BertWordPieceTokenizer(str(folder / "vocab.txt"), **options)
    made.enable_truncation(window)
    return made


def token_ids(folder, texts):
    """What vecfs makes of each text, with the folder's tokeniser."""
    program = BUILD / "tests/tokenise"
    require(program.exists(), "a build with its tests")
    lines = "".join(json.dumps(text) + "\n" for text in texts)
    output = subprocess.check_output([program, folder], input=lines, text=True)
    return [list(map(int, line.split())) for line in output.splitlines()]


def unit(vector):
    return np.asarray(vector) / np.linalg.norm(vector)


class Reference:
    def __init__(self, folder):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / "onnx/model.onnx", options)
        self.tokeniser = tokeniser(folder)

    def embed(self, text):
        ids = np.array([self.tokeniser.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return unit(self.session.run(None, inputs)[0][0].mean(axis=0))


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
