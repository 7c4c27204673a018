"""What feedback on segments has shown of the rewards: an estimate, and the precision around it."""

import numpy as np
from scipy import linalg, sparse, special

from multiagentic.models.choices import logistic
from multiagentic.solvers.arrays import Floats, Matrix


class Sums:
    """Ridge regression. The precision is the Σ of E-LinUCB."""

    def __init__(self, size: int, ridge: float) -> None:
        self.precision, self._moment = ridge * np.eye(size), np.zeros(size)
        self.estimate = np.zeros(size)

    def add(self, rows: Matrix, feedback: Floats) -> None:
        self.precision += logistic.gram(rows, np.ones(len(feedback)))
        self._moment += feedback @ rows
        self.estimate = linalg.cho_solve(linalg.cho_factor(self.precision), self._moment)


class Votes:
    """Logistic regression, in which segments with the same counts are one row.

    SegBiTS weights each by the least slope that the sigmoid can have on a segment, at the log odds
    ``reach``. With no reach, the precision is the Hessian: the Laplace variant.
    """

    def __init__(self, size: int, ridge: float, reach: float | None) -> None:
        self.precision, self.estimate = ridge * np.eye(size), np.zeros(size)
        self._ridge, self._rows = ridge, sparse.csr_array((0, size))
        self._slope = None if reach is None else special.expit(reach) * special.expit(-reach)
        self._wins, self._trials = np.zeros(0), np.zeros(0)
        self._codes = np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64)

    def add(self, rows: Matrix, feedback: Floats) -> None:
        both = sparse.vstack([self._rows, rows], format="csr")
        keys = np.add.reduceat(
            both.data.astype(np.uint64) * self._codes[both.indices], both.indptr[:-1]
        )
        _, kept, which = np.unique(keys, return_index=True, return_inverse=True)
        self._rows = both[kept]
        self._wins = np.bincount(which, np.r_[self._wins, feedback]).astype(np.float64)
        self._trials = np.bincount(which, np.r_[self._trials, np.ones(len(feedback))]).astype(
            np.float64
        )
        is_dense = self._rows.nnz > 0.05 * np.prod(self._rows.shape)
        self.estimate, hessian = logistic.fit(
            self._rows.toarray() if is_dense else self._rows,
            self._wins,
            self._trials,
            self._ridge,
            self.estimate,
        )
        if self._slope is None:
            self.precision = hessian
        else:
            self.precision += logistic.gram(rows, np.full(len(feedback), self._slope))
