import pytest

from harness.usage import is_sanitized
from text.mock_endpoint import MockEndpoint

# A sanitizer's own memory would be most of what these measure.
collect_ignore = ["test_exhaustion.py", "test_soak.py"] if is_sanitized() else []


@pytest.fixture
def endpoint():
    with MockEndpoint(dimension=16) as server:
        yield server
