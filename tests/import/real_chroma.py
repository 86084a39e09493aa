"""Has each version of real Chroma write a store, and compares the import with its own get().

Run on demand, since it installs those versions from PyPI, under ~/.cache/vecfs:

    VECFS=build/tools/vecfs python3 -m pytest tests/import/real_chroma.py
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from chroma_stores import ChromaStore

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "vecfs"
REQUIREMENTS = {
    "newest": ["chromadb"],
    "1.0": ["chromadb==1.0.*"],
    "0.6": ["chromadb==0.6.*"],
    "0.5": ["chromadb==0.5.*"],
    "0.5.0": ["chromadb==0.5.0", "numpy<2"],
    "0.4.24": ["chromadb==0.4.24", "numpy<2"],
    "0.4.14": ["chromadb==0.4.14", "numpy<2"],
}
pytestmark = pytest.mark.deadline(1800)


def make_venv(name):
    if not (CACHE / name).exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / name], check=True)
    return CACHE / name / "bin/python"


def run_chroma(version, *args):
    installer, python = make_venv("uv"), make_venv(f"chroma-{version}")
    subprocess.run([installer, "-m", "pip", "install", "-q", "uv"], check=True)
    uv = [installer.with_name("uv"), "pip", "install", "-q", "--upgrade-package", "chromadb"]
    subprocess.run([*uv, "--python", python, *REQUIREMENTS[version]], check=True)
    subprocess.run(
        [python, Path(__file__).with_name("write_chroma.py"), *args],
        env={**os.environ, "ANONYMIZED_TELEMETRY": "False"},
        check=True,
    )


@pytest.mark.parametrize("version", REQUIREMENTS)
def test_import_equals_get(version, mount, tmp_path):
    run_chroma(version, "write", tmp_path, "15")
    store = ChromaStore(tmp_path)
    store.import_into(mount)
    store.check_imported(mount)


@pytest.mark.parametrize("old, new", [("0.4.24", "0.6"), ("0.4.24", "newest"), ("0.6", "newest")])
def test_a_store_that_chroma_has_upgraded(old, new, mount, tmp_path):
    run_chroma(old, "write", tmp_path)
    run_chroma(new, "extend", tmp_path)
    store = ChromaStore(tmp_path)
    store.import_into(mount)
    store.check_imported(mount)
