"""A change is read first and applied later. These put another writer between the two."""

import contextlib
import os
import threading

from harness.background import repeating
from harness.collection import write_file


def add_documents(collection, ids):
    collection.load({"id": name, "embedding": [1], "document": "text"} for name in ids)


def rename_if_there(source, target):
    with contextlib.suppress(FileNotFoundError):
        os.rename(source, target)


def test_a_folder_stays_listed_while_its_last_document_is_removed(collection):
    names = {str(number) for number in range(200)}
    add_documents(collection, (f"{name}/only" for name in names))

    def look():
        assert names - set(os.listdir(collection / "documents")) == set()

    with repeating(look, look):
        for name in sorted(names, reverse=True):
            os.unlink(collection / "documents" / name / "only")


def test_a_folder_moves_whole_while_a_document_in_it_is_renamed(collection):
    add_documents(collection, ["0/z", *(f"0/m{number}" for number in range(200))])
    folder = collection / "documents/0"

    def rename_to_and_fro():
        rename_if_there(folder / "z", folder / "a")
        rename_if_there(folder / "a", folder / "z")

    with repeating(rename_to_and_fro):
        for number in range(1, 40):
            moved = folder.with_name(str(number))
            os.rename(folder, moved)
            folder = moved
            assert os.listdir(collection / "documents") == [folder.name]


def test_a_folder_move_does_not_undo_the_rename_of_a_scratch_file(collection):
    add_documents(collection, (f"0/m{number}" for number in range(200)))
    folder = collection / "documents/0"
    write_file(folder / ".0", "text")
    renames = 0

    def rename_again():
        nonlocal renames
        with contextlib.suppress(FileNotFoundError):
            os.rename(folder / f".{renames}", folder / f".{renames + 1}")
            renames += 1

    with repeating(rename_again):
        for number in range(1, 40):
            moved = folder.with_name(str(number))
            os.rename(folder, moved)
            folder = moved
    assert [name for name in os.listdir(folder) if name[0] == "."] == [f".{renames}"]


def test_a_folder_moves_while_its_documents_are_being_removed(collection):
    names = [f"{number:04}" for number in range(4000)]
    add_documents(collection, (f"old/{name}" for name in names))
    removed = []
    started = threading.Event()

    def remove_next():
        with contextlib.suppress(FileNotFoundError, IndexError):
            os.unlink(collection / "documents/old" / names[len(removed)])
            removed.append(names[len(removed)])
        started.set()

    with repeating(remove_next):
        started.wait()
        os.rename(collection / "documents/old", collection / "documents/new")
    assert len(removed) < len(names) / 4, "each removal made the move start again"
    assert set(os.listdir(collection / "documents/new")) == set(names) - set(removed)
