"""Has the installed Chroma write a store, and then say what it holds.

    write_chroma.py write FOLDER [SCALE]    a new store, with updates and deletes
    write_chroma.py extend FOLDER           more writes to a store, which upgrades an older one

FOLDER gets chroma/, collections.jsonl and expected.jsonl. Every embedding is given and telemetry
is off, so Chroma downloads and contacts nothing. Runs under Chroma 0.4 and later.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import chromadb
from chromadb.config import Settings

VERSION = tuple(int(part) for part in chromadb.__version__.split(".")[:3])
ODD_IDS = [".", "a/b", "100%", "tab\there", "東京", "x" * 300]
PLAN = [
    # tenant, database, collection, space, dimension, records, sync threshold
    ("default_tenant", "default_database", "saved", "l2", 6, 90, 20),
    ("default_tenant", "default_database", "queued", "cosine", 3, 12, 1000),
    ("default_tenant", "default_database", "never-written", "l2", None, 0, 1000),
    ("acme", "research", "saved", "cosine", 5, 70, 20),
    ("acme", "research", "dots", "ip", 4, 50, 20),
]
HAS_TENANTS = VERSION >= (0, 4, 15)
if not HAS_TENANTS:
    PLAN = [("default_tenant", "default_database", f"c-{n}", *c[3:]) for n, c in enumerate(PLAN)]
PARTS = ["document", "metadata"] + ["uri"] * (VERSION >= (0, 4, 17))


def client(path, tenant, database):
    where = {"tenant": tenant, "database": database} if HAS_TENANTS else {}
    return chromadb.PersistentClient(str(path), Settings(anonymized_telemetry=False), **where)


def fill(collection, dimension, count, rng):
    def vectors(ids):
        return [[round(rng.uniform(-3, 3), 3) for _ in range(dimension)] for _ in ids]

    def metadata(n):
        return {"n": n, "half": n / 2, "even": n % 2 == 0, "code": f"{n:03}", "big": 2**53 + n}

    ids = ODD_IDS + [f"r{n}" for n in range(len(ODD_IDS), count)]
    for start in range(0, count, 7):
        batch = ids[start : start + 7]
        parts = {}
        if start % 3 != 1:
            parts["documents"] = [f'Zoë said "{i[:9]}"\nand left' for i in batch]
        if start % 4 != 2:
            parts["metadatas"] = [metadata(start + n) for n in range(len(batch))]
        if start % 5 == 0 and "uri" in PARTS:
            parts["uris"] = [f"file:///{start}/{n}" for n in range(len(batch))]
        collection.add(ids=batch, embeddings=vectors(batch), **parts)

    # The first round ends up in a saved index, and the last stays in the queue.
    live = list(ids)
    for share in (count // 5, count // 6, 1):
        gone = rng.sample(live[len(ODD_IDS) :], share)
        collection.delete(ids=gone)
        live = [i for i in live if i not in gone]
        changed = rng.sample(live, share)
        collection.update(ids=changed, embeddings=vectors(changed))
        collection.update(ids=rng.sample(live, 1), metadatas=[{"edited": True}])
        both = [rng.choice(live), gone[0]]
        collection.upsert(ids=both, embeddings=vectors(both), documents=["upserted", ""])
        live.append(gone[0])
    # Chroma queues these, and ignores them.
    collection.add(ids=live[:1], embeddings=vectors(live[:1]))
    collection.update(ids=["absent"], embeddings=vectors(["absent"]))


def write(path, scale):
    rng = random.Random(7)
    first = client(path, "default_tenant", "default_database")
    if HAS_TENANTS:
        admin = chromadb.AdminClient(first.get_settings())
        admin.create_tenant("acme")
        admin.create_database("research", tenant="acme")
        admin.create_database("unused", tenant="acme")
    for tenant, database, name, space, dimension, count, threshold in PLAN:
        metadata = {
            "hnsw:space": space,
            "hnsw:M": 12,
            "hnsw:construction_ef": 80,
            "hnsw:search_ef": 60,
            "hnsw:batch_size": 10,
            "hnsw:sync_threshold": threshold,
            "owner": "Zoë",
        }
        collection = client(path, tenant, database).create_collection(name, metadata=metadata)
        if count:
            fill(collection, dimension, count * scale, rng)
    first = client(path, "default_tenant", "default_database")
    fill(first.create_collection("dropped"), 3, 12, rng)
    first.delete_collection("dropped")


def extend(path):
    for tenant, database, name, _, dimension, count, _ in PLAN:
        collection = client(path, tenant, database).get_collection(name)
        if count:
            ids = ["."] + [f"later{n}" for n in range(24)]
            collection.upsert(ids=ids, embeddings=[[n + 1.0] * dimension for n in range(25)])
            collection.delete(ids=["a/b", "later3"])


def describe(path, folder):
    collections, records = [], []
    for tenant, database, name, space, dimension, *_ in PLAN:
        collection = client(path, tenant, database).get_collection(name)
        got = collection.get(include=[part + "s" for part in PARTS])
        where = {"tenant": tenant, "database": database, "collection": name}
        facts = {"space": space, "dimension": dimension, "metadata": collection.metadata}
        hnsw = {"max_neighbors": 12, "ef_construction": 80, "ef_search": 60}
        collections.append({**where, **facts, "hnsw": hnsw, "count": len(got["ids"])})
        for n, record_id in enumerate(got["ids"]):
            vector = collection.get(ids=[record_id], include=["embeddings"])["embeddings"][0]
            parts = {part: got[part + "s"][n] for part in PARTS}
            records.append(
                {**where, "id": record_id, "embedding": [float(x) for x in vector], **parts}
            )
    for name, lines in ("collections.jsonl", collections), ("expected.jsonl", records):
        (folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))


def main():
    action, folder = sys.argv[1], Path(sys.argv[2])
    if action == "describe":
        # From a copy and in a new process, because opening a store changes it.
        with tempfile.TemporaryDirectory() as scratch:
            describe(shutil.copytree(folder / "chroma", Path(scratch) / "chroma"), folder)
        return
    if action == "extend":
        extend(folder / "chroma")
    else:
        write(folder / "chroma", int(sys.argv[3]) if len(sys.argv) > 3 else 1)
    subprocess.run([sys.executable, __file__, "describe", str(folder)], check=True)
    print(chromadb.__version__)


if __name__ == "__main__":
    main()
