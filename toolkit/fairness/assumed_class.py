"""The class that an audit assumes: made from the user's choice, listed and described."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.fairness.population import ComparedGroups
from multiagentic.models import FiniteClass, HypothesisClass, LinearClass, StumpClass
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.models.hypotheses.serialization import KINDS
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints

# The name of a class, a class, or a matrix of labels with one hypothesis a row.
ClassLike: TypeAlias = "str | HypothesisClass | ArrayLike | pd.DataFrame"


def from_argument(given: Any, X: Any, count: int) -> HypothesisClass:
    if isinstance(given, str):
        arrays.choice(given, "hypotheses", list(KINDS)[:3])
        given = KINDS[given](count if given == "any" else X)
    whole = given if isinstance(given, HypothesisClass) else FiniteClass(given)
    if whole.n_rows != count:
        fault = f"the hypotheses label {whole.n_rows:,} rows, but group has {count:,}"
        if isinstance(whole, FiniteClass):
            fault += "; a matrix has one hypothesis a row"
        raise InputError(fault)
    if whole.given_labels.any():
        raise InputError("give the whole class, and tell the auditor the answers that are known")
    return whole


def assumption(whole: HypothesisClass) -> str:
    """What the black box must be; nothing for the class of all models."""
    if isinstance(whole, FiniteClass):
        return f"one of the {len(whole.names):,} candidates"
    if isinstance(whole, LinearClass | StumpClass):
        return f"a {whole.noun} on these {len(whole.feature_names):,} columns"
    return ""


def size(space: HypothesisClass) -> float:
    """How many hypotheses there are, if they can be listed."""
    is_listed = isinstance(space, FiniteClass | StumpClass)
    return round(np.exp(space.log_size())) if is_listed else np.inf


def sorted_by_gap(
    space: HypothesisClass, groups: ComparedGroups, epsilon: float
) -> tuple[Bools, Floats, Ints]:
    """The different hypotheses from the lowest gap up, and their gaps.

    The third array has the first that is too far above each for one estimate to serve both.
    """
    labels = space.label_matrix()
    labels = labels[distinct_rows(labels)]
    gaps = groups.gaps(labels)
    order = np.argsort(gaps, kind="stable")
    gaps = gaps[order]
    return labels[order], gaps, np.searchsorted(gaps, gaps + 2 * epsilon + ROUNDING, side="right")


def distinct_rows(labels: Bools) -> Ints:
    """The first position of each different row."""
    packed = np.ascontiguousarray(np.packbits(labels, axis=1))
    return np.sort(np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1])


def far_pairs(kept: Bools, far: Ints) -> Ints:
    """For each column, the pairs of kept hypotheses whose gaps are too far apart."""
    above = np.zeros((len(kept) + 1, kept.shape[1]), dtype=np.int32)
    np.cumsum(kept[::-1], axis=0, out=above[-2::-1])
    return np.asarray((above[far] * kept).sum(axis=0, dtype=np.int64))
