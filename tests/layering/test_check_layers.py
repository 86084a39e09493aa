"""The check of layers, on small made-up trees."""

import pytest
from check_layers import find_faults, main

ROWS = {"src/low": "", "src/high": "src/low"}
ONLY_IN = {"*fuse*.h": "src/high", "sqlite3.h": "src/low", "SQL": "src/low"}
SOUND = {
    "src/low/a.h": "int a(void);\nint b(void);\n",
    "src/low/a.c": "#include <sqlite3.h>\nint a(void)\n{\n\treturn b();\n}\n",
    "src/low/b.c": 'int b(void)\n{\n\treturn run("SELECT 1");\n}\n',
    "src/high/c.c": '#include "src/low/a.h"\n#include <fuse.h>\nint c(void)\n{\n\treturn a();\n}\n',
}


@pytest.fixture
def faults(tmp_path):
    """Adds text to the ends of the sound tree's files, or makes new ones, and checks the tree."""

    def check(additions, rows=ROWS):
        for name in SOUND | additions:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(SOUND.get(name, "") + additions.get(name, ""))
        return find_faults(tmp_path, {"may_include": rows, "only_in": ONLY_IN})

    return check


@pytest.mark.parametrize(
    "name, text, fault",
    [
        ("src/new/d.c", "", "src/new/ has no row"),
        ("src/low/b.c", '#include "a.h"\n', "no path from the top"),
        ("src/low/b.c", '#include "src/low/../low/a.h"\n', "no path from the top"),
        ("src/low/b.c", "#include <src/low/a.h>\n", "belongs in quotes"),
        ("src/low/b.c", "# include <linux/fuse.h>\n", "<linux/fuse.h>, which belongs in src/high"),
        ("src/high/c.c", "#include <sqlite3.h>\n", "<sqlite3.h>, which belongs in src/low"),
        ("src/high/c.c", '#define Q "DELETE FROM log"\n', "src/high/c.c holds SQL"),
    ],
)
def test_one_fault(faults, name, text, fault):
    [found] = faults({name: text})
    assert fault in found


@pytest.mark.parametrize(
    "text",
    [
        "",
        '/* #include "src/high/c.h"\n * then a() */\n',
        'static const char *word = "a() /* ";\n',
        "static int f(struct a *s)\n{\n\treturn s->a + s[0].a;\n}\n",
        "static int a(void)\n{\n\treturn 1;\n}\n",
    ],
    ids=["sound", "comment", "string", "member", "static"],
)
def test_what_only_looks_like_a_use(faults, text):
    assert faults({"src/low/b.c": text}) == []


def test_a_folder_includes_only_what_its_row_lists(faults):
    assert faults({}, ROWS | {"src/high": ""}) == ["src/high/c.c may not include src/low/a.h"]
    assert faults({}, ROWS | {"src/high": "", "*": "src/l*"}) == []


def test_the_table_names_only_folders_that_exist(faults):
    assert faults({}, ROWS | {"src/gone": ""}) == ["the table names src/gone, which has no sources"]


def test_a_circle_of_folders_is_refused_whatever_the_table_says(faults):
    additions = {"src/high/c.h": "", "src/low/b.c": '#include "src/high/c.h"\n'}
    [found] = faults(additions, ROWS | {"src/low": "src/high"})
    assert found.startswith("a circle of folders: src/high src/low;")
    assert "src/low/b.c includes src/high/c.h" in found


def test_a_circle_of_includes(faults):
    additions = {
        "src/low/a.h": '#include "src/low/b.h"\n',
        "src/low/b.h": '#include "src/low/a.h"\n',
    }
    [found] = faults(additions)
    assert found.startswith("a circle of includes: src/low/a.h src/low/b.h;")


@pytest.mark.parametrize(
    "name, text",
    [
        ("src/low/b.c", "static int f(void)\n{\n\treturn c();\n}\n"),
        ("src/low/b.c", "static const struct ops ops = {\n\t.run = c,\n};\n"),
        ("src/low/b.h", "static inline int f(void)\n{\n\treturn c();\n}\n"),
    ],
    ids=["call", "address", "inline"],
)
def test_a_circle_of_calls(faults, name, text):
    [found] = faults({name: text})
    assert found.startswith("a circle of calls: src/high/c src/low/a src/low/b;")
    assert f"{name} uses c" in found


@pytest.mark.parametrize(
    "definition",
    [
        "PRINTF(1, 2) int d(const char *format,\n      ...)\n{\n}\n",
        "struct thing *\nd(void (*done)(int))\n{\n}\n",
    ],
    ids=["attribute", "two-lines"],
)
def test_each_form_of_definition_is_seen(faults, definition):
    use = "static int f(void)\n{\n\treturn d != 0;\n}\n"
    [found] = faults({"src/low/a.c": definition, "src/low/b.c": use})
    assert "src/low/b.c uses d" in found


def test_the_status_tells_of_faults(faults, tmp_path):
    faults({})
    table = tmp_path / "layers.toml"
    for allowed, status in [("src/low", 0), ("", 1)]:
        table.write_text(f'[may_include]\n"src/low" = ""\n"src/high" = "{allowed}"\n')
        assert main(tmp_path, table) == status
