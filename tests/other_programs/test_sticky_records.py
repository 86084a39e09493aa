"""A sticky records/ protects each user's records, by whichever way they are reached."""

import errno
import os

import pytest

from harness import require

from .programs import User, refused, sh

ANN, BOB, TEAMMATE = User(1001), User(1002), User(1003, groups=(1001,))
IMPORT = """echo '{"id":"%s","document":"%s","metadata":{"n":1}}' > import"""


@pytest.fixture
def collection(make_mount, with_embedder):
    require(os.geteuid() == 0, "root, to act as other users")
    made = make_mount(f"allow_other,{with_embedder}").collection()
    sh("chmod 1777 . records", made)
    return made


def test_import_overwrites_only_what_a_write_could(collection):
    sh(IMPORT % ("a", "Ann"), collection, ANN)
    refused("echo {} > records/a", errno.EACCES, collection, BOB)
    both = """echo '{"id":"b","document":""}{"id":"a","document":""}' > import"""
    refused(both, errno.EACCES, collection, BOB)
    assert collection.names() == ["a", "b"] and collection.get("a")["document"] == "Ann"
    assert "sticky" in collection.errors()[-1] and "1 records kept" in collection.errors()[-1]

    sh("chmod 664 records/a", collection, ANN)
    refused(IMPORT % ("a", "Bob"), errno.EACCES, collection, BOB)
    for user in (TEAMMATE, ANN, None):
        sh(IMPORT % ("a", user), collection, user)
        assert collection.get("a")["document"] == str(user)


def test_a_delete_that_matches_anothers_record_deletes_nothing(collection):
    delete = """echo 'delete {"where":{"n":1}}' > ctl"""
    sh(IMPORT % ("a", "Bob"), collection, BOB)
    sh(IMPORT % ("b", "Ann"), collection, ANN)
    refused(delete, errno.EPERM, collection, BOB)
    assert collection.names() == ["a", "b"]
    sh("rm records/b", collection, ANN)
    sh(delete, collection, BOB)
    assert collection.names() == []


def test_update_and_reembed_spare_anothers_records(collection):
    update = """echo 'update {"where":{"n":1},"metadata":{"n":2}}' > ctl"""
    sh(IMPORT % ("a", "Bob"), collection, BOB)
    sh(IMPORT % ("b", "Ann"), collection, ANN)
    refused(update, errno.EACCES, collection, BOB)
    refused("echo reembed any > ctl", errno.EACCES, collection, BOB)
    sh("chmod 666 config.json", collection)
    refused("echo reembed any > ctl", errno.EPERM, collection, BOB)
    assert collection.ids(where={"n": 1}) == ["a", "b"]
    sh("chmod 666 records/b", collection, ANN)
    sh(update, collection, BOB)
    assert collection.ids(where={"n": 2}) == ["a", "b"]


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("echo words > vector", errno.EACCES),
        ("mv mine vector", errno.EPERM),
        ("rm -f folder/a", errno.EPERM),
        ("mv -f mine folder/a", errno.EPERM),
        ("mv folder/a taken", errno.EPERM),
        ("mv folder taken", errno.EPERM),
    ],
)
def test_documents_is_no_way_round(collection, script, code):
    documents = collection / "documents"
    sh("mkdir folder; echo words > folder/own; mv folder/own mine", documents, BOB)
    sh(IMPORT % ("folder/a", "Ann"), collection, ANN)
    sh(f"umask 022; echo '{[1] * 16}' > records/vector", collection, ANN)
    before = collection.export()
    refused(script, code, documents, BOB)
    assert collection.export() == before
