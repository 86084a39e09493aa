"""What every subcommand has in common."""

import re

import pytest

from harness import vecfs

COMMANDS = [
    "mount",
    "serve",
    "sync",
    "find",
    "mcp",
    "unmount",
    "check",
    "ls",
    "ctl",
    "export",
    "query",
    "follow",
    "import",
    "import-chroma",
    "mirror",
    "model",
]


def test_help_lists_every_command():
    assert sorted(re.findall(r"^  ([a-z][-a-z]*)  ", vecfs("--help").stdout, re.M)) == sorted(
        COMMANDS
    )


def test_version():
    assert re.fullmatch(r"vecfs \d+\.\d+\.\d+\n", vecfs("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    result = vecfs(command, "--help")
    assert f"vecfs {command}" in result.stdout and result.stderr == ""
    assert vecfs("help", command).stdout == result.stdout


@pytest.mark.parametrize("command", [[], *([command] for command in COMMANDS)], ids=str)
def test_wrong_usage_is_status_2_and_says_so_on_standard_error(command):
    needs_arguments = command not in (["sync"], ["ls"], ["mcp"])
    for arguments in [["--no-such-option"], *([[]] if needs_arguments else [])]:
        result = vecfs(*command, *arguments, status=2)
        assert result.stdout == "" and "--help" in result.stderr


def test_a_mistyped_command_gets_a_suggestion():
    meant = {"qeury": "query", "snyc": "sync", "umount": "unmount", "foll": "follow"}
    for typed, command in {**meant, "index": "sync", "serach": "find"}.items():
        assert f"did you mean 'vecfs {command}'?" in vecfs(typed, status=2).stderr
    for typed in ["banana", "", "x" * 500]:
        assert "did you mean" not in vecfs(typed, status=2).stderr


def test_messages_are_inert():
    assert "'\\x1b[2J\\x0a'" in vecfs("\x1b[2J\n", status=2).stderr


def test_lost_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "No space left" in vecfs("--help", stdout=full, status=1).stderr
