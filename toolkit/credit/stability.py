"""Who would gain by leaving, and whether any payoffs can keep everyone in."""

import heapq
import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.credit.allocation import by_name, in_order
from multiagentic.credit.conversion import worth_of
from multiagentic.credit.core import LeastCore, least_core
from multiagentic.credit.kohlberg import TOLERANCE, Tight, top_deficit
from multiagentic.credit.programs import PRECISION, magnitude, tidy
from multiagentic.models.games.characteristic import CharacteristicFunction, TabularGame, best_of
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import Certificate, InputError, LinearProgram, SolverError, arrays
from multiagentic.solvers.arrays import Bools, Floats

_LISTED_UP_TO = 18
MAX_SEARCHES = 5000  # coalitions asked for, times players, in a game without a table
MAX_LISTED = 10_000


def deficits(game: Game, payoffs: Any, *, count: int = 10) -> pd.DataFrame:
    """The ``count`` coalitions that lose most by staying under ``payoffs``, worst first.

    Columns: ``coalition`` (a tuple of names), its ``value``, what it is ``paid`` (charged, in a
    cost game) and its ``deficit``, which is what it would gain by leaving.

    Examples
    --------
    >>> deficits(Game.weighted_voting({"a": 1, "b": 1, "c": 1}, 2), [0.5, 0.3, 0.2], count=2)
      coalition  value  paid  deficit
    0    (b, c)    1.0   0.5      0.5
    1    (a, c)    1.0   0.7      0.3
    """
    worth, count = worth_of(game), arrays.whole(count, "count")
    if count > MAX_LISTED:
        raise InputError(f"at most {MAX_LISTED:,} coalitions can be listed, not {count:,}")
    x = game.sign * arrays.vector(in_order(game, payoffs), "payoffs")
    span = Span.of_all(worth.n)
    if isinstance(worth, ObservedGame):
        repeats = len(worth.observed) - worth.distinct
        seen, _ = worth.worst(x, count + repeats, -np.inf, span)
        coalitions, values = best_of(worth, seen, x, count, -np.inf, span)
    elif isinstance(worth, TabularGame) or worth.n <= _LISTED_UP_TO:
        coalitions, values = worth.table.worst(x, count, -np.inf, span)
    else:
        coalitions = _ranked(worth, x, count)
        values = worth.values(coalitions)
    return pd.DataFrame(
        {
            "coalition": [_members(game, row) for row in coalitions],
            "value": game.sign * values + 0.0,
            "paid": game.sign * (coalitions @ x) + 0.0,
            "deficit": tidy(values - coalitions @ x, np.abs(x).sum()),
        }
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoreCheck:
    """Whether the core is ``empty``, with the proof.

    If it is, ``collection`` lists coalitions, each with a ``weight`` and its ``value``. The weights
    cover every player exactly once, yet the weighted values beat the grand coalition's. If it is
    not, ``collection`` has no rows and ``least_core.payoffs`` lie in the core.
    """

    empty: bool
    collection: pd.DataFrame
    least_core: LeastCore

    @property
    def problem(self) -> LinearProgram:
        return self.least_core.problem

    def certificate(self, *, tolerance: float = TOLERANCE) -> Certificate:
        """Work the proof out again from the game's values."""
        game, worth = self.least_core.game, worth_of(self.least_core.game)
        if not self.empty:
            x = game.sign * self.least_core.payoffs.to_numpy()
            fault = max(abs(x.sum() - worth.grand), top_deficit(worth, x, Span.of_all(game.n)))
            ok = bool(fault <= tolerance * magnitude(worth, x, 0.0))
            return Certificate(ok, "feasibility", f"no deficit is above {fault:.1e}")
        inside = [[name in one for name in game.players] for one in self.collection["coalition"]]
        rows = np.array(inside, dtype=bool).reshape(-1, game.n)
        weights = self.collection["weight"].to_numpy(dtype=np.float64)
        cover = float(np.abs(weights @ rows - 1).max())
        gain = float(weights @ worth.values(rows) - worth.grand)
        detail = f"the weights cover each player to within {cover:.1e}, and gain {gain:.6g}"
        ok = (weights >= 0).all() and cover <= tolerance and gain > cover * abs(worth.grand)
        return Certificate(bool(ok), "emptiness", detail)

    def verify(self, *, tolerance: float = TOLERANCE) -> bool:
        return bool(self.certificate(tolerance=tolerance))

    def plot(self) -> Any:
        return self.least_core.plot()

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": "core",
            "empty": self.empty,
            "subsidy": self.least_core.subsidy,
            "payoffs": by_name(self.least_core.payoffs),
            "collection": records(self.collection),
            "certificate": self.certificate().to_dict(),
        }

    def __repr__(self) -> str:
        shown = self.collection if self.empty else self.least_core.payoffs
        return f"{shown.to_string(max_rows=60)}\n{self.describe()}"

    def describe(self) -> str:
        game = self.least_core.game
        if self.empty:
            total = self.collection["weight"] @ self.collection["value"]
            return (
                f"The core is empty. These weighted coalitions cover each player once and come to "
                f"{total:.6g}, against {game.grand_value:.6g} for all players together."
            )
        if isinstance(characteristic_function(game), ObservedGame):
            return "No observed coalition gains by leaving these payoffs; an unobserved one may."
        return "The core is not empty: no coalition gains by leaving these payoffs."


def check_core(game: Game, *, solver: str | None = None) -> CoreCheck:
    """Decide whether some payoffs give every coalition its value.

    Examples
    --------
    >>> majority = check_core(Game.weighted_voting([1, 1, 1], 2))
    >>> majority.empty, majority.collection["weight"].round(6).tolist(), majority.verify()
    (True, [0.5, 0.5, 0.5], True)
    """
    found, worth = least_core(game, solver=solver), worth_of(game)
    x, level = found._face.x, found.subsidy
    size = magnitude(worth, x, level)
    empty = level > 10 * PRECISION * size
    coalitions, weights, values = np.empty((0, game.n), dtype=bool), np.empty(0), np.empty(0)
    if empty:
        slack = min(TOLERANCE * size, level / 2)
        tight = Tight(worth, x, level, slack, found._floors, found._rows.coalitions)
        balance = tight.balance(Span.of_all(game.n))
        if balance is None:
            raise SolverError("no balanced collection was found for a positive subsidy")
        coalitions, values = tight.rows.coalitions[balance > 0], tight.rows.values[balance > 0]
        weights = balance[balance > 0] / (balance @ tight.rows.coalitions).mean()
    collection = pd.DataFrame(
        {
            "coalition": [_members(game, row) for row in coalitions],
            "weight": weights,
            "value": game.sign * values + 0.0,
        }
    )
    return CoreCheck(empty=bool(empty), collection=collection, least_core=found)


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """For JSON, a table whose first column holds coalitions."""
    names = [[str(name) for name in coalition] for coalition in frame["coalition"]]
    return list(frame.assign(coalition=names).to_dict("records"))


def _members(game: Game, row: Bools) -> tuple[Hashable, ...]:
    return tuple(itertools.compress(game.players, row))


def _ranked(worth: CharacteristicFunction, x: Floats, count: int) -> Bools:
    """The largest deficits in order, from a game that can only find the very largest.

    Once a coalition is listed, the rest are split by the first player in which they differ from
    it, and the best of each part waits in a queue.
    """
    if count > 1 and count * worth.n > MAX_SEARCHES:
        most = max(1, MAX_SEARCHES // worth.n)
        raise InputError(f"for {worth.n} players without a table, count can be at most {most}")
    queue: list[tuple[float, int, bytes]] = []
    listed: list[Bools] = []
    prefixes = [np.empty(0, dtype=bool)]
    while len(listed) < count:
        for prefix in prefixes:
            if (best := _best_with(worth, x, prefix)) is not None:
                deficit = float(worth.values(best[None])[0] - best @ x)
                heapq.heappush(queue, (-deficit, len(prefix), best.tobytes()))
        _, fixed, found = heapq.heappop(queue)
        listed.append(row := np.frombuffer(found, dtype=bool))
        prefixes = [np.append(row[:i], ~row[i]) for i in range(fixed, worth.n)]
    return np.array(listed)


def _best_with(worth: CharacteristicFunction, x: Floats, prefix: Bools) -> Bools | None:
    """The worst-off proper coalition that starts with ``prefix``, which prices enforce."""
    if len(prefix) == worth.n:
        return prefix if 0 < prefix.sum() < worth.n else None
    push = np.append(np.where(prefix, -1.0, 1.0), np.zeros(worth.n - len(prefix)))
    price = np.abs(x).sum() + abs(worth.grand) or 1.0
    while True:
        best: Bools = worth.worst(x + price * push, 1, -np.inf, Span.of_all(worth.n))[0][0]
        if (best[: len(prefix)] == prefix).all():
            return best
        price *= 8
