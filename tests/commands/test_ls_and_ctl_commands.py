"""vecfs ls and vecfs ctl."""

import pytest

from harness import vecfs, vecfs_on_terminal


@pytest.fixture(scope="module")
def mount(make_module_mount):
    mount = make_module_mount()
    papers = mount.collection("acme/prod/papers", space="cosine")
    papers.load({"id": number, "embedding": [1, number]} for number in range(1200))
    mount.collection("acme/test/空\u202e")
    mount.collection("zed/db/notes", embedder="all-MiniLM-L6-v2")
    (mount / "acme/bare").mkdir()
    (mount / ".snapshots/monday").mkdir()
    return mount


def listed(*arguments, **options):
    lines = vecfs("ls", *arguments, **options).stdout.splitlines()
    return [line.split("\t") for line in lines]


def paths(*arguments, **options):
    return [row[0] for row in listed(*arguments, **options)]


def test_a_pipe_gets_a_line_for_each_collection(mount):
    papers, empty, notes = listed(cwd=mount)
    assert papers[:2] + papers[3:] == ["acme/prod/papers", "1200", "2", "cosine", ""]
    assert int(papers[2]) > 1200 * 8
    assert empty == ["acme/test/空\\u202e", "0", "0", "", "l2", ""]
    assert notes[-1] == "all-MiniLM-L6-v2"


def test_it_lists_what_is_at_or_below_the_path(mount):
    papers = mount / "acme/prod/papers"
    assert paths("prod/", cwd=mount / "acme") == ["prod/papers"]
    assert paths(papers) == paths(cwd=papers / "records") == [str(papers)]
    assert paths(mount / "acme/bare") == []
    assert paths(".snapshots", cwd=mount)[0] == ".snapshots/monday/acme/prod/papers"


def test_a_terminal_gets_a_table(mount, monkeypatch):
    monkeypatch.chdir(mount / "acme")
    heading, papers, empty = vecfs_on_terminal("ls").splitlines()
    assert heading == "COLLECTION   RECORDS    SIZE  DIMENSION  SPACE   EMBEDDER"
    assert papers.startswith("prod/papers    1,200  ") and papers.endswith(
        " kB          2  cosine  -"
    )
    assert empty == "test/空\ufffd           0     0 B          -  l2      -"


def test_elsewhere_it_lists_your_own_store_but_makes_none(mount, tmp_path):
    own = paths(cwd=tmp_path, env={"VECFS_STORE": mount.store})
    assert own[0] == str(mount / "acme/prod/papers") and len(own) == 3
    said = vecfs("ls", cwd=tmp_path, env={"VECFS_STORE": tmp_path / "store"}, status=1).stderr
    assert "no store of your own" in said and list(tmp_path.iterdir()) == []
    assert "not in a mount" in vecfs("ls", tmp_path, status=1).stderr
    assert "No such file" in vecfs("ls", mount / "missing", status=1).stderr


def test_ctl_runs_a_command(make_mount):
    mount = make_mount()
    collection = mount.collection()
    collection.load({"id": n, "embedding": [1], "metadata": {"n": n}} for n in range(3))
    result = vecfs("ctl", collection, "delete", '{"where":\n{"n":{"$lt":2}}}')
    assert result.stdout == '{"matched":2}\n'
    assert collection.names() == ["2"]
    vecfs("ctl", mount, "purge")
    assert collection.wal() == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["explode"], "reindex"),
        (["delete", '{"wher":{"n":1}}'], '"wher"'),
        (["delete", '{"where":{"n":1}'], "stops early"),
    ],
)
def test_ctl_gives_the_reason_for_a_failure(mount, command, cause):
    result = vecfs("ctl", mount / "acme/prod/papers", *command, status=1)
    assert cause in result.stderr and result.stdout == ""


def test_ctl_says_where_it_cannot_run(mount):
    assert "not a collection" in vecfs("ctl", mount / "acme", "sync", status=1).stderr
    snapshot = mount / ".snapshots/monday/acme/prod/papers"
    assert "Read-only" in vecfs("ctl", snapshot, "purge", status=1).stderr
