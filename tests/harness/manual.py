"""Runs the examples of a page of the manual, as they are written there.

A page asks for this with the line `<!-- examples are tested -->`. Its `console` blocks run in
order, in one bash, starting in an empty home folder. vecfs is on PATH, and $REPO is the checkout.

- A command starts with "$ ". It goes on after a line that ends in "\\" or "|", and on lines that
  start with "> ". It must succeed, unless it ends in the comment "# fails".
- The other lines are its output, standard error included. "..." stands for any text, and a run of
  spaces or tabs for any other.
- `<!-- file: NAME -->` before a block of any language saves that block as NAME.
- `<!-- not run -->` before a `console` block leaves it out.
- `<!-- run: COMMAND -->` runs a command that the reader need not see.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from dataclasses import dataclass

from .command import REPO, environment, vecfs
from .mount import detach, mount_points

TESTED = "<!-- examples are tested -->"
END = "\x1e"
PART = re.compile(
    r"^<!-- run: (?P<hidden>[^\n]*) -->$"
    r"|^(?:<!-- (?:file: (?P<file>\S+)|(?P<skip>not run)) -->\n+)?"
    r"```(?P<language>\w*)\n(?P<body>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Example:
    line: int
    command: str
    output: str = ""


def pages_with_examples():
    pages = [*REPO.glob("README.md"), *sorted(REPO.glob("docs/*.md"))]
    return [page for page in pages if TESTED in page.read_text()]


def read_console(body, first_line):
    examples = []
    for number, line in enumerate(body.splitlines(), first_line):
        if line.startswith("$ "):
            examples.append(Example(number, line[2:]))
            continue
        last = examples[-1]
        if not last.output and (line.startswith("> ") or last.command.endswith(("\\", "|"))):
            last.command += "\n" + line.removeprefix("> ")
        else:
            last.output += line + "\n"
    return examples


def read_examples(text):
    examples = []
    for part in PART.finditer(text):
        line = text.count("\n", 0, part.start("body" if part["body"] else 0)) + 1
        if part["hidden"]:
            examples.append(Example(line, part["hidden"], "..."))
        elif part["file"]:
            examples.append(Example(line, f"printf %s {shlex.quote(part['body'])} >{part['file']}"))
        elif part["language"] == "console" and not part["skip"]:
            examples += read_console(part["body"], line)
    return examples


def matches(expected, actual):
    def squeeze(text):
        return "\n".join(" ".join(line.split()) for line in text.strip().splitlines())

    pattern = ".*".join(map(re.escape, squeeze(expected).split("...")))
    return re.fullmatch(pattern, squeeze(actual), re.DOTALL) is not None


def run_script(script, folder, env, seconds):
    """Returns all that it printed. What it left running in the background is ended."""
    with open(folder / "transcript", "w+") as transcript:
        (folder / "script").write_text(script)
        shell = subprocess.Popen(
            ["bash", folder / "script"],
            cwd=folder / "work",
            env=environment(env),
            stdin=subprocess.DEVNULL,
            stdout=transcript,
            stderr=transcript,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.wait(seconds)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        transcript.seek(0)
        return transcript.read()


def run_page(page, folder, seconds=180):
    """Runs a page's examples under the empty `folder`, and unmounts what they leave mounted."""
    examples = read_examples(page.read_text())
    assert examples, f"{page} has no examples"
    # The subshell hands each command's status on to the next, for `echo $?`.
    mark = f"(status=$?; printf '{END}%d{END}' $status; exit $status)"
    script = "".join(f"{example.command}\n{mark}\n" for example in examples)
    # A daemon in the background has no standard error for a sanitizer to report on.
    env = {
        name: f"{os.environ.get(name, '')}:log_path={folder}/sanitizer"
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")
    }
    env["LSAN_OPTIONS"] = f"{os.environ.get('LSAN_OPTIONS', '')}:print_suppressions=0"
    # The examples have a home of their own, but share the models that have been pulled.
    env["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    env["HOME"] = folder / "work"
    env.update(dict.fromkeys(["XDG_STATE_HOME", "VECFS_STORE", "VECFS_MOUNT", "VECFS_OPTIONS"]))
    (folder / "work").mkdir()
    try:
        pieces = run_script(script, folder, {**env, "REPO": REPO, "LC_ALL": "C.UTF-8"}, seconds)
    finally:
        unmount_under(folder)
    assert not [report.read_text() for report in folder.glob("sanitizer.*")]
    check_transcript(page, examples, pieces.split(END))


def unmount_under(folder):
    for path in mount_points():
        if path.is_relative_to(folder):
            try:
                vecfs("unmount", path, status=None)
            finally:
                detach(path)


def check_transcript(page, examples, pieces):
    for index, example in enumerate(examples):
        output, *status = pieces[2 * index : 2 * index + 2]
        where = f"{page.name}:{example.line}: $ {example.command}\n{output}"
        assert status, f"did not finish: {where}"
        assert (status != ["0"]) == example.command.endswith("# fails"), f"status {status}: {where}"
        assert matches(example.output, output), f"{where}\nThe page says:\n{example.output}"
