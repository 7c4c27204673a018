"""A learnt reward and policy on a grid, and the regions of weights in which each arm is chosen."""

import re
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.irl.features import Chain, World
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats

_MOST_CELLS, _MOST_ARROWS = 10**6, 2500


def imitation(
    world: World, chances: Floats, weights: pd.Series | None, match: pd.DataFrame, width: int | None
) -> Any:
    cells = _cells(world.model.states, width)
    is_grid = bool(np.isfinite(cells).any())
    size = (6.0, max(5.0, plots.height(len(match))))
    drawing, (*others, axes) = plots.figure(1 + (is_grid or weights is not None), size=size)
    series = {name: match[name].to_numpy() for name in ("observed", "matched")}
    plots.bars(axes, match.index, series, errors=1.96 * np.nan_to_num(match["error"].to_numpy()))
    _name(axes, len(match), "discounted total", "Features, with 95% intervals")
    if is_grid:
        _grid(others[0], world, chances, weights, cells)
    elif weights is not None:
        plots.bars(others[0], weights.index, {"weight": weights.to_numpy()})
        _name(others[0], len(weights), "weight", "The reward that was learnt")
    return drawing


def choices(features: pd.DataFrame, weights: pd.Series, sigma: float, table: pd.DataFrame) -> Any:
    size = (5.6, max(4.8, plots.height(len(table))))
    drawing, (*others, axes) = plots.figure(1 + (features.shape[1] == 2), size=size)
    plots.bars(axes, table.index, {name: table[name].to_numpy() for name in ("share", "fitted")})
    best = plots.plain(table["reward"].idxmax(), longest=20)
    _name(axes, len(table), "share of choices", f"The best arm is {best}")
    if others:
        _regions(others[0], features, weights.to_numpy(), sigma)
    return drawing


def _name(axes: Any, count: int, amount: str, title: str) -> None:
    axes.set(title=title, **{"xlabel" if count <= plots.MOST_BARS else "ylabel": amount})


def _cells(states: pd.Index, width: int | None) -> Floats:
    """Each state's row and column, or NaN. Without a width, most states must name two numbers."""
    count = 2 if width is None else 1
    numbers = [re.findall(r"(?<!\d)-?\d{1,9}", str(state)) for state in states]
    cells = np.array(
        [one if len(one) == count else [np.nan] * count for one in numbers], dtype=float
    )
    if width is not None:
        if np.isnan(cells).all():
            raise InputError("a grid's width needs states that are numbered")
        cells = np.hstack(np.divmod(cells - np.nanmin(cells), arrays.whole(width, "the width")))
    known = cells[np.isfinite(cells[:, 0])]
    is_grid = 2 * len(known) > len(cells) and len(np.unique(known, axis=0)) == len(known)
    is_grid = is_grid and np.prod(np.ptp(known, axis=0) + 1) <= _MOST_CELLS
    return cells if is_grid else np.nan * cells


def _grid(
    axes: Any, world: World, chances: Floats, weights: pd.Series | None, cells: Floats
) -> None:
    stage, is_known = world.stage, np.isfinite(cells[:, 0])
    mixer = stage.policy_matrix(chances)
    visits = np.bincount(
        stage.pair_states(), Chain(world, chances).visits(world.model.start), stage.n_states
    )
    shade = visits
    if weights is not None:
        shade = mixer @ (world.by_pair @ weights.to_numpy()) + world.at_end @ weights.to_numpy()
    low, high = cells[is_known].min(axis=0), cells[is_known].max(axis=0)
    image = np.full((high - low + 1).astype(int), np.nan)
    image[tuple((cells[is_known] - low).astype(int).T)] = shade[is_known]
    extent = low[1] - 0.5, high[1] + 0.5, high[0] + 0.5, low[0] - 0.5
    shown = axes.imshow(image, cmap="YlGnBu", extent=extent, alpha=0.8)
    axes.figure.colorbar(shown, shrink=0.8, label="visits" if weights is None else "reward")
    chain, places = mixer @ world.matrix, np.nan_to_num(cells)
    moves = chain @ places - (chain @ is_known)[:, None] * places
    drawn = (
        is_known & (np.abs(moves).sum(axis=1) > 0.02) & ((visits > 1e-9) | (weights is not None))
    )
    if 0 < drawn.sum() <= _MOST_ARROWS:
        moves = 0.8 * moves / np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1)
        options = {"angles": "xy", "scale_units": "xy", "scale": 1, "pivot": "middle"}
        axes.quiver(*cells[drawn].T[::-1], *moves[drawn].T[::-1], **options)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_major_locator().set_params(integer=True)
    axes.set(xlabel="column", ylabel="row", title="The policy's mean move")


def _regions(axes: Any, features: pd.DataFrame, weights: Floats, sigma: float) -> None:
    reach, angles = (
        max(np.abs(weights).max() + 2.2 * sigma, 1.1 * np.abs(weights).max()),
        np.linspace(0, 2 * np.pi, 7201),
    )
    circle = np.c_[np.cos(angles), np.sin(angles)]
    best = (circle @ features.to_numpy().T).argmax(axis=1)
    changes = np.flatnonzero(np.diff(best)) + 1
    colours = {arm: plots.COLOURS[i % 7] for i, arm in enumerate(dict.fromkeys(best))}
    for start, end in zip(changes, np.roll(changes, -1), strict=True):
        arc = circle[np.arange(start, start + (end - start) % 7200 + 1) % 7200]
        axes.fill(
            *np.vstack([[0, 0], 2 * reach * arc]).T, color=colours[best[start]], alpha=0.35, lw=0
        )
        middle = arc[len(arc) // 2]
        name = plots.plain(features.index[best[start]], longest=16)
        axes.text(*(0.72 * reach * middle / np.abs(middle).max()), name, ha="center", va="center")
    axes.plot(*weights, "o", color="black")
    axes.plot(*(weights + sigma * circle).T, "--", color="black", linewidth=0.8)
    first, second = (f"weight of {plots.plain(name)}" for name in features.columns)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xlabel=first, ylabel=second, aspect=1)
    axes.set_title("Who chooses what; the fit, and one sigma around it")
