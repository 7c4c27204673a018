"""How many segments are worth the price of their labels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict, Unpack

import pandas as pd

from multiagentic import plots
from multiagentic.intervals import interval
from multiagentic.models import MDP
from multiagentic.segments.design import segment_of_step
from multiagentic.segments.regret import SegmentLearnerOptions, required_horizon, simulate
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Seed
from multiagentic.solvers.keywords import require_known
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.models.decisions.policies import PolicyLike

_LIST_CANDIDATES = "list the numbers of segments to try in candidates"


class SegmentLearnerKeywords(TypedDict, total=False):
    """The options that ``choose_segments`` passes on."""

    feedback: str
    method: str | None
    transitions: str
    noise: float
    scale: float | None
    theory: bool
    policies: "Iterable[PolicyLike] | None"
    design: int | None
    solver: str | None


@dataclass(frozen=True, eq=False, repr=False)
class SegmentChoice(Result):
    """The number of segments for which regret and labels together cost least.

    Attributes
    ----------
    best : int
        The number with the least total.
    table : DataFrame
        For each number of ``segments``, the mean ``regret``, the cost of the ``labels``, and their
        ``total`` with its 95% interval (``low``, ``high``).
    notes : tuple of str
        Any numbers that the runs do not tell from the best, and the learner's own notes.
    """

    best: int
    table: pd.DataFrame
    notes: tuple[str, ...]

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``table`` of costs.
        """
        return self.table

    def describe(self) -> str:
        """Say how many segments to pay for.

        Returns
        -------
        str
            One sentence.
        """
        return f"Pay for {self.best} segments an episode: regret and labels then cost least."

    def plot(self, *, ax: "plots.AxesLike | None" = None) -> "Figure":
        """Draw the regret, the labels' cost and their total, by the number of segments.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        figure, (axes,) = plots.figure(size=(6.5, 4.2), ax=ax)
        table, counts = self.table, self.table["segments"]
        plots.band(axes, counts, table["total"], table["low"], table["high"], "total")
        for part in ("regret", "labels"):
            axes.plot(counts, table[part], ".--", label=part)
        axes.set(xscale="log", xlabel="segments an episode", ylabel="cost, with 95% interval")
        ticks = counts[~(counts.shift(-1) < 1.2 * counts)]  # those with room for their number
        axes.set_xticks(ticks, ticks.map(str), minor=False)
        axes.minorticks_off()
        axes.set_title(f"Pay for {self.best}")
        axes.legend(frameon=False)
        return figure

    def _details(self) -> Json:
        return {"best": self.best, "costs": self.table}


def choose_segments(
    mdp: MDP,
    episodes: int,
    price: float,
    *,
    horizon: int | None = None,
    candidates: Iterable[int] | None = None,
    runs: int = 10,
    rng: Seed = None,
    jobs: int | None = None,
    **options: Unpack[SegmentLearnerKeywords],
) -> SegmentChoice:
    """Simulate a learner for several numbers of segments, and add the labels' price to its regret.

    Parameters
    ----------
    mdp : MDP
        The true model, or a guess at it.
    episodes : int
        The episodes in a run.
    price : float
        Of one label, in the reward's units.
    horizon : int, optional
        The most steps in an episode, unless the model has its own.
    candidates : iterable of int, optional
        The numbers of segments to try. By default the powers of 2, and one segment a step.
    runs : int, default 10
        The independent runs for each; at least 2.
    rng : int or Generator, optional
        The source of randomness.
    jobs : int, optional
        The number of processes; -1 for every core.
    **options
        As for ``learn_segments``: ``feedback``, ``method``, ``transitions``, ``noise``, ``scale``,
        ``theory``, ``policies``, ``design`` and ``solver``.

    Returns
    -------
    SegmentChoice
        The ``best`` number, and the ``table`` of costs.

    Examples
    --------
    >>> two_arms = MDP([[[1.0], [1.0]]], [[-0.5, 0.5]])
    >>> choice = choose_segments(two_arms, 50, 2.0, horizon=4, rng=0)
    >>> choice.best, choice.table["labels"].tolist()
    (1, [100.0, 200.0, 400.0])
    """
    if "segments" in options:
        raise InputError(_LIST_CANDIDATES)
    require_known(options, choose_segments, SegmentLearnerKeywords)
    if (policies := options.get("policies")) is not None:
        options["policies"] = list(policies)  # each candidate goes through them
    learner = SegmentLearnerOptions(**options)
    horizon = required_horizon(mdp, horizon)
    price = magnitudes.nonnegative(price, "the price", limit=magnitudes.SUMMED)
    runs = arrays.whole(runs, "runs", least=2)
    counts = _segment_counts(candidates, horizon)
    generator = arrays.generator(rng)
    rows = []
    notes: list[str] = []
    for count in counts:
        regret, labels = simulate(
            mdp, episodes, horizon, count, learner, runs=runs, rng=generator, jobs=jobs
        )
        totals = regret.losses["policy"].sum(axis=1) + price * labels
        rows.append((count, regret.total, price * labels.mean(), *interval(totals)))
        notes += regret.notes
    table = pd.DataFrame(rows, columns=["segments", "regret", "labels", "total", "low", "high"])
    best = table.loc[table["total"].idxmin()]
    close = table["segments"][(table["low"] <= best["high"]) & (table.index != best.name)]
    if len(close):
        notes.insert(0, f"The runs do not tell it from {', '.join(map(str, close))}.")
    return SegmentChoice(int(best["segments"]), table, tuple(dict.fromkeys(notes)))


def _segment_counts(candidates: Iterable[int] | None, horizon: int) -> list[int]:
    if candidates is None:
        candidates = [*(2**power for power in range(int(math.log2(horizon)) + 1)), horizon]
    given = list(candidates) if isinstance(candidates, Iterable) else []
    if not given:
        raise InputError(_LIST_CANDIDATES)
    return sorted({int(segment_of_step(horizon, count)[-1]) + 1 for count in given})
