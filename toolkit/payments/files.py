"""Markov games in files."""

import dataclasses
import os
from typing import Any

from multiagentic.models import MarkovGame
from multiagentic.planning import files
from multiagentic.tables.table import Format


def read_markov_game(
    path: str | os.PathLike[str], *, horizon: int | None = None, start: Any = None, **format: Any
) -> MarkovGame:
    """A game from a file whose table is as for ``MarkovGame.from_table``. Names are read as text.

    Further keywords, such as ``separator`` or ``sheet``, say how the file is written.
    """
    actions, rewards = ["leader_action", "follower_action"], ["leader_reward", "follower_reward"]
    frame, notes = files.read_transitions(path, actions, rewards, [], Format(**format))
    with files.errors_naming(path):
        game = MarkovGame.from_table(frame, horizon=horizon, start=files.start_as_text(start))
    game._board = dataclasses.replace(game._board, model=files.with_notes(game._board.model, notes))
    return game
