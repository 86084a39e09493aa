"""One flipped bit of a closed store: no crash, no wrong answer, and check finds any effect."""

import collections
import errno
import os
import random
import shutil
import signal

import pytest

from harness import Collection, vecfs, wait_until
from harness.mount import is_mounted
from harness.usage import files_under
from harness.vectors import wait_for_index

BILLS, NOTES = "acme/prod/bills", "acme/prod/notes"
FAILED = object()


def fill(mount, rng):
    """Every table and index has rows, and there are interior and overflow pages."""
    bills, notes = mount.collection(BILLS), mount.collection(NOTES, space="cosine")
    bills.load(
        {
            "id": f"bill-{number}",
            "document": f"pay {1000 + number} " * (1500 if number == 7 else 5),
            "metadata": {"group": number % 5, "payee": f"payee {number}"},
            "uri": f"file:///{number}",
            "embedding": rng.standard_normal(24),
        }
        for number in range(160)
    )
    passages = [{"start": n, "end": n + 5} for n in (0, 5)]
    notes.load(
        {
            "id": id,
            "document": "first other",
            "passages": [{**each, "embedding": rng.standard_normal(300)} for each in passages],
        }
        for id in ["a/b.md", "a/c.md", "d.md", "long" * 70]
    )
    bills.delete("bill-3")
    (bills / "notes.txt").write_text("remember 4242")
    for collection in (bills, notes):
        wait_for_index(collection)


def read_file(path):
    found = path.lstat()
    content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
    return content, found.st_mode, found.st_uid, found.st_gid, found.st_mtime_ns, found.st_size


def back_up(folder):
    """What tar would take. It may leave nothing out without an error."""
    names = sorted(set(os.listdir(folder)) - {".live", ".snapshots"})
    files = {name: read_file(folder / name) for name in names}
    below = [
        name for name in names if (folder / name).is_dir() and not (folder / name).is_symlink()
    ]
    return files, [back_up(folder / name) for name in below]


def make_questions(mount, rng):
    questions = {"backup": lambda: back_up(mount.path)}
    for path, dimension in [(BILLS, 24), (NOTES, 300)]:
        collection = Collection(mount / path)
        vector = rng.standard_normal(dimension)
        requests = [
            {"embedding": vector, "k": 5},
            {"embedding": vector, "k": 1000, "include": []},
            {"embedding": vector, "k": 5, "exact": True, "where": {"group": 2}},
            {"where": {"group": {"$ne": 1}}, "k": 1000},
            {"where_document": {"$contains": "pay 10"}, "k": 1000, "include": []},
        ]
        for number, request in enumerate(requests):
            questions[f"{path} query {number}"] = lambda c=collection, r=request: c.ask(r)
        questions[f"{path} export"] = collection.export
        questions[f"{path} config"] = collection.config
        questions[f"{path} log"] = collection.wal
        for name in collection.names():
            questions[f"{path} {name}"] = lambda p=collection / "records" / name: read_file(p)
    questions["documents"] = lambda: back_up(mount / NOTES / "documents")
    return questions


def ask(question):
    try:
        return question()
    except OSError as error:
        # A damaged index of ids can hide a name from a lookup, but not from a listing or an export.
        assert error.errno in (errno.EIO, errno.ENOENT), error
        return FAILED


def choose_flips(store, count, seed):
    """Half are anywhere, and half in bytes that are not zero, where the content is."""
    choose = random.Random(seed)
    files = sorted(files_under(store), key=lambda file: (file.name, file.stat().st_size))
    places = [(file, *each) for file in files for each in enumerate(file.read_bytes())]
    used = [place for place in places if place[2]]
    for number in range(count):
        file, offset, _ = choose.choice(used if number % 2 else places)
        yield file.relative_to(store), offset, choose.randrange(8)


def try_to_mount(mount):
    mount.launch()
    wait_until(lambda: is_mounted(mount.path) or mount.daemon.poll() is not None, "the mount")
    if mount.daemon.poll() is not None:
        mount.reap(1)
    return mount.daemon is not None


@pytest.mark.slow
@pytest.mark.large
def test_random_flips(make_mount, tmp_path, rng, size, commit_seed):
    mount = make_mount()
    fill(mount, rng)
    questions = make_questions(mount.remount(), rng)
    right = {name: question() for name, question in questions.items()}
    mount.unmount()
    sound = shutil.copytree(mount.store, tmp_path / "sound")
    outcomes, faults = collections.Counter(), []

    for file, offset, bit in choose_flips(sound, size(24, 1000), commit_seed):
        shutil.rmtree(mount.store)
        shutil.copytree(sound, mount.store)
        data = bytearray((mount.store / file).read_bytes())
        data[offset] ^= 1 << bit
        (mount.store / file).write_bytes(data)
        flip = f"bit {bit} at {offset} of {file.name}"

        status = vecfs("check", mount.store, status=None, errors="replace").returncode
        assert status in (0, 1), flip
        outcome = "refused"
        if try_to_mount(mount):
            answers = {name: ask(question) for name, question in questions.items()}
            mount.daemon.send_signal(signal.SIGTERM)
            mount.reap(0, 1)
            wrong = [name for name in right if answers[name] not in (FAILED, right[name])]
            outcome = "wrong" if wrong else "errors" if FAILED in answers.values() else "no effect"
            if wrong:
                faults.append(f"{flip} changes {wrong} with no error")
        if status == 0 and outcome != "no effect":
            faults.append(f"check passes {flip}: {outcome}")
        outcomes[outcome, "found" if status else "passed"] += 1

    print(dict(outcomes))
    assert not faults, "\n".join(faults)
    assert outcomes["errors", "found"] > 0
