"""What the tests of conformance know of a back end."""

import contextlib
import errno
import time

from harness import Collection, Live, fails_with

CACHE_SECONDS = 0.5
DATABASE = "acme/prod"


def pet(name, x, document, **metadata):
    return {"id": name, "document": document, "metadata": metadata, "embedding": [x, 1.0]}


# Along a line, so that the order of their distances is plain. Not in the order of their ids.
PETS = [
    pet("owl", 4.0, "Owls hoot at night", kind="bird", year=2019, tags=["wild", "night"]),
    pet("cat", 0.0, "Cats purr\nand chase mice", kind="mammal", year=2024, tags=["tame"]),
    pet("eel", 3.0, "Eels swim", kind="fish"),
    pet("dog", 1.0, "Dogs bark and chase cats", kind="mammal", year=2021, tags=["tame"]),
    pet("farm/hen", 2.0, "Hens cluck", kind="bird", year=2024, weight=2.0),
]


class Backend:
    """`mount` and `other` are two clients of one store."""

    def __init__(self, mount, other):
        self.mount = mount
        self.other = other
        self.capabilities = mount.stats()["capabilities"]

    def can(self, capability):
        return capability in self.capabilities

    def collection(self, name, **settings):
        return self.mount.collection(f"{DATABASE}/{name}", **settings)

    def seen_by_other(self, collection):
        return Collection(self.other / collection.path.relative_to(self.mount.path))

    def wait_for_other(self):
        """Returns when `other` must show all that was done through `mount`."""
        if not self.can("notifications"):
            time.sleep(CACHE_SECONDS)

    @contextlib.contextmanager
    def refuses(self):
        """The block must fail with ENOTSUP, and leave its reason in `errors`."""
        root = Live(self.mount.path)
        before = root.errors()[-1:]
        with fails_with(errno.ENOTSUP):
            yield
        last = root.errors()[-1:]
        assert last != before, "errors has no line for the refusal"
        _, _, name, reason = last[0].split("\t")
        assert name in ("ENOTSUP", "EOPNOTSUPP") and len(reason.split()) >= 4, last

    def needs(self, capability):
        """The block runs to its end with the capability, and is refused without it."""
        return contextlib.nullcontext() if self.can(capability) else self.refuses()


def by_id(records):
    return sorted(records, key=lambda record: record["id"].encode())
