"""A solution concept chosen by name, and the further questions that the command asks of it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.conversion import coalition_records
from multiagentic.credit.core import LeastCore, least_core
from multiagentic.credit.core_rules import bird_rule, dual_allocation, side_optimal
from multiagentic.credit.nucleoli import Nucleolus, nucleolus, prenucleolus
from multiagentic.credit.plotting import plot_payoffs
from multiagentic.credit.sampled import sampled_least_core, sampled_nucleolus
from multiagentic.credit.semivalues import banzhaf, shapley
from multiagentic.credit.stability import CoreCheck, deficits
from multiagentic.credit.stable_allocation import StableAllocation
from multiagentic.credit.unions import owen_value
from multiagentic.credit.weighted_nucleoli import per_capita_nucleolus, proportional_nucleolus
from multiagentic.models.games.game import Game
from multiagentic.plots import AxesLike
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Seed
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def allocate(
    game: Game,
    method: str,
    *,
    solver: str | None,
    sampled: bool = False,
    exact: bool = False,
    nonnegative_subsidy: bool = False,
    time_limit: float | None = None,
    samples: int | None = None,
    unions: Sequence[Sequence[Hashable]] = (),
    rng: Seed = None,
) -> Allocation:
    """``method`` is a name that the command takes, such as least-core or shapley."""
    match method:
        case "shapley":
            return shapley(game, samples=samples, rng=rng)
        case "banzhaf":
            return banzhaf(game, samples=samples, rng=rng)
        case "owen":
            return owen_value(game, unions, samples=samples, rng=rng)
        case "per-capita":
            return per_capita_nucleolus(game, solver=solver)
        case "proportional":
            return proportional_nucleolus(game, solver=solver)
        case "dual":
            return dual_allocation(game)
        case "bird":
            return bird_rule(game)
        case "seller-optimal" | "buyer-optimal":
            return side_optimal(game, "sellers" if method == "seller-optimal" else "buyers")
        case "least-core" if sampled:
            return sampled_least_core(
                game, nonnegative_subsidy=nonnegative_subsidy, rng=rng, solver=solver
            )
        case "least-core":
            return least_core(
                game, nonnegative_subsidy=nonnegative_subsidy, solver=solver, time_limit=time_limit
            )
    if sampled:
        return sampled_nucleolus(game, rng=rng, solver=solver)
    concept = {"nucleolus": nucleolus, "prenucleolus": prenucleolus}[method]
    return concept(game, exact=exact, solver=solver, time_limit=time_limit)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GameAnalysis(Result):
    """A ``solution``, with each further answer that was asked for and None for the rest.

    ``verdict`` is the check of the user's own payoffs, ``proposed``.
    """

    solution: Allocation | CoreCheck
    ranges: pd.DataFrame | None
    proposed: pd.Series | None
    verdict: Certificate | None
    deficits: pd.DataFrame | None
    skipped: tuple[str, ...]

    @property
    def allocation(self) -> Allocation:
        return _allocation_of(self.solution)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.allocation.notes, *self.skipped)

    @property
    def table(self) -> pd.DataFrame:
        """The overview as a file takes it, with fractions as text."""
        is_exact = isinstance(self.solution, Nucleolus) and self.solution.exact
        return self._by_player().map(str if is_exact else float).reset_index()

    def overview(self) -> pd.DataFrame:
        return self._by_player().reset_index()

    def describe(self) -> str:
        return self.solution.describe()

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        if self.proposed is None:
            return self.allocation.plot(ax=ax)
        payoffs = {"Your payoffs": self.proposed, self.allocation.title: self.allocation.payoffs}
        return plot_payoffs(self.allocation.game, payoffs, ax=ax)

    def _by_player(self) -> pd.DataFrame:
        errors = getattr(self.allocation, "errors", None)
        return pd.concat([self.allocation.payoffs, errors, self.ranges, self.proposed], axis=1)

    def _details(self) -> dict[str, Any]:
        details = self.solution.to_dict()
        if self.ranges is not None:
            details["ranges"] = dict(self.ranges.items())
        if self.verdict is not None:
            details["check"] = self.verdict.to_dict()
        if self.deficits is not None:
            details["deficits"] = coalition_records(self.deficits)
        return details


def analyse(
    game: Game,
    solution: Allocation | CoreCheck,
    *,
    ranges: bool,
    proposed: dict[Hashable, Any] | None,
    deficit_count: int | None,
    solver: str | None,
) -> GameAnalysis:
    """The deficits are those of the ``proposed`` payoffs, if there are any."""
    allocation = _allocation_of(solution)
    payoff_ranges = proposed_payoffs = verdict = largest = None
    skipped: tuple[str, ...] = ()
    if isinstance(allocation, StableAllocation) and not allocation.complete:
        if ranges or proposed or deficit_count:
            skipped = ("No time was left for the ranges, the deficits or your own payoffs.",)
        ranges, proposed, deficit_count = False, None, None
    if ranges and isinstance(solution, LeastCore):
        payoff_ranges = solution.ranges(solver=solver)
    if proposed:
        verdict = allocation.certificate(payoffs=proposed)
        amounts = [float(proposed[str(name)]) for name in game.players]
        proposed_payoffs = pd.Series(amounts, allocation.payoffs.index, name="yours")
    if deficit_count is not None:
        largest = deficits(game, proposed or allocation, count=deficit_count)
    return GameAnalysis(
        solution=solution,
        ranges=payoff_ranges,
        proposed=proposed_payoffs,
        verdict=verdict,
        deficits=largest,
        skipped=skipped,
    )


def _allocation_of(solution: Allocation | CoreCheck) -> Allocation:
    return solution.least_core if isinstance(solution, CoreCheck) else solution
