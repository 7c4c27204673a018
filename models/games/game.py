"""The cooperative game that users build: named players, profit or cost, and checked values."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from multiagentic.models.games.airport import AirportGame
from multiagentic.models.games.bankruptcy import BankruptcyGame
from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    OracleGame,
    TabularGame,
    require_enumerable,
)
from multiagentic.models.games.coalitions import (
    coalition_label,
    coalition_matrix,
    from_bitmasks,
)
from multiagentic.models.games.constructors import OptimizationConstructors
from multiagentic.models.games.graph import InducedSubgraphGame
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.validation import (
    as_members,
    batch_evaluator,
    checked_profits,
    exact_amount,
    named_amounts,
    player_indices,
    player_names,
    players_by_count_or_name,
    require_structured_size,
    sign_of,
)
from multiagentic.models.games.voting import WeightedVotingGame
from multiagentic.solvers import rational
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.problems import Names

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

Number: TypeAlias = float | Fraction
Numbers: TypeAlias = "Sequence[Number] | NDArray[np.generic] | pd.Series"
Amounts: TypeAlias = "Numbers | Mapping[Hashable, Number]"
Coalition: TypeAlias = Hashable  # a tuple or frozenset of names, or one name


@dataclass(frozen=True, eq=False, repr=False)
class Game(OptimizationConstructors):
    """A cooperative game with transferable utility; build one with the static methods.

    Its characteristic function gives each coalition a value. In a ``profit`` game that is what the
    coalition could earn alone. In a ``cost`` game it is what it would pay alone, and payoffs are
    charges. The empty coalition is worth 0.

    Attributes
    ----------
    players : tuple of hashable
        The names, in the order of every array. Unnamed players are 0, 1, 2 and so on.
    kind : str
        ``profit`` or ``cost``.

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
    @accepts_polars
    def from_values(values: Numbers, *, kind: str = "profit", players: Names = None) -> "Game":
        """Build a game from the whole table of its characteristic function.

        Parameters
        ----------
        values : sequence of float or Fraction
            All ``2 ** n`` values, from the empty coalition's. An index's bit ``i`` is player ``i``.
        kind : {"profit", "cost"}, default "profit"
            Whether a value is what a coalition earns or what it pays.
        players : iterable of hashable, optional
            The players' names, in order.

        Returns
        -------
        Game
            A tabular game. Integers and fractions are kept exact.
        """
        if not hasattr(values, "__len__") or isinstance(values, Mapping):
            raise InputError("values must be a list; for a mapping use Game.from_coalitions")
        count = len(values)
        n = count.bit_length() - 1
        if n < 1 or count != 1 << n:
            raise InputError(f"a table needs 2^n values, the empty coalition first; got {count}")
        require_enumerable(n)
        names = player_names(players, n)
        entries = checked_profits(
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
        values: Mapping[Coalition, Number] | Iterable[tuple[Coalition, Number]],
        *,
        kind: str = "profit",
        players: Names = None,
        missing: Number | None = None,
    ) -> "Game":
        """Build a game from named coalitions and their values.

        Parameters
        ----------
        values : mapping or iterable of pairs
            Each coalition's members and its value. A lone member needs no tuple.
        kind : {"profit", "cost"}, default "profit"
            Whether a value is what a coalition earns or what it pays.
        players : iterable of hashable, optional
            The players' names, in order. By default, in order of appearance.
        missing : float or Fraction, optional
            The value of unlisted coalitions. Without it, every non-empty one must appear.

        Returns
        -------
        Game
            A tabular game.
        """
        given: Any = values.items() if isinstance(values, Mapping) else values
        try:
            pairs = [(as_members(key), value) for key, value in given]
        except (TypeError, ValueError):
            raise InputError("values must be a mapping, or pairs, of members and value") from None
        if players is None:
            players = dict.fromkeys(name for key, _ in pairs for name in key)
        names = player_names(players, None)
        n = len(names)
        require_enumerable(n)
        index_of = {name: i for i, name in enumerate(names)}
        found: dict[int, Any] = {}
        for key, value in pairs:
            index = sum(1 << i for i in player_indices(index_of, key))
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
        function: Callable[..., "Number | Numbers"],
        players: int | Iterable[Hashable],
        *,
        kind: str = "profit",
        vectorized: bool = False,
    ) -> "Game":
        """Build a game from a value oracle.

        Parameters
        ----------
        function : callable
            From a list of players to its value. It is never asked about the empty coalition.
        players : int or iterable of hashable
            Their number, or their names.
        kind : {"profit", "cost"}, default "profit"
            Whether a value is what a coalition earns or what it pays.
        vectorized : bool, default False
            Whether ``function`` takes a boolean matrix, a coalition a row, and returns a value a
            row.

        Returns
        -------
        Game
            A game that calls ``function`` only when values are needed.
        """
        names = players_by_count_or_name(players)
        evaluate = batch_evaluator(function, names, kind, vectorized=vectorized)
        return Game(names, kind, OracleGame(evaluate, len(names)))

    @staticmethod
    @accepts_polars
    def from_samples(
        coalitions: ArrayLike,
        values: Numbers,
        grand_value: Number,
        *,
        kind: str = "profit",
        players: Names = None,
    ) -> "Game":
        """Build a game that is known only on observed coalitions.

        Parameters
        ----------
        coalitions : array_like or DataFrame of bool
            A coalition a row, and a player a column. Rows may repeat. One of nobody must be worth
            0, and one of everybody ``grand_value``.
        values : sequence of float
            The value observed for each row.
        grand_value : float or Fraction
            The value of all the players together.
        kind : {"profit", "cost"}, default "profit"
            Whether a value is what a coalition earns or what it pays.
        players : iterable of hashable, optional
            The players' names, in order. By default, a DataFrame's columns.

        Returns
        -------
        Game
            A game for ``least_core``, ``sampled_least_core`` and ``sampled_nucleolus``.
        """
        rows = coalition_matrix(coalitions, None)
        names = player_names(
            getattr(coalitions, "columns", None) if players is None else players, rows.shape[1]
        )
        observed = checked_profits(
            values, len(rows), kind, lambda i: coalition_label(names, rows[i])
        ).astype(float)
        grand = checked_profits([grand_value], 1, kind, lambda _: "of all players").astype(float)[0]
        proper = rows.any(axis=1) & ~rows.all(axis=1)
        expected = np.where(rows[:, 0], grand, 0.0)
        rounding = 1e-12 * np.abs(observed).max(initial=0.0)
        for row in np.flatnonzero(~proper & (np.abs(observed - expected) > rounding)):
            value = f"{sign_of(kind) * observed[row]:.12g}"
            if not rows[row, 0]:
                raise InputError(
                    f"the empty coalition must be worth 0, but row {row} gives it {value}; "
                    "subtract that from every value"
                )
            raise InputError(
                f"row {row} gives all the players together {value}, but grand_value is "
                f"{sign_of(kind) * grand:.12g}; correct one, or drop the row"
            )
        if not proper.any():
            raise InputError("no observed coalition has some of the players but not all")
        if not proper.all():
            rows, observed = rows[proper], observed[proper]
        return Game(names, kind, ObservedGame(rows, observed, float(grand)))

    @staticmethod
    @accepts_polars
    def weighted_voting(weights: Amounts, quota: Number, *, players: Names = None) -> "Game":
        """Build a weighted voting game: a coalition is worth 1 at or above the quota, or else 0.

        Parameters
        ----------
        weights : sequence or mapping of float or Fraction
            Each player's votes, in order or by name.
        quota : float or Fraction
            The least total weight that wins.
        players : iterable of hashable, optional
            The players' names, in order.

        Returns
        -------
        Game
            A profit game.
        """
        names, amounts = named_amounts(weights, players, "weight")
        return Game(
            names,
            "profit",
            WeightedVotingGame(amounts, rational.simplest(exact_amount(quota, "the quota"))),
        )

    @staticmethod
    @accepts_polars
    def bankruptcy(claims: Amounts, estate: Number, *, players: Names = None) -> "Game":
        """Build a bankruptcy game: a coalition gets what is left once the others' claims are met.

        Parameters
        ----------
        claims : sequence or mapping of float or Fraction
            What each player is owed, in order or by name.
        estate : float or Fraction
            What there is to share; at most the total claimed.
        players : iterable of hashable, optional
            The players' names, in order.

        Returns
        -------
        Game
            A profit game, whose nucleolus is the Talmud rule.
        """
        names, amounts = named_amounts(claims, players, "claim")
        return Game(
            names,
            "profit",
            BankruptcyGame(amounts, rational.simplest(exact_amount(estate, "the estate"))),
        )

    @staticmethod
    @accepts_polars
    def airport(costs: Amounts, *, players: Names = None) -> "Game":
        """Build an airport game: a coalition pays the largest of its members' costs.

        Parameters
        ----------
        costs : sequence or mapping of float or Fraction
            What each player would pay alone, in order or by name.
        players : iterable of hashable, optional
            The players' names, in order.

        Returns
        -------
        Game
            A cost game.
        """
        names, amounts = named_amounts(costs, players, "cost")
        return Game(names, "cost", AirportGame(amounts))

    @staticmethod
    def from_graph(graph: "nx.Graph", *, weight: str = "weight", kind: str = "profit") -> "Game":
        """Build an induced subgraph game: a coalition is worth the edges between its members.

        Parameters
        ----------
        graph : networkx.Graph
            Its nodes are the players. A loop is a player's own value.
        weight : str, default "weight"
            The edge attribute to add up. If no edge has a ``"weight"``, each counts 1.
        kind : {"profit", "cost"}, default "profit"
            Whether a value is what a coalition earns or what it pays.

        Returns
        -------
        Game
            A game whose prenucleolus is its Shapley value.
        """
        if not hasattr(graph, "nodes"):
            raise InputError(f"expected a networkx graph, not {type(graph).__name__}")
        names = require_structured_size(player_names(graph.nodes, None))
        sign = sign_of(kind)
        index_of = {name: i for i, name in enumerate(names)}
        edges = list(graph.edges(data=weight))
        unweighted = weight == "weight" and all(amount is None for _, _, amount in edges)
        ends = np.array([(index_of[a], index_of[b]) for a, b, _ in edges], dtype=np.int64).reshape(
            -1, 2
        )
        amounts = [
            sign * exact_amount(1 if unweighted else amount, f"the {weight} of {a}–{b}")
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
        return self.sign * self._function.grand_value

    def value(self, coalition: Iterable[Hashable]) -> float:
        """Evaluate the characteristic function on one coalition.

        Parameters
        ----------
        coalition : iterable of hashable
            Its members' names.

        Returns
        -------
        float
            What they earn, or pay, together.
        """
        row = np.zeros((1, self.n), dtype=bool)
        row[0, self._indices(as_members(coalition))] = True
        return float(self.values(row)[0])

    @accepts_polars
    def values(self, coalitions: ArrayLike) -> Floats:
        """Evaluate the characteristic function on many coalitions.

        Parameters
        ----------
        coalitions : array_like of bool
            A coalition a row, and a player a column.

        Returns
        -------
        ndarray
            The value of each row.
        """
        return self.sign * self._function.values(coalition_matrix(coalitions, self.n)) + 0.0

    def among(self, players: Iterable[Hashable]) -> "Game":
        """Take the subgame of some players, such as one team.

        Parameters
        ----------
        players : iterable of hashable
            Their names, in the order wanted.

        Returns
        -------
        Game
            The game of these players alone. Each coalition keeps its value.

        Examples
        --------
        >>> Game.airport({"a": 6, "b": 12, "c": 18}).among(["b", "a"]).grand_value
        12.0
        """
        names = player_names(players, None)
        return Game(names, self.kind, self._function.subgame(np.array(self._indices(names))))

    def _indices(self, names: Sequence[Hashable]) -> list[int]:
        return player_indices({name: i for i, name in enumerate(self.players)}, names)

    @property
    def sign(self) -> int:
        """1 in a profit game and -1 in a cost game: the factor that turns values into profits."""
        return sign_of(self.kind)

    def __repr__(self) -> str:
        return f"<Game: {self.kind}, {self.n} players, {self._function.form}>"


def characteristic_function(game: Game) -> CharacteristicFunction:
    """The game's values on arrays, as profits: a cost game has minus its costs."""
    return game._function
