"""What learners lose against the optimum, over independent runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import parallel, plots
from multiagentic.intervals import interval
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Seed

MOST_EPISODES = 5 * 10**7  # over all runs
_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regret:
    """What a learner lost against the optimum, from ``ucb_vi`` or another learner.

    ``losses`` maps each cause to its expected loss in every episode, runs × episodes. These are
    computed in the true model, so they carry no noise from the episode's own luck.
    ``optimum`` is the best value of an episode. ``learned`` is what the first run ended with.
    """

    method: str
    optimum: float
    losses: dict[str, Floats]
    learned: Any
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
        model = {cause: loss.cumsum(axis=1)[:, ends - 1] for cause, loss in self.losses.items()}
        mean, low, high = interval(sum(model.values()))
        columns = {"episode": ends, "regret": mean, "low": low, "high": high}
        return pd.DataFrame(columns | {cause: part.mean(axis=0) for cause, part in model.items()})

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON."""
        table = self.table.astype(object).where(self.table.notna(), None)
        return {
            "method": self.method,
            "optimum": self.optimum,
            "runs": len(next(iter(self.losses.values()))),
            "regret": self.total,
            "curve": table.to_dict("records"),
            "learned_value": self.learned.value,
            "notes": list(self.notes),
        }

    def plot(self, *, axes: Any = None) -> Any:
        """The curve with its interval; on new axes, each cause's part too."""
        table, is_alone = self.table, axes is None
        if is_alone:
            _, (axes,) = plots.figure(size=(6.5, 4.2))
        style = "-" if len(table) > 1 else "o"
        (line,) = axes.plot(table["episode"], table["regret"], style, label=self.method)
        ends = table["episode"], table["low"], table["high"]
        axes.fill_between(*ends, color=line.get_color(), alpha=0.2, linewidth=0)
        for cause in self.losses if is_alone and len(self.losses) > 1 else ():
            axes.plot(table["episode"], table[cause], "--", label=f"from {cause}")
        interval = ", with 95% interval" * bool(table["low"].notna().any())
        axes.set(xlabel="episodes", ylabel=f"regret so far{interval}")
        axes.legend(frameon=False)
        return axes.figure

    def __repr__(self) -> str:
        episodes = self.table["episode"].iloc[-1]
        return f"<Regret of {self.method}: {self.total:.6g} after {episodes:,} episodes>"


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
