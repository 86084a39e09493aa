"""What the tests share: a private mount, its collections, and the vecfs command."""

from .collection import Collection, Live
from .command import REPO, VECFS, vecfs
from .expect import fails_with, require, require_runtime, wait_until
from .mount import Mount
from .terminal import vecfs_on_terminal

__all__ = [
    "REPO",
    "VECFS",
    "Collection",
    "Live",
    "Mount",
    "fails_with",
    "require",
    "require_runtime",
    "vecfs",
    "vecfs_on_terminal",
    "wait_until",
]
