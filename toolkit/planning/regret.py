"""What learners lose against the optimum, over independent runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from multiagentic import parallel, plots
from multiagentic.intervals import interval
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

MOST_EPISODES = 5 * 10**7  # over all runs
_POINTS = 200


class LearnedPolicy(Protocol):
    """What a learner ends with: a ``Plan``, a ``Contract`` or a ``HierarchicalPolicy``."""

    @property
    def value(self) -> float:
        """Its expected reward in an episode."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regret(Result):
    """What a learner lost against the optimum, from ``ucb_vi`` or another learner.

    Attributes
    ----------
    method : str
        The learner's name.
    optimum : float
        The best expected reward of an episode.
    losses : dict of str to ndarray
        For each cause, its expected loss in every episode, runs × episodes. These are computed in
        the true model (pseudo-regret), so they carry no noise from the episode's own luck.
    learned : Plan, Contract or HierarchicalPolicy
        What the first run ended with.
    """

    method: str
    optimum: float
    losses: dict[str, Floats]
    learned: LearnedPolicy
    notes: tuple[str, ...] = ()

    @property
    def total(self) -> float:
        """The regret after the last episode, as a mean over runs."""
        return float(self.table["regret"].iloc[-1])

    @cached_property
    def table(self) -> pd.DataFrame:
        """The mean regret so far, its 95% interval over runs, and its part from each cause."""
        episodes = next(iter(self.losses.values())).shape[1]
        ends = np.unique(np.ceil(np.linspace(0, episodes, _POINTS + 1)[1:])).astype(np.int64)
        by_cause = {cause: loss.cumsum(axis=1)[:, ends - 1] for cause, loss in self.losses.items()}
        mean, low, high = interval(sum(by_cause.values()))
        columns = {"episode": ends, "regret": mean, "low": low, "high": high}
        return pd.DataFrame(
            columns | {cause: part.mean(axis=0) for cause, part in by_cause.items()}
        )

    def overview(self) -> pd.DataFrame:
        """Give the regret at about ten points of the run.

        Returns
        -------
        DataFrame
            Some rows of ``table``, to six digits.
        """
        table = self.table
        if len(self.losses) == 1:  # the one loss is the regret itself
            table = table.drop(columns=list(self.losses))
        stride = max(1, len(table) // 10)
        shown = table.iloc[(len(table) - 1) % stride :: stride].dropna(axis=1)
        return shown.map(lambda cell: float(f"{cell:.6g}") if isinstance(cell, float) else cell)

    def describe(self) -> str:
        """Say what the learner lost, and what it ended with.

        Returns
        -------
        str
            Two or three sentences.
        """
        text = (
            f"The learner ({self.method}) lost {self.total:.6g} in all against the optimum, which "
            f"earns {self.optimum:.6g} an episode. The first run's last policy earns "
            f"{self.learned.value:.6g}."
        )
        if self._has_interval:
            text += "\nLow and high are a 95% interval over the runs."
        return text

    def plot(self, *, ax: "AxesLike | None" = None, axes: "AxesLike | None" = None) -> "Figure":
        """Draw the regret with its interval; in a new figure, each cause's part too.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, in a new figure.
        axes : Axes, optional
            Another name for ``ax``.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        ax = axes if ax is None else ax
        figure, (panel,) = plots.figure(size=(6.5, 4.2), ax=ax)
        table = self.table
        style = "-" if len(table) > 1 else "o"
        (line,) = panel.plot(table["episode"], table["regret"], style, label=self.method)
        band = table["episode"], table["low"], table["high"]
        panel.fill_between(*band, color=line.get_color(), alpha=0.2, linewidth=0)
        if ax is None and len(self.losses) > 1:
            for cause in self.losses:
                panel.plot(table["episode"], table[cause], "--", label=f"from {cause}")
        ylabel = "regret so far, with 95% interval" if self._has_interval else "regret so far"
        panel.set(xlabel="episodes", ylabel=ylabel)
        panel.legend(frameon=False)
        return figure

    @property
    def _has_interval(self) -> bool:
        return bool(self.table["low"].notna().any())

    def _details(self) -> Json:
        return {
            "method": self.method,
            "optimum": self.optimum,
            "runs": len(next(iter(self.losses.values()))),
            "regret": self.total,
            "curve": self.table,
            "learned_value": self.learned.value,
        }


def replicate_runs(
    run: Callable[[int, int], tuple[Floats, Any]],
    episodes: int,
    runs: int,
    rng: Seed,
    jobs: int | None,
) -> tuple[Floats, Any]:
    """``run(episodes, seed)`` for each run: their stacked losses, and the first's policy."""
    episodes, runs = arrays.whole(episodes, "episodes"), arrays.whole(runs, "runs")
    if episodes * runs > MOST_EPISODES:
        raise InputError(f"episodes × runs is past the limit of {MOST_EPISODES:,}")
    seeds = arrays.generator(rng).integers(2**63, size=runs).tolist()
    results = parallel.replicate(lambda seed: run(episodes, seed), seeds, jobs=jobs)
    return np.stack([losses for losses, _ in results], axis=-2), results[0][1]
