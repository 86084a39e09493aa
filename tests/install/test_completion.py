"""Presses Tab in real shells."""

import contextlib
import os
import shutil
import subprocess

import pytest

from harness import REPO, require
from harness.command import environment

SYSTEM = REPO / "tools/system"
SHELLS = {
    "bash": (["--norc"], "source .functions/vecfs"),
    "zsh": (["-f"], "bindkey -e; fpath+=$PWD/.functions; autoload compinit; compinit -u -D"),
}
COMPLETIONS = {
    "vecfs unm": "vecfs unmount",
    "vecfs --v": "vecfs --version",
    "vecfs help import-": "vecfs help import-chroma",
    "vecfs check --r": "vecfs check --repair",
    "vecfs check --s": "vecfs check --salvage",
    "vecfs check st": "vecfs check store",
    "vecfs mount --f": "vecfs mount --foreground",
    "vecfs mount -o ro,mem": "vecfs mount -o ro,memory=",
    "vecfs mount -o sho": "vecfs mount -o shortcuts",
    "vecfs mount -o embedders=stock.": "vecfs mount -o embedders=stock.json",
    "vecfs query store --w": "vecfs query store --where",
    "vecfs import --vector-": "vecfs import --vector-column",
    "vecfs import --format n": "vecfs import --format npy",
    "vecfs import store stoc": "vecfs import store stock.json",
    "vecfs export --format c": "vecfs export --format csv",
    "vecfs export store stoc": "vecfs export store stock.json",
    "vecfs ctl store ree": "vecfs ctl store reembed",
    "vecfs mirror store --f": "vecfs mirror store --follow",
    "vecfs ls st": "vecfs ls store",
    "vecfs sy": "vecfs sync",
    "vecfs sync --w": "vecfs sync --watch",
    "vecfs sync st": "vecfs sync store",
    "vecfs find --mode k": "vecfs find --mode keyword",
    "vecfs find --in stoc": "vecfs find --in stock.json",
    "vecfs model p": "vecfs model pull",
    "vecfs model pull all-MiniLM-L6-v2-": "vecfs model pull all-MiniLM-L6-v2-int8",
}


def type_into(command, keys, folder):
    screen, device = os.openpty()
    streams = {"stdin": device, "stdout": device, "stderr": device}
    settings = {"TERM": "dumb", "HOME": folder, "INPUTRC": os.devnull}
    shell = subprocess.Popen(
        ["setsid", "--ctty", "timeout", "--foreground", "-sKILL", "120", *command],
        cwd=folder,
        env=environment(settings),
        **streams,
    )
    os.close(device)
    shown = b""
    with open(screen, "r+b", buffering=0) as terminal, contextlib.suppress(OSError):
        terminal.write(keys.encode())
        while piece := terminal.read(65536):
            shown += piece
    assert shell.wait() == 0, shown


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, tmp_path):
    require(shutil.which(shell), shell)
    for name in ["store", ".functions"]:
        (tmp_path / name).mkdir()
    (tmp_path / "stock.json").touch()
    shutil.copy(SYSTEM / "completion.bash", tmp_path / ".functions/vecfs")
    shutil.copy(SYSTEM / "completion.zsh", tmp_path / ".functions/_vecfs")
    options, set_up = SHELLS[shell]

    # Ctrl-A goes back to the start, so that the completed line is printed and not run.
    lines = [f"{typed}\t\x01echo >>.lines " for typed in COMPLETIONS]
    type_into([shell, *options, "-i"], "\n".join([set_up, *lines, "exit\n"]), tmp_path)
    completed = [line.rstrip("/") for line in (tmp_path / ".lines").read_text().splitlines()]
    assert completed == list(COMPLETIONS.values())
