"""One step of a decision process, as plain arrays that kernels can read."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints, Matrix

Places: TypeAlias = NDArray[np.int32]
END = "(end)"  # the state that is added for outcomes with no next state
LARGEST = 1e100  # of a reward, cost or feature, so that the square of any total is a number
_ALWAYS_ROUNDING, _NEVER_ROUNDING = 0.001, 0.025


class Stage(NamedTuple):
    """A *pair* is a state with one of its available actions, and an *entry* is one of its outcomes.

    State ``s`` owns the pairs ``first[s]:first[s + 1]``, in the order of their actions, and is
    terminal if it has none. Pair ``k`` owns the entries ``begin[k]:begin[k + 1]``.
    """

    first: Places
    action: Places
    reward: Floats  # by pair: the mean
    costs: Floats  # by kind of cost, then by pair
    begin: Places
    target: Places
    chance: Floats
    outcome: Floats  # by entry: the reward. Empty where it is always the mean

    @property
    def size(self) -> int:
        return len(self.first) - 1

    def matrix(self) -> Matrix:
        """Pairs by next states. It shares our arrays, and may list a next state twice."""
        shape = len(self.reward), self.size
        return sparse.csr_array((self.chance, self.target, self.begin), shape=shape)

    def owners(self) -> Ints:
        """Each pair's state."""
        return owners(self.first)

    def mixer(self, weights: Floats) -> Matrix:
        """States by pairs: it averages over a policy's actions."""
        used = np.flatnonzero(weights)
        shape = self.size, len(weights)
        return sparse.csr_array((weights[used], used, np.searchsorted(used, self.first)), shape)

    def outcomes(self) -> Floats:
        return self.outcome if len(self.outcome) else np.repeat(self.reward, np.diff(self.begin))

    def best(self, by_pair: Floats) -> Floats:
        """Each state's largest number, or 0 if it is terminal."""
        found, is_live = np.zeros(self.size), np.diff(self.first) > 0
        if len(by_pair):
            found[is_live] = np.maximum.reduceat(by_pair, self.first[:-1][is_live])
        return found

    def under(self, weights: Floats) -> "Stage":
        """The process that a policy leaves, with one action in each state."""
        mixer, is_live = self.mixer(weights), np.diff(self.first) > 0
        return assemble(
            is_live,
            np.zeros(is_live.sum()),
            (mixer @ self.reward)[is_live],
            (mixer @ self.matrix())[is_live],
        )


def assemble(
    counts: Any, action: Any, reward: Any, matrix: Matrix, *, costs: Any = (), outcome: Any = ()
) -> Stage:
    """``counts`` are each state's pairs. Every array gets the one type that kernels compile for."""
    if matrix.nnz >= 2**31:
        raise InputError(f"{matrix.nnz:,} transitions are past the limit of 2³¹")

    def own(array: Any, kind: type) -> Any:
        return np.require(array, kind, ["C", "W"])

    return Stage(
        offsets(counts),
        own(action, np.int32),
        own(reward, np.float64),
        own(costs, np.float64).reshape(len(costs), len(reward)),
        own(matrix.indptr, np.int32),
        own(matrix.indices, np.int32),
        own(matrix.data, np.float64),
        own(outcome, np.float64),
    )


def require_moderate(amounts: Floats, what: str) -> Floats:
    if max(amounts.max(initial=0), -amounts.min(initial=0)) > LARGEST:
        raise InputError(f"{what} is past the limit of ±{LARGEST:g}; use larger units")
    return amounts


def offsets(counts: Any) -> Places:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)


def owners(first: Places) -> Ints:
    return np.repeat(np.arange(len(first) - 1), np.diff(first))


def owned(first: Places, chosen: Any) -> tuple[Ints, Any]:
    """Everything that the chosen owners have, in order, and how much each has."""
    counts = first[chosen + 1] - first[chosen]
    return np.repeat(first[chosen] - offsets(counts)[:-1], counts) + np.arange(counts.sum()), counts


def rescale(begin: Places, chance: Floats, name: Callable[[int], str], advice: str = "") -> bool:
    """Make each row of chances sum to 1, in place. True if one was off by more than 10⁻⁶.

    A row may be off by 0.001, or by what rounding to its two or three decimals explains.
    """
    if len(wrong := np.flatnonzero(~((chance >= 0) & (chance < np.inf)))):
        row = int(np.searchsorted(begin, wrong[0], side="right")) - 1
        raise InputError(f"{name(row)} has the probability {chance[wrong[0]]:g}")
    counts = np.diff(begin)
    totals = np.zeros(len(counts))
    if len(chance):
        totals[counts > 0] = np.add.reduceat(chance, begin[:-1][counts > 0])
    faults = np.abs(totals - 1)
    doubtful = np.flatnonzero(faults > _ALWAYS_ROUNDING * (1 + 1e-6))
    entries, sizes = owned(begin, doubtful)
    allowed, rows = np.zeros(len(doubtful)), owners(offsets(sizes))
    for unit in (0.001, 0.01):
        is_finer = np.abs(chance[entries] / unit - np.round(chance[entries] / unit)) > 1e-4
        is_rounded = np.bincount(rows, is_finer, len(doubtful)) == 0
        slack = np.bincount(rows, chance[entries] > 0, len(doubtful)) * unit / 2 - 1e-6
        allowed[is_rounded] = np.minimum(slack, _NEVER_ROUNDING)[is_rounded]
    if len(wrong := doubtful[faults[doubtful] > allowed]):
        others = f" ({len(wrong) - 1:,} more do not either)" * (len(wrong) > 1)
        raise InputError(
            f"the probabilities of {name(int(wrong[0]))} sum to {totals[wrong[0]]:.6g}, not to 1"
            f"{others}{advice}"
        )
    chance /= np.repeat(totals, counts)
    return bool(faults.max(initial=0) > 1e-6)


def labels(names: Any, name: str) -> pd.Index:
    """Users' names as an index. Tuples stay whole."""
    return pd.Index(list(names), name=name, tupleize_cols=False)


def label(names: pd.Index, place: Any) -> Hashable:
    """A name as Python prints it, not as NumPy does."""
    found: Hashable = names[[place]].tolist()[0]
    return found


def positions(names: pd.Index, wanted: Any, what: str) -> Ints:
    wanted = labels(wanted, "")
    found = names.get_indexer(wanted)
    if (found < 0).any():
        shown = ", ".join(map(repr, names[:6].tolist())) + ", …" * (len(names) > 6)
        raise InputError(
            f"{what} names the {names.name} {label(wanted, found.argmin())!r}, which is not among "
            f"{shown}"
        )
    return np.asarray(found, dtype=np.int64)
