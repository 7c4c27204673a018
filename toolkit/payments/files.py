"""Markov games in files."""

import dataclasses
from collections.abc import Sequence
from typing import Any, cast

from multiagentic.models import MarkovGame
from multiagentic.models.decisions.markov_game import game_of, graph_of
from multiagentic.models.decisions.tabular import StartLike
from multiagentic.planning import files
from multiagentic.solvers.aliases import ByName, FilePath
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.keywords import require_known
from multiagentic.tables.table import Format


@accepts_polars
def read_markov_game(
    path: FilePath,
    *,
    horizon: int | None = None,
    start: StartLike = None,
    prior: "ByName | None" = None,
    **format: str | bool | Sequence[str] | None,
) -> MarkovGame:
    """Read a Markov game from a file. Names are read as text.

    Parameters
    ----------
    path : str or path
        A CSV, TSV, xlsx or Parquet file, whose table is as for ``MarkovGame.from_table``.
    horizon : int, optional
        The most steps in an episode. A game that can return to a state needs one.
    start : name, mapping or array-like, optional
        The first state, or the states' probabilities. By default the first row's state.
        The leader sees which it is.
    prior : mapping or array-like, optional
        In place of ``start``, in a game of one step: each state is a type of follower, which the
        leader does not see, and these are their probabilities.
    **format
        How the file is written, such as ``separator``, ``decimal`` or ``sheet``.

    Returns
    -------
    MarkovGame
        Contracts for it note any columns that were not used.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> header = "state,leader_action,follower_action,next_state,leader_reward,follower_reward"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "order.csv")
    ...     with path.open("w") as file:
    ...         print(header, file=file)
    ...         print("open,order,deliver,,5,-1", file=file)
    ...     read_markov_game(path).horizon
    1
    """
    require_known(format, read_markov_game, Format)
    actions, rewards = ["leader_action", "follower_action"], ["leader_reward", "follower_reward"]
    frame, notes = files.read_transitions(
        path, actions, rewards, [], Format(**cast("dict[str, Any]", format))
    )
    with files.errors_naming(path):
        game = MarkovGame.from_table(
            frame,
            horizon=horizon,
            start=files.start_as_text(start),
            prior=files.start_as_text(prior) if hasattr(prior, "keys") else prior,
        )
    graph = graph_of(game)
    return game_of(dataclasses.replace(graph, model=files.with_notes(graph.model, notes)))
