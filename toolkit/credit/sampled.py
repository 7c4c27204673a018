"""The least core and the nucleolus from a sample of coalitions."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from multiagentic.credit import distributions, programs, sample_complexity
from multiagentic.credit.conversion import named, require_game
from multiagentic.credit.core import LeastCore, solve_least_core
from multiagentic.credit.kohlberg import TOLERANCE
from multiagentic.credit.nucleoli import Nucleolus, descend
from multiagentic.credit.programs import CoalitionConstraints
from multiagentic.models.games.coalitions import (
    distinct_rows,
)
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.solvers import InputError, arrays, magnitudes, registry
from multiagentic.solvers.arrays import Seed
from multiagentic.solvers.threads import one_thread

MAX_SAMPLED = 5000  # players


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledLeastCore(LeastCore):
    """``game`` holds the sample, and ``verify()`` checks the payoffs on it.

    A coalition is violated if its deficit is over ``subsidy + epsilon``. With probability
    ``confidence``, at most the share ``delta`` of all coalitions is. Apart from that,
    ``violation_rate`` is the share among ``holdout`` fresh ones (``None`` without any), and
    ``violation_bound`` its upper limit at the same confidence. Shares follow the distribution
    that was sampled.
    """

    samples: int
    holdout: int
    epsilon: float
    confidence: float
    delta: float
    violation_rate: float | None
    violation_bound: float | None

    def _details(self) -> dict[str, Any]:
        own = fields(SampledLeastCore)[len(fields(LeastCore)) :]
        return super()._details() | {field.name: getattr(self, field.name) for field in own}

    def describe(self) -> str:
        beyond = f"the subsidy plus {self.epsilon:g}" if self.epsilon else "the subsidy"
        text = (
            f"{super().describe()} If the {self.samples:,} coalitions are independent draws, then "
            f"with {self.confidence:.4g} confidence at most {self.delta:.2%} of such draws would "
            f"gain more than {beyond}."
        )
        if self.violation_rate is None:
            return text
        return (
            f"{text} Of {self.holdout:,} fresh ones, {self.violation_rate:.2%} did (at most "
            f"{self.violation_bound:.2%} with that confidence)."
        )


def sampled_least_core(
    game: Game,
    *,
    samples: int | None = None,
    delta: float | None = None,
    confidence: float = 0.95,
    epsilon: float = 0.0,
    value_range: tuple[float, float] | None = None,
    distribution: Any = "uniform",
    holdout: int | None = None,
    nonnegative_subsidy: bool = False,
    rng: Seed = None,
    solver: str | None = None,
) -> SampledLeastCore:
    """The egalitarian least core of a sample, and the share of all coalitions that it violates.

    Parameters
    ----------
    samples, delta
        How many coalitions to draw, or the share of violated ones to guarantee (0.05 by default).
        A game of observed coalitions uses those.
    epsilon, value_range
        Only violations over ``epsilon`` count. With ``value_range`` too, payoffs and subsidy are
        kept non-negative and the bound that is logarithmic in the number of players applies; see
        ``samples_needed``.
    distribution
        ``uniform``; ``size``, which makes every size equally likely; a chance of joining, or one
        a player; or ``function(generator, count)`` that returns a boolean matrix.
    holdout
        Fresh coalitions to test on: 2,000 more draws, or a fifth of those observed.

    Examples
    --------
    >>> game = Game.from_function(lambda team: len(team) ** 0.5, 40)
    >>> found = sampled_least_core(game, delta=0.1, rng=0)
    >>> found.samples, found.delta <= 0.1, found.verify()
    (526, True, True)
    """
    confidence = arrays.share(confidence, "confidence")
    epsilon = magnitudes.nonnegative(epsilon, "epsilon", limit=magnitudes.COMPARED)
    if samples is not None and delta is not None:
        raise InputError("give samples or delta, not both")
    n, worth = require_game(game).n, characteristic_function(game)
    if value_range is not None:
        sample_complexity.approximate(
            n, 1, confidence, epsilon, value_range
        )  # fail before any draw
    registry.require("lp", solver)
    if delta is not None or (samples is None and not isinstance(worth, ObservedGame)):
        wanted = 0.05 if delta is None else delta
        samples = sample_complexity.samples_needed(n, delta=wanted, confidence=confidence)
    fitted, fresh = _split(game, samples, holdout, distribution, rng)
    guaranteed = sample_complexity.probable(n, m := len(fitted.observed), confidence)
    if bounded := value_range is not None:
        _require_range(game, np.r_[fitted.observed, fresh.observed, fitted.grand], value_range)
        guaranteed = min(
            guaranteed, sample_complexity.approximate(n, m, confidence, epsilon, value_range)
        )
    found = solve_least_core(
        Game(game.players, game.kind, fitted),
        solver,
        nonnegative_subsidy=nonnegative_subsidy or bounded,
        nonnegative_payoffs=bounded,
    )
    x, tested = game.sign * found.payoffs.to_numpy(), len(fresh.observed)
    allowed = found.subsidy + epsilon + TOLERANCE * programs.magnitude(fitted, x, found.subsidy)
    violated = int((fresh.excesses(x) > allowed).sum())
    return SampledLeastCore(
        **{field.name: getattr(found, field.name) for field in fields(found)},
        samples=m,
        holdout=tested,
        epsilon=epsilon,
        confidence=confidence,
        delta=guaranteed,
        violation_rate=violated / tested if tested else None,
        violation_bound=sample_complexity.upper_bound(violated, tested, confidence)
        if tested
        else None,
    )


def sampled_nucleolus(
    game: Game,
    *,
    samples: int | None = None,
    distribution: Any = "uniform",
    rng: Seed = None,
    solver: str | None = None,
) -> Nucleolus:
    """The prenucleolus of a sample of coalitions. It has no guarantee, and says so.

    No method can approximate the nucleolus of every game from fewer than about ``2 ** (n / 3)``
    samples (Theorem 47 in Yan, *Machine Learning for Our Multi-agentic World*).
    """
    registry.require("lp", solver)
    if samples is None and not isinstance(
        characteristic_function(require_game(game)), ObservedGame
    ):
        raise InputError("say how many coalitions to draw, with samples=")
    fitted, _ = _split(game, samples, 0, distribution, rng)
    notes = ["No guarantee: the nucleolus of a sample can be far from that of the whole game."]
    with one_thread():
        descent = descend(fitted, CoalitionConstraints(game.n), solver)
        if descent is None:
            raise InputError(
                f"{len(fitted.observed):,} coalitions are too few for a nucleolus: some shift of "
                f"the payoffs helps them all without limit. Draw well over {2 * game.n:,}, or use "
                "sampled_least_core"
            )
        x = programs.nearest_zero(fitted, descent.found, descent.rows, solver)
    if descent.found.span.freedom:
        notes.append("The sample leaves some payoffs free; they were made as equal as possible.")
    return Nucleolus(
        game=Game(game.players, game.kind, fitted),
        method="sampled-nucleolus",
        payoffs=named(game, x),
        notes=tuple(notes),
        exact=False,
        solver=descent.found.solver,
        _descent=descent,
    )


def _split(
    game: Game, samples: int | None, holdout: int | None, distribution: Any, rng: Seed
) -> tuple[ObservedGame, ObservedGame]:
    """The coalitions to solve on, and fresh ones."""
    worth, n = characteristic_function(game), game.n
    if not 2 <= n <= MAX_SAMPLED:
        raise InputError(f"sampling takes 2 to {MAX_SAMPLED:,} players, not {n:,}; group them")
    count = None if samples is None else arrays.whole(samples, "samples")
    spare = None if holdout is None else arrays.whole(holdout, "holdout", least=0)
    fitting, testing = arrays.generator(rng).spawn(2)
    if isinstance(worth, ObservedGame):
        if not (isinstance(distribution, str) and distribution == "uniform"):
            raise InputError("observed coalitions have the distribution that they came from")
        seen = len(worth.observed)
        spare = min(seen // 5, max(0, seen - (count or 0))) if spare is None else spare
        count = max(1, seen - spare) if count is None else count
        if count + spare > seen:
            raise InputError(f"this needs {count + spare:,} coalitions, but {seen:,} were observed")
        order = fitting.permutation(seen)
        return worth.subset(np.sort(order[:count])), worth.subset(order[count : count + spare])
    assert count is not None
    spare, sample = 2000 if spare is None else spare, distributions.sampler(distribution, n)
    distributions.require_room(count + spare, n)
    rows = np.concatenate(
        [
            distributions.draw(sample, n, count, fitting),
            distributions.draw(sample, n, spare, testing),
        ]
    )
    first, places = distinct_rows(rows)
    values = worth.values(rows[first])[places]
    parts = (slice(count), slice(count, None))
    fitted, fresh = (ObservedGame(rows[part], values[part], worth.grand) for part in parts)
    return fitted, fresh


def _require_range(game: Game, values: Any, value_range: tuple[float, float]) -> None:
    if game.kind == "cost":
        raise InputError("value_range is for profit games")
    if values.min() < value_range[0] or values.max() > value_range[1]:
        raise InputError(
            f"the sampled values run from {values.min():.6g} to {values.max():.6g}, outside "
            f"value_range={value_range}"
        )
