"""The examples in the README and the manual do what they say."""

import pytest

from harness import require_runtime
from harness.manual import pages_with_examples, run_page

TEXT_PAGES = ("README.md", "files.md", "text.md")


@pytest.mark.parametrize("page", pages_with_examples(), ids=lambda page: page.name)
def test_page(page, tmp_path):
    if page.name in TEXT_PAGES:
        require_runtime()
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    "example", ["$ echo a\nb", "$ echo a", "$ false", "$ true # fails", "$ exit\n$ true"]
)
def test_a_wrong_example_is_caught(tmp_path, example):
    page = tmp_path / "page.md"
    page.write_text(f"```console\n{example}\n```\n")
    with pytest.raises(AssertionError, match="page.md:2"):
        run_page(page, tmp_path)
