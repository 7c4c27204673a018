"""The weighted set cover problem, as an integer program."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import cast

import numpy as np
from scipy import sparse

from multiagentic.solvers import arrays
from multiagentic.solvers.aliases import ByName
from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.problems import LinearProgram, Names


class SetCover(LinearProgram):
    """Choose sets of least total weight so that every element lies in one of them.

    In the solution, ``x`` is 1 for a chosen set.

    Parameters
    ----------
    sets : mapping, sequence or array
        Each name's elements, or a list of the sets, or an incidence matrix (dense or sparse) with
        a row for each element and a column for each set.
    weights : array_like or mapping, optional
        Each set's weight; 1 by default.
    elements : iterable of names, optional
        Those to cover; all that appear by default.

    Examples
    --------
    >>> SetCover({"north": ["a", "b"], "south": ["b", "c"]}).rows
    ('a', 'b', 'c')
    """

    @accepts_polars
    def __init__(
        self,
        sets: "Mapping[Hashable, Iterable[Hashable]] | Iterable[Iterable[Hashable]] | Matrix",
        *,
        weights: "ByName | None" = None,
        elements: Names = None,
    ) -> None:
        labels = list(sets) if isinstance(sets, Mapping) else None
        rows = None if elements is None else arrays.names(elements, "elements")
        if isinstance(sets, np.ndarray) or sparse.issparse(sets):
            incidence = arrays.matrix(sets, "sets", np.shape(cast(Floats, sets))[-1])
            covers = sparse.csr_array(incidence != 0, dtype=float)
        else:
            listed = sets.values() if isinstance(sets, Mapping) else sets
            members = [dict.fromkeys(one) for one in listed]
            if rows is None:
                rows = tuple({element: None for one in members for element in one})
            covers = _incidence(members, rows)
        m, n = covers.shape
        if isinstance(weights, Mapping):
            weights = [weights.get(label) for label in labels or range(n)]
        cost = np.ones(n) if weights is None else arrays.vector(weights, "weights", size=n)
        if (cost < 0).any():
            raise InputError("the weights of a set cover cannot be negative")
        super().__init__(
            cost,
            A_eq=covers,
            b_eq=np.ones(m),
            bounds=(0, 1),
            integer=True,
            variables=labels,
            rows=rows,
        )
        vars(self).update(row_upper=np.full(m, np.inf))


def _incidence(members: Sequence[Iterable[Hashable]], elements: Sequence[Hashable]) -> Matrix:
    row = {element: i for i, element in enumerate(elements)}
    pairs = [(row[e], j) for j, one in enumerate(members) for e in one if e in row]
    places = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs)), places), shape=(len(row), len(members)))
