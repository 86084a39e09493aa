"""Programs that were written for Chroma, unchanged."""

import asyncio
import os
from pathlib import Path

import chromadb
import pytest
from chromadb.errors import ChromaAuthError
from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2, register_embedding_function
from llama_index.core import Document, StorageContext, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.vector_stores.chroma import ChromaVectorStore
from tokenizers import BertWordPieceTokenizer

from harness import require_runtime, vecfs
from harness.server import ANY_PORT, Server, port_in

WORDS = ["cat", "dog", "bread"]
TEXTS = {"cats": "A cat sleeps all day.", "dogs": "A dog barks.", "food": "Bake the bread."}


def count_words(text):
    return [float(text.count(word)) for word in WORDS]


@register_embedding_function
class WordCounts(chromadb.EmbeddingFunction):
    def __init__(self, scale=1):
        self.scale = scale

    def __call__(self, input):
        return [[self.scale * count for count in count_words(text)] for text in input]

    @staticmethod
    def name():
        return "word-counts"

    def get_config(self):
        return {"scale": self.scale}

    @staticmethod
    def build_from_config(config):
        return WordCounts(**config)


class WordEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return count_words(text)

    _get_query_embedding = _get_text_embedding

    async def _aget_query_embedding(self, query):
        return count_words(query)


def test_llama_index(server):
    collection = chromadb.HttpClient("127.0.0.1", server.port).create_collection("llama")
    storage = StorageContext.from_defaults(vector_store=ChromaVectorStore(collection))
    documents = [
        Document(id_=id, text=text, metadata={"n": len(text)}) for id, text in TEXTS.items()
    ]
    index = VectorStoreIndex.from_documents(documents, storage, embed_model=WordEmbedding())

    def best(words, **options):
        [hit] = index.as_retriever(similarity_top_k=1, **options).retrieve(words)
        return hit.text

    assert best("my dog") == TEXTS["dogs"]
    long_ones = MetadataFilters(filters=[MetadataFilter(key="n", operator=">", value=20)])
    assert best("my dog", filters=long_ones) == TEXTS["cats"]
    index.delete_ref_doc("dogs")
    assert collection.count() == 2 and best("my dog, my cat") == TEXTS["cats"]


def test_the_async_client(server):
    async def program():
        client = await chromadb.AsyncHttpClient("127.0.0.1", server.port)
        collection = await client.create_collection("async", embedding_function=WordCounts())
        await asyncio.gather(*(collection.add([id], documents=[TEXTS[id]]) for id in TEXTS))
        answers = await asyncio.gather(*(collection.query(query_texts=[w]) for w in WORDS * 30))
        assert [answer["ids"][0][0] for answer in answers] == list(TEXTS) * 30
        await collection.delete(where_document={"$contains": "dog"})
        assert await collection.count() == 2
        await client.delete_collection("async")

    asyncio.run(program())


@pytest.mark.parametrize("header", ["Authorization", "X-Chroma-Token"])
def test_the_clients_own_way_to_send_a_token(tmp_path, header):
    def connect(token):
        settings = chromadb.Settings(
            chroma_client_auth_provider="chromadb.auth.token_authn.TokenAuthClientProvider",
            chroma_client_auth_credentials=token,
            chroma_auth_token_transport_header=header,
        )
        return chromadb.HttpClient("127.0.0.1", server.port, settings=settings)

    (tmp_path / "token").write_text("s3cret\n")
    with Server(tmp_path, f"token_file={tmp_path}/token") as server:
        assert connect("s3cret").count_collections() == 0
        with pytest.raises((ChromaAuthError, ValueError), match="the token is wrong"):
            connect("other")


def test_stop_chroma_import_and_serve(run_chroma, make_mount, tmp_path):
    def answers(port):
        collection = chromadb.HttpClient("127.0.0.1", port).get_collection("n" * 300)
        nearest = collection.query(query_texts=["cat cat dog"], n_results=2)
        return collection.name, collection.metadata, collection.get(), nearest

    with run_chroma(tmp_path / "chroma") as port:
        client = chromadb.HttpClient("127.0.0.1", port)
        made = client.create_collection(
            "n" * 300, metadata={"a": 1}, embedding_function=WordCounts(3)
        )
        made.add(list(TEXTS)[::-1], documents=list(TEXTS.values())[::-1])
        before = answers(port)
    mount = make_mount(store=tmp_path / "store")
    vecfs("import-chroma", tmp_path / "chroma", mount.path)
    mount.unmount()
    with Server(tmp_path) as server:
        assert answers(server.port) == before


def test_documents_are_found_by_the_default_embedding_function(make_mount, monkeypatch, tmp_path):
    """Chroma's own code embeds the query. It gets the model's files from vecfs's copy."""
    require_runtime()
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    model = cache / "vecfs/models/all-MiniLM-L6-v2"
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").symlink_to(model / "onnx/model.onnx")
    BertWordPieceTokenizer(str(model / "vocab.txt")).save(str(tmp_path / "onnx/tokenizer.json"))
    monkeypatch.setattr(ONNXMiniLM_L6_V2, "DOWNLOAD_PATH", tmp_path)
    monkeypatch.setattr(ONNXMiniLM_L6_V2, "_download_model_if_not_exists", lambda self: None)

    mount = make_mount(ANY_PORT)
    files = mount.collection("default_tenant/default_database/notes")
    for name, text in TEXTS.items():
        (files / "documents" / name).write_text(text)
    notes = chromadb.HttpClient("127.0.0.1", port_in(mount.log())).get_collection("notes")
    assert notes.configuration["embedding_function"].name() == "default"
    found, own = notes.query(query_texts=["a kitten naps"]), files.query(text="a kitten naps")
    assert found["ids"] == [[hit["id"] for hit in own]] and own[0]["id"] == "cats"
    assert found["distances"][0] == pytest.approx([hit["distance"] for hit in own], abs=1e-3)

    notes.add(["keys"], documents=["Rotate the keys every ninety days."])
    assert files.ids(text="change a password", k=1) == ["keys"]
