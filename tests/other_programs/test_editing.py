"""Every way of editing a record: a good edit takes, and a bad one leaves it as it was."""

import contextlib
import errno
import os
import select
import subprocess
import termios
import tty

import pytest

from harness import fails_with, wait_until
from text.mock_endpoint import vector_of

from .programs import attempt, describe, sh

# By default vim makes no backup of a file under /tmp, which would leave its renames untested.
VIM = "vim -N -u NONE -i NONE -es --cmd 'set backupskip= updatecount=1'"
SUBSTITUTE = """-c "%s/$old/$new/" -c wq -c cq "$file" """
FILTER = 'sed "s/$old/$new/" "$file"'
STAGED = f'{FILTER} > "$outside"; '
PYTHON = """/usr/bin/python3 -Sc 'import os, shutil, pathlib
file, outside, scratch = (os.environ[name] for name in ("file", "outside", "scratch"))
"""

# Each replaces $old with $new in $file. $outside is a name on disk, and $scratch one beside $file.
SAFE = {
    "vim": f"{VIM} {SUBSTITUTE}",
    "vim-copying": f'{VIM} -c "set backupcopy=yes backupdir=${{outside%/*}}" {SUBSTITUTE}',
    "vim-renaming": f"{VIM} -c 'set backupcopy=no' {SUBSTITUTE}",
    "sed": 'sed -i "s/$old/$new/" "$file"',
    "busybox-sed": 'busybox sed -i "s/$old/$new/" "$file"',
    "jq": 'jq -Rr "sub(env.old; env.new)" "$file" > "$scratch" && mv "$scratch" "$file"',
    "jq-tmp": 'jq -Rr "sub(env.old; env.new)" "$file" > tmp && mv tmp "$file"',
    "tee": STAGED + 'tee "$file" < "$outside" > /dev/null',
    "cat": STAGED + 'cat "$outside" > "$file"',
    "cp": STAGED + 'cp "$outside" "$file"',
    "dd": STAGED + 'dd if="$outside" of="$file" bs=7 status=none',
    "dd-in-place": STAGED + 'dd if="$outside" of="$file" conv=notrunc,fsync status=none',
    "rsync": STAGED + 'rsync -I "$outside" "$file"',
    "rsync-inplace": STAGED + 'rsync -I --inplace "$outside" "$file"',
    "install": STAGED + 'install -m 644 "$outside" "$scratch" && mv "$scratch" "$file"',
    "mv": STAGED + 'mv "$outside" "$scratch" && mv "$scratch" "$file"',
    "busybox-tee": STAGED + 'busybox tee "$file" < "$outside" > /dev/null',
    "open": STAGED + PYTHON + 'pathlib.Path(file).write_bytes(open(outside, "rb").read())\'',
    "copy2": STAGED + PYTHON + "shutil.copy2(outside, file)'",
    "replace": STAGED + PYTHON + "shutil.copy2(outside, scratch); os.replace(scratch, file)'",
}
UNLINKING = {
    "install-over": STAGED + 'install -m 644 "$outside" "$file"',
    "mv-over": STAGED + 'mv "$outside" "$file"',
    "busybox-cp": STAGED + 'busybox cp "$outside" "$file"',
}
EDITS = SAFE | UNLINKING
TEXT = "Cats purr"


@pytest.fixture
def mount(make_mount, with_embedder):
    return make_mount(with_embedder)


def add_record(collection, id="a"):
    collection.load([{"id": id, "document": TEXT, "metadata": {"year": 2024}}])
    (name,) = collection.names()
    return collection / "records" / name


def edit(script, path, old, new, tmp_path):
    names = {"file": path.name, "scratch": ".new", "outside": tmp_path / "edited"}
    return attempt(script, path.parent, old=old, new=new, **names)


def assert_succeeded(result):
    assert (result.returncode, result.stderr) == (0, "")


def assert_holds(collection, id, text, year):
    (record,) = collection.export()
    assert record.pop("embedding") == pytest.approx(vector_of(text, 16))
    assert record == {"id": id, "document": text, "metadata": {"year": year}}


@pytest.mark.parametrize("id", ["a", "long/" * 100], ids=["short-id", "long-id"])
@pytest.mark.parametrize("tool", EDITS)
def test_good_edits_of_a_record(collection, tmp_path, tool, id):
    path = add_record(collection, id)
    assert_succeeded(edit(EDITS[tool], path, "2024", "2025", tmp_path))
    assert_holds(collection, id, TEXT, 2025)
    if tool in SAFE:
        assert_succeeded(edit(EDITS[tool], path, "Cats", "Lions and tigers", tmp_path))
        assert_holds(collection, id, "Lions and tigers purr", 2025)
    assert collection.names() == [path.name]


@pytest.mark.parametrize("id", ["a", "long/" * 100], ids=["short-id", "long-id"])
@pytest.mark.parametrize("tool", SAFE)
def test_bad_edits_of_a_record(collection, tmp_path, tool, id):
    path = add_record(collection, id)
    before = collection.export()
    for old, new in [("2024", "nope"), ('"embedding":.', '"embedding":[1,'), ("}$", " ")]:
        failed = edit(SAFE[tool], path, old, new, tmp_path).returncode != 0
        # That JSON is unfinished shows only at close, whose result busybox tee does not look at.
        assert failed or (tool, old) == ("busybox-tee", "}$")
        assert collection.export() == before
        assert "EINVAL" in collection.errors()[-1]


@pytest.mark.parametrize("tool", ["vim", "vim-renaming", "sed", "jq", "rsync"])
def test_edits_of_a_document_with_a_shortened_name(collection, tmp_path, tool):
    path = collection / "documents" / add_record(collection, "n" * 300).name
    sh("echo >> *", path.parent)
    assert_succeeded(edit(SAFE[tool], path, "Cats", "Lions", tmp_path))
    assert_holds(collection, "n" * 300, "Lions purr\n", 2024)


@pytest.mark.parametrize("tool", SAFE)
def test_edits_of_a_document(collection, tmp_path, tool):
    collection.put("guide%2Fa.md", {"document": TEXT + "\n", "metadata": {"year": 2024}})
    path = collection / "documents/guide/a.md"
    assert_succeeded(edit(SAFE[tool], path, "Cats", "Lions", tmp_path))
    assert_holds(collection, "guide/a.md", "Lions purr\n", 2024)
    assert os.listdir(path.parent) == ["a.md"]


@pytest.mark.parametrize("tool", EDITS)
def test_edits_of_the_settings(collection, tmp_path, tool):
    add_record(collection)
    entries, wanted = sorted(os.listdir(collection)), {**collection.config(), "space": "ip"}
    assert_succeeded(edit(EDITS[tool], collection / "config.json", "l2", "ip", tmp_path))
    assert (collection.config(), sorted(os.listdir(collection))) == (wanted, entries)
    result = edit(EDITS[tool], collection / "config.json", '"ip"', '"no"', tmp_path)
    assert result.returncode != 0 and collection.config() == wanted


def test_jq_may_change_the_layout(collection):
    add_record(collection)
    sh("jq '.metadata.year += 1' records/a > tmp && mv tmp records/a", collection)
    assert_holds(collection, "a", TEXT, 2025)
    assert (collection / "records/a").read_bytes().count(b"\n") == 1


def nano(path, *steps):
    """Each step is text to wait for on the screen, and then keys to type."""
    screen, device = os.openpty()
    tty.setraw(device)
    termios.tcsetwinsize(device, (24, 200))
    streams = {"stdin": device, "stdout": device, "stderr": device}
    command = ["nano", "--ignorercfiles", "--locking", path.name]
    with (
        subprocess.Popen(command, cwd=path.parent, env={"TERM": "vt100"}, **streams) as editor,
        open(screen, "r+b", buffering=0) as terminal,
    ):
        os.close(device)
        for awaited, keys in steps:
            shown = b""
            while awaited not in shown:
                assert select.select([terminal], [], [], 60)[0], shown
                shown += terminal.read(4096)
            terminal.write(keys)
        with contextlib.suppress(OSError):
            terminal.read()
    assert editor.returncode == 0


def test_nano(collection):
    def replace_and_save(old, new):
        return [
            (b"Exit", b"\x1c"),
            (b"to replace", old + b"\r"),
            (b"with", new + b"\r"),
            (b"instance", b"a"),
            (b"occurrence", b"\x13"),
        ]

    path = add_record(collection)
    nano(path, *replace_and_save(b"2024", b"2025"), (b"Wrote", b"\x18"))
    assert_holds(collection, "a", TEXT, 2025)
    nano(path, *replace_and_save(b"2025", b"nope"), (b"Error writing", b"\x18"), (b"Save", b"n"))
    assert_holds(collection, "a", TEXT, 2025)
    nano(collection / "documents/a", *replace_and_save(b"Cats", b"Lions"), (b"Wrote", b"\x18"))
    assert_holds(collection, "a", "Lions purr\n", 2025)
    assert collection.names() == ["a"]


@pytest.mark.parametrize(
    "script",
    ["truncate -s 0 a", "truncate -s 10 a", "truncate -s +10 a", "echo [1] >> a"],
)
def test_what_is_no_record_is_refused(collection, script):
    path = add_record(collection)
    before = describe(path)
    result = attempt(script, path.parent)
    assert result.returncode != 0 and os.strerror(errno.EINVAL) in result.stderr
    assert (describe(path), collection.names(), len(collection.wal())) == (before, ["a"], 1)


def test_touch_makes_no_record(collection):
    """It cannot be told from a shell's `>`, which has yet to write, so touch hears no error."""
    sh("touch records/new", collection)
    assert "EINVAL" in wait_until(collection.errors, "the error")[-1]
    wait_until(lambda: collection.names() == [], "the name to go")
    assert collection.wal() == []


def test_touch_changes_only_the_time(collection):
    path = add_record(collection)
    before = describe(path)
    sh("touch -d @1000000000.123456789 a", path.parent)
    assert describe(path).time == 1000000000_123456789
    sh("touch a", path.parent)
    assert describe(path).time > 1000000000_123456789
    assert (describe(path).content, len(collection.wal())) == (before.content, 1)


def test_truncate_and_append_edit_a_document(collection):
    add_record(collection)
    sh("truncate -s 5 a; printf nap | tee -a a", collection / "documents")
    assert_holds(collection, "a", "Cats nap", 2024)


@pytest.mark.parametrize("name", ["records/.new", "documents/.new", "anything"])
def test_a_scratch_file_is_only_stored_until_it_is_renamed(mount, collection, name):
    path, scratch = add_record(collection), collection / name
    target = collection / "documents/b" if "documents" in name else collection / "records/b"
    scratch.write_bytes(b"\xff neither JSON nor text")
    mount.remount()
    assert scratch.name in os.listdir(scratch.parent)
    with fails_with(errno.EILSEQ if "documents" in name else errno.EINVAL):
        scratch.rename(target)
    assert scratch.read_bytes() == b"\xff neither JSON nor text"
    scratch.write_text('{"document":"Dogs bark"}')
    assert (collection.ids(text="dogs"), len(collection.wal())) == (["a"], 1)
    scratch.rename(target)
    assert (collection.ids(text="dogs bark"), len(collection.wal())) == (["b", "a"], 2)
    with fails_with(errno.EPERM):
        target.rename(scratch)
    assert path.exists() and target.exists() and not scratch.exists()
