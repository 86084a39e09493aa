"""What a part is given. All that it makes here is unmounted, ended and removed after it."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from .data import Dataset, dataset
from .mount import Mount
from .paths import CACHE
from .worker import Worker

T = TypeVar("T")


class Bench(ExitStack):
    def __init__(self, vecfs: Path, quick: bool) -> None:
        super().__init__()
        self.vecfs = vecfs
        self.quick = quick
        self.rounds = 2 if quick else 3
        self.long_rounds = self.rounds - 1  # for work that takes many seconds
        self.time_box = 0.2 if quick else 1.0  # seconds for a sample of a loop

    def scope(self) -> "Bench":
        """For `with`: a bench whose mounts, workers and folders go at the end of the block."""
        return self.enter_context(Bench(self.vecfs, self.quick))

    def scaled(self, count: int) -> int:
        return count // 10 if self.quick else count

    def dataset(self, name: str) -> Dataset:
        return dataset(name, self.quick)

    def folder(self) -> Path:
        """A new, empty folder on the disk that holds the cache."""
        parent = CACHE / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=parent))
        self.callback(shutil.rmtree, folder)
        return folder

    def mount(
        self, options: str = "", env: Mapping[str, str] | None = None, address: str = ""
    ) -> Mount:
        """A new, empty store, mounted; or the remote one at `address`."""
        mount = Mount(self.vecfs, self.folder(), options, env or {}, address)
        self.callback(mount.stop)
        mount.start()
        return mount

    def worker(self, make: Callable[[], T]) -> Worker[T]:
        worker = Worker(make)
        self.callback(worker.close)
        return worker
