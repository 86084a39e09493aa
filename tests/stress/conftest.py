import pytest

from harness import VECFS
from text.mock_endpoint import MockEndpoint

# A sanitizer's own memory would be most of what these measure.
SANITIZED = any(name in VECFS.read_bytes() for name in (b"__asan_init", b"__tsan_init"))
collect_ignore = ["test_exhaustion.py", "test_soak.py"] if SANITIZED else []


@pytest.fixture
def endpoint():
    with MockEndpoint(dimension=16) as server:
        yield server
