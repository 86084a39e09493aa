"""Text to load, and ways to look at what became of it."""

import os
import random
import subprocess

from harness import wait_until


def prose(paragraphs, seed=1):
    """Lines of made-up words, in paragraphs of uneven length."""
    chance = random.Random(seed)

    def line():
        words = ("".join(chance.choices("bdgklmnprstaeiouéж", k=5)) for _ in range(9))
        return " ".join(words).capitalize() + ".\n"

    return "\n".join(
        "".join(line() for _ in range(chance.randint(1, 4))) for _ in range(paragraphs)
    )


def passages_of(record):
    """The text and the vector of each passage."""
    document = record["document"].encode()
    whole = [{"start": 0, "end": len(document), **record}] if "embedding" in record else []
    return [
        (document[passage["start"] : passage["end"]].decode(), passage["embedding"])
        for passage in record.get("passages", whole)
    ]


def search(collection, words):
    """The rows of search/WORDS: distance, file name, line and text."""
    return [row.split("\t") for row in (collection / "search" / words).read_text().splitlines()]


def embedded(collection):
    return collection.stats()["passages_embedded"]


def wait_for_records(collection, count):
    """An empty document is committed just after it is closed."""
    wait_until(lambda: collection.stats()["records"] == count, f"{count} records")


def run(*command, status=0, **options):
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result
