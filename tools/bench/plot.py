"""Recall against queries a second, as a small SVG file."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .results import Curve

COLOURS = {"vecfs": "#d55e00", "hnswlib": "#0072b2", "faiss": "#009e73", "usearch": "#7b5ea7"}
LEAST_RECALL = 0.95
DASHES = ["-", "--", ":", "-."]


def draw(curves: Sequence[Curve], path: Path) -> None:
    """A panel for each data set, a colour for each library and a dash for each of its modes."""
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vecfs", "font.size": 9})
    names = list(dict.fromkeys(curve.data for curve in curves))
    figure = Figure(figsize=(5 * len(names), 4), layout="constrained")
    for column, name in enumerate(names):
        axes = figure.add_subplot(1, len(names), column + 1)
        drawn: list[str] = []
        for curve in (curve for curve in curves if curve.data == name):
            library = curve.who.split()[0]
            style = {"color": COLOURS[library], "linestyle": DASHES[drawn.count(library)]}
            # Points far to the left of the panel would stretch its scale.
            first = max(0, sum(recall < LEAST_RECALL for recall in curve.recalls) - 1)
            axes.plot(curve.recalls[first:], curve.rates[first:], label=curve.who, **style)
            drawn.append(library)
        axes.set(title=name, xlabel="recall@10", ylabel="queries a second")
        axes.set(xlim=(LEAST_RECALL, 1), ylim=(0, None))
        axes.axvline(0.99, color="grey", linewidth=0.5)
        axes.legend(fontsize=7, ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.15))
    figure.savefig(path, metadata={"Date": None, "Creator": None})
