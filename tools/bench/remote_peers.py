"""Chroma's and OpenSearch's own Python clients, each doing the work that a mount is timed at."""

import base64
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .data import K, Vectors

HOST = "127.0.0.1"
SHARDS, REPLICAS = 3, 1
# Without the k-NN plugin, a search is this scan on each shard.
L2_SCRIPT = """
BytesRef stored = doc['vector'].value;
byte[] b = stored.bytes;
List query = params.query;
int at = stored.offset;
double sum = 0;
for (int i = 0; i < query.size(); i++) {
    int bits = b[at] & 255 | (b[at + 1] & 255) << 8 | (b[at + 2] & 255) << 16 | b[at + 3] << 24;
    double difference = Float.intBitsToFloat(bits) - (double) query.get(i);
    sum += difference * difference;
    at += 4;
}
return 1 / (1 + sum);
"""


@dataclass(frozen=True)
class Records:
    """A record's id is its row."""

    vectors: Vectors
    documents: list[str]
    metadata: list[dict[str, int | str]]


class Peer(Protocol):
    name: str
    batch_sizes: list[int]

    def create(self, name: str) -> None:
        """Makes an empty collection, which the other calls then use."""

    def load(self, records: Records, batch: int) -> None:
        """Returns when a search would find them."""

    def export(self, batch: int) -> int:
        """Reads every record whole, and returns their number."""

    def query(self, vector: Vectors) -> list[str]:
        """Fetches the nearest records' documents and metadata, and returns their ids."""


class ChromaPeer:
    name = "chromadb"

    def __init__(self, port: int) -> None:
        import chromadb

        settings = chromadb.Settings(anonymized_telemetry=False)
        self._client = chromadb.HttpClient(HOST, port, settings=settings)
        self._collection: Any = None
        self.batch_sizes = [300, 1000, self._client.get_max_batch_size()]

    def create(self, name: str) -> None:
        self._collection = self._client.create_collection(name, embedding_function=None)

    def load(self, records: Records, batch: int) -> None:
        ids = [str(row) for row in range(len(records.vectors))]
        for first in range(0, len(ids), batch):
            rows = slice(first, first + batch)
            self._collection.upsert(
                ids[rows], records.vectors[rows], records.metadata[rows], records.documents[rows]
            )

    def export(self, batch: int) -> int:
        parts, count = ["embeddings", "documents", "metadatas"], 0
        while True:
            found = len(self._collection.get(limit=batch, offset=count, include=parts)["ids"])
            count += found
            if found < batch:
                return count

    def query(self, vector: Vectors) -> list[str]:
        ids: list[str] = self._collection.query(vector[None], n_results=K)["ids"][0]
        return ids


class OpenSearchPeer:
    """Its index has what such a program needs and no more: the vector is there once, as bytes."""

    name = "opensearch-py"

    def __init__(self, hosts: list[str], prefix: str) -> None:
        import opensearchpy

        self._client = opensearchpy.OpenSearch(hosts, timeout=120)
        self._helpers = opensearchpy.helpers
        self._prefix, self._index = prefix, ""
        self.batch_sizes = [200, 1000, 5000]

    def create(self, name: str) -> None:
        fields = {"document": {"type": "text"}, "vector": {"type": "binary", "doc_values": True}}
        body = {
            "settings": {"number_of_shards": SHARDS, "number_of_replicas": REPLICAS},
            "mappings": {"properties": fields},
        }
        self._index = f"{self._prefix}-peer-{name}"
        self._client.indices.create(
            index=self._index, body=body, params={"wait_for_active_shards": "all"}
        )

    def load(self, records: Records, batch: int) -> None:
        actions = (
            {
                "_index": self._index,
                "_id": str(row),
                "document": records.documents[row],
                "metadata": records.metadata[row],
                "vector": base64.b64encode(vector.astype("<f4").tobytes()).decode(),
            }
            for row, vector in enumerate(records.vectors)
        )
        self._helpers.bulk(self._client, actions, chunk_size=batch)
        self._client.indices.refresh(index=self._index)

    def export(self, batch: int) -> int:
        count = 0
        for hit in self._helpers.scan(self._client, index=self._index, size=batch):
            np.frombuffer(base64.b64decode(hit["_source"]["vector"]), "<f4")
            count += 1
        return count

    def query(self, vector: Vectors) -> list[str]:
        script = {"source": L2_SCRIPT, "params": {"query": vector.tolist()}}
        body = {
            "size": K,
            "_source": ["document", "metadata"],
            "query": {"script_score": {"query": {"match_all": {}}, "script": script}},
        }
        hits = self._client.search(index=self._index, body=body)["hits"]["hits"]
        return [hit["_id"] for hit in hits]
