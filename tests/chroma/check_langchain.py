"""LangChain's standard tests of a vector store, through langchain-chroma."""

import pytest
from langchain_chroma import Chroma
from langchain_tests.integration_tests import VectorStoreIntegrationTests


class TestVecfs(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, server):
        store = Chroma(embedding_function=self.get_embeddings(), host="127.0.0.1", port=server.port)
        yield store
        store.delete_collection()
