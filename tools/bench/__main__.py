"""Measures vecfs through a real mount, by turns with its peers. See docs/performance.md."""

import argparse
import datetime
import importlib
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType

from . import plot, report
from .bench import Bench
from .measure import THREADS
from .paths import CACHE, REPOSITORY
from .results import Results, Row

# A part is a module here with a TITLE and `def run(bench: Bench) -> Iterator[Row | Curve]`.
PARTS = [
    "batch",
    "database",
    "writes",
    "filters",
    "server",
    "remote",
    "recall",
    "shell",
    "listing",
    "by",
    "text",
    "ranking",
    "keywords",
    "files",
    "busy",
    "churn",
    "scale",
    "many",
    "importing",
]


def _setting() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (
        f"Measured on {datetime.date.today()} on {model[1] if model else os.uname().machine}, "
        f"{THREADS} threads, {memory:.0f} GiB, Linux {os.uname().release.split('-')[0]}."
    )


def _module(name: str) -> ModuleType:
    return importlib.import_module(f".{name}", __package__)


def _run_part(name: str, bench: Bench, saved: Path) -> bool:
    """A part that fails leaves no results, old or new, and does not stop the others."""
    part = _module(name)
    results = Results(part.TITLE, _setting())
    saved.unlink(missing_ok=True)
    print(f"{name}: {part.TITLE}", file=sys.stderr)
    start = time.monotonic()
    try:
        with bench:
            for found in part.run(bench):
                if isinstance(found, Row):
                    print(report.line(found), file=sys.stderr)
                    results.rows.append(found)
                else:
                    results.curves.append(found)
            results.save(saved)
    except (OSError, RuntimeError, ValueError, subprocess.SubprocessError):
        traceback.print_exc()
        return False
    print(f"{name}: took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return True


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default"
    )
    parser.add_argument("--saved", action="store_true", help="measure nothing; use saved results")
    scale = parser.add_mutually_exclusive_group()
    scale.add_argument("--quick", action="store_true", help="a tenth of the size, for trying")
    scale.add_argument("--publish", action="store_true", help="put the results in the manual")
    arguments = parser.parse_args()
    for name in set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {name!r}; choose from {', '.join(PARTS)}")
    return arguments


def _report(saved: list[Path], folder: Path, publish: bool) -> None:
    sections = {}
    for part in (Results.load(path) for path in saved if path.exists()):
        sections[part.title] = report.section(part)
        if part.curves:
            picture = (REPOSITORY / "docs" if publish else folder) / "performance.svg"
            plot.draw(part.curves, picture)
            link = picture.name if publish else picture
            sections[part.title] += f"![Recall against queries a second]({link})\n\n"
    print(report.markdown(sections.values()), end="")
    if missing := [f"`{path.stem}`" for path in saved if not path.exists()]:
        print(f"Not measured: {', '.join(missing)}.")
    if publish:
        report.publish([_module(name).TITLE for name in PARTS], sections)


def main() -> int:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it unmounts
    folder = CACHE / ("results-quick" if arguments.quick else "results")
    saved = {name: folder / f"{name}.json" for name in PARTS}
    chosen = arguments.parts or PARTS
    failed = [
        name
        for name in ([] if arguments.saved else chosen)
        if not _run_part(name, Bench(Path(os.environ["VECFS"]), arguments.quick), saved[name])
    ]
    _report([saved[name] for name in chosen], folder, arguments.publish)
    if failed:
        print(f"these parts failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
