"""Results as Markdown, and their place in the manual."""

import math
import re
from collections.abc import Sequence

from .paths import REPOSITORY
from .results import Figure, Results, Row

MANUAL = REPOSITORY / "docs" / "performance.md"
HEADER = (
    "| Work | Unit | Measured | Beside | Ratio | Target | Result | Notes |\n"
    "|---|---|---|---|---|---|---|---|"
)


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
        {True: "met", False: "**missed**", None: ""}[row.met],
        row.note,
    ]
    return "| " + " | ".join(cells) + " |"


def markdown(parts: Sequence[Results]) -> str:
    verdicts = [row.met for part in parts for row in part.rows if row.met is not None]
    blocks = sorted({part.setting for part in parts})
    blocks.append(f"{sum(verdicts)} of {len(verdicts)} targets are met.")
    for part in parts:
        blocks += [f"### {part.title}", "\n".join([HEADER, *map(line, part.rows)])]
    return "\n\n".join(blocks) + "\n"


def publish(text: str) -> None:
    """Puts `text` between the two markers in the manual."""
    page, found = re.subn(
        r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)",
        lambda _: f"\n{text}\n",
        MANUAL.read_text(),
        flags=re.DOTALL,
    )
    if not found:
        raise RuntimeError(f"{MANUAL} has lost the markers round its results")
    MANUAL.write_text(page)
