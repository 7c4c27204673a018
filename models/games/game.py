"""The cooperative game that users build: named players, profit or cost, and checked values."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    OracleGame,
    TabularGame,
    require_enumerable,
)
from multiagentic.models.games.claims import AirportGame, BankruptcyGame
from multiagentic.models.games.coalitions import (
    coalition_label,
    coalition_matrix,
    from_bitmasks,
)
from multiagentic.models.games.graph import InducedSubgraphGame
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.voting import WeightedVotingGame
from multiagentic.solvers import arrays, rational
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.problems import Names
from multiagentic.solvers.rational import Exact

MAX_STRUCTURED = 5000
_LARGEST = 1e150  # so that squares stay finite


@dataclass(frozen=True, eq=False, repr=False)
class Game:
    """A game with transferable utility; build one with the static methods.

    In a ``profit`` game a value is what a coalition could earn alone. In a ``cost`` game it is
    what it would pay alone, and payoffs are charges. Unnamed players are 0, 1, 2 and so on.

    Examples
    --------
    >>> gloves = Game.from_values([0, 0, 0, 0, 0, 1, 1, 1], players=["left", "spare", "right"])
    >>> gloves.value(["left", "right"])
    1.0
    """

    players: tuple[Hashable, ...]
    kind: str
    _function: CharacteristicFunction

    @staticmethod
    def from_values(values: Any, *, kind: str = "profit", players: Names = None) -> "Game":
        """From all ``2 ** n`` values; bit ``i`` of the index is player ``i``."""
        if not hasattr(values, "__len__") or isinstance(values, Mapping):
            raise InputError("values must be a list; for a mapping use Game.from_coalitions")
        count = len(values)
        n = count.bit_length() - 1
        if n < 1 or count != 1 << n:
            raise InputError(f"a table needs 2^n values, the empty coalition first; got {count}")
        require_enumerable(n)
        names = _players(players, n)
        entries = _numbers(
            values,
            count,
            kind,
            lambda i: coalition_label(names, from_bitmasks(np.array([i]), n)[0]),
        )
        if entries[0] != 0:
            raise InputError("the empty coalition (index 0) must be worth 0; subtract its value")
        return Game(names, kind, TabularGame(entries))

    @staticmethod
    def from_coalitions(
        values: Mapping[Any, Any] | Iterable[tuple[Any, Any]],
        *,
        kind: str = "profit",
        players: Names = None,
        missing: float | None = None,
    ) -> "Game":
        """From a mapping, or pairs, of members and value; a lone member needs no tuple.

        Every non-empty coalition must appear once, unless ``missing`` gives the value of the rest.
        """
        given = values.items() if isinstance(values, Mapping) else values
        try:
            pairs = [(_as_members(key), value) for key, value in given]
        except (TypeError, ValueError):
            raise InputError("values must be a mapping, or pairs, of members and value") from None
        if players is None:
            players = dict.fromkeys(name for key, _ in pairs for name in key)
        names = _players(players, None)
        require_enumerable(n := len(names))
        place = {name: i for i, name in enumerate(names)}
        found: dict[int, Any] = {}
        for key, value in pairs:
            index = sum(1 << i for i in _places(place, key))
            if index in found:
                raise InputError(f"coalition {'+'.join(map(str, key))} is listed twice")
            found[index] = value
        found.setdefault(0, 0)
        if missing is None and len(found) < 1 << n:
            absent = itertools.islice((i for i in range(1 << n) if i not in found), 3)
            listed = ", ".join(
                coalition_label(names, row) for row in from_bitmasks(np.array(list(absent)), n)
            )
            raise InputError(
                f"no value for {(1 << n) - len(found):,} of the coalitions of {n} players "
                f"({', '.join(map(str, names))}), such as {listed}; add them, or give their value "
                "(missing=0, --missing 0), or treat the rest as a sample (from_samples, --sampled)"
            )
        entries = np.array([0 if missing is None else missing, *found.values()])
        table = np.full(1 << n, entries[0], dtype=entries.dtype)
        table[list(found)] = entries[1:]
        return Game.from_values(table, kind=kind, players=names)

    @staticmethod
    def from_function(
        function: Callable[[Any], Any],
        players: int | Iterable[Hashable],
        *,
        kind: str = "profit",
        vectorized: bool = False,
    ) -> "Game":
        """From a function of a list of players; ``players`` is their names or their number.

        With ``vectorized`` it takes a boolean matrix, one coalition a row, and returns one value
        a row. It is never asked about the empty coalition, which is worth 0.
        """
        if not callable(function):
            raise InputError(f"expected a function, not {type(function).__name__}")
        if not isinstance(players, Iterable):
            players = range(arrays.whole(players, "players"))
        names, _ = _players(players, None), _sign(kind)

        def evaluate(coalitions: Bools) -> NDArray[Any]:
            if vectorized:
                found = function(coalitions)
            else:
                found = [
                    function(list(itertools.compress(names, row))) for row in coalitions.tolist()
                ]
            return _numbers(
                found, len(coalitions), kind, lambda i: coalition_label(names, coalitions[i])
            )

        return Game(names, kind, OracleGame(evaluate, len(names)))

    @staticmethod
    def from_samples(
        coalitions: ArrayLike,
        values: Any,
        grand_value: float | Fraction,
        *,
        kind: str = "profit",
        players: Names = None,
    ) -> "Game":
        """From observed coalitions: a boolean matrix (or a DataFrame), one coalition a row.

        CoalitionConstraints of nobody or everybody are dropped. A coalition may be seen more than once.
        """
        rows = coalition_matrix(coalitions, None)
        names = _players(
            getattr(coalitions, "columns", None) if players is None else players, rows.shape[1]
        )
        observed = _numbers(
            values, len(rows), kind, lambda i: coalition_label(names, rows[i])
        ).astype(float)
        grand = _numbers([grand_value], 1, kind, lambda _: "of all players").astype(float)[0]
        proper = rows.any(axis=1) & ~rows.all(axis=1)
        if not proper.any():
            raise InputError("no observed coalition has some of the players but not all")
        if not proper.all():
            rows, observed = rows[proper], observed[proper]
        return Game(names, kind, ObservedGame(rows, observed, float(grand)))

    @staticmethod
    def weighted_voting(weights: Any, quota: float | Fraction, *, players: Names = None) -> "Game":
        """A coalition wins 1 at or above ``quota``. ``weights`` is a list or a mapping by name."""
        names, amounts = _amounts(weights, players, "weight")
        return Game(
            names,
            "profit",
            WeightedVotingGame(amounts, rational.simplest(_amount(quota, "the quota"))),
        )

    @staticmethod
    def bankruptcy(claims: Any, estate: float | Fraction, *, players: Names = None) -> "Game":
        """A coalition gets what is left of ``estate`` once the others' claims are met."""
        names, amounts = _amounts(claims, players, "claim")
        return Game(
            names,
            "profit",
            BankruptcyGame(amounts, rational.simplest(_amount(estate, "the estate"))),
        )

    @staticmethod
    def airport(costs: Any, *, players: Names = None) -> "Game":
        """A cost game in which a coalition pays the largest of its members' costs."""
        names, amounts = _amounts(costs, players, "cost")
        return Game(names, "cost", AirportGame(amounts))

    @staticmethod
    def from_graph(graph: Any, *, weight: str = "weight", kind: str = "profit") -> "Game":
        """From a networkx graph: a coalition is worth the edges between its members.

        A loop is a player's own value. If no edge has ``weight``, each counts 1.
        """
        if not hasattr(graph, "nodes"):
            raise InputError(f"expected a networkx graph, not {type(graph).__name__}")
        names, sign = _structured(_players(graph.nodes, None)), _sign(kind)
        place = {name: i for i, name in enumerate(names)}
        edges = list(graph.edges(data=weight))
        unweighted = weight == "weight" and all(amount is None for _, _, amount in edges)
        ends = np.array([(place[a], place[b]) for a, b, _ in edges], dtype=np.int64).reshape(-1, 2)
        amounts = [
            sign * _amount(1 if unweighted else amount, f"the {weight} of {a}–{b}")
            for a, b, amount in edges
        ]
        return Game(
            names, kind, InducedSubgraphGame(len(names), ends, np.array(amounts, dtype=object))
        )

    @property
    def n(self) -> int:
        """The number of players."""
        return len(self.players)

    @property
    def grand_value(self) -> float:
        """The value of all the players together."""
        return self.sign * self._function.grand

    def value(self, coalition: Iterable[Hashable]) -> float:
        """The value of the named players together."""
        row = np.zeros((1, self.n), dtype=bool)
        row[0, self._find(_as_members(coalition))] = True
        return float(self.values(row)[0])

    def values(self, coalitions: ArrayLike) -> Floats:
        """The value of each row of a boolean matrix."""
        return self.sign * self._function.values(coalition_matrix(coalitions, self.n)) + 0.0

    def among(self, players: Iterable[Hashable]) -> "Game":
        """The game of these players alone, such as one team; each coalition keeps its value.

        Examples
        --------
        >>> Game.airport({"a": 6, "b": 12, "c": 18}).among(["b", "a"]).grand_value
        12.0
        """
        names = _players(players, None)
        return Game(names, self.kind, self._function.among(np.array(self._find(names))))

    def _find(self, names: Sequence[Hashable]) -> list[int]:
        return _places({name: i for i, name in enumerate(self.players)}, names)

    @property
    def sign(self) -> int:
        """What turns values and payoffs into profits, and back."""
        return _sign(self.kind)

    def __repr__(self) -> str:
        return f"<Game: {self.kind}, {self.n} players, {self._function.form}>"


def characteristic_function(game: Game) -> CharacteristicFunction:
    """The game's values on arrays, as profits: a cost game has minus its costs."""
    return game._function


def _sign(kind: str) -> int:
    return 1 if arrays.choice(kind, "kind", ("profit", "cost")) == "profit" else -1


def _players(players: Names, n: int | None) -> tuple[Hashable, ...]:
    names = arrays.names(range(n or 0) if players is None else players, "players", size=n)
    if not names:
        raise InputError("a game needs at least one player")
    return names


def _structured(names: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    if len(names) > MAX_STRUCTURED:
        raise InputError(f"{len(names):,} players are past the limit of {MAX_STRUCTURED:,}")
    return names


def _as_members(key: Any) -> tuple[Hashable, ...]:
    return tuple(key) if isinstance(key, Iterable) and not isinstance(key, str) else (key,)


def _places(place: Mapping[Hashable, int], coalition: Sequence[Hashable]) -> list[int]:
    try:
        return [place[name] for name in arrays.names(coalition, "a coalition")]
    except KeyError as error:
        raise InputError(f"{error} is not a player") from None


def _numbers(values: Any, count: int, kind: str, name: Callable[[int], str]) -> NDArray[Any]:
    """Finite values as profits, in a new array that keeps integers and fractions exact."""
    given = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
    if given.shape != (count,):
        raise InputError(
            f"expected {count} values, one a coalition, but got the shape {given.shape}"
        )
    if given.dtype == object and all(isinstance(value, float) for value in given):
        given = given.astype(np.float64)
    if given.dtype.kind in "fib":
        given = given.astype(np.float64 if given.dtype.kind == "f" else np.int64, copy=False)
        if not (finite := (given < _LARGEST) & (given > -_LARGEST)).all():
            raise InputError(
                f"the value of coalition {name(int(finite.argmin()))} is not finite, or is past "
                "1e150"
            )
        return np.asarray(_sign(kind) * given)
    if all(type(value) is int and abs(value) < 2**62 for value in given):
        return _sign(kind) * given.astype(np.int64)
    exact = (
        _amount(value, lambda i=i: f"the value of coalition {name(i)}")
        for i, value in enumerate(given)
    )
    return np.array([_sign(kind) * value for value in exact], dtype=object)


def _amount(value: Any, what: str | Callable[..., str]) -> Fraction:
    try:
        exact = rational.fraction(value)
        if abs(exact) < _LARGEST:
            return exact
    except (ValueError, OverflowError, ZeroDivisionError):
        pass
    shown = "" if isinstance(value, Fraction) else f": {value!r:.30}"
    raise InputError(f"{what() if callable(what) else what} is not a number under 1e150{shown}")


def _amounts(given: Any, players: Names, what: str) -> tuple[tuple[Hashable, ...], Exact]:
    if not hasattr(given, "__len__"):
        raise InputError(f"the {what}s must be a list or a mapping by name, not {given!r}")
    if hasattr(given, "items"):
        players = arrays.names(given.keys() if players is None else players, "players")
        given = arrays.by_label(given, players, f"the list of {what}s")
    names = _structured(_players(players, len(given)))
    amounts = [_amount(a, f"the {what} of {name}") for name, a in zip(names, given, strict=True)]
    for name, amount in zip(names, amounts, strict=True):
        if amount < 0:
            raise InputError(f"the {what} of {name} is negative")
    return names, np.array(list(map(rational.simplest, amounts)), dtype=object)
