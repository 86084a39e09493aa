"""The files that take and give many records."""

import errno
import json
import os

import pytest

from harness import fails_with
from harness.collection import encode, write_file
from harness.usage import NO_QUARANTINE, anonymous_bytes

RECORDS = [{"id": f"r{n}", "document": "é" * n, "embedding": [n, 0.5]} for n in range(1, 10)]
LINES = b"".join(map(encode, RECORDS)).decode()


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES.rstrip(),
        LINES.replace("\n", "\r\n\r\n"),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2, ensure_ascii=False),
    ],
    ids=["lines", "no-newline", "crlf", "mark", "utf-16", "array", "indented"],
)
@pytest.mark.parametrize("piece", [7, 1 << 20])
def test_import_takes_lines_or_an_array_in_any_pieces(collection, text, piece):
    data = encode(text)
    with open(collection / "import", "wb", buffering=0) as file:
        for start in range(0, len(data), piece):
            file.write(data[start : start + piece])
    assert collection.export() == RECORDS


def test_a_number_is_an_id_and_the_last_version_wins(collection):
    collection.load([{"id": 7, "embedding": [1]}, {"id": "7", "embedding": [2]}])
    assert collection.export() == [{"id": "7", "embedding": [2]}]


@pytest.mark.parametrize(
    "bad",
    ["{bad\n", {"embedding": [1, 2]}, {"id": "", "embedding": [1, 2]}, {"id": "x", "z": 1}]
    + [{"id": "x", "embedding": [1]}],
)
def test_the_first_bad_record_stops_the_import_and_those_before_it_stay(collection, bad):
    with fails_with(errno.EINVAL):
        collection.load([*RECORDS[:3], bad, *RECORDS[3:]])
    assert collection.export() == RECORDS[:3]
    assert "line 4" in collection.errors()[-1]
    assert "3 records kept" in collection.errors()[-1]


@pytest.mark.parametrize("first_bad", [0, 150, 299])
def test_records_that_are_parsed_side_by_side_fail_in_order(make_mount, first_bad):
    collection = make_mount(env={"VECFS_THREADS": "4"}).collection()
    good = [{"id": f"r{n:03}", "embedding": [n + 0.125] * 600} for n in range(400)]
    later = [{"id": "y", "later": 1}, *good[first_bad:], "{bad\n"]
    with fails_with(errno.EINVAL):
        collection.load([*good[:first_bad], {"id": "x", "earlier": 1}, *later])
    assert collection.export() == good[:first_bad]
    for part in [f"line {first_bad + 1}:", "earlier", f"; {first_bad} records kept"]:
        assert part in collection.errors()[-1]


@pytest.mark.parametrize(
    "text", [LINES + '{"id":', json.dumps(RECORDS)[:-1]], ids=["line", "array"]
)
def test_an_import_that_is_cut_short_fails_at_close(collection, text):
    with fails_with(errno.EINVAL):
        write_file(collection / "import", text)
    assert collection.export() == RECORDS


def test_importing_an_export_changes_nothing(collection):
    collection.load(RECORDS)
    write_file(collection / "import", (collection / "export").read_bytes())
    assert collection.stats()["wal_last"] == len(RECORDS)


@pytest.mark.large
def test_import_holds_little_of_what_passes_through(make_mount, size):
    mount = make_mount(env=NO_QUARANTINE)
    collection = mount.collection()
    megabytes = size(128, 1024)
    peak = start = anonymous_bytes(mount.pid)
    with open(collection / "import", "wb") as file:
        file.write(b"[")
        for number in range(megabytes * 8):
            record = {"id": number % 50, "embedding": [number], "document": "x" * (1 << 17)}
            file.write(b"," * (number > 0) + encode(record))
            peak = max(peak, anonymous_bytes(mount.pid))
        file.write(b"]")
    assert collection.stats()["wal_last"] == megabytes * 8
    assert peak - start < 96 << 20


def test_export_is_every_record_with_a_true_size(mount, collection):
    def check():
        files = b"".join((collection / "records" / n).read_bytes() for n in collection.names())
        assert (collection / "export").stat().st_size == len(files)
        assert (collection / "export").read_bytes() == files

    check()
    collection.load(RECORDS)
    check()
    collection.put("r1", {"embedding": [0.1, 1e-9], "document": "\n" * 300_000})
    collection.delete("r2")
    os.rename(collection / "records/r3", collection / "records/renamed")
    check()
    mount.remount()
    check()


def test_export_can_be_read_from_any_offset(collection, rng):
    collection.load({"id": n, "embedding": [n], "document": "x" * n} for n in range(1000))
    whole = (collection / "export").read_bytes()
    with open(collection / "export", "rb", buffering=0) as file:
        for offset in [*rng.integers(0, len(whole), 20), len(whole) - 1, len(whole) + 9]:
            assert os.pread(file.fileno(), 5000, offset) == whole[offset : offset + 5000]
