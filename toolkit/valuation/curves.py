"""How the score changes as players leave or join in order of their payoffs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from multiagentic import parallel, plots
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.valuation.ledger import Ledger
from multiagentic.valuation.utilities import Utility

RANDOM_ORDERS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """``table`` has a ``score`` and its 95% interval, ``low`` to ``high``, for each point.

    A point is an ``action`` (remove or add), an ``order`` (best, worst or random first) and the
    ``share`` of players moved. The interval covers the choice of test rows, by the jackknife, and
    for random orders the choice of those too.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]

    def plot(self) -> Any:
        drawing, panels = plots.figure(2)
        self.draw(panels)
        return drawing

    def draw(self, panels: list[Any]) -> None:
        for axes, (action, moved) in zip(
            panels, [("remove", "removed"), ("add", "added")], strict=True
        ):
            for order, points in self.table[self.table["action"] == action].groupby(
                "order", sort=False
            ):
                label = "random order" if order == "random" else f"{order} first"
                plots.band(
                    axes, points["share"], points["score"], points["low"], points["high"], label
                )
            axes.set(xlabel=f"share of players {moved}", ylabel="score", title=f"Players {moved}")
        panels[0].legend(frameon=False)

    def to_dict(self) -> dict[str, Any]:
        points = self.table.astype(object).where(self.table.notna(), None).to_dict("records")
        return {"points": points, "notes": list(self.notes)}

    def __repr__(self) -> str:
        wide = self.table.pivot_table("score", "share", ["action", "order"], sort=False)
        return "\n".join([wide.sort_index().round(4).to_string(), *self.notes])


def kept(payoffs: Floats, counts: Ints, rng: np.random.Generator) -> tuple[Bools, Bools]:
    """The coalitions of the best, and of the worst, ``counts`` players. Ties fall at random."""
    ranks = np.argsort(np.lexsort((rng.random(len(payoffs)), payoffs)))
    return ranks >= len(ranks) - counts[:, None], ranks < counts[:, None]


def trace(
    ledger: Ledger, utility: Utility, payoffs: Floats, steps: int, seed: int, notes: tuple[str, ...]
) -> Curves:
    n, rng = len(payoffs), np.random.default_rng([seed, 1])
    counts = np.unique(np.linspace(0, n, min(steps, n) + 1).round().astype(np.int64))[1:]
    shuffled = [kept(np.zeros(n), counts, rng)[0] for _ in range(RANDOM_ORDERS)]
    coalitions = np.concatenate([*kept(payoffs, counts, rng), *shuffled])
    found = parallel.replicate(
        utility.resampled, coalitions, jobs=ledger.jobs, cluster=ledger.cluster
    )
    scores = np.array(found).reshape(2 + RANDOM_ORDERS, len(counts), -1)
    scores[~np.isfinite(scores)] = np.nan
    if failed := int(np.isnan(scores).any(axis=2).sum()):
        notes += (f"{failed} of {len(coalitions)} fits or scorings failed and left gaps.",)
    frames = []
    for held, removed, curves in (
        ("best", "worst", scores[:1]),
        ("worst", "best", scores[1:2]),
        ("random", "random", scores[2:]),
    ):
        score, margin = _interval(curves)
        points = pd.DataFrame({"score": score, "low": score - margin, "high": score + margin})
        frames.append(points.assign(action="add", order=held, share=counts / n))
        frames.append(points.assign(action="remove", order=removed, share=(n - counts) / n))
    table = pd.concat(frames)[["action", "order", "share", "score", "low", "high"]]
    place = table["order"].map({"best": 0, "worst": 1, "random": 2})
    order = np.lexsort((table["share"], place, table["action"] == "add"))
    return Curves(table.iloc[order].reset_index(drop=True), notes)


def _interval(curves: Floats) -> tuple[Floats, Floats]:
    """``curves`` is orders by points by the score and its jackknife replicates."""
    mean, folds = curves.mean(axis=0), curves.shape[2] - 1
    variance = np.zeros(len(mean))
    if folds > 1:
        variance += (folds - 1) * mean[:, 1:].var(axis=1)
    if len(curves) > 1:
        variance += curves[:, :, 0].var(axis=0, ddof=1) / len(curves)
    freedom = folds - 1 if folds > 1 else RANDOM_ORDERS - 1
    return mean[:, 0], stats.t.ppf(0.975, freedom) * np.sqrt(variance)
