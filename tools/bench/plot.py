"""Recall against queries a second, as a small SVG file."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from .results import Curve

OUR_COLOUR = "#d55e00"
OUR_DASHES = ["-", "--", ":"]
PEER_COLOURS = ["#0072b2", "#56b4e9", "#7b5ea7", "#009e73", "#999999", "#000000"]
TITLES = {"fashion-rotated": "Fashion-MNIST, 784 dimensions", "minilm": "MiniLM, 384 dimensions"}
LEAST_RECALL = 0.95


def _styles(curves: Sequence[Curve]) -> dict[str, dict[str, object]]:
    """A colour for each peer, and a dash for each mode of vecfs."""
    dashes, colours = iter(OUR_DASHES), iter(PEER_COLOURS)
    return {
        who: {"color": OUR_COLOUR, "linestyle": next(dashes), "linewidth": 2.2, "zorder": 3}
        if who.startswith("vecfs")
        else {"color": next(colours), "linewidth": 1.2}
        for who in dict.fromkeys(curve.who for curve in curves)
    }


def draw(curves: Sequence[Curve], path: Path) -> None:
    """A panel for each data set, over one legend."""
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vecfs", "font.size": 9})
    names, styles = list(dict.fromkeys(curve.data for curve in curves)), _styles(curves)
    figure = Figure(figsize=(5 * len(names), 4), layout="constrained")
    for column, name in enumerate(names):
        axes = figure.add_subplot(1, len(names), column + 1)
        for curve in (curve for curve in curves if curve.data == name):
            axes.plot(curve.recalls, curve.rates, label=curve.who, marker=".", **styles[curve.who])
        axes.set(title=TITLES[name], xlabel="recall@10", ylabel="queries a second")
        axes.set(xlim=(LEAST_RECALL, 1), ylim=(0, None))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.axvline(0.99, color="grey", linewidth=0.5)
        axes.spines[["top", "right"]].set_visible(False)
    lines, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(lines, labels, ncols=5, loc="outside lower center", frameon=False, handlelength=3)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
