"""The least core and the nucleolus from a sample of coalitions."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from multiagentic.credit import deficit_search, distributions, maschler, programs, sample_complexity
from multiagentic.credit.constraints import CoalitionConstraints
from multiagentic.credit.conversion import payoff_series, require_game
from multiagentic.credit.core import LeastCore, solve_least_core
from multiagentic.credit.distributions import Distribution
from multiagentic.credit.kohlberg import (
    TOLERANCE,
)
from multiagentic.credit.nucleoli import Nucleolus
from multiagentic.intervals import clopper_pearson_upper
from multiagentic.models.games.characteristic import require_feasible
from multiagentic.models.games.coalitions import distinct_rows
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.solvers import InputError, arrays, magnitudes, registry
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.threads import one_thread

MAX_SAMPLED = 5000  # players
MISLEADING = (
    "These payoffs are not in the core, though the sample suggests so: a coalition outside it "
    "would gain {:.6g} by leaving. If the values are optima, least_core needs no sample; see "
    "Game.from_program and Game.from_oracle."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledLeastCore(LeastCore):
    """The least core of a sample. ``game`` holds the sample, and ``verify()`` checks it there.

    A coalition is violated if its excess is over ``subsidy + epsilon``. Shares of coalitions follow
    the distribution that was sampled.

    Attributes
    ----------
    samples : int
        The number of coalitions that the program was solved on.
    holdout : int
        The number of fresh coalitions that it was tested on.
    epsilon : float
        The margin within which an excess over the subsidy is no violation.
    confidence : float
        The probability with which ``delta`` holds, and, apart from that, ``violation_bound``.
    delta : float
        The guaranteed limit on the share of all coalitions that are violated.
    violation_rate : float or None
        The share of the fresh coalitions that are violated; None without any.
    violation_bound : float or None
        The Clopper–Pearson upper limit of that rate.
    """

    samples: int
    holdout: int
    epsilon: float
    confidence: float
    delta: float
    violation_rate: float | None
    violation_bound: float | None

    def _own_details(self) -> dict[str, Any]:
        return super()._own_details() | {
            "samples": self.samples,
            "holdout": self.holdout,
            "epsilon": self.epsilon,
            "confidence": self.confidence,
            "delta": self.delta,
            "violation_rate": self.violation_rate,
            "violation_bound": self.violation_bound,
        }

    def describe(self) -> str:
        beyond = f"the subsidy plus {self.epsilon:g}" if self.epsilon else "the subsidy"
        text = (
            f"{super().describe()} If the {self.samples:,} coalitions are independent draws, then "
            f"with {self.confidence:.4g} confidence at most {self.delta:.2%} of such draws would "
            f"gain more than {beyond}."
        )
        if self.violation_rate is not None:
            text += (
                f" Of {self.holdout:,} fresh ones, {self.violation_rate:.2%} did (at most "
                f"{self.violation_bound:.2%} with that confidence)."
            )
        return f"{text} {self._describe_worst()}"


def sampled_least_core(
    game: Game,
    *,
    samples: int | None = None,
    delta: float | None = None,
    confidence: float = 0.95,
    epsilon: float = 0.0,
    value_range: tuple[float, float] | None = None,
    distribution: Distribution = "uniform",
    holdout: int | None = None,
    search: int | None = None,
    nonnegative_subsidy: bool = False,
    rng: Seed = None,
    solver: str | None = None,
) -> SampledLeastCore:
    """Find the egalitarian least core of a sample, and the share of coalitions that it violates.

    This is the probable least core of [1]_.

    Parameters
    ----------
    game : Game
        Any number of players will do. A game of observed coalitions uses those.
    samples : int, optional
        How many coalitions to draw. By default, as many as ``delta`` needs.
    delta : float, optional
        In place of ``samples``, the share of violated coalitions to guarantee; 0.05 by default.
    confidence : float, default 0.95
        The probability with which the guarantee holds.
    epsilon : float, default 0.0
        Only an excess over the subsidy plus this is a violation.
    value_range : tuple of float, optional
        Positive limits on the values. Payoffs and subsidy are then kept non-negative, and the
        bound that is logarithmic in the number of players applies; see ``samples_needed``.
    distribution : str, float, sequence of float or callable, default "uniform"
        ``uniform``; ``size``, which makes every size equally likely; a probability of joining, or
        one a player; or ``function(generator, count)`` that returns a boolean matrix.
    holdout : int, optional
        Fresh coalitions to test on. By default 2,000 more draws, or a fifth of those observed.
    search : int, optional
        The most further coalitions to evaluate, in a search for the ``largest_deficit``: lone
        players, pairs, complements, then local search. By default 5,000, or 12 a player if that
        is more.
    nonnegative_subsidy : bool, default False
        Whether to keep the subsidy at 0 or above.
    rng : int or Generator, optional
        The source of randomness.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.

    Returns
    -------
    SampledLeastCore
        The ``payoffs`` and ``subsidy``, the guaranteed ``delta``, the ``violation_rate``, and the
        ``largest_deficit`` found, with its ``worst_coalition``.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 8.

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
    v = characteristic_function(require_game(game))
    n = game.n
    if value_range is not None:
        sample_complexity.rademacher_delta(
            n, 1, confidence, epsilon, value_range
        )  # fail before any draw
    registry.require("lp", solver)
    budget = _search_budget(n, search)
    if delta is not None or (samples is None and not isinstance(v, ObservedGame)):
        wanted = 0.05 if delta is None else delta
        samples = sample_complexity.samples_needed(n, delta=wanted, confidence=confidence)
    *sampling_rngs, search_rng = arrays.generator(rng).spawn(3)
    training, held_out = _training_and_holdout(game, samples, holdout, distribution, sampling_rngs)
    m = len(training.observed)
    guaranteed = sample_complexity.scenario_delta(n, m, confidence)
    bounded = value_range is not None
    if value_range is not None:
        _require_range(
            game, np.r_[training.observed, held_out.observed, training.grand_value], value_range
        )
        guaranteed = min(
            guaranteed, sample_complexity.rademacher_delta(n, m, confidence, epsilon, value_range)
        )
    found = solve_least_core(
        Game(game.players, game.kind, training),
        solver,
        nonnegative_subsidy=nonnegative_subsidy or bounded,
        nonnegative_payoffs=bounded,
    ).warn()
    x = game.sign * found.payoffs.to_numpy()
    tested = len(held_out.observed)
    allowed = found.subsidy + epsilon + TOLERANCE * programs.magnitude(training, x, found.subsidy)
    violated = int((held_out.excesses(x) > allowed).sum())
    searched = deficit_search.search_deficits(v, x, [training, held_out], budget, search_rng)
    notes = found.notes
    if searched.evaluated and found.subsidy <= 0 < searched.worst_excess - (
        allowed - found.subsidy
    ):
        notes += (MISLEADING.format(searched.worst_excess),)
    found = replace(found, notes=notes, _search=searched)
    return SampledLeastCore(
        **{field.name: getattr(found, field.name) for field in fields(found)},
        samples=m,
        holdout=tested,
        epsilon=epsilon,
        confidence=confidence,
        delta=guaranteed,
        violation_rate=violated / tested if tested else None,
        violation_bound=clopper_pearson_upper(violated, tested, risk=1 - confidence)
        if tested
        else None,
    )


def sampled_nucleolus(
    game: Game,
    *,
    samples: int | None = None,
    distribution: Distribution = "uniform",
    search: int | None = None,
    rng: Seed = None,
    solver: str | None = None,
) -> Nucleolus:
    """Find the prenucleolus of a sample of coalitions. It has no guarantee, and says so.

    No method can approximate the nucleolus of every game from fewer than about ``2 ** (n / 3)``
    samples [1]_.

    Parameters
    ----------
    game : Game
        A game of observed coalitions uses those.
    samples : int, optional
        How many coalitions to draw. Any other game needs it.
    distribution : str, float, sequence of float or callable, default "uniform"
        ``uniform``; ``size``, which makes every size equally likely; a probability of joining, or
        one a player; or ``function(generator, count)`` that returns a boolean matrix.
    search : int, optional
        The most further coalitions to evaluate, in a search for the ``largest_deficit``: lone
        players, pairs, complements, then local search. By default 5,000, or 12 a player if that
        is more.
    rng : int or Generator, optional
        The source of randomness.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.

    Returns
    -------
    Nucleolus
        Its ``game`` holds the sample. Payoffs that the sample leaves free are made most equal.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, Theorem 47.

    Examples
    --------
    >>> found = sampled_nucleolus(Game.weighted_voting([1, 1, 1], 2), samples=50, rng=0)
    >>> found.payoffs.round(4).tolist()
    [0.3333, 0.3333, 0.3333]
    """
    registry.require("lp", solver)
    if samples is None and not isinstance(
        characteristic_function(require_game(game)), ObservedGame
    ):
        raise InputError("say how many coalitions to draw, with samples=")
    budget = _search_budget(require_game(game).n, search)
    *sampling_rngs, search_rng = arrays.generator(rng).spawn(3)
    training, _ = _training_and_holdout(game, samples, 0, distribution, sampling_rngs)
    notes = ["No guarantee: the nucleolus of a sample can be far from that of the whole game."]
    with one_thread():
        last = maschler.solve_sequence(training, CoalitionConstraints(game.n), solver)
        if last is None:
            raise InputError(
                f"{len(training.observed):,} coalitions are too few for a nucleolus: some shift of "
                f"the payoffs helps them all without limit. Draw well over {2 * game.n:,}, or use "
                "sampled_least_core"
            )
        x = programs.least_norm_point(training, last.face, last.constraints, solver)
    if last.face.span.nullity:
        notes.append("The sample leaves some payoffs free; they were made as equal as possible.")
    return Nucleolus(
        game=Game(game.players, game.kind, training),
        method="sampled-nucleolus",
        payoffs=payoff_series(game, x),
        notes=tuple(notes),
        exact=False,
        solver=last.face.solver,
        _last_program=last,
        _search=deficit_search.search_deficits(
            characteristic_function(game), x, [training], budget, search_rng
        ),
    )


def _search_budget(n: int, search: int | None) -> int:
    if search is None:
        return deficit_search.default_budget(n)
    budget = arrays.whole(search, "search", least=0)
    distributions.require_room(budget, n)
    return budget


def _training_and_holdout(
    game: Game,
    samples: int | None,
    holdout: int | None,
    distribution: Distribution,
    rngs: list[np.random.Generator],
) -> tuple[ObservedGame, ObservedGame]:
    """The coalitions to solve on, and fresh ones."""
    v = characteristic_function(game)
    n = game.n
    if not 2 <= n <= MAX_SAMPLED:
        raise InputError(f"sampling takes 2 to {MAX_SAMPLED:,} players, not {n:,}; group them")
    count = None if samples is None else arrays.whole(samples, "samples")
    holdout_count = None if holdout is None else arrays.whole(holdout, "holdout", least=0)
    training_rng, holdout_rng = rngs
    if isinstance(v, ObservedGame):
        if not (isinstance(distribution, str) and distribution == "uniform"):
            raise InputError("observed coalitions have the distribution that they came from")
        seen = len(v.observed)
        holdout_count = (
            min(seen // 5, max(0, seen - (count or 0))) if holdout_count is None else holdout_count
        )
        count = max(1, seen - holdout_count) if count is None else count
        if count + holdout_count > seen:
            raise InputError(
                f"this needs {count + holdout_count:,} coalitions, but {seen:,} were observed"
            )
        order = training_rng.permutation(seen)
        return v.subset(np.sort(order[:count])), v.subset(order[count : count + holdout_count])
    assert count is not None
    holdout_count = 2000 if holdout_count is None else holdout_count
    sample = distributions.sampler(distribution, n)
    distributions.require_room(count + holdout_count, n)
    rows = np.concatenate(
        [
            distributions.draw(sample, n, count, training_rng),
            distributions.draw(sample, n, holdout_count, holdout_rng),
        ]
    )
    first, inverse = distinct_rows(rows)
    values = require_feasible(game.players, rows[first], v.values(rows[first]))[inverse]
    parts = (slice(count), slice(count, None))
    training, held_out = (ObservedGame(rows[part], values[part], v.grand_value) for part in parts)
    return training, held_out


def _require_range(game: Game, values: Floats, value_range: tuple[float, float]) -> None:
    if game.kind == "cost":
        raise InputError("value_range is for profit games")
    if values.min() < value_range[0] or values.max() > value_range[1]:
        raise InputError(
            f"the sampled values run from {values.min():.6g} to {values.max():.6g}, outside "
            f"value_range={value_range}"
        )
