"""vecfs export, and `vecfs import` of what it wrote."""

import csv
import io
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import VECFS, vecfs, vecfs_on_terminal, wait_until

TEXTS = [
    "plain",
    "",
    "=SUM(A1:A9)",
    "+1",
    "-1",
    "@here",
    "＝1+1",
    "\t=1",
    "\n=1",
    " =1 ",
    "'=1",
    "'",
    '\'"quoted"',
    '"quoted", and a comma',
    "two\nlines\n\n```\n",
    "two\r\nlines\r",
    "a\0b\x1b[2J",
    "007",
    "Total",
    "é\u2028😀",
]
METADATA = {"=key": "=1", "n": 2, "x": 2.0, "s": "2", "flag": True, "tags": ["a", "b"], "no": []}
PASSAGES = [
    {"start": 0, "end": 3, "embedding": [1, 0]},
    {"start": 4, "end": 7, "embedding": [0, 3]},
]


@pytest.fixture(scope="module")
def mount(make_module_mount):
    return make_module_mount()


@pytest.fixture(scope="module")
def awkward(mount):
    collection = mount.collection("t/d/awkward")
    collection.load(
        {"id": text or "empty", "document": text, "uri": text, "embedding": [0.1, -1e-30]}
        for text in TEXTS
    )
    collection.put("typed", {"metadata": METADATA, "embedding": [1, 2]})
    collection.put("long", {"document": "one two", "passages": PASSAGES})
    collection.put("blank", {"document": "", "passages": []})
    return collection


@pytest.fixture
def target(mount, request):
    return mount.collection(f"t/copies/{request.node.name}")


def exported(collection):
    return (collection / "export").read_bytes()


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_every_record_comes_back_as_it_was(awkward, target, tmp_path, name):
    said = vecfs("export", awkward, tmp_path / name).stderr
    assert f"exported {len(TEXTS) + 3} records" in said
    assert os.listdir(tmp_path) == [name]
    vecfs("import", target, tmp_path / name)
    assert exported(target) == exported(awkward)


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_it_comes_back_through_a_pipe(awkward, target, format):
    result = vecfs("export", awkward, "-", "--format", format, text=False)
    assert result.stderr == b""
    vecfs("import", target, "-", input=result.stdout, text=False)
    assert exported(target) == exported(awkward)


def read_rows(collection):
    text = vecfs("export", collection, "-", "--format", "csv", text=False).stdout
    return list(csv.reader(io.StringIO(text.decode("utf-8-sig"), newline="")))


def test_no_cell_of_a_csv_is_a_formula(awkward):
    rows = read_rows(awkward)
    assert rows[0] == ["id", "document", "metadata", "uri", "embedding", "passages"]
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@＝\t\r\n "))]
    assert {"plain", "'=SUM(A1:A9)", "007"} <= {row[1] for row in rows}


def test_a_csv_that_a_spreadsheet_saved_again_comes_back_too(awkward, target, tmp_path):
    with open(tmp_path / "saved.csv", "w", newline="", encoding="utf-16") as file:
        csv.writer(file, delimiter=";").writerows(read_rows(awkward))
    vecfs("import", target, tmp_path / "saved.csv")
    assert exported(target) == exported(awkward)


def test_a_bad_cell_is_named_and_reaches_no_other_member(target, tmp_path):
    (tmp_path / "edited.csv").write_text(
        "id,document,metadata,uri,embedding,passages\n"
        'a,,"{},""uri"":""smuggled""",,[1],\n'
        "b,,,,[1]\n"
        "c,,,,[1],\n"
    )
    said = vecfs("import", "--skip-bad", target, tmp_path / "edited.csv").stderr
    assert 'line 2, column 3: left out: in "metadata"' in said
    assert "line 3: left out: the row has 5 cells" in said
    assert target.export() == [{"id": "c", "embedding": [1]}]


def test_a_matrix_has_its_ids_beside_it(mount, target, rng, tmp_path):
    source = mount.collection("t/d/matrix")
    vectors = rng.standard_normal((400, 300), dtype="float32")
    ids = [f" {number:03}/é" for number in range(len(vectors))]
    source.load({"id": ids[i], "embedding": vector} for i, vector in enumerate(vectors))
    vecfs("export", source, tmp_path / "out.npy")
    assert np.array_equal(np.load(tmp_path / "out.npy"), vectors)
    assert (tmp_path / "out.ids").read_text().splitlines() == ids
    vecfs("import", target, tmp_path / "out.npy", "--ids", tmp_path / "out.ids")
    assert exported(target) == exported(source)


def test_a_matrix_says_what_it_did_with_passages(target, tmp_path):
    vecfs("export", target, tmp_path / "out.npy")
    assert len(np.load(tmp_path / "out.npy")) == 0
    target.put("long", {"document": "one two", "passages": PASSAGES})
    target.put("blank", {"document": "", "passages": []})
    said = vecfs("export", target, tmp_path / "out.npy").stderr
    assert "1 row is the mean" in said and "left out 1 record with no vector" in said
    assert np.load(tmp_path / "out.npy").tolist() == [[0.5, 1.5]]


def test_a_failure_leaves_the_old_file(awkward, tmp_path):
    (tmp_path / "out.npy").write_text("old")
    assert "cannot be a line" in vecfs("export", awkward, tmp_path / "out.npy", status=1).stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.npy", "old")]

    for arguments, status, cause in [
        ([awkward, tmp_path / "out.parquet"], 2, "--format"),
        ([awkward, "-", "--format", "npy"], 1, "a file's name"),
        ([awkward, "/dev/full", "--format", "csv"], 1, "No space left"),
        ([awkward, tmp_path / "missing/out.csv"], 1, "No such file"),
        ([tmp_path, "-"], 1, "not a collection"),
    ]:
        assert cause in vecfs("export", *arguments, status=status).stderr


def test_a_terminal_shows_progress(mount, tmp_path):
    source = mount.collection("t/d/large")
    source.load({"id": n, "document": "x" * 500_000, "embedding": [1]} for n in range(6))
    os.mkfifo(tmp_path / "slow.jsonl")
    reader = "(head -c 1500000; sleep 0.5; cat) <slow.jsonl | wc -l >lines"
    with subprocess.Popen(["sh", "-c", reader], cwd=tmp_path):
        shown = vecfs_on_terminal("export", source, tmp_path / "slow.jsonl")
    assert "exporting [#" in shown and "exported 6 records" in shown
    assert (tmp_path / "lines").read_text() == "6\n"


def test_an_interruption_leaves_nothing(target, tmp_path):
    """Nobody opens the pipe, so the command waits there with its other file begun."""
    os.mkfifo(tmp_path / "out.ids")
    command = [VECFS, "export", target, tmp_path / "out.npy"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        wait_until(lambda: len(os.listdir(tmp_path)) == 2, "the temporary file")
        wait_until(lambda: "sleeping" in status.read_text(), "the wait for the pipe")
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert os.listdir(tmp_path) == ["out.ids"]
