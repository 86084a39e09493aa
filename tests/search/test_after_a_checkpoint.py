"""Hits are read from the database file, which lags behind the writes since its last checkpoint."""

import random


def test_hits_have_the_latest_vector_and_text(make_mount, seed):
    collection, choose = make_mount().collection(), random.Random(seed)
    records = {
        str(n): {"embedding": [n, 0], "metadata": {"step": -1}, "document": "first"}
        for n in range(40)
    }
    collection.load({"id": name, **record} for name, record in records.items())
    for step in range(60):
        if step % 20 == 0:
            collection.ctl("sync")
        name = choose.choice(sorted(records))
        changes = {"embedding": [100 + step, 0], "metadata": {"step": step}, "document": f"{step}"}
        part = choose.choice(sorted(changes))
        records[name][part] = changes[part]
        collection.put(name, records[name])
        hits = collection.query(embedding=[0, 0], k=len(records))
        assert {hit["id"]: (hit["distance"], hit["metadata"], hit["document"]) for hit in hits} == {
            id_: (record["embedding"][0] ** 2, record["metadata"], record["document"])
            for id_, record in records.items()
        }
