"""Games and payoffs from tables. The columns say which kind of game a file holds."""

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.credit import optimization_files
from multiagentic.credit.optimization_files import TOTALS, edge_ends, fold_players
from multiagentic.models.games.game import Game
from multiagentic.solvers import InputError, magnitudes, read_problem
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.keywords import require_known
from multiagentic.solvers.results import warn
from multiagentic.tables.names import require_one_spelling
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table

_NAMES = ("name", "player")
_AMOUNTS = ("weight", "claim", "cost")
_LAYOUTS = [
    ("coalition", "value"),
    ("coalition", "cost"),
    ("source", "target"),
    *((name, amount) for name in _NAMES for amount in _AMOUNTS),
    ("seller", "buyer", "gain"),
    ("facility", "customer", "cost"),
    ("name", "price"),
]
_EMPTY_COALITION = ("", "{}", "∅")
_MOST_PLAYERS_IN_FRACTIONS = 18  # a table of fractions takes some microseconds a coalition


def read_game(
    path: FilePath,
    *,
    kind: str | None = None,
    quota: float | Fraction | None = None,
    estate: float | Fraction | None = None,
    missing: float | Fraction | None = None,
    sampled: bool = False,
    root: str | None = None,
    source: str | None = None,
    sink: str | None = None,
    members: str | Sequence[str] | None = None,
    **format: str | bool | Sequence[str] | None,
) -> Game:
    r"""Read a game from a CSV, TSV, xlsx or Parquet file, whose columns say what it holds.

    ==================================== ======================================================
    ``coalition``, ``value``             members joined by ``+``; or ``cost``, for a cost game
    ``name``, ``weight``                 weighted voting, with ``quota``
    ``name``, ``claim``                  bankruptcy, with ``estate``
    ``name``, ``cost``                   airport
    ``source``, ``target``               the edges of a graph, with an optional ``weight``
    ``source``, ``target``, ``cost``     minimum spanning tree, with ``root``
    ``source``, ``target``, ``capacity`` flow, with ``source``, ``sink`` and perhaps an ``owner``
    ``seller``, ``buyer``, ``gain``      assignment
    ``facility``, ``customer``, ``cost`` facility location; with no customer, the opening cost
    ``name``, ``price``, each resource   linear production; rows with no price are the players
    ==================================== ======================================================

    With ``members``, the file is a program in MPS or LP format, as for ``Game.from_program``.

    Parameters
    ----------
    path : str or path-like
        The file.
    kind : {"profit", "cost"}, optional
        What the values of coalitions or edges are, if not what the column's name says.
    quota : float or Fraction, optional
        The weight that wins a vote.
    estate : float or Fraction, optional
        What the claimants share.
    missing : float or Fraction, optional
        The value of unlisted coalitions. Without it, a table must list each coalition once.
    sampled : bool, default False
        Whether the coalitions are a random sample, and so may be few or repeated.
    root : str, optional
        The node that a spanning tree supplies the players from.
    source, sink : str, optional
        The nodes where a flow starts and ends.
    members : str or sequence of str, optional
        The variables of a program that say who is in: names, or patterns such as ``in_*``.
    **format
        The ``separator``, ``decimal``, ``thousands``, ``encoding`` or ``sheet``; or
        ``header=False`` and the ``columns`` of a file without a header.

    Returns
    -------
    Game
        With the players in order of appearance.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "council.csv")
    ...     _ = path.write_text("name,weight\nRed,4\nBlue,3\nGreen,2")
    ...     read_game(path, quota=5)
    <Game: profit, 3 players, voting>
    """
    require_known(format, read_game, Format)
    settings: dict[str, Any] = format
    given = {
        "kind": kind,
        "quota": quota,
        "estate": estate,
        "missing": missing,
        "sampled": sampled or None,
        "root": root,
        "source": source,
        "sink": sink,
        "members": members or None,
    }
    build: Callable[..., Game]
    takes: Sequence[str]
    if members:
        build, takes = functools.partial(Game.from_program, read_problem(path)), ("members",)
    elif Path(path).name.lower().removesuffix(".gz").endswith((".mps", ".lp")):
        raise InputError(f"{path} is a program; say which variables are its --members")
    else:
        build, takes = _builder(read_table(path, _LAYOUTS, Format(**settings)), given)
    for option, value in given.items():
        if value is not None and option not in takes:
            what = "a program" if members else "a game with these columns"
            raise InputError(f"{path}: --{option} does not apply to {what}")
    try:
        return build(*(given[option] for option in takes))
    except InputError as error:
        if str(error).startswith(str(Path(path))):
            raise
        raise InputError(f"{Path(path)}: {error}") from None


def read_payoffs(path: FilePath, **format: Any) -> dict[Hashable, Any]:
    """From the columns ``player`` and ``payoff``."""
    table = read_table(path, [(name, "payoff") for name in _NAMES], Format(**format))
    return _by_player(table, "payoff")


def _builder(table: Table, given: dict[str, Any]) -> tuple[Callable[..., Game], Sequence[str]]:
    """How to build the game, and the options that this takes."""
    if table.has("coalition"):
        return functools.partial(_game_of_coalitions, table), ("kind", "missing", "sampled")
    if table.has("source", "target"):
        if given["root"] is not None:
            return functools.partial(optimization_files.spanning_tree_from, table), ("root",)
        if given["source"] is not None or given["sink"] is not None:
            return functools.partial(optimization_files.flow_from, table), ("source", "sink")
        return functools.partial(_game_of_edges, table), ("kind",)
    if not any(table.has(name, amount) for name in _NAMES for amount in _AMOUNTS):
        if table.has("seller", "buyer", "gain"):
            return functools.partial(optimization_files.assignment_from, table), ()
        if table.has("facility", "customer", "cost"):
            return functools.partial(optimization_files.facility_location_from, table), ()
        return functools.partial(optimization_files.production_from, table), ()
    for amount, option, make in (
        ("weight", "quota", Game.weighted_voting),
        ("claim", "estate", Game.bankruptcy),
    ):
        if table.has(amount) and given[option] is not None:
            return functools.partial(make, _by_player(table, amount)), (option,)
    if table.has("weight") or table.has("claim"):
        amount, option = ("weight", "quota") if table.has("weight") else ("claim", "estate")
        total = float(sum(_by_player(table, amount).values()))
        raise InputError(f"{table.path} has {amount}s that add up to {total:.12g}; give --{option}")
    if given["kind"] == "profit":
        raise InputError(f"{table.path} holds an airport game, which is a cost game")
    return lambda _: Game.airport(_by_player(table, "cost")), ("kind",)


def _by_player(table: Table, amount: str) -> dict[Hashable, Any]:
    column = next(name for name in _NAMES if table.has(name))
    names = table.distinct(column)
    if names.iloc[-1].casefold().rstrip(":") in TOTALS:
        amounts = table.amounts(amount, of=names)
        if amounts[-1] == sum(amounts[:-1]):
            raise table.error(names.index[-1], column, "this is the total of the rest; remove it")
    return dict(zip(names, table.amounts(amount, of=names), strict=True))


def _machine_numbers(amounts: list[Any]) -> list[Any]:
    """Integers if all are whole, and else floats, which stand for their shortest decimals."""
    if not all(abs(amount) < magnitudes.SQUARED for amount in amounts):
        return amounts  # the game refuses them
    if all(amount == int(amount) and abs(amount) < 2**62 for amount in amounts):
        return [int(amount) for amount in amounts]
    for amount in amounts:
        if not isinstance(amount, float) and Fraction(repr(float(amount))) != amount:
            warn(
                f"With over {_MOST_PLAYERS_IN_FRACTIONS} players and unlisted coalitions, values "
                f"such as {amount} are rounded to 16 digits."
            )
            break
    return [float(amount) for amount in amounts]


def _game_of_edges(table: Table, kind: str | None) -> Game:
    import networkx as nx

    sources, targets = edge_ends(table)
    weights: Sequence[Any] = [1] * len(sources)
    if table.has("weight"):
        weights = table.amounts("weight", of=sources + "–" + targets)
    elif len(table.frame.columns) > 2:
        raise InputError(
            "name the column of edge weights 'weight', or remove the other columns; or give --root "
            "for a spanning tree, or --source and --sink for a flow"
        )
    graph = nx.Graph()
    for row, source, target, weight in zip(sources.index, sources, targets, weights, strict=True):
        if graph.has_edge(source, target):
            raise table.error(row, "source", f"the edge {source}–{target} is listed twice")
        graph.add_edge(source, target, weight=weight)
    return Game.from_graph(graph, kind=kind or "profit")


def _game_of_coalitions(table: Table, kind: str | None, missing: Any, sampled: bool | None) -> Game:
    column = "value" if table.has("value") else "cost"
    kind = kind or ("profit" if column == "value" else "cost")
    text = table.names("coalition")
    values = table.amounts(column, of="coalition " + text)
    coalitions = [
        () if cell in _EMPTY_COALITION else tuple(map(str.strip, cell.split("+")))
        for cell in text.tolist()
    ]
    typed = pd.Series([name for names_in_cell in coalitions for name in names_in_cell], dtype=str)
    folded = iter(fold_players(table, typed).tolist())
    coalitions = [tuple(itertools.islice(folded, len(members))) for members in coalitions]
    first_rows: dict[frozenset[str], int] = {}
    for row, names_in_cell, value in zip(text.index, coalitions, values, strict=True):
        members = frozenset(names_in_cell)
        if "" in names_in_cell or len(members) < len(names_in_cell):
            raise table.error(row, "coalition", f"{text[row]!r} has an empty or repeated name")
        if not names_in_cell and value != 0:
            raise table.error(row, "coalition", "the cell names nobody, so its value must be 0")
        if first_rows.setdefault(members, row) != row and not sampled:
            fault = f"coalition {text[row]} is listed twice, first in row {first_rows[members]}"
            raise table.error(row, "coalition", fault)
    players = list(dict.fromkeys(name for names_in_cell in coalitions for name in names_in_cell))
    require_one_spelling(players)
    if not sampled:
        if missing is not None and len(players) > _MOST_PLAYERS_IN_FRACTIONS:
            missing, *values = _machine_numbers([missing, *values])
        return Game.from_coalitions(
            zip(coalitions, values, strict=True), kind=kind, missing=missing
        )
    if missing is not None:
        raise InputError("give --missing or --sampled, not both")
    grand_values = {
        value
        for names_in_cell, value in zip(coalitions, values, strict=True)
        if len(names_in_cell) == len(players)
    }
    if len(grand_values) != 1:
        raise InputError(f"a sample needs one value for all {len(players)} players together")
    index_of = {name: i for i, name in enumerate(players)}
    rows = np.zeros((len(coalitions), len(players)), dtype=bool)
    for row, names_in_cell in enumerate(coalitions):
        rows[row, [index_of[name] for name in names_in_cell]] = True
    return Game.from_samples(rows, values, grand_values.pop(), kind=kind, players=players)
