"""A pytest plugin for Chroma's own tests, which ship in its wheel.

It starts a vecfs for them, keeps those that talk to an outside server, and keeps them offline.
"""

import contextlib
import functools
import hashlib
import os
import ssl
import tempfile
from pathlib import Path

import hypothesis
import numpy as np
import pytest

from harness.server import Server

# Fixtures that start a server of Chroma's own.
OWN_SERVER = {
    "client_ssl",
    "system_auth",
    "system_authn_rbac_authz",
    "system_ssl",
    "system_wrong_auth",
}
# It asks for the outside server and then uses an embedded one, so it fails on `chroma run` too.
IN_PROCESS = {"test_persist_index_loading_params"}
# These skip themselves with any server, since their fixture is not the class that they look for.
SKIP_THEMSELVES = {
    "test_pre_flight_checks",
    "test_supports_base64_encoding",
    "test_supports_base64_encoding_legacy",
}
EXAMPLES = int(os.environ.get("CHROMA_EXAMPLES", 10))


def embed_by_hash(self, input):
    digests = (hashlib.sha256(text.encode(errors="replace")).digest() for text in input)
    return [np.random.default_rng(list(each)).random(384, dtype=np.float32) for each in digests]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    """Chroma reads its environment as it is imported."""
    stack = contextlib.ExitStack()
    early_config.add_cleanup(stack.close)
    root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vecfs-test-")))
    server = stack.enter_context(Server(root, "allow_reset"))
    os.environ.update(
        CHROMA_API_IMPL="chromadb.api.fastapi.FastAPI",
        CHROMA_INTEGRATION_TEST_ONLY="1",
        CHROMA_SERVER_HOST="127.0.0.1",
        CHROMA_SERVER_HTTP_PORT=str(server.port),
        PROPERTY_TESTING_PRESET="fast",
    )


def pytest_configure():
    from chromadb.utils.embedding_functions.onnx_mini_lm_l6_v2 import ONNXMiniLM_L6_V2

    # The default embedding function would download its model.
    ONNXMiniLM_L6_V2.__call__ = embed_by_hash
    # The tests make thousands of clients, and each would load the trusted certificates again.
    ssl.create_default_context = functools.cache(ssl.create_default_context)


def applies(item):
    """Those that Chroma marks to be skipped are for its cloud, and a skip would fail CI."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return (
        "integration" in (parameters.get("system"), parameters.get("system_http_server"))
        and item.originalname not in IN_PROCESS | SKIP_THEMSELVES
        and not OWN_SERVER & set(item.fixturenames)
        and not any(mark.args[0] for mark in item.iter_markers("skipif"))
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[i for i in items if not applies(i)])
    items[:] = filter(applies, items)
    hypothesis.settings.register_profile(
        "quick",
        hypothesis.settings.get_profile("base"),
        max_examples=EXAMPLES,
        verbosity=hypothesis.Verbosity.normal,
        derandomize=True,
        database=None,
        # Shrinking a failure takes many minutes.
        phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
    )
    hypothesis.settings.load_profile("quick")
