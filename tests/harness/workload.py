"""Random writes that know what the store must hold, and what it must not.

Each version of a record has a number, which is stamped into its text, its metadata and its vector.
The number also decides the whole content, so a torn record shows, and so does a dead one in a scan.
"""

import os
import random
import re
import struct

import numpy as np

from .server import Api, port_in
from .usage import contents_under
from .vectors import packed

DIMENSION = 16
VECTOR_MARK = b"\x7e\x3c\x5a\x3f"
STAMPS = {
    "text": (re.compile(rb"<t(\d{7})>"), int),
    "metadata": (re.compile(rb"<m(\d{7})>"), int),
    "vector": (
        re.compile(re.escape(VECTOR_MARK) + rb"(...)\x3e", re.DOTALL),
        lambda digits: int.from_bytes(digits, "little"),
    ),
}


def content(version, largest=100_000):
    """Its document has from 10 bytes to `largest`, evenly on a logarithmic scale."""
    choose = random.Random(version)
    stamp = VECTOR_MARK + struct.pack("<I", 0x3E000000 | version)
    noise = struct.pack(f"<{DIMENSION - 4}f", *(choose.gauss(0, 1) for _ in range(DIMENSION - 4)))
    return {
        "document": f"<t{version:07}>" * int((largest / 10) ** choose.random()),
        "metadata": {"stamp": f"<m{version:07}>" * 2, "version": version},
        "embedding": packed(np.frombuffer(stamp + noise + stamp, "<f4")),
    }


def scan(store):
    """For each part of a record, the versions whose stamps are in any file under `store`."""
    found = {part: set() for part in STAMPS}
    for data in contents_under(store):
        for part, (pattern, number) in STAMPS.items():
            found[part].update(map(number, set(pattern.findall(data))))
    return found


def leaks(store, dead):
    return {part: sorted(found & dead) for part, found in scan(store).items() if found & dead}


def assert_erased(store, dead, live):
    """A scan finds nothing dead. It must find what is live.

    Only a stamp that lies across two pages can hide, and only a 10-byte document has just one.
    """
    found = scan(store)
    left = {part: sorted(versions & dead) for part, versions in found.items()}
    assert not any(left.values()), f"dead versions are still in the store: {left!s:.500}"
    for part, versions in found.items():
        assert len(live - versions) <= len(live) // 200, f"the scan is blind to {part}"


def apply(state, change):
    for id, version in change.items():
        if version is None:
            del state[id]
        else:
            state[id] = version


class Workload:
    """Changes one collection. A change maps ids to new versions, or to None for a delete.

    `state` has the changes that were acknowledged. `promised` has those that must survive a crash,
    and `unpromised` lists, in order, those since, including any that is under way.
    """

    def __init__(self, collection, seed, first_version=1, ids=300, largest=100_000):
        self.collection = collection
        self.random = random.Random(seed)
        self.ids = [f"id-{first_version + number:07}-" for number in range(ids)]
        self.largest = largest
        self.first_version = self.next_version = first_version
        self.state = {}
        self.promised = {}
        self.unpromised = []
        self.operations = 0

    @property
    def live(self):
        return set(self.state.values())

    @property
    def dead(self):
        return set(range(self.first_version, self.next_version)) - self.live

    def promise(self):
        for change in self.unpromised:
            apply(self.promised, change)
        self.unpromised = []

    def _change(self, changes, act):
        self.unpromised += changes
        act()
        for change in changes:
            apply(self.state, change)
        self.operations += 1

    def _new_record(self):
        self.next_version += 1
        return self.next_version - 1, content(self.next_version - 1, self.largest)

    def write(self, id):
        version, record = self._new_record()
        self._change([{id: version}], lambda: self.collection.put(id, record))

    def load(self, ids):
        new = [(id, *self._new_record()) for id in ids]
        records = [{"id": id, **record} for id, _, record in new]
        self._change([{id: v} for id, v, _ in new], lambda: self.collection.load(records))

    def delete(self, id):
        self._change([{id: None}], lambda: self.collection.delete(id))

    def rename(self, id, new_id):
        paths = [self.collection / "records" / name for name in (id, new_id)]
        self._change([{id: None, new_id: self.state[id]}], lambda: os.rename(*paths))

    def step(self):
        id, other = self.random.sample(self.ids, 2)
        draw = self.random.random()
        if draw < 0.02:
            self.load(self.random.sample(self.ids, 10))
        elif draw < 0.6 or id not in self.state:
            self.write(id)
        elif draw < 0.9:
            self.delete(id)
        else:
            self.rename(id, other)

    def _read_state(self):
        state = {}
        for record in self.collection.export():
            id, version = record.pop("id"), record["metadata"]["version"]
            record["embedding"] = packed(record["embedding"])
            assert record == content(version, self.largest), f"{id} is torn"
            state[id] = version
        return state

    def verify(self):
        """The collection has all that was promised, then some of what followed, in order and whole.

        Takes that as its state, and returns how many changes were lost.
        """
        found = self._read_state()
        while found != self.promised and self.unpromised:
            apply(self.promised, self.unpromised.pop(0))
        assert found == self.promised, "a promised change was lost, or a change was split"
        lost, self.unpromised, self.state = len(self.unpromised), [], found
        self._verify_searches()
        return lost

    def _verify_searches(self):
        """The index has the same records as the tables, with the same vectors."""
        assert self.collection.stats()["records"] == len(self.state)
        requests = [
            {"embedding": content(version, self.largest)["embedding"], "k": 1, "include": []}
            for version in self.state.values()
        ]
        found = [(hit["id"], hit["distance"]) for [hit] in self.collection.query_batch(requests)]
        assert found == [(id, 0) for id in self.state]
        everything = self.collection.ids(embedding=[0] * DIMENSION, k=10**6, include=[])
        assert sorted(everything) == sorted(self.state)


class HttpWorkload(Workload):
    """The same through Chroma's API, where a batch is one change. The mount must be listening."""

    def __init__(self, mount, collection, *arguments, **options):
        super().__init__(collection, *arguments, **options)
        self.mount = mount
        self.connect()

    def connect(self):
        """Call it after each new start of the daemon."""
        database = self.collection.path.parent
        self.remote = Api(port_in(self.mount.log())).collection(
            self.collection.path.name, f"/tenants/{database.parent.name}/databases/{database.name}"
        )

    def load(self, ids):
        versions, records = zip(*(self._new_record() for _ in ids), strict=True)
        members = {f"{part}s": [record[part] for record in records] for part in records[0]}
        known = [id in self.state for id in ids]
        route = "update" if all(known) else "upsert" if any(known) else "add"
        change = dict(zip(ids, versions, strict=True))
        self._change([change], lambda: getattr(self.remote, route)(ids=ids, **members))

    def write(self, id):
        self.load([id])

    def delete(self, id):
        by_filter = {"where": {"version": self.state[id]}}
        members = self.random.choice([{"ids": [id]}, by_filter])
        self._change([{id: None}], lambda: self.remote.delete(**members))

    def rename(self, id, new_id):
        """The API has no rename, so its turn goes to a batch."""
        self.load([id, new_id])

    def verify(self):
        self.connect()
        return super().verify()
