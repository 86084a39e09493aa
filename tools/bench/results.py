"""What a part of the benchmark yields, and how it is kept on disk."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """Who was measured, and one sample for each round."""

    who: str
    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


@dataclass(frozen=True)
class Row:
    """A line of the table.

    `at_least` or `at_most` bounds ours / other, or ours alone if there is no other. A row whose
    side condition, such as a recall, does not hold has missed its target whatever the ratio.
    """

    work: str
    unit: str
    ours: Figure
    other: Figure | None = None
    at_least: float | None = None
    at_most: float | None = None
    holds: bool = True
    note: str = ""

    @property
    def value(self) -> float:
        return self.ours.median / self.other.median if self.other else self.ours.median

    @property
    def met(self) -> bool | None:
        """None for a row that is only reported."""
        if self.at_least is not None:
            return self.holds and self.value >= self.at_least
        if self.at_most is not None:
            return self.holds and self.value <= self.at_most
        return None


@dataclass(frozen=True)
class Curve:
    """A line of the plot."""

    data: str
    who: str
    recalls: list[float]
    rates: list[float]


@dataclass
class Results:
    """All that one part found, and on what machine."""

    title: str
    setting: str
    rows: list[Row] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        for row in saved["rows"]:
            row["ours"] = Figure(**row["ours"])
            row["other"] = row["other"] and Figure(**row["other"])
        rows = [Row(**row) for row in saved["rows"]]
        curves = [Curve(**curve) for curve in saved["curves"]]
        return Results(saved["title"], saved["setting"], rows, curves)
