"""How the score changes as players leave or join in order of their payoffs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from multiagentic import parallel, plots
from multiagentic.plots import AxesLike
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.results import Json, Result
from multiagentic.valuation.cache import UtilityCache
from multiagentic.valuation.utilities import Utility

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RANDOM_ORDERS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Result):
    """Removal and addition curves, as ``Valuation.curves`` returns them.

    Attributes
    ----------
    table : DataFrame
        A row for each point: its ``action`` (remove or add), ``order`` (best, worst or random
        first), the ``share`` of players moved, and the ``score`` with its 95% confidence interval,
        ``low`` to ``high``. The interval covers the choice of test rows, by the jackknife, and for
        random orders the choice of those too.
    notes : tuple of str
        Fits that failed, and whether the test rows were those that set the payoffs.

    References
    ----------
    Ghorbani and Zou, *Data Shapley: equitable valuation of data for machine learning*.
    """

    table: pd.DataFrame
    notes: tuple[str, ...] = field()

    def describe(self) -> str:
        """Say what the curves show.

        Returns
        -------
        str
            One sentence.
        """
        return "The score once a share of the players is removed or added, in each order."

    def overview(self) -> pd.DataFrame:
        """Give the scores without their intervals.

        Returns
        -------
        DataFrame
            A row for each ``share``, and a column for each action and order.
        """
        wide = self.table.pivot_table("score", "share", ["action", "order"], sort=False)
        wide.columns = [f"{action} {order}" for action, order in wide.columns]
        return wide.sort_index().round(4).reset_index()

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Plot the removal curves beside the addition curves.

        Parameters
        ----------
        ax : Axes or pair of Axes, optional
            Where to draw. One is split in two. By default, a new figure.

        Returns
        -------
        Figure
            The figure that holds both panels.
        """
        figure, panels = plots.figure(2, ax=ax)
        self.draw(panels)
        return figure

    def draw(self, panels: Sequence["Axes"]) -> None:
        """Draw as ``plot`` does, leaving the style of the axes as it is.

        Parameters
        ----------
        panels : pair of Axes
            For removal, then for addition.
        """
        actions = [("remove", "removed"), ("add", "added")]
        for axes, (action, moved) in zip(panels, actions, strict=True):
            of_action = self.table[self.table["action"] == action]
            for order, points in of_action.groupby("order", sort=False):
                label = "random order" if order == "random" else f"{order} first"
                plots.band(
                    axes, points["share"], points["score"], points["low"], points["high"], label
                )
            axes.set(xlabel=f"share of players {moved}", ylabel="score", title=f"Players {moved}")
        panels[0].legend(frameon=False)

    def _details(self) -> Json:
        return {"points": self.table}


def best_and_worst(payoffs: Floats, counts: Ints, rng: np.random.Generator) -> tuple[Bools, Bools]:
    """The coalitions of the best, and of the worst, ``counts`` players. Ties fall at random."""
    ranks = np.argsort(np.lexsort((rng.random(len(payoffs)), payoffs)))
    return ranks >= len(ranks) - counts[:, None], ranks < counts[:, None]


def removal_and_addition_curves(
    cache: UtilityCache,
    utility: Utility,
    payoffs: Floats,
    steps: int,
    seed: int,
    notes: tuple[str, ...],
) -> Curves:
    n = len(payoffs)
    rng = np.random.default_rng([seed, 1])
    counts = np.unique(np.linspace(0, n, min(steps, n) + 1).round().astype(np.int64))[1:]
    shuffled = [best_and_worst(np.zeros(n), counts, rng)[0] for _ in range(RANDOM_ORDERS)]
    coalitions = np.concatenate([*best_and_worst(payoffs, counts, rng), *shuffled])
    replicates = parallel.replicate(
        utility.jackknife_scores, coalitions, jobs=cache.jobs, cluster=cache.cluster
    )
    scores = np.array(replicates).reshape(2 + RANDOM_ORDERS, len(counts), -1)
    scores[~np.isfinite(scores)] = np.nan
    if failed := int(np.isnan(scores).any(axis=2).sum()):
        notes += (f"{failed} of {len(coalitions)} fits or scorings failed and left gaps.",)
    frames = []
    for added, removed, curves in (
        ("best", "worst", scores[:1]),
        ("worst", "best", scores[1:2]),
        ("random", "random", scores[2:]),
    ):
        score, half_width = _jackknife_interval(curves)
        points = pd.DataFrame(
            {"score": score, "low": score - half_width, "high": score + half_width}
        )
        frames.append(points.assign(action="add", order=added, share=counts / n))
        frames.append(points.assign(action="remove", order=removed, share=(n - counts) / n))
    table = pd.concat(frames)[["action", "order", "share", "score", "low", "high"]]
    order_rank = table["order"].map({"best": 0, "worst": 1, "random": 2})
    order = np.lexsort((table["share"], order_rank, table["action"] == "add"))
    return Curves(table.iloc[order].reset_index(drop=True), notes)


def _jackknife_interval(curves: Floats) -> tuple[Floats, Floats]:
    """``curves`` is orders by points by the score and its jackknife replicates."""
    mean = curves.mean(axis=0)
    folds = curves.shape[2] - 1
    variance = np.zeros(len(mean))
    if folds > 1:
        variance += (folds - 1) * mean[:, 1:].var(axis=1)
    if len(curves) > 1:
        variance += curves[:, :, 0].var(axis=0, ddof=1) / len(curves)
    degrees_of_freedom = folds - 1 if folds > 1 else RANDOM_ORDERS - 1
    return mean[:, 0], stats.t.ppf(0.975, degrees_of_freedom) * np.sqrt(variance)
