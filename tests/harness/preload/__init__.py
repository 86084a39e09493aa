"""Small libraries that a test preloads into the daemon, to watch it or to make its calls fail."""

import mmap
import os

from ..command import REPO, VECFS


def library_path(name):
    """From the build under test, or from the plain one if that has none, as a release may not."""
    builds = (VECFS.parents[1], REPO / "build-test")
    paths = [build / f"tests/harness/preload/{name}.so" for build in builds]
    found = [path for path in paths if path.exists()]
    assert found, f"{paths[0]} is missing: run tests/run"
    return found[0]


def preloading(name, env=None):
    """`env`, with what makes a daemon load the library `name` as well."""
    env = env or {}
    asan_options = env.get("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", ""))
    return env | {
        "LD_PRELOAD": f"{library_path(name)} {env.get('LD_PRELOAD', '')}".strip(),
        "ASAN_OPTIONS": f"{asan_options}:verify_asan_link_order=0",
    }


def shared_struct(struct_type, path):
    """A zeroed ctypes struct that lives in a new file at `path`, for a library to map too."""
    path.unlink(missing_ok=True)
    with open(path, "w+b", buffering=0) as file:
        file.write(bytes(struct_type()))
        return struct_type.from_buffer(mmap.mmap(file.fileno(), 0))
