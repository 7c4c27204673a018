"""The directions of the weights that data do or do not identify, in words."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import linalg

from multiagentic.solvers.arrays import Floats

_MOST_DIRECTIONS = 4
_MOST_TERMS = 6


def echelon_basis(directions: Floats) -> Floats:
    """A basis of the same space in which each direction has one feature to itself."""
    if not len(directions):
        return directions
    pivots = np.sort(linalg.qr(directions, pivoting=True, mode="r")[1][: len(directions)])
    basis = np.linalg.solve(directions[:, pivots], directions)
    return np.asarray(np.where(np.abs(basis) < 1e-7, 0, basis))


def describe_directions(directions: Floats, names: Sequence[Hashable]) -> str:
    """Such as ``price; 2 × size - rooms``."""
    phrases = [_combination(one, names) for one in echelon_basis(directions)[:_MOST_DIRECTIONS]]
    if len(directions) > _MOST_DIRECTIONS:
        phrases.append(f"and {len(directions) - _MOST_DIRECTIONS} more")
    return "; ".join(phrases)


def _combination(direction: Floats, names: Sequence[Hashable]) -> str:
    used = np.flatnonzero(direction)
    phrase = ""
    for place in used[:_MOST_TERMS]:
        name = names[place]
        term = name if isinstance(name, str) else f"w[{name}]"
        size = f"{abs(direction[place]):.3g}"
        if size != "1":
            term = f"{size} × {term}"
        phrase += f" - {term}" if direction[place] < 0 else f" + {term}"
    phrase = phrase.removeprefix(" + ").strip()
    return f"{phrase} …" if len(used) > _MOST_TERMS else phrase
