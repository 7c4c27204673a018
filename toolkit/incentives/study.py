"""What the command reports: rewards compared over a fit, with the fit's assumptions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from multiagentic.incentives.agent import Agent
from multiagentic.incentives.hacking import Ranking
from multiagentic.incentives.posterior import SCMFit
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RewardStudy(Result):
    fit: SCMFit
    agent: Agent
    ranking: Ranking
    reading_notes: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.reading_notes, *self.fit.notes, *self.ranking.notes)

    @property
    def table(self) -> pd.DataFrame:
        """The ranking, with each linear reward's weights."""
        table = self.ranking.table.reset_index()
        weights = [one.reward.weights for one in self.ranking.rewards.values()]
        for node in self.fit.graph:
            if node != self.fit.reward:
                table[f"weight of {node}"] = [w if w is None else w.get(node, 0.0) for w in weights]
        return table

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        return self.ranking.plot(ax=ax)

    def overview(self) -> pd.DataFrame:
        shown = self.ranking.table.round({"degree": 3, "low": 3, "high": 3})
        shown = shown.map(lambda figure: float(f"{figure:.3g}")).reset_index()
        shown["most effort on"] = [_top_two(one.effort) for one in self.ranking.rewards.values()]
        return shown

    def describe(self) -> str:
        agent = self.agent
        units = "standard deviations" if agent.standardize else "each node’s own units"
        prices = "" if agent.prices else ", the same for every node (see --price and --fixed)"
        return (
            f"{self.ranking.describe()}\nThe fit has {self.fit._sample_description}.\n"
            "This assumes that the graph is right, with no hidden cause, and that the agent has a "
            f"{agent.cost} cost in {units}{prices}."
        )

    def _details(self) -> dict[str, Any]:
        return self.ranking._details() | {"fit": self.fit}


def _top_two(shares: pd.Series) -> str:
    largest = shares.nlargest(2).items()
    return ", ".join(f"{node} {share:.0%}" for node, share in largest if share > 0.005)
