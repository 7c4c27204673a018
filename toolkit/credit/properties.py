"""Whether a game is convex, superadditive or monotone, with a counterexample if it is not."""

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from multiagentic.credit.conversion import coalition_records, member_names, require_game
from multiagentic.models.games.characteristic import require_feasible
from multiagentic.models.games.coalitions import from_bitmasks
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.solvers import Certificate, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints, Seed
from multiagentic.solvers.results import Result

Candidates: TypeAlias = Iterator[tuple[float, int, int]]  # a violation, and its two bitmasks
_ROUNDING = 1e-11  # relative to the values that are compared
_LISTED_UP_TO = {"monotone": 22, "convex": 22, "superadditive": 17}
_COST_TERMS = {"convex": "concave", "superadditive": "subadditive"}
_LOW_BITS = 9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PropertyCheck(Result):
    """Whether a game has a property; true only if that is proved.

    Attributes
    ----------
    game : Game
        The game that was tested.
    name : str
        ``convex``, ``superadditive`` or ``monotone``.
    holds : bool or None
        None if the game is too large to list, and random trials found no counterexample.
    counterexample : pair of tuples, or None
        The members of two coalitions ``S`` and ``T`` that break the property's inequality.
    trials : int or None
        The number of random pairs that were tried; None if every coalition was listed.
    """

    game: Game
    name: str
    holds: bool | None
    counterexample: tuple[tuple[Hashable, ...], tuple[Hashable, ...]] | None
    trials: int | None

    def __bool__(self) -> bool:
        return bool(self.holds)

    @property
    def table(self) -> pd.DataFrame:
        """Each ``coalition`` in the counterexample, with its ``role`` and ``value``."""
        rows = self._terms
        return pd.DataFrame(
            {
                "coalition": [member_names(self.game, row) for row in rows],
                "role": ["S", "T", "union", "intersection"][: len(rows)],
                "value": self.game.values(rows),
            }
        )

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``table``, which has no rows without a counterexample.
        """
        return self.table

    def describe(self) -> str:
        is_cost = self.game.kind == "cost"
        term = _COST_TERMS.get(self.name, self.name) if is_cost else self.name
        if self.holds:
            return f"The game is {term}: every coalition was checked."
        if self.holds is None:
            return (
                f"{self.trials:,} random trials found no counterexample, which does not prove that "
                f"the game is {term}."
            )
        worse = "cost more" if is_cost else "are worth less"
        reasons = {
            "monotone": "T holds S, and has a smaller value",
            "superadditive": f"S and T {worse} together than apart",
            "convex": f"the union and the intersection {worse} than S and T",
        }
        return f"The game is not {term}: {reasons[self.name]}."

    def certificate(self) -> Certificate:
        """Work the counterexample out again from the game's values.

        Returns
        -------
        Certificate
            Without a counterexample, it says whether every coalition had been listed.
        """
        if self.counterexample is None:
            if self.holds:
                return Certificate(True, "formula", "no pair breaks the inequality")
            return Certificate(False, "nothing", "random trials prove nothing")
        first, second = self._terms[:1], self._terms[1:2]
        shapes = {"monotone": first & ~second, "superadditive": first & second}
        is_valid = self.name not in shapes or not shapes[self.name].any()
        gap = float(_violations(self.name, self.game.sign, self.game.values, first, second)[0])
        return Certificate(is_valid and gap > 0, "formula", f"the inequality fails by {gap:.6g}")

    def verify(self) -> bool:
        """Say whether the answer is proved.

        Returns
        -------
        bool
            Whether ``certificate`` passes.
        """
        return bool(self.certificate())

    @property
    def _terms(self) -> Bools:
        if self.counterexample is None:
            return np.empty((0, self.game.n), dtype=bool)
        first, second = (
            np.array([name in members for name in self.game.players])
            for members in self.counterexample
        )
        count = {"monotone": 2, "superadditive": 3, "convex": 4}[self.name]
        return np.array([first, second, first | second, first & second][:count])

    def _details(self) -> dict[str, Any]:
        return {
            "method": self.name,
            "kind": self.game.kind,
            "holds": self.holds,
            "trials": self.trials,
            "counterexample": coalition_records(self.table),
            "certificate": self.certificate().to_dict(),
        }


def check_convexity(game: Game, *, trials: int = 2000, rng: Seed = None) -> PropertyCheck:
    """Test whether ``v(S | T) + v(S & T) >= v(S) + v(T)``; for costs, ``<=`` (concavity).

    The core of such a game is not empty, and holds the Shapley value [1]_.

    Parameters
    ----------
    game : Game
        Up to 22 players are listed, or fewer if each value is an optimum.
    trials : int, default 2000
        How many random pairs of coalitions to try in a larger game.
    rng : int or Generator, optional
        The source of randomness, for those trials.

    Returns
    -------
    PropertyCheck
        Whether it ``holds``, and a ``counterexample`` if not.

    References
    ----------
    .. [1] Shapley, *Cores of convex games*.

    Examples
    --------
    >>> check_convexity(Game.weighted_voting({"a": 1, "b": 1, "c": 1}, 2)).counterexample
    (('a', 'c'), ('b', 'c'))
    """
    return check_property(game, "convex", trials=trials, rng=rng)


def check_superadditivity(game: Game, *, trials: int = 2000, rng: Seed = None) -> PropertyCheck:
    """Test whether ``v(S | T) >= v(S) + v(T)`` for disjoint coalitions; for costs, ``<=``.

    Parameters
    ----------
    game : Game
        Up to 17 players are listed, or fewer if each value is an optimum.
    trials : int, default 2000
        How many random pairs of coalitions to try in a larger game.
    rng : int or Generator, optional
        The source of randomness, for those trials.

    Returns
    -------
    PropertyCheck
        Whether it ``holds``, and a ``counterexample`` if not.

    Examples
    --------
    >>> check_superadditivity(Game.from_values([0, 2, 2, 3])).counterexample
    ((0,), (1,))
    """
    return check_property(game, "superadditive", trials=trials, rng=rng)


def check_monotonicity(game: Game, *, trials: int = 2000, rng: Seed = None) -> PropertyCheck:
    """Test whether a coalition's value, or its cost, never falls when a player joins.

    Parameters
    ----------
    game : Game
        Up to 22 players are listed, or fewer if each value is an optimum.
    trials : int, default 2000
        How many random pairs of coalitions to try in a larger game.
    rng : int or Generator, optional
        The source of randomness, for those trials.

    Returns
    -------
    PropertyCheck
        Whether it ``holds``, and a ``counterexample`` if not.

    Examples
    --------
    >>> check_monotonicity(Game.airport([6, 12, 18])).holds
    True
    """
    return check_property(game, "monotone", trials=trials, rng=rng)


def check_property(game: Game, name: str, *, trials: int = 2000, rng: Seed = None) -> PropertyCheck:
    v = characteristic_function(require_game(game))
    trials = int(arrays.number(arrays.whole(trials, "trials"), "trials", 1, 10**8 // game.n))
    is_listed = game.n <= min(_LISTED_UP_TO[name], v.max_players_listed)
    if is_listed:
        worst = max(_listed(name, game.sign, v.table.entries, game.n), default=(0.0, 0, 0))
        gap, pair = worst[0], from_bitmasks(np.array(worst[1:]), game.n)
    else:

        def values(coalitions: Bools) -> Floats:
            return game.sign * require_feasible(game.players, coalitions, v.values(coalitions))

        first, second = _random_pairs(name, game.n, trials, arrays.generator(rng))
        gaps = _violations(name, game.sign, values, first, second)
        gap, pair = gaps.max(), np.array([first[gaps.argmax()], second[gaps.argmax()]])
    counterexample = member_names(game, pair[0]), member_names(game, pair[1])
    return PropertyCheck(
        game=game,
        name=name,
        holds=False if gap > 0 else (True if is_listed else None),
        counterexample=counterexample if gap > 0 else None,
        trials=None if is_listed else trials,
    )


def _violations(
    name: str, sign: int, values: Callable[[Any], Floats], first: Any, second: Any
) -> Floats:
    """By how much each pair, as rows or as bitmasks, breaks the inequality beyond rounding."""
    if name == "monotone":
        terms = [values(first), -values(second)]
    else:
        terms = [sign * values(first), sign * values(second), -sign * values(first | second)]
        if name == "convex":
            terms.append(-sign * values(first & second))
    gaps = np.sum(terms, axis=0)
    return np.where(gaps > _ROUNDING * np.abs(terms).sum(axis=0), gaps, 0.0)


def _listed(name: str, sign: int, profits: Floats, n: int) -> Candidates:
    """The worst pair of each batch. Changes of one player decide convexity and monotonicity."""
    values = sign * profits
    for first, second in _batches(name, n):
        gaps = _violations(name, sign, values.take, first, second)
        worst = gaps.argmax()
        yield float(gaps[worst]), int(first[worst]), int(second[worst])


def _batches(name: str, n: int) -> Iterator[tuple[Ints, Ints]]:
    if name == "superadditive":
        low = min(n, _LOW_BITS)
        first, second = _disjoint_pairs(low)
        for high_first, high_second in zip(*_disjoint_pairs(n - low), strict=True):
            if high_first >= high_second:  # the other half is the same pairs, exchanged
                yield first | high_first << low, second | high_second << low
        return
    everyone = np.arange(1 << n)
    for i in range(n):
        without = everyone.reshape(-1, 2, 1 << i)[:, 0].ravel()
        if name == "monotone":
            yield without, without | 1 << i
            continue
        for j in range(i):
            neither = without.reshape(-1, 2, 1 << j)[:, 0].ravel()
            yield neither | 1 << j, neither | 1 << i


def _disjoint_pairs(n: int) -> tuple[Ints, Ints]:
    sides = np.array(list(itertools.product(range(3), repeat=n)), dtype=np.int64)
    bits = 1 << np.arange(n)
    return (sides == 1) @ bits, (sides == 2) @ bits


def _random_pairs(name: str, n: int, trials: int, rng: np.random.Generator) -> tuple[Bools, Bools]:
    """Pairs of every size, a half of which differ in few players."""
    first = rng.random((trials, n)) < rng.random((trials, 1))
    shares = np.where(rng.random((trials, 1)) < 0.5, 2 / n, rng.random((trials, 1)))
    changed = rng.random((trials, n)) < shares
    if name == "convex":
        return first, first ^ changed
    return (
        (first & ~changed, first | changed) if name == "monotone" else (first & ~changed, changed)
    )
