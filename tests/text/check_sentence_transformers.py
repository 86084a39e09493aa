"""Real models beside sentence-transformers. Not part of the suite; docs/text.md says how to run it.

Each model is fetched from the Hub, and its weights are converted to ONNX here.
"""

import json
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from harness import REPO

from .texts import passages_of

LEAST_COSINE = 0.999
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

ENGLISH = [
    "How do I rotate the keys?",
    "  Crème brûlée costs $4.50 at ÅNGSTRÖM's café 🚀\n",
    "for (size_t i = 0; i < n; ++i) sum += v[i]->weight;",
    *(path.read_text() for path in sorted((REPO / "tools/sample/texts").rglob("*.md"))[:3]),
]
LANGUAGES = {
    "Arabic": "يغادر القطار المحطة في الساعة السابعة صباحًا، فلا تتأخر.",
    "Chinese": "火车早上七点从车站出发，请不要迟到。",
    "French": "Le train quitte la gare à sept heures ; ne soyez pas en retard.",
    "German": "Der Zug verlässt den Bahnhof um sieben Uhr, also sei bitte pünktlich.",
    "Hindi": "ट्रेन सुबह सात बजे स्टेशन से निकलती है, इसलिए देर मत करना।",
    "Japanese": "電車は朝７時に駅を出ますので、遅れないでください。",
    "Korean": "기차는 아침 일곱 시에 역을 떠나니 늦지 마세요.",
    "Russian": "Поезд отправляется со станции в семь утра, не опаздывайте.",
    "Thai": "รถไฟออกจากสถานีตอนเจ็ดโมงเช้า กรุณาอย่ามาสาย",
    "Turkish": "İstanbul treni sabah yedide gardan kalkıyor, lütfen geç kalmayın.",
    "Vietnamese": "Tàu rời ga lúc bảy giờ sáng, xin đừng đến muộn.",
}
MULTILINGUAL_TEXTS = [*ENGLISH, *LANGUAGES.values(), *(text * 20 for text in LANGUAGES.values())]

pytestmark = pytest.mark.deadline(1800)


class LastStates(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, input_ids, attention_mask):
        return self.network(input_ids=input_ids, attention_mask=attention_mask)[0]


def load(name):
    return SentenceTransformer(name, device="cpu", model_kwargs={"attn_implementation": "eager"})


def export(model, folder):
    names = ["input_ids", "attention_mask"]
    example = model.tokenizer(["a short one", "and one that is longer"], padding=True)
    torch.onnx.export(
        LastStates(model[0].auto_model).eval(),
        tuple(torch.tensor(example[name]) for name in names),
        folder / "model.onnx",
        input_names=names,
        dynamic_axes={name: {0: "rows", 1: "columns"} for name in names},
        dynamo=False,
    )


def cosine(a, b):
    return float(np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))


@pytest.fixture
def compare(make_mount, tmp_path, request, capsys):
    """Compares each passage's vector, and each query's, which its distances to the axes give."""

    def check(model, texts, entry=None, document_prompt=None, query_prompt=None):
        (tmp_path / "embedders.json").write_text(json.dumps({"m": {"path": "m", **(entry or {})}}))
        options = f"embedders={tmp_path}/embedders.json"
        mount = make_mount(options + (",embedder=m" if entry is not False else ""))
        documents, axes = mount.collection("t/d/documents"), mount.collection("t/d/axes")
        cosines = []
        for text in texts:
            documents.put("a", {"document": text})
            for passage, vector in passages_of(documents.get("a")):
                wanted = model.encode_document(passage, prompt=document_prompt)
                cosines.append(cosine(vector, wanted))

        dimension = len(vector)
        axes.configure(embedder=documents.config()["embedder"], space="ip")
        for number, axis in enumerate(np.eye(dimension)):
            axes.put(str(number), axis.tolist())
        for text in texts:
            vector = np.zeros(dimension)
            for hit in axes.query(text=text, k=dimension, exact=True):
                vector[int(hit["id"])] = 1 - hit["distance"]
            cosines.append(cosine(vector, model.encode_query(text, prompt=query_prompt)))
        with capsys.disabled():
            print(f"\n{request.node.name}: {len(cosines)} vectors, least cosine {min(cosines):.6f}")
        assert min(cosines) >= LEAST_COSINE

    return check


def test_the_built_in_model(compare):
    compare(load(MINILM), ENGLISH, entry=False)


@pytest.mark.parametrize("name", [MINILM, E5, MULTILINGUAL])
def test_a_folder_from_the_hub(compare, tmp_path, name):
    files = snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.model"])
    model = load(name)
    export(model, shutil.copytree(files, tmp_path / "m"))
    if name == E5:
        prefixes = {"document_prefix": "passage: ", "query_prefix": "query: "}
        compare(model, ENGLISH, prefixes, *prefixes.values())
    else:
        compare(model, MULTILINGUAL_TEXTS if name == MULTILINGUAL else ENGLISH)


def test_a_folder_with_every_module_as_the_library_saves_it(compare, tmp_path):
    torch.manual_seed(1)
    transformer = load(MINILM)[0]
    pooling = modules.Pooling(384, modules.Pooling.POOLING_MODES, include_prompt=False)
    model = SentenceTransformer(
        modules=[transformer, pooling, modules.Dense(6 * 384, 48), modules.Normalize()],
        prompts={"query": "Find this: ", "document": "A note: "},
        device="cpu",
    )
    model.save(str(tmp_path / "m"), create_model_card=False)
    export(model, tmp_path / "m")
    compare(model, ENGLISH)
