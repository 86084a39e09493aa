"""Results as Markdown, and their place in the manual."""

import math
import re
from collections.abc import Iterable, Mapping

from .paths import REPOSITORY
from .results import Figure, Results, Row

MANUAL = REPOSITORY / "docs" / "performance.md"
HEADER = (
    "| Work | Unit | Measured | Beside | Ratio | Target | Result | Notes |\n"
    "|---|---|---|---|---|---|---|---|"
)
VERDICTS = {True: "met", False: "**missed**", None: ""}


def _number(value: float, digits: int = 3) -> str:
    places = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, places):,.{max(places, 0)}f}"


def _figure(figure: Figure | None, unit: str) -> str:
    if not figure:
        return ""
    if unit == "recall":
        return f"{figure.who} {figure.median:.4f}"
    text = f"{figure.who} {_number(figure.median)}"
    if len(figure.samples) > 1 and figure.median:
        text += f" ±{(max(figure.samples) - min(figure.samples)) / 2 / figure.median:.0%}"
    return text


def _target(row: Row) -> str:
    times = "x" if row.other else ""
    if row.at_least is not None:
        return f"≥ {row.at_least:.3g}{times}"
    return f"≤ {row.at_most:.3g}{times}" if row.at_most is not None else ""


def line(row: Row) -> str:
    cells = [
        row.work,
        row.unit,
        _figure(row.ours, row.unit),
        _figure(row.other, row.unit),
        f"{_number(row.value)}x" if row.other else "",
        _target(row),
        VERDICTS[row.met],
        row.note,
    ]
    return "| " + " | ".join(cells) + " |"


def section(part: Results) -> str:
    table = "\n".join([HEADER, *map(line, part.rows)])
    return f"### {part.title}\n\n{table}\n\n{part.setting}\n\n"


def markdown(sections: Iterable[str]) -> str:
    text = "".join(sections)
    met, missed = (text.count(f"| {VERDICTS[verdict]} |") for verdict in (True, False))
    return f"{met} of {met + missed} targets are met.\n\n{text}"


def publish(titles: Iterable[str], sections: Mapping[str, str]) -> None:
    """Puts sections between the manual's markers, and keeps those there for the other titles."""
    page = MANUAL.read_text()
    results = re.search(r"(?s)(?<=<!-- results -->\n\n).*(?=<!-- end of results -->)", page)
    if not results:
        raise RuntimeError(f"{MANUAL} has lost the markers round its results")
    old = re.finditer(r"(?ms)^### (.*?)$.*?(?=^### |\Z)", results[0])
    merged = {**{found[1]: found[0] for found in old}, **sections}
    text = markdown(merged[title] for title in titles if title in merged)
    MANUAL.write_text(page[: results.start()] + text + page[results.end() :])
