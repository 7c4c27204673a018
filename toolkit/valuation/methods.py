"""Run one method: exactly if the budget covers every coalition, else by sampling."""

import math
import time
import warnings
from dataclasses import dataclass, replace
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
from multiagentic.solvers import InputError, ResultWarning, arrays, registry
from multiagentic.valuation import estimators, out_of_fold
from multiagentic.valuation.cache import OutOfTime, UtilityOracle
from multiagentic.valuation.estimators import ValueEstimate
from multiagentic.valuation.knn import knn_shapley
from multiagentic.valuation.utilities import require_single_rows

TITLES = {
    "least-core": "Egalitarian least core",
    "shapley": "Shapley value",
    "group-testing": "Group-testing Shapley",
    "leave-one-out": "Leave-one-out",
    "banzhaf": "Banzhaf value",
    "knn-shapley": "KNN-Shapley",
    "out-of-fold": "Out-of-fold value",
    "random": "Random",
}
MAX_EXACT_BY_DEFAULT = 16  # players
MAX_BUDGET = 10**7
_GROWTH = 4  # of the budget, at most, from one round to the next under a time limit

Outcome = Allocation | ValueEstimate | out_of_fold.OutOfFold


@dataclass(frozen=True, kw_only=True)
class MethodSettings:
    """What to compute; the checks here come before any fit."""

    method: str
    n: int
    budget: int | None
    seed: int
    solver: str | None
    distribution: Any
    truncation: float
    time_limit: float | None

    def __post_init__(self) -> None:
        arrays.choice(self.method, "method", TITLES)
        registry.require("lp", self.solver)
        checked_time_limit(self.time_limit)
        if self.truncation != 0:
            arrays.share(self.truncation, "a truncation other than 0")
        if self.max_calls > MAX_BUDGET:
            raise InputError(f"the budget is past the limit of {MAX_BUDGET:,} calls")
        if self.is_exact or self.method not in ("least-core", "group-testing", "banzhaf"):
            return
        if self.method == "least-core":
            if self.n > MAX_SAMPLED:
                raise InputError(
                    f"the least core takes at most {MAX_SAMPLED:,} players, not {self.n:,}. Group "
                    "them, or use out-of-fold (for rows), banzhaf or knn-shapley"
                )
            distributions.sampler(self.distribution, self.n)
        distributions.require_room(self.max_calls, self.n)

    @property
    def max_calls(self) -> int:
        """The most calls of the utility that the method may make."""
        coalition_count = (1 << min(self.n, MAX_PLAYERS + 1)) - 1
        if self.budget is None:
            wanted = coalition_count if self.n <= MAX_EXACT_BY_DEFAULT else max(5000, 10 * self.n)
            if self.method != "shapley":
                wanted = min(wanted, distributions.MAX_CELLS // max(self.n, 50))
        else:
            wanted = arrays.whole(self.budget, "budget")
        fixed_costs = {"leave-one-out": self.n + 1, "knn-shapley": 1, "out-of-fold": 1, "random": 1}
        if self.method in fixed_costs:
            return (
                fixed_costs[self.method]
                if self.budget is None
                else min(wanted, fixed_costs[self.method])
            )
        return (
            wanted
            if self.method == "group-testing" and self.n > 1
            else min(wanted, coalition_count)
        )

    @property
    def min_calls(self) -> int:
        """The least budget at which a run under a time limit may stop."""
        least = {"least-core": 10, "shapley": 2 * self.n - 1, "group-testing": 3, "banzhaf": 50}
        return min(least.get(self.method, self.max_calls), self.max_calls)

    @property
    def is_exact(self) -> bool:
        """Whether the method scores every coalition."""
        can_enumerate = self.method in ("least-core", "shapley", "banzhaf") or (
            self.method == "group-testing" and self.n == 1
        )
        return can_enumerate and math.log2(self.max_calls + 1) >= self.n


def checked_time_limit(time_limit: float | None) -> float | None:
    return None if time_limit is None else arrays.number(time_limit, "time_limit", 0, math.inf)


def run_in_time(settings: MethodSettings, oracle: UtilityOracle) -> tuple[Outcome, MethodSettings]:
    """The outcome at the largest budget that the time allows, and the settings with that budget.

    The method runs at growing budgets. Each asks for the coalitions of the last and some more, so
    no fit is repeated, and the answer is the one that this budget would give with no limit.
    """
    if settings.time_limit is None:
        return run(settings, oracle), settings
    oracle.deadline = time.monotonic() + settings.time_limit
    finished = None
    budget, last_budget = settings.min_calls, 0
    while True:
        began = time.monotonic()
        attempt = replace(settings, budget=budget)
        oracle.start_again()
        try:
            with warnings.catch_warnings(action="ignore", category=ResultWarning):
                finished = run(attempt, oracle), attempt, oracle.asked
        except OutOfTime:
            break
        now = time.monotonic()
        calls_per_second = (budget - last_budget) / max(now - began, 1e-6)
        affordable = budget + 0.8 * (oracle.deadline - now) * calls_per_second
        last_budget, budget = budget, int(min(affordable, _GROWTH * budget, settings.max_calls))
        if budget <= last_budget or budget < min(1.02 * last_budget, settings.max_calls):
            break
    if finished is None:
        raise InputError(
            f"the time limit passed after {oracle.evaluated:,} calls, and {settings.method} needs "
            f"up to {settings.min_calls:,} for any answer. Allow more time; a store keeps the calls"
        )
    outcome, attained, oracle.asked = finished
    return outcome, attained


def run(settings: MethodSettings, oracle: UtilityOracle) -> Outcome:
    players = oracle.cache.utility.players
    rng = arrays.generator(settings.seed).spawn(2)[0]
    if settings.is_exact:
        game = Game.from_values(_all_values(oracle), players=players)
        if settings.method == "least-core":
            return least_core(game, solver=settings.solver)
        return banzhaf(game) if settings.method == "banzhaf" else shapley(game)
    match settings.method:
        case "least-core":
            estimators.require_budget(
                settings.max_calls, min(10, (1 << settings.n) - 1), "the least core", settings.n
            )
            holdout = min(settings.max_calls // 10, 1000)
            return sampled_least_core(
                Game.from_function(oracle, players, vectorized=True),
                samples=settings.max_calls - holdout - 1,
                holdout=holdout,
                search=0,  # which would make calls past the budget
                distribution=settings.distribution,
                rng=settings.seed,
                solver=settings.solver,
            )
        case "shapley":
            return estimators.truncated_monte_carlo_shapley(
                oracle, settings.max_calls, rng, settings.truncation
            )
        case "group-testing":
            return estimators.group_testing_shapley(oracle, settings.max_calls, rng)
        case "banzhaf":
            return estimators.maximum_sample_reuse_banzhaf(oracle, settings.max_calls, rng)
        case "leave-one-out":
            return estimators.leave_one_out(oracle, settings.max_calls)
        case "knn-shapley":
            return knn_shapley(oracle.cache.utility)
        case "out-of-fold":
            cache = oracle.cache
            return out_of_fold.cross_validate(
                require_single_rows(cache.utility, "out-of-fold").fitter,
                time_limit=settings.time_limit,
                jobs=cache.jobs,
                cluster=cache.cluster,
                progress=cache.progress,
            )
    return estimators.random_shares(oracle, rng)


def _all_values(oracle: UtilityOracle) -> arrays.Floats:
    """The value of every coalition."""
    batches = np.array_split(np.arange(1 << oracle.n), 1 + 2**oracle.n // 2**17)
    return np.concatenate([oracle(from_bitmasks(batch, oracle.n)) for batch in batches])
