"""Ranked values with intervals, and the heat map of pair weights."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.solvers.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PLAYERS_SHOWN = 36


def plot_ranking(
    table: pd.DataFrame,
    xlabel: str,
    players: Sequence[Hashable] = (),
    pairs: Floats | None = None,
    *,
    ax: "plots.AxesLike | None" = None,
) -> "Figure":
    """``table`` has values and their intervals' ends. A map of any ``pairs`` stands beside."""
    ranked = table.sort_values(table.columns[0], ascending=False, kind="stable")
    title = "Shapley value within teams"
    if len(ranked) > _MAX_PLAYERS_SHOWN:
        title += f"\nthe top 26 and bottom 10 of {len(ranked):,}"
        ranked = pd.concat([ranked.iloc[:26], ranked.iloc[-10:]])
    size = 6.4, plots.height(len(ranked)) * 0.8 + 0.6
    drawing, (axes, *rest) = plots.figure(1 if pairs is None else 2, size=size, ax=ax)
    values, low, high = ranked.to_numpy().T
    places = np.arange(len(ranked))
    axes.hlines(places, low, high, color=plots.COLOURS[5], linewidth=2)
    axes.plot(values, places, "o", markersize=5)
    axes.set_yticks(places, [plots.plain(name, longest=26) for name in ranked.index])
    axes.set(ylim=(len(ranked) - 0.4, -0.6), title=title, xlabel=xlabel)
    if pairs is not None:
        plot_pair_weights(rest[0], players, pairs)
    return drawing


def plot_pair_weights(axes: Any, players: Sequence[Hashable], pairs: Floats) -> None:
    """Of many players, those with the strongest interactions are shown."""
    shown = np.sort(np.argsort(-(pairs**2).sum(axis=1), kind="stable")[:_MAX_PLAYERS_SHOWN])
    cells = pairs[np.ix_(shown, shown)]
    limit = np.abs(cells).max() or 1.0
    cells[np.diag_indices(len(shown))] = np.nan
    image = axes.imshow(cells, cmap="RdBu", vmin=-limit, vmax=limit)
    names = [plots.plain(players[i], longest=18) for i in shown]
    size = 7 if len(shown) > 20 else 9
    axes.set_xticks(range(len(shown)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(shown)), names, fontsize=size)
    title = "Pair weights"
    if len(shown) < len(players):
        title += f"\nthe {len(shown)} players with the strongest"
    axes.set_title(title)
    axes.figure.colorbar(image, ax=axes, shrink=0.6, label="gain from playing together")
