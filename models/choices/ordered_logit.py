"""The ordered logit (proportional odds) model, for labels with ties or grades.

A label is above the k-th cut with log odds ``rows @ weights - cuts[k]``. The cuts sum to 0, so two
grades give logistic regression, and three give the ties of Rao and Kupper.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from multiagentic.models.choices.logistic import gram
from multiagentic.solvers.arrays import Floats, Ints, Matrix

WIDE_PRIOR = 25.0  # a standard deviation in log odds, which only keeps an estimate finite


class OrderedFit(NamedTuple):
    weights: Floats
    covariance: Floats
    cuts: Floats
    loss: float  # the negative log posterior, but for a constant


def fit(rows: Matrix, grades: Ints, levels: int, precision: Floats) -> OrderedFit:
    """The most probable weights under normal priors, by Newton's method with halved steps.

    A grade's probability is the product of being under its upper cut, being over its lower cut and
    ``1 - exp(-gap)``, so the loss is a logistic one plus a term for each gap between cuts.
    """
    size = rows.shape[1]
    basis = linalg.null_space(np.ones((1, levels - 1)))
    above = sparse.hstack([rows, -basis[np.maximum(grades - 1, 0)]], format="csr")
    below = sparse.hstack([-rows, basis[np.minimum(grades, levels - 2)]], format="csr")
    sides = sparse.vstack([above[grades > 0], below[grades < levels - 1]], format="csr")
    gap_rows = np.hstack([np.zeros((levels - 2, size)), np.diff(basis, axis=0)])
    inner_counts = np.bincount(grades, minlength=levels)[1:-1]
    precision = np.r_[precision, np.full(levels - 2, WIDE_PRIOR**-2)]

    def loss(point: Floats) -> float:
        gaps = gap_rows @ point
        if (gaps <= 0).any():
            return np.inf
        logistic = np.logaddexp(0, -(sides @ point)).sum()
        prior = precision @ point**2 / 2
        return float(logistic - inner_counts @ np.log(-np.expm1(-gaps)) + prior)

    point = np.r_[np.zeros(size), np.linspace(-1, 1, levels - 1) @ basis]
    value = loss(point)
    for _ in range(200):
        misses = special.expit(-(sides @ point))
        gaps = gap_rows @ point
        pulls = np.exp(-gaps) / -np.expm1(-gaps)
        gradient = precision * point - misses @ sides - (inner_counts * pulls) @ gap_rows
        hessian = gram(sides, misses * (1 - misses)) + np.diag(precision)
        hessian += gap_rows.T * (inner_counts * pulls * (1 + pulls)) @ gap_rows
        factor = linalg.cho_factor(hessian)
        step = linalg.cho_solve(factor, gradient)
        is_converged = step @ gradient < 1e-7
        while (new := loss(point - step)) > value and step @ gradient > 1e-7:
            step /= 2
        point, value = point - step, new
        if is_converged:
            break
    covariance = linalg.cho_solve(factor, np.eye(len(point)))
    return OrderedFit(point[:size], covariance[:size, :size], basis @ point[size:], value)
