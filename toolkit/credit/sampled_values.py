"""Shapley, Banzhaf and Owen values from random draws, with standard errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.conversion import payoff_series
from multiagentic.credit.trail import progress_line
from multiagentic.models.games.characteristic import require_feasible
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.local_search import neighbours
from multiagentic.solvers import Certificate, InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints, Seed

DEFAULT_SAMPLES = 100
_MOST_SAMPLES = 10**6
_VERDICT_ERRORS = 5  # standard errors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EstimatedValue(Allocation):
    """An unbiased estimate of each player's mean marginal contribution.

    Attributes
    ----------
    errors : Series
        The standard error of each payoff.
    samples : int
        The number of independent draws.
    """

    errors: pd.Series
    samples: int

    @property
    def table(self) -> pd.DataFrame:
        """A row for each ``player``, with its ``payoff`` and standard ``error``."""
        return pd.concat([self.payoffs, self.errors], axis=1).reset_index()

    def describe(self) -> str:
        return (
            f"Each player's mean contribution, estimated from {self.samples:,} random draws. About "
            "19 in 20 payoffs are within two standard errors of the exact value, unless rare "
            "coalitions that no draw met make much of it."
        )

    def _own_details(self) -> dict[str, Any]:
        return {"samples": self.samples, "errors": self.errors}

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        estimate = self.game.sign * self.payoffs.to_numpy()
        rounding = tolerance * np.abs(estimate).sum()
        missed = abs(x.sum() - characteristic_function(self.game).grand_value)
        if self.method != "banzhaf" and missed > rounding:
            detail = f"the payoffs miss the grand coalition's value by {missed:.3g}"
            return Certificate(False, "feasibility", detail)
        if not own:
            ok = bool((np.abs(x - estimate) <= _VERDICT_ERRORS * self.errors + rounding).all())
            detail = f"are within {_VERDICT_ERRORS} standard errors of the estimate"
            return Certificate(ok, "bounds", f"{'all' if ok else 'not all'} payoffs {detail}")
        if self.method == "banzhaf":
            return Certificate(False, "nothing", "an estimate has only its standard errors")
        detail = "the payoffs add up to the grand coalition's value; each is only an estimate"
        return Certificate(True, "feasibility", detail)


def estimate_value(
    game: Game, method: str, samples: int | None, rng: Seed, unions: Ints | None = None
) -> EstimatedValue:
    """A draw is an order and its reverse, or for ``banzhaf`` a coalition and its complement.

    ``unions`` gives each player's union, whose members then join one after another.
    """
    count = arrays.whole(DEFAULT_SAMPLES if samples is None else samples, "samples", least=2)
    if count > _MOST_SAMPLES:
        raise InputError(f"{count:,} samples are past the limit of {_MOST_SAMPLES:,}")
    generator = arrays.generator(rng)
    v = characteristic_function(game)

    def values(coalitions: Bools) -> Floats:
        return require_feasible(game.players, coalitions, v.values(coalitions))

    mean, squares = np.zeros(game.n), np.zeros(game.n)
    with progress_line("Sampling", True) as show:
        for drawn in range(1, count + 1):
            if method == "banzhaf":
                inside = generator.random(game.n) < 0.5
                both = [_swings(values, one) for one in (inside, ~inside)]
            else:
                groups = np.zeros(game.n) if unions is None else generator.random(game.n)[unions]
                order = np.lexsort((generator.random(game.n), groups))
                both = [_marginals(values, one, v.grand_value) for one in (order, order[::-1])]
            deviation = np.mean(both, axis=0) - mean
            mean += deviation / drawn
            squares += deviation**2 * (drawn - 1) / drawn
            if show:
                show(f"{drawn:,} of {count:,} draws")
    payoffs = payoff_series(game, mean)
    errors = pd.Series(np.sqrt(squares / (count - 1) / count), payoffs.index, name="error")
    return EstimatedValue(game=game, method=method, payoffs=payoffs, errors=errors, samples=count)


def _marginals(values: Callable[[Bools], Floats], order: Ints, grand_value: float) -> Floats:
    ranks = np.argsort(order)
    prefixes = ranks < np.arange(1, len(order))[:, None]
    return np.asarray(np.diff(values(prefixes), prepend=0.0, append=grand_value)[ranks])


def _swings(values: Callable[[Bools], Floats], inside: Bools) -> Floats:
    found = values(neighbours(inside[None]))
    return np.asarray(np.where(inside, -1.0, 1.0) * (found[:-1] - found[-1]))
