"""Random operations on a mount, beside a plain map and brute force."""

import errno
import os
import random

import numpy as np
import pytest

from harness import fails_with
from harness.vectors import GRAPH_RECORDS, named, random_vectors, recall

DIMENSION = 6
# File name to id.
NAMES = {f"n{number}": f"n{number}" for number in range(60)} | {
    "a b": "a b",
    "-x": "-x",
    "a%2Fb": "a/b",
    "%2Edot": ".dot",
    "line%0A": "line\n",
    "100%": "100%",
    "é猫": "é猫",
}


def comparable(record):
    return {**record, "embedding": np.float32(record["embedding"]).tobytes()}


class Model:
    """One collection, what it should hold by file name, and the log that it should have."""

    def __init__(self, mount, space):
        self.space = space
        self.collection = mount.collection(f"t/d/{space}", space=space, dimension=DIMENSION)
        self.records = {}
        self.log = []

    def set(self, name, record):
        record = {**record, "id": NAMES.get(name, name)}
        old = self.records.get(name)
        if old is None or comparable(old) != comparable(record):
            self.log.append(("update" if old else "add", record["id"]))
        self.records[name] = record

    def pop(self, name):
        self.log.append(("delete", self.records[name]["id"]))
        return self.records.pop(name)

    def verify(self):
        expected = sorted(self.records.values(), key=lambda record: record["id"].encode())
        assert self.collection.names() == sorted(self.records)
        assert list(map(comparable, self.collection.export())) == list(map(comparable, expected))
        assert self.collection.stats()["records"] == len(expected)
        assert self.collection.stats()["wal_last"] == len(self.log)


class Driver:
    def __init__(self, mount, seed, ballast):
        self.mount = mount
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.models = [Model(mount, space) for space in ("l2", "cosine", "ip")]
        self.recalls = []
        for name, vector in named(random_vectors(self.rng, ballast, DIMENSION)).items():
            self.models[0].set(name, {"embedding": vector})
        self.models[0].collection.load(self.models[0].records.values())

    def vector(self):
        return random_vectors(self.rng, 1, DIMENSION)[0]

    def record(self):
        optional = {
            "document": "word " * self.random.choice([0, 1, 30, 3000]),
            "metadata": {"group": self.random.randrange(4), "tags": ["x", "y"]},
            "uri": f"file:///{self.random.random()}",
        }
        chosen = {key: value for key, value in optional.items() if self.random.random() < 0.6}
        return {"embedding": self.vector(), **chosen}

    def name(self, model):
        if model.records and self.random.random() < 0.3:
            return self.random.choice(list(model.records))
        return self.random.choice(list(NAMES))

    def write(self, model, name):
        record = self.record()
        model.collection.put(name, record)
        model.set(name, record)

    def write_through_scratch(self, model, name):
        record = self.record()
        model.collection.put(".new", record)
        os.rename(model.collection / "records/.new", model.collection / "records" / name)
        model.set(name, record)

    def write_the_same(self, model, name):
        if name in model.records:
            model.collection.put(name, model.records[name])

    def write_badly(self, model, name):
        with fails_with(errno.EINVAL):
            model.collection.put(name, self.random.choice(["{bad", "[1,2]", '{"colour":1}']))

    def load(self, model, _):
        records = [(self.name(model), self.record()) for _ in range(8)]
        model.collection.load({**record, "id": NAMES.get(name, name)} for name, record in records)
        for name, record in records:
            model.set(name, record)

    def unlink(self, model, name):
        if name in model.records:
            model.collection.delete(name)
            model.pop(name)
        else:
            with fails_with(errno.ENOENT):
                model.collection.delete(name)

    def rename(self, model, name):
        target = self.random.choice([model, *self.models])
        new_name = self.name(target)
        if name not in model.records:
            return
        os.rename(model.collection / "records" / name, target.collection / "records" / new_name)
        if (target, new_name) != (model, name):
            target.set(new_name, model.pop(name))

    def read(self, model, name):
        path = model.collection / "records" / name
        assert path.exists() == (name in model.records)
        if name in model.records:
            assert path.stat().st_size == len(path.read_bytes())
            assert comparable(model.collection.get(name)) == comparable(model.records[name])

    def query(self, model, _):
        request = {"embedding": self.vector(), "k": self.random.choice([1, 5, 20])}
        request["exact"] = self.random.random() < 0.3
        records = model.records.values()
        if self.random.random() < 0.3:
            request["where"] = {"group": self.random.randrange(4)}
            group = request["where"]["group"]
            records = [r for r in records if r.get("metadata", {}).get("group") == group]
        vectors = {record["id"]: record["embedding"] for record in records}
        hits = model.collection.query(request)
        self.recalls.append(recall(hits, vectors, request["embedding"], request["k"], model.space))
        assert self.recalls[-1] == 1 or (len(vectors) > 500 and not request["exact"])

    def read_log(self, model, _):
        if model.log:
            entry = (model.collection / f"wal/{len(model.log):012}.json").read_bytes()
            assert f'"op":"{model.log[-1][0]}"'.encode() in entry

    def maintain(self, model, _):
        model.collection.ctl(self.random.choice(["sync", "vacuum", "reindex"]))

    def restart(self, *_):
        self.random.choice([self.mount.unmount, self.mount.kill])()
        self.mount.start()
        for model in self.models:
            model.verify()

    def run(self, steps):
        weights = {
            self.write: 50,
            self.write_through_scratch: 10,
            self.write_the_same: 6,
            self.write_badly: 6,
            self.load: 4,
            self.unlink: 30,
            self.rename: 30,
            self.read: 30,
            self.query: 40,
            self.read_log: 6,
            self.maintain: 1,
            self.restart: 0.6,
        }
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            model = self.random.choice(self.models)
            step(model, self.name(model))
        self.restart()


@pytest.mark.parametrize("ballast", [0, GRAPH_RECORDS], ids=["small", "graph"])
def test_the_mount_behaves_as_a_map(mount, seed, size, ballast):
    driver = Driver(mount, seed, ballast)
    driver.run(size(2000, 50_000))
    assert np.mean(driver.recalls) >= 0.995
    mount.unmount()
    mount.check()
