"""Files keep their names in documents/: those that look like escapes, and those in dot folders."""

import errno
import os

import pytest

from harness import fails_with

from .programs import assert_same, content_only, manifest, refused, sh

COPIES = [
    "rsync -a --delete-after $from/ documents/",
    "rsync -a --inplace $from/ documents/",
    "cp -a $from/. documents/",
    "cp -r --remove-destination $from/. documents/",
    "tar -C $from -c . | tar -C documents/ -x",
]


@pytest.fixture
def mount(make_mount, with_embedder):
    return make_mount(with_embedder)


def fill(folder, texts):
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
        os.utime(folder / path, (1000, 1000))


def texts_by_id(collection):
    return {record["id"]: record["document"] for record in collection.export()}


def copy(script, source, collection):
    sh(script, collection, **{"from": str(source)})


@pytest.mark.parametrize("script", COPIES)
def test_names_with_escapes_are_copied_as_they_are(mount, collection, tmp_path, script):
    texts = {"a/b.md": "first"}
    fill(tmp_path, texts)
    copy(script, tmp_path, collection)
    names = ["a%2Fb.md", "a%252Fb.md", "garden%2Fbeds.md", "c%2Fd/e%2Ff", "%2Ex/y"]
    texts |= {name: f"text{number}" for number, name in enumerate(names)}
    fill(tmp_path, texts)
    for _ in range(2):
        copy(script, tmp_path, collection)
        assert texts_by_id(collection) == texts
        mount.remount()
        assert_same(manifest(collection / ".live/documents"), manifest(tmp_path), content_only)


@pytest.mark.parametrize(
    "script",
    [
        "echo new > documents/a%2Fb.md",
        "echo new | tee documents/a%2Fb.md",
        "cp -p $from/file documents/a%2Fb.md",
        "mv $from/file documents/a%2Fb.md",
        "install $from/file documents/a%2Fb.md",
        "sed -i s/old/new/ documents/a%2Fb.md",
    ],
)
def test_writing_to_a_hits_name_makes_a_new_file(collection, tmp_path, script):
    fill(collection / "documents", {"a/b.md": "old\n"})
    fill(tmp_path, {"file": "new\n"})
    before = manifest(collection / "documents/a")
    copy(script, tmp_path, collection)
    assert texts_by_id(collection) == {"a/b.md": "old\n", "a%2Fb.md": "new\n"}
    assert_same(manifest(collection / "documents/a"), before)
    assert sh("cat a%2Fb.md; rm a%2Fb.md; cat a%2Fb.md", collection / "documents") == "new\nold\n"


def test_a_reader_of_a_hits_name_keeps_its_text_when_a_file_takes_the_name(collection):
    documents = collection / "documents"
    fill(documents, {"a/b.md": "the old text"})
    with open(documents / "a%2Fb.md") as reader:
        (documents / "a%2Fb.md").write_text("new")
        assert reader.read() == "the old text"
    assert texts_by_id(collection) == {"a/b.md": "the old text", "a%2Fb.md": "new"}


def test_a_hits_name_is_read_and_removed_but_not_edited(collection, tmp_path):
    documents = collection / "documents"
    texts = {"a/b.md": "one", "a/c.md": "two", "x%2Fy": "three"}
    fill(documents, texts)
    hits = collection.ask({"format": "ids"}).decode().split()
    assert {(documents / hit).read_text() for hit in hits} == {"one", "two", "three"}
    refused("echo more >> a%2Fb.md", errno.EPERM, documents)
    refused("sed -i.bak s/one/1/ a%2Fb.md", errno.EPERM, documents)
    with open(documents / "a%2Fb.md", "w"):
        (documents / "a%2Fb.md").unlink()
    assert texts_by_id(collection) == texts

    sh(f"mv {hits[0]} {tmp_path}; rm {hits[1]} {hits[2]}", documents)
    assert texts_by_id(collection) == {}


def test_every_document_has_a_name_of_its_own(collection):
    ids = ["a", "a/b", "a%2Fb", "a%252Fb", ".x", "%2Ex", "%2Ex/y", "p//q", "p%2F%2Fq/r"]
    collection.load({"id": each, "document": each} for each in ids)
    while ids:
        files = [path for path in (collection / "documents").rglob("*") if path.is_file()]
        paths = {path.read_text(): path for path in files}
        assert sorted(paths) == sorted(ids) and len(files) == len(ids)
        paths[ids.pop(0)].unlink()


@pytest.mark.parametrize("option", ["--delay-updates", "--delay-updates --partial-dir=.a/b"])
def test_rsync_stages_documents_in_a_dot_folder(collection, tmp_path, option):
    for text in ("first", "the second"):
        texts = {"note.md": text, "deep/er/note.md": text}
        fill(tmp_path, texts)
        prepare = "mkdir -p documents/{.,deep/er}/.a; " if "partial" in option else ""
        copy(f"{prepare}rsync -a {option} $from/ documents/", tmp_path, collection)
        assert texts_by_id(collection) == texts
    assert ".~tmp~" not in os.listdir(collection / "documents")


def test_rsync_restores_a_collection_through_dot_folders(mount, collection, tmp_path):
    collection.configure(space="ip")
    collection.put("a", [1, 2])
    other = mount.collection("other/database/collection")
    sh(f"rsync -a {collection}/ {tmp_path}/; rsync -aI --delay-updates {tmp_path}/ {other}/")
    assert_same(manifest(other), manifest(collection), content_only)


@pytest.mark.parametrize("area", ["documents", "records", "."])
def test_a_dot_folder_holds_scratch_files(mount, collection, tmp_path, area):
    home = collection / area
    before = os.listdir(home)
    fill(tmp_path, {"HEAD": "words", "objects/config.json": "not JSON", "objects-2/x": ""})
    (tmp_path / "objects/binary").write_bytes(b"\xff")
    sh(f"cp -a {tmp_path} .made; mv .made .git", home)
    mount.remount()
    assert_same(manifest(home / ".git"), manifest(tmp_path))
    assert sorted(os.listdir(home)) == sorted([*before, ".git"])
    assert collection.export() == collection.wal() == []
    with fails_with(errno.ENOTEMPTY):
        (home / ".git").rmdir()
    sh("rm -r .git", home)
    assert os.listdir(home) == before


def test_a_folder_changes_kind_only_by_being_copied(collection):
    documents = collection / "documents"
    fill(documents, {".staged/note": "words"})
    sh("mv .staged final", documents)
    refused("mv final .hidden", errno.EPERM, documents)
    assert texts_by_id(collection) == {"final/note": "words"}
    assert os.listdir(documents) == ["final"]
