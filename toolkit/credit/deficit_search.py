"""A search for the coalitions that a sample misses.

Random coalitions hold about half the players, while those that would leave are often very small or
very large. So lone players, pairs and their complements come first, and then local search.
"""

from dataclasses import dataclass

import numpy as np

from multiagentic.credit.programs import without_rounding_noise
from multiagentic.models.games.characteristic import CharacteristicFunction, top_indices
from multiagentic.models.games.coalitions import distinct_rows, packed_keys
from multiagentic.models.games.local_search import neighbours
from multiagentic.models.games.observed import ObservedGame
from multiagentic.solvers.arrays import Bools, Floats

_STARTS = 5


@dataclass(frozen=True, eq=False)
class DeficitSearch:
    """The ``worst`` coalition found, and how many were ``evaluated`` beyond the samples."""

    worst: Bools
    worst_excess: float
    evaluated: int


class _Excesses:
    """Excesses of proper coalitions, each evaluated once, for as long as the budget lasts."""

    def __init__(self, v: CharacteristicFunction, x: Floats, budget: int) -> None:
        self._v = v
        self._x = x
        self._known: dict[bytes, float] = {}
        self.left = budget

    def best_of(self, coalitions: Bools, count: int) -> tuple[Bools, Floats]:
        coalitions = coalitions[coalitions.any(axis=1) & ~coalitions.all(axis=1)]
        coalitions = coalitions[distinct_rows(coalitions)[0]]
        keys = packed_keys(coalitions)
        new = [i for i, key in enumerate(keys) if key not in self._known][: self.left]
        if new:
            found = self._v.values(coalitions[new]) - coalitions[new] @ self._x
            self._known.update(zip([keys[i] for i in new], found.tolist(), strict=True))
            self.left -= len(new)
        excesses = np.array([self._known.get(key, -np.inf) for key in keys])
        best = top_indices(excesses, count)
        return coalitions[best], excesses[best]


def default_budget(n: int) -> int:
    """Enough for every pair of 50 players, and for ten steps of local search at any size."""
    return max(5000, 12 * n)


def search_deficits(
    v: CharacteristicFunction,
    x: Floats,
    samples: list[ObservedGame],
    budget: int,
    rng: np.random.Generator,
) -> DeficitSearch:
    """An observed game has no other values to ask for, so only its own rows are searched."""
    found = []
    for sample in [v] if isinstance(v, ObservedGame) else samples:
        if len(sample.observed):
            excesses = sample.excesses(x)
            best = top_indices(excesses, _STARTS)
            found.append((sample.coalitions(best), excesses[best]))
    budget = 0 if isinstance(v, ObservedGame) else budget
    search = _Excesses(v, x, budget)
    if budget:
        alone = np.eye(v.n, dtype=bool)
        found.append(search.best_of(np.r_[alone, ~alone, ~found[0][0]], _STARTS))
        first, second = np.triu_indices(v.n, 1)
        chosen = rng.choice(len(first), min(len(first), search.left // 3), replace=False)
        pairs = alone[first[chosen]] | alone[second[chosen]]
        found.append(search.best_of(np.r_[pairs, ~pairs], _STARTS))
        starts, heights = map(np.concatenate, zip(*found, strict=True))
        found += [_ascend(search, starts[i], heights[i]) for i in np.argsort(-heights)]
    coalitions, excesses = map(np.concatenate, zip(*found, strict=True))
    largest = float(without_rounding_noise(excesses.max(), np.abs(x).sum()))
    return DeficitSearch(coalitions[excesses.argmax()], largest, budget - search.left)


def _ascend(search: _Excesses, coalition: Bools, excess: float) -> tuple[Bools, Floats]:
    """Each step tries every change of one player, and then the best few of those together."""
    while search.left:
        near, excesses = search.best_of(neighbours(coalition[None])[:-1], len(coalition))
        improving = near[excesses > excess]
        if not len(improving):
            break
        together = coalition ^ np.logical_or.accumulate(improving ^ coalition)
        sizes = np.unique(np.geomspace(1, len(together), 12).round().astype(np.int64))
        (coalition,), (excess,) = search.best_of(together[sizes - 1], 1)
    return coalition[None], np.array([excess])
