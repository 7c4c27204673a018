"""Lineups, names and salaries from tables."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multiagentic.models.teams.lineups import Lineups
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, key
from multiagentic.solvers.results import warn
from multiagentic.tables.names import fold_names
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table, require_one_spelling
from multiagentic.teams.observations import TeamObservations, checked_observations

_TEAMS = ("team", "lineup", "players", "player", "home lineup", "home team", "home player", "home")
_OPPONENTS = ("opponents", "opponent", "away lineup", "away team", "away player", "away")
_SCORES = ("score", "margin", "win", "result")
_JOINERS = "+_;|,"
_RESULTS = {"win": 1, "won": 1, "w": 1, "true": 1, "yes": 1, "draw": 0.5, "tie": 0.5, "d": 0.5}
_RESULTS |= {"loss": 0, "lost": 0, "l": 0, "false": 0, "no": 0}


@dataclass(frozen=True, kw_only=True)
class LineupColumns:
    """The columns that the user named. A side is one joined column, or one for each slot."""

    team: Sequence[str] = ()
    opponents: Sequence[str] = ()
    score: str | None = None
    weight: str | None = None
    game: str | None = None
    joiner: str | None = None


def read_lineups(
    path: os.PathLike[str],
    columns: LineupColumns,
    format: Format,
    *,
    names: dict[str, str] | None,
    wins: bool,
    home: bool | None,
) -> tuple[TeamObservations, str]:
    """The rows, and a sentence on how the columns were read."""
    score_names = [columns.score] if columns.score else _SCORES
    table = read_table(path, [(name,) for name in score_names], format)
    table.warn_of_copies()
    team = _side_columns(table, columns.team, _TEAMS)
    opponents = _side_columns(table, columns.opponents, _OPPONENTS)
    if not team:
        raise InputError(
            f"{path} has no column called team or lineup; name the lineups' with --team"
        )
    score = _single_column(table, columns.score, _SCORES, "--score")
    weight = _single_column(table, columns.weight, ("weight",), "--weight")
    game = _single_column(table, columns.game, ("game", "game id", "match", "match id"), "--game")
    assert score is not None
    sides = [side for side in (team, opponents) if side]
    joiner = columns.joiner or _find_joiner(table, [side[0] for side in sides if len(side) == 1])
    lineups = Lineups.from_teams(
        *_fold_players(table, [_read_teams(table, side, joiner, names) for side in sides]),
        where=lambda row: f"{path}, row {table.frame.index[row]}",
    )
    require_one_spelling(list(map(str, lineups.players)))
    y, is_result = _read_scores(table, score)
    wins = (
        wins
        or is_result
        or (key(score) in ("win", "result") and bool(opponents) and set(y) <= {0, 0.5, 1})
    )
    weights = None if weight is None else table.numbers(weight)
    if weight is not None and weights is not None and (weights <= 0).any():
        fault = "a weight must be above 0; remove the row"
        raise table.error(table.frame.index[np.argmax(weights <= 0)], weight, fault)
    home = bool(opponents) and key(team[0]).startswith("home") if home is None else home
    games = None if game is None else table.text(game).str.casefold()
    observations = checked_observations(
        lineups, y, wins=wins, weights=weights, games=games, home=home
    )
    used = LineupColumns(
        team=team, opponents=opponents, score=score, weight=weight, game=game, joiner=joiner
    )
    return observations, _describe_reading(used, home)


def _describe_reading(columns: LineupColumns, home: bool) -> str:
    text = f"Teams are in {', '.join(columns.team)}"
    if home:
        text += " (at home)"
    if columns.opponents:
        text += f", opponents in {', '.join(columns.opponents)}"
    if len(columns.team) == 1:
        text += f", joined by {columns.joiner}"
    text += f", and scores in {columns.score}. "
    if columns.weight:
        text += f"Rows are weighted by {columns.weight}"
    else:
        text += "Rows have equal weight (see --weight)"
    if columns.game:
        text += f", and each {columns.game} stays together"
    return f"{text}."


def read_names(path: os.PathLike[str], format: Format) -> dict[str, str]:
    """A name for each id. Where two players have one name, the id is added to it."""
    layouts = [
        (one, other) for one in ("id", "player id") for other in ("name", "player name", "player")
    ]
    table = read_table(path, layouts, format)
    first, second = next(layout for layout in layouts if table.has(*layout))
    ids = table.distinct(first)
    names = table.text(second)
    name_counts = Counter(names.str.casefold())
    return {
        i: f"{n} ({i})" if name_counts[n.casefold()] > 1 else n
        for i, n in zip(ids, names, strict=True)
    }


def read_salaries(
    path: os.PathLike[str], format: Format, players: Sequence[object], names: dict[str, str] | None
) -> dict[Hashable, float]:
    """From the columns ``player`` (a name or an id) and ``salary``."""
    layouts = [(name, "salary") for name in ("player", "name", "player name", "player id", "id")]
    table = read_table(path, layouts, format)
    column = next(name for name, _ in layouts if table.has(name))
    given = table.distinct(column).map(lambda name: resolve_player(name, players, names))
    unknown = ~given.isin(players)
    if unknown.any():
        raise table.error(
            unknown.idxmax(), column, f"{given[unknown.idxmax()]!r} is an unknown player"
        )
    return dict(zip(given, table.numbers("salary").tolist(), strict=True))


def resolve_player(name: str, players: Sequence[object], names: dict[str, str] | None) -> str:
    """The player that a typed name or id means, or else the name as it is."""
    name = (names or {}).get(name, name)
    if name in players:
        return name
    return next((str(one) for one in players if str(one).casefold() == name.casefold()), name)


def resolve_players(
    typed: Sequence[str],
    players: Sequence[object],
    names: dict[str, str] | None,
    path: os.PathLike[str],
) -> list[str]:
    """As ``resolve_player``, but each must be a player in the file ``path``."""
    found = [resolve_player(name, players, names) for name in typed]
    for name in found:
        if name not in players:
            raise InputError(f"{name!r} is not a player in {path}")
    return found


def _side_columns(table: Table, named: Sequence[str], usual: Sequence[str]) -> list[str]:
    if named:
        return [table.column(name) for name in named]
    for stem in usual:
        slots = [c for c in table.frame.columns if re.fullmatch(rf"{stem} ?[0-9]+", key(c))]
        if slots:
            if stem.endswith("team") and len(slots) == 2:
                raise InputError(
                    f"{table.path}: are {' and '.join(slots)} two sides? Give --team and "
                    "--opponents"
                )
            return slots
    found = [name for name in usual if table.has(name)]
    found = [name for name in found if "lineup" in name or "player" in name] or found
    return [table.column(name) for name in found[:1]]


def _single_column(table: Table, named: str | None, usual: Sequence[str], flag: str) -> str | None:
    found = [table.column(name) for name in ([named] if named else filter(table.has, usual))]
    if len(found) > 1:
        raise InputError(f"{table.path} has the columns {' and '.join(found)}; choose with {flag}")
    return found[0] if found else None


def _find_joiner(table: Table, columns: Sequence[str]) -> str:
    text = "".join("".join(table.text(column)) for column in columns)
    found = ["+"] if "+" in text or not columns else [mark for mark in _JOINERS if mark in text]
    if len(found) != 1:
        marks = " or ".join(found or _JOINERS)
        raise InputError(
            f"{table.path}: say with --joiner what stands between the names in {columns[0]}, such "
            f"as {marks}"
        )
    return found[0]


def _read_teams(
    table: Table, side: Sequence[str], joiner: str, names: dict[str, str] | None
) -> list[list[str]]:
    if len(side) == 1:
        teams = [
            [name.strip() for name in cell.split(joiner)] for cell in table.text(side[0]).tolist()
        ]
    else:
        slots = zip(*(table.names(column).tolist() for column in side), strict=True)
        teams = [list(filter(None, team)) for team in slots]
    if names is None:
        return teams
    for row, team in zip(table.frame.index, teams, strict=True):
        unknown = [name for name in team if name not in names]
        if unknown:
            raise InputError(f"{table.path}, row {row}: {unknown[0]!r} is not in the file of names")
    return [[names[name] for name in team] for team in teams]


def _fold_players(table: Table, sides: list[list[list[str]]]) -> list[list[list[str]]]:
    """One spelling for each player, over all the lineups of both sides."""
    typed = pd.Series([name for side in sides for team in side for name in team], dtype=str)
    folded, notes = fold_names(typed, f"the players of {table.path}", keep_case=True)
    warn(*notes)
    names = iter(folded.tolist())
    return [[list(itertools.islice(names, len(team))) for team in side] for side in sides]


def _read_scores(table: Table, column: str) -> tuple[Floats, bool]:
    """The numbers, and whether they were written as wins and losses."""
    words: pd.Series = table.text(column).str.casefold().map(_RESULTS)
    if words.notna().mean() <= 0.5:
        return table.numbers(column), False
    if words.isna().any():
        raise table.error(words.isna().idxmax(), column, "this is not a win, a loss or a draw")
    return words.to_numpy(dtype=np.float64), True
