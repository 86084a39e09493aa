"""Runs vecfs with a terminal for its output."""

import contextlib
import os
import subprocess
import termios
import tty

from .command import SANITIZER_REPORT, VECFS, environment


def vecfs_on_terminal(*args, columns=80, status=0, env=None):
    """Returns what reached the terminal, from standard output and standard error."""
    screen, device = os.openpty()
    tty.setraw(device)
    termios.tcsetwinsize(device, (24, columns))
    streams = {"stdin": device, "stdout": device, "stderr": device}
    process = subprocess.Popen([VECFS, *map(str, args)], env=environment(env), **streams)
    os.close(device)
    shown = b""
    # A terminal ends with EIO, once nothing has it open.
    with open(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
        while piece := file.read(65536):
            shown += piece
    text = shown.decode()
    assert process.wait(60) == status and not SANITIZER_REPORT.search(text), text
    return text
