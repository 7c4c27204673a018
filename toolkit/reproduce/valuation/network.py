"""The small network of Figure 8.8, compiled, since that figure takes 600,000 fits.

It is scikit-learn's ``MLPClassifier`` with ``solver="sgd"`` and all the rows in one batch: one
layer of rectified units, the logistic loss, and Nesterov's momentum.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.compiling import inner, vector_kernel

UNITS, STEPS, RATE, MOMENTUM, PENALTY = 16, 20, 0.3, 0.9, 1e-4


@dataclass(frozen=True, eq=False)
class Network:
    """Every coalition of the rows ``X`` trains from the same weights, which ``seed`` sets."""

    X: Floats
    y: Any
    X_test: Floats
    y_test: Any
    seed: int

    def __call__(self, coalitions: Bools) -> Floats:
        return np.asarray(((self.logits(coalitions) > 0) == self.y_test).mean(axis=1))

    def logits(self, coalitions: Bools) -> Any:
        """A row for each coalition, and a column for each test row."""
        draws, d = np.random.RandomState(self.seed), self.X.shape[1]  # as scikit-learn draws them
        first = draws.uniform(-1, 1, (d + 1, UNITS)).T * np.sqrt(6 / (d + UNITS))
        second = draws.uniform(-1, 1, UNITS + 1) * np.sqrt(6 / (UNITS + 1))
        train, test = (np.c_[part, np.ones(len(part))] for part in (self.X, self.X_test))
        singles = (
            np.array(a, np.float32, order="C") for a in (train, self.y, test.T, first, second)
        )
        return _logits(np.ascontiguousarray(coalitions), *singles)


@vector_kernel
def _logits(coalitions: Bools, X: Any, y: Any, XT_test: Any, first: Any, second: Any) -> Any:
    """The last column of ``X`` is all ones, and the last entry of ``second`` is its bias."""
    out = np.empty((len(coalitions), XT_test.shape[1]), np.float32)
    zero, momentum, d = np.float32(0), np.float32(MOMENTUM), X.shape[1]
    slope, slope_out = np.empty_like(first), np.empty_like(second)
    for c in range(len(coalitions)):
        rows = np.nonzero(coalitions[c])[0]
        own, labels, m = X[rows], y[rows], len(rows)
        ownT, W, v = own.T.copy(), first.copy(), second.copy()
        speed, speed_out = np.zeros_like(W), np.zeros_like(v)
        hidden, error = np.empty((UNITS, m), np.float32), np.empty(m, np.float32)
        rate, decay = np.float32(RATE / m), np.full(d, np.float32(PENALTY))
        decay[-1] = 0
        for _ in range(STEPS):
            _forward(W, v, ownT, hidden, error)
            for i in range(m):
                error[i] = np.float32(1) / (np.float32(1) + np.exp(-error[i])) - labels[i]
            slope_out[UNITS] = error.sum()
            for k in range(UNITS):
                total, weight = np.float32(PENALTY) * v[k], v[k]
                for i in range(m):
                    total += hidden[k, i] * error[i]
                    hidden[k, i] = weight * error[i] if hidden[k, i] > zero else zero
                slope_out[k] = total
            np.dot(hidden, own, slope)
            for k in range(UNITS):
                for j in range(d):
                    push = rate * (slope[k, j] + decay[j] * W[k, j])
                    speed[k, j] = momentum * speed[k, j] - push
                    W[k, j] += momentum * speed[k, j] - push
            for k in range(UNITS + 1):
                speed_out[k] = momentum * speed_out[k] - rate * slope_out[k]
                v[k] += momentum * speed_out[k] - rate * slope_out[k]
        _forward(W, v, XT_test, np.empty((UNITS, out.shape[1]), np.float32), out[c])
    return out


@inner
def _forward(W: Any, v: Any, XT: Any, hidden: Any, logits: Any) -> None:
    np.dot(W, XT, hidden)
    logits[:] = v[UNITS]
    for k in range(UNITS):
        weight = v[k]
        for i in range(len(logits)):
            hidden[k, i] = max(hidden[k, i], np.float32(0))
            logits[i] += weight * hidden[k, i]
