"""The fixture for OpenSearch. harness/opensearch.py says how several runs can share one cluster."""

import pytest

from harness.opensearch import running_cluster


@pytest.fixture(scope="session")
def session_cluster():
    with running_cluster() as running:
        yield running


@pytest.fixture
def cluster(session_cluster):
    """All three nodes run for the length of the test."""
    with session_cluster.shared():
        yield session_cluster


@pytest.fixture
def own_cluster(session_cluster):
    """For a test that kills or stops nodes. They are started again after it."""
    with session_cluster.alone():
        yield session_cluster
