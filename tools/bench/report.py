"""Results as Markdown: every row, and the headlines of the manual and the README."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from . import headlines
from .paths import REPOSITORY
from .results import Figure, Results, Row

HEADER = (
    "| Work | Unit | Measured | Beside | Ratio | Target | Result | Notes |\n"
    "|---|---|---|---|---|---|---|---|"
)
VERDICTS = {True: "met", False: "**missed**", None: ""}


def _number(value: float, digits: int = 3) -> str:
    places = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, places):,.{max(places, 0)}f}"


def _amount(figure: Figure, unit: str) -> str:
    return _number(figure.median) if unit != "recall" else f"{figure.median:.4f}"


def _figure(figure: Figure | None, unit: str) -> str:
    if not figure:
        return ""
    text = f"{figure.who} {_amount(figure, unit)}"
    if len(figure.samples) > 1 and figure.median:
        text += f" ±{(max(figure.samples) - min(figure.samples)) / 2 / figure.median:.0%}"
    return text


def _target(row: Row) -> str:
    times = "x" if row.other else ""
    if row.at_least is not None:
        return f"≥ {round(row.at_least, 3):,g}{times}"
    return f"≤ {round(row.at_most, 3):,g}{times}" if row.at_most is not None else ""


def _cells(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def line(row: Row) -> str:
    return _cells(
        row.work,
        row.unit,
        _figure(row.ours, row.unit),
        _figure(row.other, row.unit),
        f"{_number(row.value)}x" if row.other else "",
        _target(row),
        VERDICTS[row.met],
        row.note,
    )


def section(part: Results) -> str:
    table = "\n".join([HEADER, *map(line, part.rows)])
    return f"### {part.title}\n\n{table}\n\nMeasured on {part.setting}.\n\n"


def markdown(sections: Iterable[str]) -> str:
    text = "".join(sections)
    met, missed = (text.count(f"| {VERDICTS[verdict]} |") for verdict in (True, False))
    return f"{met} of {met + missed} targets are met.\n\n{text}"


def _distinct(words: Iterable[str], between: str = " / ") -> str:
    return between.join(dict.fromkeys(words))


def _span(values: list[float], digits: int) -> str:
    return _distinct((_number(value, digits) for value in (min(values), max(values))), " to ")


def _amounts(figures: list[Figure], unit: str) -> str:
    """One or two figures as they are, and the range of more."""
    if len(figures) > 2:
        return _span([figure.median for figure in figures], 2)
    return " / ".join(_amount(figure, unit) for figure in figures)


def _manual_line(words: str, rows: list[Row]) -> str:
    unit = rows[0].unit
    others = [row.other for row in rows if row.other]
    names = _distinct(other.who for other in others)
    missed = any(row.met is False or not row.holds for row in rows)
    return _cells(
        words,
        _amounts([row.ours for row in rows], unit) + {"recall": "", "%": "%"}.get(unit, f" {unit}"),
        f"{names}: {_amounts(others, unit)}" if others else "",
        " / ".join(f"{_number(row.value)}x" for row in rows if row.other),
        f"{_distinct(map(_target, rows))} {VERDICTS[False] if missed else ''}".strip(),
    )


def _manual_table(results: Mapping[str, Results]) -> Iterator[str]:
    yield "| Work | vecfs | Beside | Ratio | Target |\n|---|---|---|---|---|"
    for heading, lines in headlines.MANUAL.items():
        found = [_manual_line(it.words, rows) for it in lines if (rows := it.rows(results))]
        if found:
            yield _cells(f"**{heading}**", "", "", "", "")
            yield from found


def _readme_table(results: Mapping[str, Results]) -> Iterator[str]:
    yield "| Work | vecfs is | Beside |\n|---|---|---|"
    for headline, beside in headlines.README:
        if rows := headline.rows(results):
            names = _distinct((row.other.who for row in rows if row.other), " or ")
            times = _span([row.value for row in rows], 2)
            yield _cells(headline.words, f"{times} times as fast", beside.format(names))


def _replace_results(path: Path, text: str) -> None:
    page = path.read_text()
    old = re.search(r"(?s)(?<=<!-- results -->\n).*(?=<!-- end of results -->)", page)
    if not old:
        raise RuntimeError(f"{path} has lost the markers round its results")
    path.write_text(f"{page[: old.start()]}\n{text}\n\n{page[old.end() :]}")


def publish(results: Mapping[str, Results]) -> None:
    """Rewrites the tables of the manual and the README from parts that one machine measured."""
    machines = {name: part.setting for name, part in results.items()}
    if len(set(machines.values())) != 1:
        raise RuntimeError(f"the results to publish must come from one machine: {machines}")
    manual, readme = "\n".join(_manual_table(results)), "\n".join(_readme_table(results))
    machine = _distinct(machines.values())
    _replace_results(REPOSITORY / "docs" / "performance.md", f"{manual}\n\nMeasured on {machine}.")
    _replace_results(REPOSITORY / "README.md", readme)
