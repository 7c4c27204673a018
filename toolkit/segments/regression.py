"""Estimates of the rewards, and their precision, that are updated as segments get feedback.

A row counts how often one segment takes each pair of a state and an action.
"""

import numpy as np
from scipy import linalg, sparse, special

from multiagentic.models.choices import logistic
from multiagentic.solvers.arrays import Floats, Matrix


class OnlineRidge:
    """For sum feedback. The precision is the Σ of E-LinUCB."""

    def __init__(self, size: int, ridge: float) -> None:
        self.estimate = np.zeros(size)
        self.precision = ridge * np.eye(size)
        self._moment = np.zeros(size)

    def update(self, rows: Matrix, feedback: Floats) -> None:
        self.precision += logistic.gram(rows, np.ones(len(feedback)))
        self._moment += feedback @ rows
        self.estimate = linalg.cho_solve(linalg.cho_factor(self.precision), self._moment)


class OnlineLogistic:
    """For binary feedback. Segments with the same counts are one row.

    SegBiTS weights each by the least slope that the sigmoid can have on a segment, at
    ``largest_log_odds``. Without that, the precision is the Hessian: the Laplace approximation.
    """

    def __init__(self, size: int, ridge: float, largest_log_odds: float | None) -> None:
        self.estimate = np.zeros(size)
        self.precision = ridge * np.eye(size)
        self._ridge = ridge
        self._least_slope = None if largest_log_odds is None else sigmoid_slope(largest_log_odds)
        self._rows = sparse.csr_array((0, size))
        self._successes = np.zeros(0)
        self._trials = np.zeros(0)
        self._hash_weights = np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64)

    def update(self, rows: Matrix, feedback: Floats) -> None:
        stacked = sparse.vstack([self._rows, rows], format="csr")
        terms = stacked.data.astype(np.uint64) * self._hash_weights[stacked.indices]
        hashes = np.add.reduceat(terms, stacked.indptr[:-1])
        _, kept, which = np.unique(hashes, return_index=True, return_inverse=True)
        successes = np.r_[self._successes, feedback]
        trials = np.r_[self._trials, np.ones(len(feedback))]
        self._rows = stacked[kept]
        self._successes = np.bincount(which, successes).astype(np.float64)
        self._trials = np.bincount(which, trials).astype(np.float64)

        is_dense = self._rows.nnz > 0.05 * np.prod(self._rows.shape)
        self.estimate, hessian = logistic.fit(
            self._rows.toarray() if is_dense else self._rows,
            self._successes,
            self._trials,
            self._ridge,
            self.estimate,
        )
        if self._least_slope is None:
            self.precision = hessian
        else:
            self.precision += logistic.gram(rows, np.full(len(feedback), self._least_slope))


def sigmoid_slope(log_odds: float) -> float:
    return float(special.expit(log_odds) * special.expit(-log_odds))
