import pytest


@pytest.fixture
def second(size):
    """How long a promise of "within a second" may take.

    The long form holds vecfs to it. The short one shares a loaded machine, and shows only that it
    happens unasked.
    """
    return size(15, 1)
