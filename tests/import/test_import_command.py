"""vecfs import, through a real mount. The readers' finer points are in tests/unit/import."""

import io
import json
import os
import signal
import struct
import subprocess
import time

import numpy as np
import pytest

from harness import REPO, VECFS, Collection, vecfs, vecfs_on_terminal, wait_until
from text.mock_endpoint import MockEndpoint, Reply

DATA = REPO / "tests/data/import"
NOTES = [
    ("a", "Cats, and their habits", [0.1, 0.2, 0.3], "2024-03-15", "007", 1250.5, True, 2024),
    ("b", 'Zoë said "hello"', [-1.5, 0.002, 4], "2023-11-02", "120", 3.0, False, 1999),
    ("c", "Plain words", [1, 0, 0], "2022-01-30", "033", 0.25, True, 2001),
    ("d", "Café crème", [0, 1, 0.5], "2021-07-04", "450", 19.99, False),
]


def run(collection, *args, **options):
    result = vecfs("import", collection, *args, **options)
    assert not result.stdout
    return os.fsdecode(result.stderr)


def vectors_of(collection):
    return {
        record["id"]: np.float32(record["embedding"]).tolist() for record in collection.export()
    }


def check_notes(collection):
    keys = ["added", "code", "price", "public", "year"]
    expected = [
        {
            "id": name,
            "document": text,
            "metadata": dict(zip(keys, values, strict=False)),
            "embedding": vector,
        }
        for name, text, vector, *values in NOTES
    ]
    assert json.dumps(collection.export()) == json.dumps(expected)


@pytest.mark.parametrize(
    "path", [DATA / "notes.csv", *sorted(DATA.glob("saved/*"))], ids=lambda p: p.name
)
def test_a_table_as_people_save_it(path, collection):
    assert "imported 4 records (4 new)" in run(collection, path)
    check_notes(collection)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_table_on_standard_input_in_any_unicode(encoding, collection):
    content = (DATA / "notes.csv").read_text().replace("\n", "\r\n").encode(encoding)
    run(collection, "-", input=content, text=False)
    check_notes(collection)


def test_another_encoding_must_be_named(collection, save):
    path = save("notes.csv", (DATA / "notes.csv").read_text().encode("cp1252"))
    assert "line 3, column 2" in (message := run(collection, path, status=1))
    assert "--encoding windows-1252; 1 record kept" in message
    run(collection, path, "--encoding", "windows-1252")
    check_notes(collection)


def test_numbered_columns(collection):
    run(collection, DATA / "wide.csv")
    assert collection.get("3") == {
        "id": "3",
        "metadata": {"label": "blue"},
        "embedding": [0.001, 1234.5, 2],
    }


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("form", ["lines", "array", "get", "utf-16"])
def test_each_form_of_json(form, piped, collection, save):
    lines = (DATA / "notes.jsonl").read_text()
    records = [json.loads(line) for line in lines.splitlines()]
    content = {
        "lines": lines.encode(),
        "array": json.dumps(records, indent=2).encode(),
        "get": (DATA / "get.json").read_bytes(),
        "utf-16": (DATA / "get.json").read_text().encode("utf-16"),
    }[form]
    run(collection, "-" if piped else save("a.json", content), input=content, text=False)
    assert collection.export() == records


def test_an_export_imports_as_it_is(mount, collection):
    passages = [
        {"start": 0, "end": 2, "embedding": [1, 2]},
        {"start": 2, "end": 4, "embedding": [3, 4]},
    ]
    collection.load([{"id": "\0" + "x" * 300, "document": "a\0cd", "passages": passages}])
    run(mount / "new/er/copy", collection / "export")
    assert Collection(mount / "new/er/copy").export() == collection.export()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
def test_npy(dtype, order, collection, save, rng):
    matrix = (rng.standard_normal((7, 5)) * 10.0 ** rng.integers(-7, 4, (7, 5))).astype(
        dtype, order=order
    )
    path = save("m.npy", matrix)
    run(collection, path)
    run(collection, "-", input=path.read_bytes(), text=False)
    rows = list(enumerate(matrix.astype("f4").tolist(), 1))
    assert vectors_of(collection) == {
        f"{name}:{n}": row for name in ("m.npy", "stdin") for n, row in rows
    }


def test_a_matrix_by_columns_that_takes_several_blocks(collection, save, rng):
    matrix = np.asfortranarray(rng.standard_normal((300, 8192)))
    run(collection, save("m.npy", matrix))
    assert collection.stats()["records"] == 300
    for row in 0, 255, 256, 299:
        assert np.array_equal(
            np.float32(collection.get(f"m.npy:{row + 1}")["embedding"]), np.float32(matrix[row])
        )


def npy_bytes(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


FVECS = struct.pack("<i2fi2f", 2, 1, 2, 2, 3, 4)
REFUSALS = [
    ("a.npy", npy_bytes(np.eye(3))[:-1], "row 3: the file is cut short", 2),
    ("a.npy", npy_bytes(np.eye(2)) * 2, "more data follows", 2),
    ("a.npy", npy_bytes(np.array([[1, 2], [3, 1e39]])), "row 2, column 2: ", 1),
    ("a.npy", npy_bytes(np.eye(2, dtype="<i8")), "dtype is <i8", 0),
    ("a.npy", npy_bytes(np.array([{}])), "dtype is |O", 0),
    ("a.npy", npy_bytes(np.ones((2, 2, 2))), "3 axes", 0),
    ("a.fvecs", FVECS[:-1], "row 2: the file is cut short", 1),
    ("a.ivecs", FVECS, "holds integers", 0),
    ("a.csv", "", "the file is empty", 0),
    ("a.csv", "PK\3\4", "save a spreadsheet as CSV", 0),
    (
        "a.csv",
        f'id,vector\na,[1]\nb,"{np.arange(2000.0)}"\n',
        'line 3, column 2: in "vector", the vector was abbreviated',
        1,
    ),
    ("a.csv", "id,vector\na,[1 2]\n\nb,[1]\nc,x\n", "line 4, column 2: ", 1),
    ("a.jsonl", '{"id":"a","embedding":[1]}\n{"id":"b",]\n', "line 2, column 11: ", 1),
]


@pytest.mark.parametrize("name, content, cause, kept", REFUSALS, ids=range(len(REFUSALS)))
def test_a_refusal_names_the_place_the_cause_and_what_was_kept(
    name, content, cause, kept, collection, save
):
    path = save(name, content)
    [message] = run(collection, path, status=1).splitlines()
    assert (
        message.startswith(f"vecfs: {path}: ")
        and cause in message
        and f"; {kept} record" in message
    )
    assert collection.stats()["records"] == kept


def test_fvecs_with_a_file_of_ids(collection, save):
    matrix = save("a.fvecs", FVECS)
    assert "2 rows, but" in run(collection, matrix, "--ids", save("ids", "a\nb\nc\n"), status=1)
    assert collection.names() == []
    run(collection, matrix, "--ids", save("ids", "id\r\nx/y\r\n007\r\n\r\n".encode("utf-16")))
    assert vectors_of(collection) == {"x/y": [1, 2], "007": [3, 4]}


def test_a_skipped_row_keeps_its_id_to_itself(collection, save):
    matrix = save("m.npy", np.array([[1], [np.nan], [3]]))
    run(collection, matrix, "--skip-bad", "--ids", save("ids", "a\nb\nc"))
    assert vectors_of(collection) == {"a": [1], "c": [3]}


def test_a_made_up_id_replaces_nothing_unasked(collection, save):
    first = save("old/a.csv", "vector,z,n\n[1 2],1.5,x\n[3 4],2,y\n")
    second = save("new/a.csv", "vector,z,n\n[1 2],1.5,x\n[3 4],2,other\n")
    assert '"a.csv:2" is taken' in run(collection, first, second, status=1)
    assert "(0 new)" in run(collection, first)
    assert collection.stats()["wal_last"] == 2
    run(collection, second, "--id-prefix", "new-")
    assert collection.get("a.csv:2")["metadata"]["n"] == "y"
    run(collection, second, "--replace")
    assert collection.get("a.csv:2")["metadata"]["n"] == "other"
    assert collection.names() == ["a.csv:1", "a.csv:2", "new-1", "new-2"]


def test_bad_rows_across_many_batches(mount, save):
    lines = [
        json.dumps({"id": n, "document": "x" * 1000, "embedding": [n, 0]}) for n in range(1, 4001)
    ]
    bad = {
        2500: '{"id":"a","embedding":[1]}',
        2501: '{"id":"b","embedding":[1,',
        2502: '{"embedding":[1,2,3]}',
        4000: "[1]",
    }
    path = save("a.jsonl", "\n".join(bad.get(n, line) for n, line in enumerate(lines, 1)))
    stopped, skipped = mount.collection("t/d/stopped"), mount.collection("t/d/skipped")
    message = run(stopped, path, status=1)
    assert "line 2500, column 1: " in message and message.endswith("; 2499 records kept\n")
    assert stopped.stats()["records"] == 2499
    *listed, summary = run(skipped, path, "--skip-bad").splitlines()
    assert [line.split(": ")[2] for line in listed] == [f"line {n}, column 1" for n in bad]
    assert "imported 3996 records" in summary and "skipped 4 bad rows" in summary
    assert set(skipped.names()) == {str(n) for n in range(1, 4001) if n not in bad}


def test_texts_are_embedded_in_batches_and_only_once(make_mount, save, tmp_path):
    path = save("a.csv", "text,vector\n" + "".join(f"note {n},\n" for n in range(200)))
    with MockEndpoint() as endpoint:
        collection = make_mount(endpoint.mount_options(tmp_path)).collection()
        run(collection, path)
        run(collection, path)
        assert sorted(endpoint.texts()) == sorted(f"note {n}" for n in range(200))
        assert len(endpoint.requests) < 20
        assert collection.get("a.csv:200")["embedding"]
        endpoint.default = Reply(400)
        message = run(collection, save("b.csv", "text\nnew\nnewer\n"), "--skip-bad", status=1)
        assert "left out" not in message and "0 records kept" in message


def test_ctrl_c_keeps_what_was_read(collection):
    command = [VECFS, "import", collection, "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        for n in range(1500):
            print(
                json.dumps({"id": n, "document": "x" * 1000, "embedding": [n]}),
                file=process.stdin,
                flush=True,
            )
        wait_until(lambda: collection.stats()["records"] > 0, "the first batch")
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert f"interrupted; {collection.stats()['records']} records kept" in message


def test_a_terminal_gets_a_bar_with_rate_and_time_left(make_mount, save, tmp_path):
    path = save("a.csv", "text\n" + "".join(f"{n} {'word ' * 40}\n" for n in range(200)))
    with MockEndpoint() as endpoint:
        endpoint.default = lambda reply: time.sleep(0.15)
        collection = make_mount(endpoint.mount_options(tmp_path)).collection()
        shown = vecfs_on_terminal("import", collection, path, columns=200)
    assert "/s, " in shown and " left" in shown
    assert shown.split("\033[K")[-1].startswith("vecfs: imported 200 records")


def test_nothing_is_made_for_a_wrong_command(mount, tmp_path):
    for target in mount / "t/d", mount / "t/d/c/more", tmp_path / "a/b/c", tmp_path:
        assert "not a collection" in run(target, DATA / "wide.csv", status=1)
    assert "cannot read" in run(mount / "t/d/c", DATA / "wide.csv", tmp_path / "absent", status=1)
    for flags in [], ["-", "-"], ["-", "--decimal", "x"], ["-", "--format", "xls"], ["-", "--what"]:
        run(mount / "t/d/c", *flags, status=2)
    assert os.listdir(mount.path) == os.listdir(tmp_path) == []
