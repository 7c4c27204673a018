"""Run one method on a ledger: exactly if the budget covers every coalition, else by sampling."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.credit import (
    Allocation,
    banzhaf,
    distributions,
    least_core,
    sampled_least_core,
    shapley,
)
from multiagentic.credit.sampled import MAX_SAMPLED
from multiagentic.models import Game
from multiagentic.models.games.characteristic import MAX_PLAYERS
from multiagentic.models.games.coalitions import from_bitmasks
from multiagentic.solvers import InputError, arrays, registry
from multiagentic.valuation import estimates
from multiagentic.valuation.estimates import Estimate
from multiagentic.valuation.ledger import Calls
from multiagentic.valuation.neighbours import knn_shapley

TITLES = {
    "least-core": "Egalitarian least core",
    "shapley": "Shapley value",
    "group-testing": "Group-testing Shapley",
    "leave-one-out": "Leave-one-out",
    "banzhaf": "Banzhaf value",
    "knn-shapley": "KNN-Shapley",
    "random": "Random",
}
LISTED_BY_DEFAULT = 16  # players
MAX_BUDGET = 10**7


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to compute; the checks here come before any fit."""

    method: str
    n: int
    budget: int | None
    seed: int
    solver: str | None
    distribution: Any
    truncation: float

    def __post_init__(self) -> None:
        arrays.choice(self.method, "method", TITLES)
        registry.require("lp", self.solver)
        if self.truncation != 0:
            arrays.share(self.truncation, "a truncation other than 0")
        if self.calls > MAX_BUDGET:
            raise InputError(f"the budget is past the limit of {MAX_BUDGET:,} calls")
        if self.is_listed or self.method in ("leave-one-out", "knn-shapley", "random", "shapley"):
            return
        if self.method == "least-core":
            if self.n > MAX_SAMPLED:
                raise InputError(
                    f"the least core takes at most {MAX_SAMPLED:,} players, not {self.n:,}. Group "
                    "them, or use banzhaf or knn-shapley"
                )
            distributions.sampler(self.distribution, self.n)
        distributions.require_room(self.calls, self.n)

    @property
    def calls(self) -> int:
        """The most that the method may make."""
        every = (1 << min(self.n, MAX_PLAYERS + 1)) - 1
        if self.budget is None:
            wanted = every if self.n <= LISTED_BY_DEFAULT else max(5000, 10 * self.n)
            if self.method != "shapley":
                wanted = min(wanted, distributions.MAX_CELLS // max(self.n, 50))
        else:
            wanted = arrays.whole(self.budget, "budget")
        fixed = {"leave-one-out": self.n + 1, "knn-shapley": 1, "random": 1}
        if self.method in fixed:
            return fixed[self.method] if self.budget is None else min(wanted, fixed[self.method])
        return wanted if self.method == "group-testing" and self.n > 1 else min(wanted, every)

    @property
    def is_listed(self) -> bool:
        can_list = self.method in ("least-core", "shapley", "banzhaf") or (
            self.method == "group-testing" and self.n == 1
        )
        return can_list and math.log2(self.calls + 1) >= self.n


def run(plan: Plan, calls: Calls) -> Allocation | Estimate:
    players, rng = calls.ledger.utility.players, arrays.generator(plan.seed).spawn(2)[0]
    if plan.is_listed:
        game = Game.from_values(table(calls), players=players)
        if plan.method == "least-core":
            return least_core(game, solver=plan.solver)
        return banzhaf(game) if plan.method == "banzhaf" else shapley(game)
    match plan.method:
        case "least-core":
            estimates.require_budget(
                plan.calls, min(10, (1 << plan.n) - 1), "the least core", plan.n
            )
            holdout = min(plan.calls // 10, 1000)
            return sampled_least_core(
                Game.from_function(calls, players, vectorized=True),
                samples=plan.calls - holdout - 1,
                holdout=holdout,
                distribution=plan.distribution,
                rng=plan.seed,
                solver=plan.solver,
            )
        case "shapley":
            return estimates.truncated_shapley(calls, plan.calls, rng, plan.truncation)
        case "group-testing":
            return estimates.group_testing(calls, plan.calls, rng)
        case "banzhaf":
            return estimates.banzhaf_by_reuse(calls, plan.calls, rng)
        case "leave-one-out":
            return estimates.leave_one_out(calls, plan.calls)
        case "knn-shapley":
            return knn_shapley(calls.ledger.utility)
    return estimates.random_shares(calls, rng)


def table(calls: Calls) -> arrays.Floats:
    """The value of every coalition."""
    batches = np.array_split(np.arange(1 << calls.n), 1 + (1 << calls.n >> 17))
    return np.concatenate([calls(from_bitmasks(batch, calls.n)) for batch in batches])
