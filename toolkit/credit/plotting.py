"""Pictures of a game's solutions."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.credit.allocation import TITLES
from multiagentic.credit.conversion import worth_of
from multiagentic.credit.core import least_core
from multiagentic.credit.nucleoli import prenucleolus
from multiagentic.credit.semivalues import shapley
from multiagentic.credit.stability import deficits
from multiagentic.models.games.coalitions import (
    from_bitmasks,
)
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.solvers.arrays import Floats

_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])
_PROPER = from_bitmasks(np.arange(1, 7), 3)


def draw(game: Game, solutions: Mapping[str, pd.Series]) -> Any:
    """``solutions`` are payoffs by title; deficits are those of the first."""
    points = {title: payoffs.to_numpy(dtype=np.float64) for title, payoffs in solutions.items()}
    efficient = all(
        np.isclose(x.sum(), game.grand_value, atol=1e-9 * np.abs(x).sum()) for x in points.values()
    )
    if game.n == 3 and efficient and not isinstance(characteristic_function(game), ObservedGame):
        return _triangle(game, points)
    drawing, (left, right) = plots.figure(2, size=(5.4, plots.height(game.n)))
    plots.bars(left, game.players, points)
    title, first = next(iter(points.items()))
    left.set_title(title if len(points) == 1 else "Payoffs")
    searchable = isinstance(characteristic_function(game), ObservedGame) or (
        characteristic_function(game).sees_spans and game.n <= 100
    )
    worst = deficits(game, first, count=10 if searchable else 1)
    right.barh(range(len(worst)), worst["deficit"], color=plots.COLOURS[4])
    right.set_yticks(range(len(worst)), [_short(game, one) for one in worst["coalition"]])
    right.set(title=f"Largest deficits: {title.lower()}", xlabel="gain from leaving")
    right.axvline(0, color="black", linewidth=0.8)
    right.set_ylim(max(len(worst), 6) - 0.4, -0.6)
    right.locator_params(axis="x", nbins=4)
    return drawing


def _short(game: Game, coalition: tuple[Any, ...]) -> str:
    others = [name for name in game.players if name not in coalition]
    inside, outside = "+".join(map(str, coalition)), "all but " + ", ".join(map(str, others))
    shorter = min(inside, outside, key=len)
    return plots.plain(shorter if len(shorter) <= 30 else f"{len(coalition)}: {inside}", longest=30)


def _triangle(game: Game, points: dict[str, Floats]) -> Any:
    """The plane of efficient payoffs, framed by those that leave nobody worse off than alone."""
    worth, lowest = worth_of(game), least_core(game)
    for result in (lowest, prenucleolus(game), shapley(game)):
        points.setdefault(TITLES[result.method], result.payoffs.to_numpy())
    own = worth.values(np.eye(3, dtype=bool))
    surplus = worth.grand - own.sum()
    size = max(abs(surplus), 1e-6 * np.abs(own).sum()) or 1.0
    drawing, (axes,) = plots.figure(size=(7.2, 5.2))
    frame = own + surplus * np.eye(3)
    edge = "-" if surplus >= 0 else ":"
    axes.fill(*(frame @ _CORNERS).T, fill=False, edgecolor="#444444", linestyle=edge)
    for i, corner in enumerate(frame @ _CORNERS):
        amounts = ", ".join(f"{game.sign * amount + 0:.4g}" for amount in frame[i])
        up = (i == 2) == (surplus >= 0)
        axes.annotate(
            f"{plots.plain(game.players[i], longest=20)}\n({amounts})",
            corner,
            xytext=(0, 8 if up else -8),
            textcoords="offset points",
            ha="center",
            va="bottom" if up else "top",
        )
    values = worth.values(_PROPER)
    regions = [("Core", 0.0, plots.COLOURS[5])] * (lowest.subsidy <= 0)
    for title, level, colour in [*regions, ("Least core", lowest.subsidy, plots.COLOURS[0])]:
        outline = _polygon(values - level, worth.grand, size) @ _CORNERS
        axes.fill(*outline.T, color=colour, alpha=0.45, linewidth=3, label=title)
    for k, (title, x) in enumerate(points.items()):
        axes.plot(
            *(game.sign * x @ _CORNERS),
            "osD^v"[k % 5],
            markersize=15 - 3 * k,
            label=title,
            markeredgewidth=1.8,
            fillstyle="none",
            color=plots.COLOURS[(4, 2, 3, 1, 6)[k % 5]],
        )
    state = "the core is empty" if lowest.subsidy > 0 else "the core is not empty"
    drawing.suptitle(f"Subsidy {lowest.subsidy:.4g}: {state}")
    drawing.legend(loc="outside right center", frameon=False, labelspacing=1.1)
    axes.set_aspect("equal")
    axes.margins(0.14)
    axes.axis("off")
    return drawing


def _polygon(demands: Floats, grand: float, size: float) -> Floats:
    """The corners, in order, of the efficient payoffs that meet each coalition's demand."""
    corners = []
    for pair in itertools.combinations(range(6), 2):
        system = np.vstack([_PROPER[list(pair)], np.ones(3)])
        if abs(np.linalg.det(system)) > 0.5:
            x = np.linalg.solve(system, [*demands[list(pair)], grand])
            if (_PROPER @ x >= demands - 1e-7 * size).all():
                corners.append(x)
    offsets = (corners - np.mean(corners, axis=0)) @ _CORNERS
    return np.array(corners)[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
