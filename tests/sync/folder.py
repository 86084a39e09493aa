"""A folder of a user who has a home of their own, and the commands that they run in it."""

import contextlib
import os
import subprocess

from harness import VECFS, Collection, vecfs
from harness.command import SANITIZER_REPORT, environment

NOTHING = "0 added, 0 changed, 0 removed, 0 skipped\n"


def user_environment(home, **extra):
    unset = ["XDG_STATE_HOME", "XDG_CONFIG_HOME", "VECFS_STORE", "VECFS_MOUNT", "NO_COLOR"]
    return {**dict.fromkeys(unset), "HOME": home, "TERM": "xterm", **extra}


class Folder:
    def __init__(self, path, home, mount):
        self.path = path
        self.home = home
        self.mount = mount
        self.env = user_environment(home, VECFS_STORE=mount.store)
        self.collection = Collection(mount / "local/files" / path.name)
        path.mkdir(parents=True)
        home.mkdir(exist_ok=True)

    def __truediv__(self, name):
        return self.path / name

    def write(self, files):
        """`files` maps paths to text or bytes. A list of paths gives each a text of its own."""
        if not isinstance(files, dict):
            files = {name: f"the text of {name!a} in {self.path.name}\n" for name in files}
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            (self / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, *args, cwd=".", env=None, **options):
        return vecfs(*args, cwd=self / cwd, env={**self.env, **(env or {})}, **options)

    def sync(self, *args, **options):
        return self.run("sync", *args, **options)

    def find(self, *args, **options):
        return self.run("find", *args, **options).stdout.splitlines()

    def git(self, *args, cwd="."):
        command = ["git", *args]
        return subprocess.check_output(command, cwd=self / cwd, env=environment(self.env))

    def records(self):
        return {record["id"]: record for record in self.collection.query({})}

    def ids(self):
        return sorted(self.records())

    def texts(self):
        return {id: record["document"] for id, record in self.records().items()}

    @contextlib.contextmanager
    def started(self, *args):
        """A sync in the background. What it prints is in `self.log()`."""
        with open(self.home / "log", "w") as log:
            process = subprocess.Popen(
                [VECFS, "sync", *args],
                cwd=self.path,
                env=environment(self.env),
                stdout=log,
                stderr=log,
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()
        assert not SANITIZER_REPORT.search(self.log()), self.log()

    def log(self):
        return (self.home / "log").read_text()

    def sync_unprivileged(self):
        """Root would read a file whatever its mode."""
        drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        command = [*(drop if os.geteuid() == 0 else []), VECFS, "sync", self.path]
        return subprocess.run(command, env=environment(self.env), capture_output=True, text=True)
