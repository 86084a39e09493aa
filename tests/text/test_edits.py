"""What an edit, a sync or a restore embeds, and what it keeps."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import require

from .mock_endpoint import NAME, vector_of
from .texts import embedded, passages_of, prose, run, wait_for_records

PYTHON_MANUAL = Path(f"/usr/share/doc/python3.{sys.version_info.minor}/html/_sources")
VIM = ["vim", "-u", "NONE", "-i", "NONE", "-N", "-es", "-c", "%s/cats/dogs/"]
EDITORS = {
    "sed": ["sed", "-i", "s/cats/dogs/"],
    "vim by rename": [*VIM, "-c", "set backupcopy=no backupskip=", "-c", "wq"],
    "vim in place": [*VIM, "-c", "set backupcopy=yes backupskip=", "-c", "wq"],
    "vim as it comes": [*VIM, "-c", "set backupskip=", "-c", "wq"],
    "shell": ["sh", "-c", 'new=$(sed s/cats/dogs/ "$0") && printf "%s\\n" "$new" > "$0"'],
}


def assert_embedded_as_it_reads(record):
    passages = passages_of(record)
    assert passages
    for text, vector in passages:
        assert vector == pytest.approx(vector_of(text), abs=1e-6)


@pytest.mark.parametrize("view", ["documents", "records"])
@pytest.mark.parametrize("editor", EDITORS)
def test_an_editor_keeps_metadata_and_embeds_what_changed(collection, endpoint, view, editor):
    text = f"{prose(40)}\nAll about cats.\n\n{prose(40, seed=2)}"
    collection.put("a", {"document": text, "metadata": {"year": 2024}})
    before = len(endpoint.texts())
    run(*EDITORS[editor], collection / view / "a")

    record = collection.get("a")
    assert record["document"] == text.replace("cats", "dogs")
    assert record["metadata"] == {"year": 2024}
    assert_embedded_as_it_reads(record)
    assert os.listdir(collection / view) == ["a"]
    assert 1 <= len(endpoint.texts()) - before <= 5 < before / 4


@pytest.mark.parametrize("view", ["documents", "records"])
@pytest.mark.parametrize("editor", EDITORS)
def test_an_editor_on_a_document_of_one_passage(collection, endpoint, view, editor):
    collection.put("a", {"document": "All about cats.\n", "metadata": {"year": 2024}})
    run(*EDITORS[editor], collection / view / "a")
    assert collection.get("a")["metadata"] == {"year": 2024}
    assert_embedded_as_it_reads(collection.get("a"))
    assert endpoint.texts() == ["All about cats.\n", "All about dogs.\n"]


def test_an_early_line_changes_few_passages(collection, documents, endpoint):
    text = prose(300)
    (documents / "a").write_text(text)
    before = embedded(collection)
    assert before == len(endpoint.texts()) > 50
    (documents / "a").write_text(prose(1, seed=2) + text)
    assert 1 <= embedded(collection) - before <= 5
    assert_embedded_as_it_reads(collection.get("a"))


def test_the_same_text_again_is_no_change(collection, documents, endpoint):
    for _ in range(2):
        (documents / "a").write_text("words")
    assert endpoint.texts() == ["words"] and len(collection.wal()) == 1


def test_a_record_that_brings_new_vectors_keeps_them(collection, endpoint):
    collection.put("a", {"document": "cats"})
    collection.put("a", {"document": "dogs", "embedding": [1] * endpoint.dimension})
    assert collection.get("a")["embedding"] == [1] * endpoint.dimension
    assert endpoint.texts() == ["cats"]


@pytest.mark.parametrize("form", ["embedding", "passages"])
def test_leaving_out_a_records_own_vectors_has_it_embedded(collection, endpoint, form):
    own = [1] * endpoint.dimension
    vectors = own if form == "embedding" else [{"start": 0, "end": 4, "embedding": own}]
    collection.configure(embedder=NAME)
    collection.put("a", {"document": "cats", form: vectors})
    for name in ["a", "b"]:
        collection.put(name, {"document": "cats"})
        assert_embedded_as_it_reads(collection.get(name))
    assert endpoint.texts() == ["cats"]


def test_an_import_embeds_in_batches(collection, endpoint):
    collection.load({"id": str(number), "document": f"note {number}"} for number in range(200))
    for record in collection.export():
        assert_embedded_as_it_reads(record)
    assert len(endpoint.texts()) == 200 and len(endpoint.requests) < 50


@pytest.mark.parametrize(
    "restore",
    [
        'tar -C "$0" -c . | tar -C "$1" -x',
        'rsync -a "$0/" "$1/"',
        'cp -a "$0/." "$1/"',
        'c=tenant/database/collection; mkdir -p "$1/$c"; cat "$0/$c/export" > "$1/$c/import"',
    ],
    ids=["tar", "rsync", "cp", "export"],
)
def test_a_restore_embeds_nothing(mount, make_mount, collection, documents, endpoint, restore):
    (documents / "guide").mkdir()
    (documents / "guide/long").write_text(prose(30))
    (documents / "short").write_text("words")
    (documents / "empty").touch()
    wait_for_records(collection, 3)
    endpoint.requests.clear()

    other = make_mount(mount.options)
    run("sh", "-ec", restore, mount.path, other.path)
    assert other.collection().export() == collection.export()
    assert endpoint.requests == []
    run("diff", "-r", f"{documents}/", f"{other.collection()}/documents/")


@pytest.fixture
def manual(tmp_path, size):
    require(PYTHON_MANUAL.is_dir(), "Debian's python3-doc")
    skipped = shutil.ignore_patterns(*size(["library", "whatsnew", "c-api"], []))
    return shutil.copytree(PYTHON_MANUAL, tmp_path / "manual", ignore=skipped)


@pytest.mark.large
def test_a_real_tree_is_copied_and_kept_in_step(mount, collection, documents, endpoint, manual):
    def rsync():
        endpoint.requests.clear()
        changes = run("rsync", "-ai", "--delete", f"{manual}/", f"{documents}/").stdout
        run("diff", "-r", manual, f"{documents}/")
        return changes

    run("cp", "-r", f"{manual}/.", f"{documents}/")
    run("diff", "-r", manual, f"{documents}/")
    # cp -r kept no times, so every file is sent again, with the text that it has already.
    assert rsync() and endpoint.requests == []
    mount.remount()
    assert rsync() == "" and endpoint.requests == []

    os.setxattr(documents / "glossary.rst.txt", "user.kind", b"terms")
    glossary = manual / "glossary.rst.txt"
    glossary.write_text("A new first line.\n\n" + glossary.read_text())
    (manual / "new/deep").mkdir(parents=True)
    (manual / "new/deep/note").write_text("words")
    (manual / "bugs.rst.txt").unlink()
    shutil.rmtree(manual / "faq")
    rsync()
    assert 2 <= len(endpoint.texts()) <= 6
    assert os.getxattr(documents / "glossary.rst.txt", "user.kind") == b"terms"
    assert collection.stats()["records"] == sum(path.is_file() for path in manual.rglob("*"))
