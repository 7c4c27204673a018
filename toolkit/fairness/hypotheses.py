"""The class that an audit assumes: made from the user's choice, listed, saved and described."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.fairness.population import Population
from multiagentic.models import FiniteClass, HypothesisClass, LinearClass, StumpClass
from multiagentic.models.classes.base import ROUNDING
from multiagentic.models.classes.finite import AnyClass
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints

KINDS: dict[str, Any] = {
    "linear": LinearClass,
    "stumps": StumpClass,
    "any": AnyClass,
    "finite": FiniteClass,
}


def class_of(given: Any, X: Any, count: int) -> HypothesisClass:
    if isinstance(given, str):
        arrays.choice(given, "hypotheses", list(KINDS)[:3])
        given = KINDS[given](count if given == "any" else X)
    whole = given if isinstance(given, HypothesisClass) else FiniteClass(given)
    if len(whole._answers) != count:
        raise InputError(
            f"the hypotheses label {len(whole._answers):,} rows, but group has {count:,}"
            + "; a matrix has one hypothesis a row" * isinstance(whole, FiniteClass)
        )
    if whole._answers.any():
        raise InputError("give the whole class, and tell the auditor the answers that are known")
    return whole


def kind_of(whole: HypothesisClass) -> str:
    return next(name for name, kind in KINDS.items() if isinstance(whole, kind))


def assumption(whole: HypothesisClass) -> str:
    """What the black box must be; nothing for the class of all models."""
    if isinstance(whole, FiniteClass):
        return f"one of the {len(whole._matrix):,} candidates"
    if isinstance(whole, LinearClass | StumpClass):
        return f"a {whole._noun} on these {len(whole._columns):,} columns"
    return ""


def stored(whole: HypothesisClass) -> dict[str, Any]:
    data: dict[str, Any] = {}
    if isinstance(whole, FiniteClass):
        data = {"labels": records.pack(whole._matrix), "names": list(map(str, whole._names))}
    elif isinstance(whole, LinearClass | StumpClass):
        data = {"names": whole._columns, "columns": whole._X.T.tolist()}
    return {"kind": kind_of(whole), **data}


def restored(data: dict[str, Any], count: int) -> HypothesisClass:
    if data["kind"] == "finite":
        return class_of(
            FiniteClass(records.unpack(data["labels"]), names=data["names"]), None, count
        )
    X = pd.DataFrame(np.transpose(data.get("columns", [[]])), columns=data.get("names"))
    return class_of(data["kind"], X, count)


def size(space: HypothesisClass) -> float:
    """How many hypotheses there are, if they can be listed."""
    is_listed = isinstance(space, FiniteClass | StumpClass)
    return round(np.exp(space._log_size())) if is_listed else np.inf


def by_gap(
    space: HypothesisClass, people: Population, epsilon: float
) -> tuple[Bools, Floats, Ints]:
    """The different hypotheses from the lowest gap up, their gaps, and the first that is too far
    above each for one estimate to serve both.
    """
    labels = space._listed()
    labels = labels[distinct_rows(labels)]
    order = np.argsort(gaps := people.gaps(labels), kind="stable")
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
