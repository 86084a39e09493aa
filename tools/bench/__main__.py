"""Measures vecfs through a real mount, by turns with its peers. See docs/performance.md."""

import argparse
import importlib
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from . import headlines, plot, report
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
    "processors",
    "huge",
]
ONLY_BY_NAME = ["huge"]
SIMD = {"avx512_vnni": "AVX-512 VNNI", "avx2": "AVX2", "asimd": "NEON"}


def _setting() -> str:
    processors = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", processors)
    best = next((f" with {name}" for flag, name in SIMD.items() if f" {flag}" in processors), "")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (
        f"{THREADS} threads of {model[1] if model else os.uname().machine}{best}, "
        f"{memory:.0f} GiB of memory and Linux {os.uname().release.split('-')[0]}"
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
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all but huge"
    )
    parser.add_argument("--saved", action="store_true", help="measure nothing; use saved results")
    scale = parser.add_mutually_exclusive_group()
    scale.add_argument("--quick", action="store_true", help="a tenth of the size, for trying")
    scale.add_argument(
        "--publish", action="store_true", help="write the figures of the manual and the README"
    )
    arguments = parser.parse_args()
    for name in set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {name!r}; choose from {', '.join(PARTS)}")
    return arguments


def _load(saved: Mapping[str, Path], names: list[str], if_missing: str) -> dict[str, Results]:
    if missing := [name for name in names if not saved[name].exists()]:
        print(f"{if_missing}: {', '.join(missing)}", file=sys.stderr)
    return {name: Results.load(saved[name]) for name in names if name not in missing}


def _draw(results: Mapping[str, Results], folder: Path) -> str:
    """Draws the curves, if there are any, and returns the Markdown that shows them."""
    curves = [curve for part in results.values() for curve in part.curves]
    if not curves:
        return ""
    plot.draw(curves, folder / "performance.svg")
    return f"![Recall against queries a second]({folder / 'performance.svg'})\n"


def main() -> int:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it unmounts
    folder = CACHE / ("results-quick" if arguments.quick else "results")
    saved = {name: folder / f"{name}.json" for name in PARTS}
    chosen = arguments.parts or [
        name for name in PARTS if arguments.saved or name not in ONLY_BY_NAME
    ]
    failed = [
        name
        for name in ([] if arguments.saved else chosen)
        if not _run_part(name, Bench(Path(os.environ["VECFS"]), arguments.quick), saved[name])
    ]
    results = _load(saved, chosen, "not measured")
    print(report.markdown(map(report.section, results.values())) + _draw(results, folder), end="")
    if arguments.publish:
        results = _load(saved, headlines.PARTS, "not measured, and so left out of the manual")
        try:
            report.publish(results)
        except RuntimeError as error:
            sys.exit(str(error))
        _draw(results, REPOSITORY / "docs")
    if failed:
        print(f"these parts failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
