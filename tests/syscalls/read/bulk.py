"""Reads many records, then changes one by the given route while it is half read."""

import json
import os
import sys
from pathlib import Path


def version(name, text):
    record = {"id": name, "document": text, "embedding": [1]}
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


os.chdir(sys.argv[1])
names = [str(number) for number in range(100)]
Path("import").write_bytes(b"".join(version(name, "o" * 9000) for name in [*names, "held"]))
os.listdir("records")
for name in names:
    assert Path("records", name).read_bytes() == version(name, "o" * 9000)

# A record that changes just before its place in the listing is reached reads as changed.
listed = [name for name in os.listdir("records") if name != "held"]
for name in listed[:50]:
    assert Path("records", name).read_bytes() == version(name, "o" * 9000)
Path("import").write_bytes(version(listed[50], "n" * 9000))
assert Path("records", listed[50]).read_bytes() == version(listed[50], "n" * 9000)

held = Path("records/held")
old, new = version("held", "o" * 9000), version("held", "n" * 5000)
with open(held, "rb", buffering=0) as reader:
    start = reader.read(10)
    if sys.argv[2] == "write":
        held.write_bytes(new)
    elif sys.argv[2] == "import":
        Path("import").write_bytes(new)
    elif sys.argv[2] == "rename":
        held, new = held.rename("records/a-longer-name"), version("a-longer-name", "o" * 9000)
    else:
        held.unlink()
        held.write_bytes(new)
    assert held.read_bytes() == new
    assert held.stat().st_size == len(new)
    os.posix_fadvise(reader.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert os.fstat(reader.fileno()).st_size == len(old)
    assert start + reader.readall() == old
