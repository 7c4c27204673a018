"""The two grids of §10.11, each as a model, its features and its true weights."""

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models import MDP

_MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def grid(side: int, *, has_goal: bool = False) -> MDP:
    """A move goes another way one time in twenty. It stays in place at a wall, or in the goal."""
    row, column = np.divmod(np.arange(side * side), side)
    targets = [
        np.clip(row + down, 0, side - 1) * side + np.clip(column + right, 0, side - 1)
        for down, right in _MOVES.values()
    ]
    targets = [np.where(has_goal & (row + column == 2 * side - 2), side**2 - 1, t) for t in targets]
    probabilities = np.tile(np.where(np.eye(4), 0.95, 0.05 / 3), (len(row), 1)).ravel()
    places = np.arange(4 * len(row)).repeat(4), np.transpose(targets).repeat(4, axis=0).ravel()
    states = [f"{r},{c}" for r, c in zip(row, column, strict=True)]
    return MDP(
        sparse.coo_array((probabilities, places)),
        np.zeros((len(row), 4)),
        states=states,
        actions=list(_MOVES),
    )


def grab_a_milk(rng: np.random.Generator) -> tuple[MDP, pd.DataFrame, pd.Series]:
    """The paper does not say where its 16 babies are, so they are placed at random."""
    mdp = grid(10, has_goal=True)
    babies = rng.choice(np.arange(1, 99), 16, replace=False)
    cells = np.arange(100)
    columns = {
        "progress": np.where(cells == 99, 5, -1),
        "crying": np.isin(cells, babies[:5]),
        "quiet": np.isin(cells, babies[5:]),
    }
    return (
        mdp,
        pd.DataFrame(columns, mdp.states, dtype=float),
        pd.Series([1, 0.5, -0.5], list(columns)),
    )


def sailing(rng: np.random.Generator) -> tuple[MDP, pd.DataFrame, pd.Series]:
    mdp = grid(10)
    features = pd.DataFrame(rng.uniform(-1, 1, (100, 10)), mdp.states)
    return mdp, features, pd.Series(rng.uniform(-1, 1, 10))
