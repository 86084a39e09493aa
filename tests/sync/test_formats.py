"""The text and the metadata that vecfs sync takes from each kind of file."""

import json
import os
import shutil

import pytest

from .documents import archive, docx, locked_pdf, odt, pdf

TEXT = "Crème brûlée\nfor two\n"


def text_of(folder, name, content, *options):
    folder.write({name: content})
    assert folder.sync(*options).stdout == "1 added, 0 changed, 0 removed, 0 skipped\n"
    return folder.texts()[name]


def test_marks_and_line_ends_make_no_difference(folder):
    marked = "\ufeff" + TEXT.replace("\n", "\r\n")
    encodings = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
    folder.write({encoding: marked.encode(encoding) for encoding in encodings})
    folder.write({"old Mac": TEXT.replace("\n", "\r")})
    folder.sync()
    assert folder.texts() == dict.fromkeys([*encodings, "old Mac"], TEXT)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16le"])
def test_another_encoding_must_be_named_and_is_remembered(folder, encoding):
    folder.write({"old.txt": TEXT.encode(encoding), "new.txt": TEXT})
    reason = folder.sync().stderr.splitlines()[-1]
    assert "skipped old.txt: line 1 " in reason and "--encoding" in reason
    assert folder.sync("--encoding", encoding).stdout.startswith("1 added, 0 changed")
    folder.write({"later.txt": TEXT.encode(encoding)})
    folder.sync()
    assert list(folder.texts().values()) == [TEXT] * 3


def test_front_matter_becomes_metadata(folder):
    note = """---
title: "Tea: a guide"
year: 2024
rating: 4.5
draft: False
date: 2024-01-31
zip: 007
quoted: "12"
huge: 123456789012345678901234567890
tags: [a, b]
mixed:
  - 1
  - two
nested: {a: 1}
empty:
size: large
"#id": other
---
Boil the water.
"""
    assert text_of(folder, "tea.md", note.replace("\n", "\r\n")) == note
    metadata = folder.records()["tea.md"]["metadata"]
    assert metadata.pop("modified") and metadata.pop("size") == (folder / "tea.md").stat().st_size
    assert metadata == {
        "title": "Tea: a guide",
        "year": 2024,
        "rating": 4.5,
        "draft": False,
        "zip": "007",
        "date": "2024-01-31",
        "quoted": "12",
        "huge": "123456789012345678901234567890",
        "tags": ["a", "b"],
        "mixed": ["1", "two"],
        "dir": ".",
        "ext": "md",
    }


def test_what_only_looks_like_front_matter_is_text(folder):
    texts = {
        "bad.md": "---\nyear: 1\ntitle: a: b\n---\n",
        "rule.md": "---\nprose\n---\n",
        "open.md": "---\nyear: 1\n",
        "data.yaml": "---\nyear: 1\n---\n",
    }
    folder.write(texts)
    [warning] = folder.sync().stderr.splitlines()[1:]
    assert "bad.md: its front matter is taken as text only: line 3: " in warning
    assert folder.texts() == texts
    assert all(len(record["metadata"]) == 4 for record in folder.records().values())


def test_each_page_of_a_pdf_is_a_line(folder):
    content = pdf(["The first page", "goes on."], [], ["The third."])
    assert text_of(folder, "-a.PDF", content) == "The first page goes on.\n\nThe third.\n"


def test_a_web_page_gives_what_a_reader_sees(folder):
    page = """<!DOCTYPE html><title>Tea</title><style>p {}</style><script>if (a<b) c()</script>
    <nav><a href=/>Home</a></nav><div role=navigation>Next</div><p hidden>unseen</p><!-- note -->
    <h1>Br<b>ew</b>ing<a href=#brewing>¶</a></h1><p>Café &amp;&nbsp;tea,
      hot<br>or cold<ul><li>one<li>two</ul><pre>if x:\n    y()</pre>
    <table><tr><th>kind<th>minutes<tr><td><p>green</p><td><p>2</p></table>"""
    assert text_of(folder, "a.html", page) == (
        "Tea\n\nBrewing\n\nCafé & tea, hot\nor cold\n\none\ntwo\n\nif x:\n    y()\n\n"
        "kind\tminutes\ngreen\t2\n"
    )


def test_a_web_page_may_declare_its_encoding_or_never_close_a_tag(folder):
    equiv = '<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">'
    pages = {
        "new.html": "<meta charset=koi8-r><p>чай".encode("koi8-r"),
        "old.html": f"{equiv}<p>“thé”".encode("cp1252"),
        "converted.html": f"{equiv}<p>thé",
        "wide.html": "<p>thé".encode("utf-16"),
        "deep.html": "<font><div>" * 2000 + "tea",
        "late.html": "<html><body></body></html><p>tea",
        "empty.html": "",
    }
    folder.write(pages)
    folder.sync()
    texts = folder.texts()
    assert [texts[name].strip() for name in pages] == [
        "чай",
        "“thé”",
        "thé",
        "thé",
        "tea",
        "tea",
        "",
    ]


def test_a_word_document(folder):
    def paragraph(text):
        return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"

    body = (
        "<w:p><w:r><w:t>Bre</w:t></w:r><w:del><w:r><w:delText>no</w:delText></w:r></w:del>"
        "<w:r><w:instrText>PAGEREF</w:instrText><w:t>wing</w:t><w:tab/><w:t>thé</w:t></w:r></w:p>"
        f"<w:tbl><w:tr><w:tc>{paragraph('green')}</w:tc><w:tc>{paragraph(2)}</w:tc></w:tr></w:tbl>"
    )
    content = docx(body, paragraph("A footnote."))
    assert text_of(folder, "a.docx", content) == "Brewing thé\n\ngreen\t2\n\nA footnote.\n"


def test_an_open_document(folder):
    body = (
        "<text:tracked-changes><text:p>no</text:p></text:tracked-changes><text:h>Tea</text:h>"
        "<text:p>B<text:span>oil</text:span><text:s/>it<text:line-break/>now</text:p>"
    )
    assert text_of(folder, "a.odt", odt(body)) == "Tea\n\nBoil it\nnow\n"


def test_a_footnote_does_not_cut_its_sentence(folder):
    note = (
        "<text:note><text:note-citation>1</text:note-citation>"
        "<text:note-body><text:p>Or by machine.</text:p></text:note-body></text:note>"
    )
    body = f"<text:p>Knead{note} the dough.</text:p><text:p>Bake.</text:p>"
    assert text_of(folder, "a.odt", odt(body)) == "Knead the dough.\n\nBake.\n\nOr by machine.\n"


def test_a_notebook_gives_its_cells_without_their_output(folder):
    cells = [
        {"cell_type": "markdown", "source": ["# Tea\n", "Notes"]},
        {"cell_type": "code", "source": "brew()", "outputs": [{"data": {"image/png": "iVBOR"}}]},
    ]
    assert text_of(folder, "a.ipynb", json.dumps({"cells": cells})) == "# Tea\nNotes\n\nbrew()\n"


def test_a_bad_file_is_skipped_with_its_reason(folder):
    bad = {
        "cut.pdf": (pdf(["text"])[:60], "damaged"),
        "empty.pdf": (b"", "damaged"),
        "locked.pdf": (locked_pdf(), "encrypted"),
        "scan.pdf": (pdf([]), "scanned"),
        "cut.docx": (docx("")[:60], "damaged"),
        "other.docx": (archive({"a": "b"}), "damaged"),
        "broken.docx": (docx("<w:p>"), "damaged"),
        "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(500), "encrypted"),
        "locked.odt": (odt("", "<manifest:encryption-data/>"), "encrypted"),
        "cut.ipynb": ('{"cells": [', "damaged"),
        "latin.html": (b"<p>th\xe9", "--encoding"),
        "huge.txt": ("", "too large"),
    }
    folder.write({"fine": "text", **{name: content for name, (content, _) in bad.items()}})
    os.truncate(folder / "huge.txt", 1 << 30)
    for added in (1, 0):
        result = folder.sync()
        assert result.stdout == f"{added} added, 0 changed, 0 removed, {len(bad)} skipped\n"
        lines = dict(line.split(": ", 2)[1:] for line in result.stderr.splitlines()[added:])
        for name, (_, reason) in bad.items():
            assert reason in lines[f"skipped {name}"]
    assert folder.ids() == ["fine"]


def test_a_file_that_goes_bad_loses_its_record(folder):
    folder.write({"a.pdf": pdf(["text"])})
    folder.sync()
    folder.write({"a.pdf": "rubbish"})
    assert folder.sync().stdout == "0 added, 0 changed, 1 removed, 1 skipped\n"


@pytest.mark.large
def test_a_text_that_no_record_can_hold_is_skipped(folder):
    """Each of these bytes takes six in JSON."""
    folder.write({"a": "first", "b": "\x01" * 12_000_000, "c": "last"})
    result = folder.sync()
    assert "skipped b: too large" in result.stderr
    assert result.stdout == "2 added, 0 changed, 0 removed, 1 skipped\n"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("exec sleep 100", "took over 1 s"),
        ("exec yes", "too large"),
        ("kill -ABRT $$", "damaged, or in need of"),
        ("ulimit -v >&2; exit 1", str(2 << 20)),
    ],
)
def test_extraction_has_limits(folder, script, reason):
    folder.write({"a.pdf": "", folder.home / "pdftotext": f"#!/bin/sh\n{script}\n"})
    (folder.home / "pdftotext").chmod(0o755)
    env = {"PATH": f"{folder.home}:{os.environ['PATH']}"}
    env["VECFS_EXTRACT_SECONDS"] = 1 if "sleep" in script else None
    assert reason in folder.sync(env=env).stderr


def test_a_missing_pdftotext_is_a_failure_and_is_tried_again(folder):
    folder.write({"a.pdf": pdf(["text"]), "b": "text"})
    (folder.home / "git").symlink_to(shutil.which("git"))
    assert "poppler-utils" in folder.sync(env={"PATH": folder.home}, status=1).stderr
    assert folder.sync().stdout == "1 added, 0 changed, 0 removed, 0 skipped\n"
