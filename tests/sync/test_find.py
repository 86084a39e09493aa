"""vecfs find"""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import vecfs_on_terminal
from harness.command import environment

from .documents import pdf

FILLER = "".join(f"Line {number} says little.\n" for number in range(1, 21))
KEYWORD = ("--mode", "keyword")


@pytest.fixture
def notes(folder):
    folder.write(
        {
            "work/keys.md": f"---\nyear: 2024\n---\n{FILLER}\tRotate the keys.\nThen rest.\n",
            "work/deep/piano.txt": "The piano has 88 keys.\n",
            "workshop/bread.md": "Knead the dough.\n",
        }
    )
    folder.sync()
    return folder


def paths(folder, *args, **options):
    return sorted(folder.find("-l", *args, **options))


def on_terminal(folder, *args, **env):
    return vecfs_on_terminal("find", "--in", folder.path, *args, env={**folder.env, **env})


def test_a_pipe_gets_path_line_and_text(notes):
    assert notes.find("how", "to", "rotate")[0] == "work/keys.md:24:\tRotate the keys."
    assert notes.find("88", "-k", 1) == ["work/deep/piano.txt:1:The piano has 88 keys."]


def test_it_searches_from_where_it_is_run_and_its_paths_open_from_there(notes):
    assert paths(notes, "keys", cwd="work") == ["deep/piano.txt", "keys.md"]
    assert paths(notes, "keys", "--in", "../work/deep", cwd="workshop") == [
        "../work/deep/piano.txt"
    ]
    assert paths(notes, "keys", "--in", "..", *KEYWORD, cwd="work/deep") == [
        "../keys.md",
        "piano.txt",
    ]
    assert paths(notes, "keys", "--in", "work/keys.md") == ["work/keys.md"]
    assert paths(notes, "x", "--in", notes / "workshop") == [str(notes / "workshop/bread.md")]
    (notes.home / "link").symlink_to(notes / "workshop")
    [path] = paths(notes, "x", "--in", "link", cwd=notes.home)
    assert (notes.home / path).read_text() == "Knead the dough.\n"


def test_the_innermost_synced_folder_is_searched_while_it_has_a_collection(notes):
    notes.sync("--exclude", "deep", cwd="work")
    assert paths(notes, "keys", cwd="work") == ["keys.md"]
    shutil.rmtree(notes.mount / "local/files/work")
    assert paths(notes, "keys", cwd="work") == ["deep/piano.txt", "keys.md"]


def test_every_line_is_in_its_file(folder):
    files = {
        "a%2Fb.md": "needle one\n",
        "a/b.md": "\ufeffneedle two\r\nand\r\n",
        "-n": "\n\n  needle three  \n",
        "long line": "Straw é. " * 500 + "Here is the needle. " + "More é. " * 500,
        os.fsdecode(b"caf\xe9"): "needle four",
    }
    folder.write(files)
    folder.sync()
    output = os.fsdecode(folder.run("find", "needle", *KEYWORD, text=False).stdout)
    hits = [line.split(":", 2) for line in output.splitlines()]
    assert {path for path, _, _ in hits} == {*files, "./-n"} - {"-n"}
    for path, number, text in hits:
        assert "needle" in text and len(text.encode()) <= 240
        assert text in (folder / path).read_text().split("\n")[int(number) - 1]


def test_a_file_that_has_changed_is_shown_as_it_is_now(notes):
    notes.write({"work/keys.md": "First.\n\tRotate the keys.\n", "workshop/bread.md": "Gone.\n"})
    (notes / "work/deep/piano.txt").unlink()
    result = notes.run("find", "rotate keys knead", *KEYWORD)
    assert result.stdout == "work/keys.md:2:\tRotate the keys.\n"
    assert f"and 2 more have changed: run 'vecfs sync {notes.path}'" in result.stderr
    assert notes.find("piano", "-l", *KEYWORD, status=1) == []


def test_a_long_file_gives_several_hits(folder):
    folder.write({"a": f"One needle.\n{FILLER * 20}Another needle.\n"})
    folder.sync()
    assert sorted(folder.find("needle", *KEYWORD)) == ["a:1:One needle.", "a:402:Another needle."]
    assert folder.find("needle", "-l") == ["a"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-g", "*.md"], "bread keys"),
        (["-g", "work/*.md", "-g", "*.txt"], "keys piano"),
        (["-g", "!deep"], "bread keys"),
        (["-g", "work/", "-g", "!*.md"], "piano"),
        (["--in", "work", "-g", "deep/*"], "piano"),
        (["--where", '{"year":2024}'], "keys"),
        (["--where", '{"ext":"md"}', "--in", "workshop"], "bread"),
        (["--mode", "vector", '"absent"'], "bread keys piano"),
        (['"88 keys"'], "piano"),
    ],
)
def test_options_narrow_the_search(notes, options, expected):
    found = [re.search(r"(\w+)\.\w+$", path)[1] for path in paths(notes, "anything", *options)]
    assert sorted(found) == expected.split()


def test_context_is_as_in_grep(notes):
    grep = ["grep", "-Hn", "-C2", "keys", "work/keys.md", "work/deep/piano.txt"]
    expected = subprocess.check_output(grep, cwd=notes.path, text=True).splitlines()
    assert notes.find("rotate keys", *KEYWORD, "-C", 2) == expected


def test_a_terminal_gets_headings_and_colour(notes):
    plain = f"""{notes.path}/work/keys.md
23-Line 20 says little.
24:\tRotate the keys.
25-Then rest.

{notes.path}/work/deep/piano.txt
1:The piano has 88 keys.
"""
    arguments = ["rotating the key", "-C1", *KEYWORD]
    assert on_terminal(notes, *arguments, NO_COLOR="1") == plain
    coloured = on_terminal(notes, *arguments)
    assert re.findall("\x1b\\[1;31m(.*?)\x1b", coloured) == ["Rotate", "keys", "keys"]
    assert re.sub("\x1b.*?m", "", coloured) == plain


def test_names_and_text_are_inert(folder):
    folder.write({"a\n\x1b[2J": "needle \x1b]0;title\a\u202e\n"})
    folder.sync()
    assert folder.find("needle") == [r"a\x0a\x1b[2J:1:needle \x1b]0;title\x07\xe2\x80\xae"]
    for form in [[], ["-l"], ["--json"]]:
        assert on_terminal(folder, "needle", *form, NO_COLOR="1").replace("\n", "").isprintable()
    assert folder.run("find", "needle", "--null").stdout == "a\n\x1b[2J\0"


def test_json_has_a_snippet_and_not_the_file(notes):
    hit = json.loads(notes.find("rotate", "--json", cwd="work")[0])
    assert hit.pop("score") > 0 and hit.pop("metadata")["year"] == 2024
    lines = {"line": 24, "end_line": 24, "snippet": "\tRotate the keys."}
    assert hit == {"path": "keys.md", "id": "work/keys.md", **lines}


def test_converted_files_give_a_page_or_a_line_of_their_text(folder):
    filler = FILLER.splitlines() * 2
    folder.write({"a.pdf": pdf(filler, [], [*filler, "The needle is", "here.", *filler])})
    folder.write({"b.html": "<ul><li>first<li>a <b>pin</b><li>last</ul>"})
    folder.sync()
    [line] = folder.find("needle", "-C1", *KEYWORD)
    assert line.startswith("a.pdf:3:The needle is here.")
    assert "\npage 3:The needle" in on_terminal(folder, "needle", *KEYWORD, NO_COLOR="1")
    assert json.loads(folder.find("needle", "--json")[0])["page"] == 3
    expected = ["b.html-1-first", "b.html:2:a pin", "b.html-3-last"]
    assert folder.find("pin", "-C1", *KEYWORD) == expected


def test_in_a_collection_the_paths_lead_to_its_documents(folder):
    collection = folder.mount.collection("t/d/own-vectors")
    ids = ["a/b", ".dot", "x", "x/y", "../up"]
    collection.load([{"id": id, "document": f"\nneedle {id}", "embedding": [1]} for id in ids])
    for place in [collection.path, collection / "documents", collection / "records"]:
        hits = [line.split(":") for line in folder.find("needle", cwd=place)]
        assert len(hits) == len(ids)
        for path, number, text in hits:
            assert number == "2" and (place / path).read_text() == f"\n{text}"
    assert "documents/a/b" in paths(folder, "needle", cwd=collection.path)
    assert folder.find("needle", "-C1", cwd=collection / "documents/a") == [
        "b-1-",
        "b:2:needle a/b",
    ]


def test_vim_opens_the_first_hit(notes):
    script = "call writefile([expand('%') . ' ' . getline('.')], $HOME . '/opened') | qa"
    command = 'vim -Nu NONE -i NONE -es -q <(vecfs find rotate) -c cfirst -c "$0"'
    subprocess.run(["bash", "-c", command, script], cwd=notes.path, env=environment(notes.env))
    assert (notes.home / "opened").read_text() == "work/keys.md \tRotate the keys.\n"


def test_no_hit_is_status_1_and_a_failure_2(notes):
    (notes / "empty").mkdir()
    assert notes.find("zebra", *KEYWORD, status=1) == []
    assert notes.find("keys", cwd="empty", status=1) == []
    assert "run 'vecfs sync'" in notes.run("find", "keys", cwd=notes.home, status=2).stderr
    for options in [["--where", "{"], ["--where", '{"a":{"$near":1}}'], ["--mode", "x"], ["-Cx"]]:
        assert notes.find("keys", *options, status=2) == []
