"""The characteristic function on arrays, and its two plainest forms: a table and a function.

A worth is always a profit; a cost game holds minus its costs. A coalition is a boolean row, or
in a table the index whose bit ``i`` is player ``i``. Its deficit under payoffs ``x`` is
``v(S) - x(S)``.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.models.games.coalitions import (
    from_bitmasks,
    subset_sums,
)
from multiagentic.models.games.span import Span
from multiagentic.solvers import rational
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.rational import Exact

MAX_PLAYERS = 25
_CHUNK = 1 << 14


class CharacteristicFunction(ABC):
    """A subclass gives ``values``, and overrides whatever its structure does without a table."""

    form: str  # a word for the repr of a Game
    n: int
    most_searched = 5000  # players, for the programs that are solved by row generation

    @abstractmethod
    def values(self, coalitions: Bools) -> Floats: ...

    @functools.cached_property
    def grand(self) -> float:
        return float(self.values(np.ones((1, self.n), dtype=bool))[0])

    @functools.cached_property
    def table(self) -> "TabularGame":
        require_enumerable(self.n)
        every = range(1 << self.n)
        chunks = (every[start : start + _CHUNK] for start in every[::_CHUNK])
        return TabularGame(
            np.concatenate([self._entries(from_bitmasks(np.array(c), self.n)) for c in chunks])
        )

    def _entries(self, coalitions: Bools) -> NDArray[Any]:
        return self.values(coalitions)

    def among(self, kept: Ints) -> "CharacteristicFunction":
        """The game of these players alone, in this order."""

        def evaluate(coalitions: Bools) -> NDArray[Any]:
            whole = np.zeros((len(coalitions), self.n), dtype=bool)
            whole[:, kept] = coalitions
            return self._entries(whole)

        return OracleGame(evaluate, len(kept))

    def exact_table(self) -> tuple[Exact, int]:
        """Every value as an integer, and their denominator."""
        return self.table.exact_table()

    def worst(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        """Up to ``count`` coalitions outside ``span`` with deficits over ``floor``; their values.

        The largest deficit comes first. The others need not be the next largest.
        """
        return self.table.worst(x, count, floor, span)

    def promising(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        """As ``worst``, but it may miss the largest deficit as long as it finds some."""
        return self.worst(x, count, floor, span)

    @property
    def sees_spans(self) -> bool:
        """Whether ``worst`` takes any span, and not only that of the grand coalition."""
        return True

    @property
    def first_batch(self) -> int:
        """How many of the worst coalitions a program should start with."""
        return 2 * self.n

    def anchors(self) -> tuple[Bools, Floats]:
        """Coalitions that keep every program bounded: each player, and all but each player."""
        alone = np.eye(self.n, dtype=bool)
        coalitions = np.concatenate([alone, ~alone])
        return coalitions, self.values(coalitions)

    def guess(self) -> Floats:
        """Efficient payoffs to start a search from."""
        return np.full(self.n, self.grand / self.n)

    def semivalue(self, method: str) -> Floats:
        """The ``shapley`` or ``banzhaf`` value."""
        return self.table.semivalue(method)

    def closed_nucleolus(self, individually_rational: bool) -> Exact | None:
        """The nucleolus or prenucleolus as fractions, where a formula gives it."""
        return None


class TabularGame(CharacteristicFunction):
    """All ``2 ** n`` values. Entries that are not floats are kept for exact arithmetic."""

    form = "table"

    def __init__(self, entries: NDArray[Any]) -> None:
        self.n = len(entries).bit_length() - 1
        self.entries: Floats = entries.astype(np.float64, copy=False)
        self.entries.flags.writeable = False
        is_lossless = (
            entries.dtype != object and max(self.entries.max(), -self.entries.min()) < 2**53
        )
        self._source = self.entries if is_lossless else entries

    @property
    def table(self) -> "TabularGame":
        return self

    def values(self, coalitions: Bools) -> Floats:
        return self.entries[coalitions @ (1 << np.arange(self.n))]

    def among(self, kept: Ints) -> "TabularGame":
        return TabularGame(self._source[subset_sums(1 << kept)])

    def exact_table(self) -> tuple[Exact, int]:
        if self._source.dtype == object:
            return rational.integers(self._source)
        distinct, places = np.unique(self._source, return_inverse=True)
        numerators, denominator = rational.integers(distinct.tolist())
        return numerators[places], denominator

    def worst(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        from multiagentic.models.games._kernels import scan_table

        indices = scan_table(self.entries, x, span.probes, count, floor)
        return from_bitmasks(indices, self.n), self.entries[indices]

    def semivalue(self, method: str) -> Floats:
        sizes = np.bitwise_count(np.arange(1 << (self.n - 1), dtype=np.uint32))
        weights = size_weights(self.n, method)[sizes]
        halves = (self.entries.reshape(-1, 2, 1 << i) for i in range(self.n))
        return np.array([(half[:, 1] - half[:, 0]).ravel() @ weights for half in halves])


class OracleGame(CharacteristicFunction):
    """Values from a callable on batches of coalitions; the empty one is never passed to it."""

    form = "function"

    def __init__(self, evaluate: Callable[[Bools], NDArray[Any]], n: int) -> None:
        self._evaluate, self.n = evaluate, n

    def values(self, coalitions: Bools) -> Floats:
        return self._entries(coalitions).astype(np.float64)

    def _entries(self, coalitions: Bools) -> NDArray[Any]:
        filled = coalitions.any(axis=1)
        found = self._evaluate(coalitions[filled]) if filled.any() else np.empty(0)
        entries = np.zeros(len(coalitions), dtype=found.dtype)
        entries[filled] = found
        return entries


def require_enumerable(n: int) -> None:
    if n > MAX_PLAYERS:
        raise InputError(
            f"{n} players have 2^{n} coalitions, and the limit for listing them is {MAX_PLAYERS} "
            "players. Sample them instead (sampled_least_core, value_players, or --sampled on the "
            "command line), or give the game by its structure, such as Game.weighted_voting"
        )


def size_weights(n: int, method: str) -> Floats:
    """The weight of a player's contribution to a coalition of 0 to ``n - 1`` others."""
    if method == "banzhaf":
        return np.full(n, 0.5 ** (n - 1))
    return np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)])


def best_of(
    worth: CharacteristicFunction,
    coalitions: Bools,
    x: Floats,
    count: int,
    floor: float,
    span: Span,
) -> tuple[Bools, Floats]:
    """What ``CharacteristicFunction.worst`` returns, chosen among candidates that may repeat."""
    distinct = list({row.tobytes(): i for i, row in enumerate(coalitions)}.values())
    coalitions = coalitions[distinct][span.excludes(coalitions[distinct])]
    values = worth.values(coalitions)
    chosen = largest(values - coalitions @ x, count, floor)
    return coalitions[chosen], values[chosen]


def largest(scores: Floats, count: int, floor: float = -np.inf) -> Ints:
    """The places of up to ``count`` scores over ``floor``, largest first."""
    places = np.flatnonzero(scores > floor)
    if len(places) > count:
        places = places[np.argpartition(-scores[places], count)[:count]]
    return places[np.argsort(-scores[places], kind="stable")]
