"""Overwrites two records by every route while they are read, listed and queried."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROUNDS = 300
finished = threading.Event()


def version(number, **members):
    return json.dumps({"embedding": [number], "document": "x" * (number * 97 % 9000), **members})


def overwrite(number):
    Path("records/written").write_text(version(number))


def load(number):
    Path("import").write_text(version(number, id="written"))


def replace(number):
    Path("records/.new").write_text(version(number))
    os.replace("records/.new", "records/replaced")


def come_and_go(number):
    Path("records/brief").write_text(version(number))
    os.rename("records/brief", "records/briefer")
    os.unlink("documents/briefer")


def read():
    for name in ["written", "replaced"]:
        os.stat(f"records/{name}")
        record = json.loads(Path("records", name).read_bytes())
        assert len(record["document"]) == record["embedding"][0] * 97 % 9000


def browse():
    assert "written" in os.listdir("records")
    Path("query").write_text("[1]")
    assert len(Path("query").read_text().splitlines()) >= 2


def write_all(write):
    for number in range(ROUNDS):
        write(number)


def repeat(action):
    while not finished.is_set():
        action()


overwrite(0)
replace(0)
with ThreadPoolExecutor(8) as pool:
    readers = [pool.submit(repeat, action) for action in [read, read, browse]]
    try:
        list(pool.map(write_all, [overwrite, load, replace, come_and_go]))
    finally:
        finished.set()
    for reader in readers:
        reader.result()

for path in Path("records").iterdir():
    assert path.stat().st_size == len(path.read_bytes()), f"the size of {path} is stale"
assert sorted(os.listdir("records")) == ["replaced", "written"]
