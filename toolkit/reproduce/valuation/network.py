"""The small network of Figure 8.8, compiled, since that figure takes 600,000 fits.

It is scikit-learn's ``MLPClassifier`` with ``solver="sgd"`` and all the rows in one batch: one
layer of rectified units, the logistic loss, and Nesterov's momentum.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.compiling import inner, vector_kernel

HIDDEN_UNITS = 16
STEPS = 20
LEARNING_RATE = 0.3
MOMENTUM = 0.9
PENALTY = 1e-4


@dataclass(frozen=True, eq=False)
class NetworkUtility:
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
        d = self.X.shape[1]
        rng = np.random.RandomState(self.seed)  # as scikit-learn draws the weights
        hidden_weights = rng.uniform(-1, 1, (d + 1, HIDDEN_UNITS)).T * np.sqrt(
            6 / (d + HIDDEN_UNITS)
        )
        output_weights = rng.uniform(-1, 1, HIDDEN_UNITS + 1) * np.sqrt(6 / (HIDDEN_UNITS + 1))
        train, test = (np.c_[part, np.ones(len(part))] for part in (self.X, self.X_test))
        singles = (
            np.array(a, np.float32, order="C")
            for a in (train, self.y, test.T, hidden_weights, output_weights)
        )
        return _logits(np.ascontiguousarray(coalitions), *singles)


@vector_kernel
def _logits(
    coalitions: Bools, X: Any, y: Any, XT_test: Any, hidden_weights: Any, output_weights: Any
) -> Any:
    """The last column of ``X`` is all ones, and the last of ``output_weights`` is the bias."""
    out = np.empty((len(coalitions), XT_test.shape[1]), np.float32)
    zero = np.float32(0)
    momentum = np.float32(MOMENTUM)
    d = X.shape[1]
    gradient, output_gradient = np.empty_like(hidden_weights), np.empty_like(output_weights)
    for c in range(len(coalitions)):
        rows = np.nonzero(coalitions[c])[0]
        m = len(rows)
        X_train, labels = X[rows], y[rows]
        XT_train = X_train.T.copy()
        W, v = hidden_weights.copy(), output_weights.copy()
        velocity, output_velocity = np.zeros_like(W), np.zeros_like(v)
        hidden, error = np.empty((HIDDEN_UNITS, m), np.float32), np.empty(m, np.float32)
        rate = np.float32(LEARNING_RATE / m)
        decay = np.full(d, np.float32(PENALTY))
        decay[-1] = 0
        for _ in range(STEPS):
            _forward(W, v, XT_train, hidden, error)
            for i in range(m):
                error[i] = np.float32(1) / (np.float32(1) + np.exp(-error[i])) - labels[i]
            output_gradient[HIDDEN_UNITS] = error.sum()
            for k in range(HIDDEN_UNITS):
                total, weight = np.float32(PENALTY) * v[k], v[k]
                for i in range(m):
                    total += hidden[k, i] * error[i]
                    hidden[k, i] = weight * error[i] if hidden[k, i] > zero else zero
                output_gradient[k] = total
            np.dot(hidden, X_train, gradient)
            for k in range(HIDDEN_UNITS):
                for j in range(d):
                    step = rate * (gradient[k, j] + decay[j] * W[k, j])
                    velocity[k, j] = momentum * velocity[k, j] - step
                    W[k, j] += momentum * velocity[k, j] - step
            for k in range(HIDDEN_UNITS + 1):
                output_velocity[k] = momentum * output_velocity[k] - rate * output_gradient[k]
                v[k] += momentum * output_velocity[k] - rate * output_gradient[k]
        _forward(W, v, XT_test, np.empty((HIDDEN_UNITS, out.shape[1]), np.float32), out[c])
    return out


@inner
def _forward(W: Any, v: Any, XT: Any, hidden: Any, logits: Any) -> None:
    np.dot(W, XT, hidden)
    logits[:] = v[HIDDEN_UNITS]
    for k in range(HIDDEN_UNITS):
        weight = v[k]
        for i in range(len(logits)):
            hidden[k, i] = max(hidden[k, i], np.float32(0))
            logits[i] += weight * hidden[k, i]
