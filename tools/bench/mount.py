"""A vecfs daemon on a store of its own."""

import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

PATIENCE = 600  # seconds


class Mount:
    """`home` gets the store, the mount point and the daemon's log."""

    def __init__(
        self, vecfs: Path, home: Path, options: str, env: Mapping[str, str], address: str = ""
    ) -> None:
        self.vecfs = vecfs
        self.store = home / "store"
        self.path = home / "mnt"
        self.options = options
        self._address = address
        self._log = home / "log"
        self._env = {**os.environ, **env}
        self._daemon: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        if not self._daemon:
            raise RuntimeError(f"{self.path} is not mounted")
        return self._daemon.pid

    def start(self) -> None:
        options = ["-o", self.options] if self.options else []
        with self._log.open("ab") as log:
            self._daemon = subprocess.Popen(
                [
                    str(self.vecfs),
                    "mount",
                    "-f",
                    *options,
                    self._address or str(self.store),
                    str(self.path),
                ],
                stderr=log,
                env=self._env,
                start_new_session=True,  # Ctrl-C is for the benchmark, which then unmounts
            )
        deadline = time.monotonic() + PATIENCE
        while not (self.path / ".live").exists():
            if self._daemon.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"vecfs did not mount: {self._log.read_text()}")
            time.sleep(0.0005)

    def stop(self) -> None:
        """Returns when the store is closed. Does nothing if it is not mounted."""
        daemon, self._daemon = self._daemon, None
        if not daemon:
            return
        if subprocess.run([self.vecfs, "unmount", self.path], check=False).returncode != 0:
            daemon.terminate()
            subprocess.run(["fusermount3", "-uzq", self.path], check=False)
        if daemon.wait(PATIENCE) != 0:
            raise RuntimeError(f"vecfs ended with {daemon.returncode}: {self._log.read_text()}")
