"""Stores that real Chroma wrote, each with what its get() returned."""

import contextlib
import hashlib
import json
import sqlite3
import subprocess

import numpy as np

from harness import REPO, Collection, vecfs

SAVED = REPO / "tests/data/chroma"
VERSIONS = sorted(path.name.removesuffix(".tar.xz") for path in SAVED.glob("*.tar.xz"))


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def path_of(line):
    return "/".join(line[level] for level in ("tenant", "database", "collection"))


def typed(value):
    """Tells 1 from 1.0 and true, which Python holds equal."""
    return json.dumps(value or {}, sort_keys=True)


def fingerprint(folder):
    return {
        path: (
            path.stat().st_mtime_ns,
            path.is_file() and hashlib.sha256(path.read_bytes()).digest(),
        )
        for path in [folder, *folder.rglob("*")]
    }


class ChromaStore:
    """`folder` holds chroma/, collections.jsonl and expected.jsonl."""

    def __init__(self, folder):
        self.path = folder / "chroma"
        self.collections = {path_of(c): c for c in read_lines(folder / "collections.jsonl")}
        self.records = {(path_of(r), r["id"]): r for r in read_lines(folder / "expected.jsonl")}

    @classmethod
    def unpack(cls, version, folder):
        subprocess.run(["tar", "-xf", SAVED / f"{version}.tar.xz", "-C", folder], check=True)
        return cls(folder)

    def sql(self, statement, *parameters):
        with contextlib.closing(sqlite3.connect(self.path / "chroma.sqlite3")) as db, db:
            return db.execute(statement, parameters).fetchall()

    def segment(self, collection, scope="VECTOR"):
        return self.sql(
            "SELECT s.id FROM segments s JOIN collections c ON s.collection = c.id"
            " JOIN databases d ON c.database_id = d.id"
            " WHERE d.tenant_id || '/' || d.name || '/' || c.name = ? AND scope = ?",
            collection,
            scope,
        )[0][0]

    def index(self, collection):
        return self.path / self.segment(collection)

    def import_into(self, mount, status=0, **options):
        """Returns the messages. The source must be as it was."""
        before = fingerprint(self.path)
        result = vecfs("import-chroma", self.path, mount.path, status=status, **options)
        assert fingerprint(self.path) == before
        assert result.stdout == ""
        return result.stderr

    def missing_from(self, mount):
        """Checks that each record in the mount is Chroma's, and returns the keys of the others."""
        missing = set(self.records)
        for name, facts in self.collections.items():
            for record in Collection(mount / name).export():
                missing.remove((name, record["id"]))
                check_record(record, self.records[name, record["id"]], facts["space"])
        return missing

    def check_imported(self, mount):
        assert self.records and not self.missing_from(mount)
        assert {str(p.relative_to(mount.path)) for p in mount.path.glob("*/*/*")} == set(
            self.collections
        )
        for name, facts in self.collections.items():
            config = Collection(mount / name).config()
            assert (config["space"], config["dimension"]) == (facts["space"], facts["dimension"])
            assert typed(config["metadata"]) == typed(facts["metadata"])
            assert config["hnsw"] == facts.get("hnsw", config["hnsw"])
            assert config["embedder"] is None


def check_record(ours, theirs, space):
    assert (ours.get("document"), ours.get("uri")) == (theirs["document"], theirs.get("uri"))
    assert typed(ours.get("metadata")) == typed(theirs["metadata"])
    # Chroma scales a cosine vector and back, which can change its last bit.
    np.testing.assert_allclose(
        np.float32(ours["embedding"]),
        np.float32(theirs["embedding"]),
        rtol=1e-6 if space == "cosine" else 0,
        err_msg=ours["id"],
    )
