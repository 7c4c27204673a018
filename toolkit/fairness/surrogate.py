"""A cheap guess at the black box from its answers so far: an additive logistic model.

No guarantee rests on the guess. A good one narrows the interval, and a bad one is shrunk to the
groups' rates. Saved audits are checked by fitting it again, so its arithmetic is part of their
format, and is continuous so that another machine's rounding changes little.
"""

import base64
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, sparse, special

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints

MOST_COLUMNS = 300
_MOST_CATEGORIES = 12  # of one column; the rarer ones share a code
_MOST_TERMS = 400  # past which each number gets a straight line only
_MISSING = 255
_RAMPS = 4
_NEWTON_STEPS, _LONGEST_STEP = 3, 4.0
_SLOPES = np.linspace(0, 2, 9)


@dataclass(frozen=True, eq=False)
class Features:
    """One byte for each column and row: a number's place in its column, or a category."""

    codes: NDArray[np.uint8]
    is_number: list[bool]

    @classmethod
    def of(cls, X: Any) -> Self | None:
        """None if ``X`` is no table, as images are not, or has no column that varies."""
        if sparse.issparse(X):
            filled = np.ravel((X != 0).sum(axis=0))
            X = X.tocsc()[:, np.argsort(-filled, kind="stable")[:MOST_COLUMNS]].toarray()
        X = X if hasattr(X, "shape") else np.asarray(X, dtype=object)
        if len(X.shape) not in (1, 2):
            return None
        frame = pd.DataFrame(X).iloc[:, :MOST_COLUMNS].infer_objects()
        encoded = [_encode(column) for _, column in frame.items()]
        varying = [(codes, is_number) for codes, is_number in encoded if np.ptp(codes)]
        if not varying:
            return None
        return cls(np.array([codes for codes, _ in varying]), [kind for _, kind in varying])

    def serialize(self) -> dict[str, Any]:
        return {"is_number": self.is_number, "codes": base64.b64encode(self.codes.data).decode()}

    @classmethod
    def deserialize(cls, saved: dict[str, Any], n_rows: int) -> Self:
        codes = np.frombuffer(base64.b64decode(saved["codes"]), dtype=np.uint8)
        if len(codes) != n_rows * len(saved["is_number"]):
            raise InputError("the features do not have one value for each row")
        return cls(codes.reshape(-1, n_rows), list(map(bool, saved["is_number"])))


def _encode(column: pd.Series) -> tuple[NDArray[np.uint8], bool]:
    is_number = column.dtype.kind in "biufmM"
    if not is_number and pd.api.types.infer_dtype(column) != "string":
        column = column.astype(str)
    found, kinds = pd.factorize(column, sort=is_number)
    counts = np.bincount(found + 1, minlength=len(kinds) + 1)[1:]
    if is_number:  # the rank among distinct values keeps apart the tail of a column of mostly zeros
        among_rows = (counts.cumsum() - counts / 2) / max(1, counts.sum())
        places = (among_rows + np.linspace(0, 1, len(kinds))) / 2
        codes = np.round(places * (_MISSING - 1))
    else:
        codes = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_CATEGORIES)
    return np.append(codes, _MISSING).astype(np.uint8)[found], is_number


def _basis(codes: NDArray[np.uint8], is_number: bool, may_bend: bool) -> Floats:
    """The terms of each of the 256 codes, centered, and scaled for a standard normal prior."""
    every, shares = np.arange(256), np.bincount(codes, minlength=256) / len(codes)
    present = np.flatnonzero(shares)
    if len(present) <= 2:
        terms = [1.5 * (every == present[0])]
    elif not is_number:
        terms = [1.0 * (every == code) for code in present]
    else:
        places = np.where(every == _MISSING, 0.5, every / (_MISSING - 1))
        terms = [4 * places]
        if may_bend:
            terms += [1.5 * np.clip(_RAMPS * places - k, 0, 1) for k in range(_RAMPS)]
        if shares[_MISSING]:
            terms.append(1.0 * (every == _MISSING))
    basis = np.column_stack(terms)
    return np.asarray(basis - shares @ basis)


def cell_rates(cells: Ints, rows: Ints, labels: Bools) -> Floats:
    """For each row, the rate of yes among its cell's answers, by Laplace's rule."""
    count = cells.max() + 1
    yes, asked = np.bincount(cells[rows], labels, count), np.bincount(cells[rows], minlength=count)
    return np.asarray(((yes + 1) / (asked + 2))[cells])


class Surrogate:
    """Each fit starts from the one before it."""

    def __init__(self, features: Features, cells: Ints) -> None:
        self._cells = cells
        self._codes = [*features.codes, np.minimum(cells, _MISSING).astype(np.uint8)]
        kinds = [*features.is_number, False]
        may_bend = (1 + _RAMPS) * sum(kinds) <= _MOST_TERMS
        self._bases = [
            _basis(codes, kind, may_bend) for codes, kind in zip(self._codes, kinds, strict=True)
        ]
        self._ends = np.cumsum([basis.shape[1] for basis in self._bases])
        self._coefficients = np.zeros(self._ends[-1] + 1)

    def chances(self, rows: Ints, labels: Bools) -> Floats:
        """Each row's chance of a yes, given these answers."""
        rates = cell_rates(self._cells, rows, labels)
        if labels.all() or not labels.any():
            return rates
        plain = np.log(rates / (1 - rates))
        left_out = self._fit(rows, labels)
        # How far to trust the fit: the posterior mean of a slope, judged on answers left out.
        tried = plain[rows] + _SLOPES[:, None] * (left_out - plain[rows])
        log_likelihoods = -np.logaddexp(0, np.where(labels, -tried, tried)).sum(axis=1)
        slope = special.softmax(log_likelihoods) @ _SLOPES
        *parts, intercept = np.split(self._coefficients, self._ends)
        logits = np.full(len(rates), 3 * intercept[0])
        for codes, basis, part in zip(self._codes, self._bases, parts, strict=True):
            logits += (basis @ part).take(codes)
        return np.asarray(special.expit(plain + slope * (logits - plain)))

    def _fit(self, rows: Ints, labels: Bools) -> Floats:
        """Take Newton steps, and give each answer's logit as if it had been left out of the fit."""
        terms = [basis[codes[rows]] for codes, basis in zip(self._codes, self._bases, strict=True)]
        design = np.column_stack([*terms, np.full(len(rows), 3.0)])
        for _ in range(_NEWTON_STEPS):
            chances = special.expit(design @ self._coefficients)
            scaled = design * np.sqrt(chances * (1 - chances))[:, None]
            factor = np.linalg.cholesky(scaled.T @ scaled + np.eye(design.shape[1]))
            gradient = design.T @ (labels - chances) - self._coefficients
            step = linalg.cho_solve((factor, True), gradient, check_finite=False)
            self._coefficients += step / max(1, np.abs(design @ step).max() / _LONGEST_STEP)
        logits = design @ self._coefficients
        whitened = linalg.solve_triangular(factor, design.T, lower=True, check_finite=False)
        spreads = (whitened**2).sum(axis=0)
        leverages = spreads * chances * (1 - chances)
        return np.asarray(logits - spreads * (labels - special.expit(logits)) / (1 - leverages))
