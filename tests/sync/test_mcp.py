"""vecfs mcp, through the protocol's official client."""

import asyncio
import json

import pytest

from harness import VECFS
from harness.command import environment

from .documents import pdf

mcp = pytest.importorskip("mcp")


def talk(folder, conversation, *args, cwd=".", mode="auto"):
    """Runs `conversation(client, call)`. A call gives its result, or the text of its error."""
    server = mcp.StdioServerParameters(
        command=str(VECFS),
        args=["mcp", *map(str, args)],
        cwd=folder / cwd,
        env=environment(folder.env),
    )

    async def run():
        async with mcp.Client(server, mode=mode, read_timeout_seconds=60) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                [content] = result.content
                assert len(content.text) < 30_000
                if result.is_error:
                    return content.text
                assert json.loads(content.text) == result.structured_content
                return result.structured_content

            await conversation(client, call)

    asyncio.run(run())


@pytest.fixture
def notes(folder):
    folder.write({"work/keys.md": "# Keys\n\nRotate the keys.\nOften.\n", "bread.md": "Knead it."})
    folder.write({"work/a.pdf": pdf(["First."], ["A kettle."]), ".env": "KEYS=secret"})
    folder.sync()
    return folder


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_assistant_searches_reads_and_lists(notes, mode):
    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["search", "read", "list"]
        assert all(tool.annotations.read_only_hint for tool in tools)

        hit = (await call("search", query="rotate the keys"))["hits"][0]
        assert (hit["path"], hit["line"], hit["snippet"]) == ("work/keys.md", 3, "Rotate the keys.")
        assert hit["file"] == str(notes / "work/keys.md") and "stale" not in hit
        part = await call("read", path=hit["path"], start_line=hit["line"], line_count=1)
        assert (part["text"], part["next_line"], part["total_lines"]) == (
            hit["snippet"] + "\n",
            4,
            4,
        )

        [hit] = (await call("search", query="kettle", where={"ext": "pdf"}))["hits"]
        assert (await call("read", path=hit["path"], start_line=hit["page"]))[
            "text"
        ] == "A kettle.\n"
        (notes / "bread.md").unlink()
        files = (await call("list", glob="*.md"))["files"]
        assert [(file["path"], "stale" in file) for file in files] == [
            ("bread.md", True),
            ("work/keys.md", False),
        ]

    log = notes.collection.stats()["wal_last"]
    talk(notes, conversation, mode=mode)
    assert notes.collection.stats()["wal_last"] == log


def test_answers_are_bounded_and_can_be_continued(folder):
    text = "short\n" + "é" * 40_000 + "\n" + "a line of the text\n" * 2500
    names = [f"{number:0150}" for number in range(120)]
    folder.write({"long": text, **dict.fromkeys(names, "a line")})
    folder.sync()

    async def conversation(client, call):
        read, part = "", {"next_line": 1}
        while "next_line" in part:
            start = {"start_line": part["next_line"], "start_byte": part.get("next_byte")}
            part = await call("read", path="long", line_count=10**9, **start)
            read += part["text"]
        assert read == text
        listed, page = [], {"next_offset": 0}
        while "next_offset" in page:
            page = await call("list", offset=page["next_offset"], limit=10**9)
            listed += [file["path"] for file in page["files"]]
        assert listed == [*names, "long"]
        assert 10 < len((await call("search", query="line", limit=10**9))["hits"]) <= 50

    talk(folder, conversation)


def test_it_gives_only_what_it_was_told_to_serve(notes):
    async def conversation(client, call):
        for path in ["bread.md", "work/../bread.md", ".env", str(notes / ".env"), "../config.json"]:
            assert "there is no record" in await call("read", path=path)
        assert len((await call("list"))["files"]) == 2
        assert (await call("search", query="knead", mode="keyword"))["hits"] == []

    talk(notes, conversation, "work")


def test_with_several_collections_a_call_names_one(notes):
    other = notes.home / "other"
    notes.write({other / "tea.md": "Boil it."})
    notes.sync(other)

    async def conversation(client, call):
        assert f'must be one of ["{notes.path.name}","other"]' in await call("list")
        assert (await call("read", collection="other", path="tea.md"))["text"] == "Boil it.\n"

    talk(notes, conversation, cwd=notes.home)
    talk(notes, conversation, notes.collection, other)


def test_a_bad_call_gets_its_reason(notes):
    async def conversation(client, call):
        assert await call("search") == "query is missing"
        assert "type string" in await call("search", query=1)
        assert "no argument 'words'" in await call("search", words="a")
        assert "$near" in await call("list", where={"a": {"$near": 1}})
        assert "at least 1" in await call("read", path="bread.md", start_line=0)
        assert "only 1 lines" in await call("read", path="bread.md", start_line=2)
        with pytest.raises(Exception, match="there is no tool 'write'"):
            await call("write")
        assert len((await call("list"))["files"]) == 3

    talk(notes, conversation)


def test_a_bad_message_does_not_end_the_session(notes):
    lines = ["{", "[]", "x" * 2_000_000, "", '{"id":"a","method":"x"}', '{"method":"x"}']
    lines.append('{"jsonrpc":"2.0","id":7,"method":"ping"}')
    replies = map(json.loads, notes.run("mcp", input="\n".join(lines)).stdout.splitlines())
    codes = [(reply["id"], reply.get("error", {}).get("code")) for reply in replies]
    assert codes == [(None, -32700), (None, -32600), (None, -32600), ("a", -32601), (7, None)]


def test_with_nothing_to_serve_it_says_so(folder):
    assert "run 'vecfs sync'" in folder.run("mcp", status=1).stderr
