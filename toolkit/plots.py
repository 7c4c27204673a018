"""One look for every figure. matplotlib loads on first use."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from multiagentic.saving import replacing
from multiagentic.solvers.arrays import Floats

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#777777")
MOST_BARS = 40


def figure(columns: int = 1, *, rows: int = 1, size: tuple[float, float] = (5.0, 3.8)) -> Any:
    """A figure and a flat list of its axes, each of ``size`` inches."""
    from matplotlib import pyplot

    inches = (size[0] * columns, size[1] * rows)
    drawing, grid = pyplot.subplots(
        rows, columns, figsize=inches, layout="constrained", squeeze=False
    )
    for axes in grid.flat:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return drawing, list(grid.flat)


def save(drawing: Any, path: str | os.PathLike[str]) -> None:
    from matplotlib import pyplot

    with replacing(path) as draft:
        drawing.savefig(draft, dpi=110)
    pyplot.close(drawing)


def plain(name: object, *, longest: int = 36) -> str:
    """A user's name as a label: cut short, and never read as mathematics."""
    text = str(name)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def bars(
    axes: Any, names: Sequence[Any], series: Mapping[str, Floats], *, errors: Floats | None = None
) -> None:
    """Payoffs ranked by the first series: a bar a player or, if they are many, a curve.

    ``errors`` are the half-widths of the first series' intervals.
    """
    first = next(iter(series.values()))
    order = np.argsort(-np.round(first / (np.abs(first).max() or 1), 9), kind="stable")
    places, width = np.arange(len(order)), 0.8 / len(series)
    for k, (title, values) in enumerate(series.items()):
        spread = errors[order] if errors is not None and k == 0 else None
        if len(order) <= MOST_BARS:
            offset = (k + 0.5) * width - 0.4
            axes.barh(places + offset, values[order], width, xerr=spread, label=title)
            continue
        axes.plot(places + 1, values[order], "-" if k == 0 else ".", label=title)
        if spread is not None:
            axes.fill_between(
                places + 1, values[order] - spread, values[order] + spread, alpha=0.25
            )
    if len(order) <= MOST_BARS:
        axes.set_yticks(places, [plain(names[i]) for i in order])
        axes.set(ylim=(len(order) - 0.4, -0.6), xlabel="payoff")
        axes.axvline(0, color="black", linewidth=0.8)
    else:
        axes.set(xlabel="rank", ylabel="payoff")
        axes.axhline(0, color="black", linewidth=0.8)
    if len(series) > 1:
        axes.legend(frameon=False, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.15))


def height(count: int) -> float:
    """Inches for a chart of ``count`` players."""
    return max(3.8, 1.2 + 0.26 * count) if count <= MOST_BARS else 3.8


def band(axes: Any, x: Any, mean: Any, low: Any, high: Any, label: str) -> None:
    (line,) = axes.plot(x, mean, marker=".", label=label)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
