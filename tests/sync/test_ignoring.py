"""What vecfs sync leaves out."""

import os

import pytest

RULES = "*.log\n!keep.log\nbuild/\n/top\ndocs/**/draft*\nout/*\n!out/kept\n\\#odd\n"
NAMES = [
    *["a.log", "keep.log", "sub/b.log", "sub/own.log", "build/x", "sub/build", "top", "sub/top"],
    *["docs/draft", "docs/a/b/draft2", "docs/final", "out/x", "out/kept/y", "#odd", "sub/local"],
]
KEPT = ["docs/final", "keep.log", "out/kept/y", "sub/build", "sub/own.log", "sub/top"]


@pytest.mark.parametrize("file", [".gitignore", ".vecfsignore"])
@pytest.mark.parametrize("is_repository", [False, True])
def test_rules_mean_what_they_do_in_git(folder, file, is_repository):
    folder.write(NAMES)
    folder.write({file: RULES, f"sub/{file}": "\ufefflocal\r\n!own.log\r\n"})
    if is_repository:
        folder.git("init", "-q")
        listed = folder.git("ls-files", "-o", f"--exclude-per-directory={file}", "-x", ".*")
        assert listed.decode().split() == KEPT
    folder.sync()
    assert folder.ids() == KEPT


def test_hidden_files_binaries_links_and_special_files(folder):
    folder.write(["text", ".env", ".config/x", ".git/description"])
    folder.write({"picture.png": b"\x89PNG\r\n\0\0"})
    (folder / "link").symlink_to("text")
    (folder / "loop").symlink_to(".")
    os.mkfifo(folder / "pipe")
    assert folder.sync().stdout == "1 added, 0 changed, 0 removed, 0 skipped\n"
    folder.sync("--hidden")
    assert folder.ids() == [".config/x", ".env", "text"]
    folder.sync()
    assert folder.ids() == ["text"]


def test_the_excludes_of_the_user_and_of_the_repository_above(folder):
    folder.git("init", "-q")
    folder.write({".gitignore": "/in/a\nvendor/\n", ".git/info/exclude": "b"})
    folder.write({folder.home / ".config/git/ignore": "c"})
    folder.write(["in/a", "in/b", "in/c", "in/d", "vendor/e"])
    for name, kept in [("in", ["d"]), ("vendor", ["e"])]:
        folder.sync(name, folder.mount / "t/d" / name)
        assert os.listdir(folder.mount / "t/d" / name / "records") == kept


def test_a_repository_within_has_its_own_rules(folder):
    folder.write({".gitignore": "*.txt", "inner/.gitignore": "b"})
    folder.write(["a.txt", "inner/a.txt", "inner/b"])
    folder.git("init", "-q", "inner")
    folder.sync()
    assert folder.ids() == ["inner/a.txt"]


def test_vecfsignore_overrules_git_and_exclude_overrules_both(folder):
    folder.write({".gitignore": "notes/\n!a", ".vecfsignore": "!notes/\na\n!*.csv"})
    folder.write(["a", "notes/b", "notes/c.csv", "data/d", "e/data"])
    folder.sync("--exclude", "*.csv", "--exclude", "data/")
    assert folder.ids() == ["e/data", "notes/b"]


def test_a_file_that_becomes_ignored_is_removed(folder):
    folder.write(["a", "secret"])
    folder.sync()
    folder.write({".gitignore": "secret"})
    assert folder.sync().stdout == "0 added, 0 changed, 1 removed, 0 skipped\n"


def test_a_directory_of_many_long_names(folder):
    folder.write({f"{number:0200}.o": "" for number in range(1500)})
    folder.write({".gitignore": "*.o", "z": "last"})
    folder.sync()
    assert folder.ids() == ["z"]


def test_without_git_nothing_is_taken(folder):
    folder.write(["a"])
    assert "need git" in folder.sync(env={"PATH": "/nowhere"}, status=1).stderr
    assert folder.ids() == []
