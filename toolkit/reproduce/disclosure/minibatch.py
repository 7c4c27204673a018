"""Networks of any depth, compiled, since chapter 3's figures train some 50,000 of them.

Its steps are those of scikit-learn's ``MLPClassifier(solver="sgd")``, in single precision.
"""

import itertools
import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from multiagentic.solvers.compiling import vector_kernel

MAX_EPOCHS = 100
MAX_ROWS = 100_000  # seen in all the epochs together


class MinibatchNetwork(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Rectified ``hidden`` layers and a logistic output, for the labels 0 and 1."""

    classes_ = np.arange(2)

    def __init__(
        self,
        hidden: tuple[int, ...],
        *,
        alpha: float = 0.01,
        learning_rate_init: float = 0.1,
        momentum: float = 0.9,
        batch_size: int = 200,
        random_state: int = 0,
    ) -> None:
        self.hidden = hidden
        self.alpha = alpha
        self.learning_rate_init = learning_rate_init
        self.momentum = momentum
        self.batch_size = batch_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        rng = np.random.default_rng(self.random_state)
        self.layers_ = tuple(
            (rng.uniform(-1, 1, (m + 1, n)) * np.sqrt(6 / (m + n))).astype(np.float32)
            for m, n in itertools.pairwise([X.shape[1], *self.hidden, 1])
        )
        epochs = min(MAX_EPOCHS, math.ceil(MAX_ROWS / len(X)))
        rows = np.tile(np.arange(len(X)), (epochs, 1))
        train(
            self.layers_,
            np.ascontiguousarray(X, np.float32),
            np.asarray(y, np.float32),
            rng.permuted(rows, axis=1),
            self.batch_size,
            *np.array([self.alpha, self.learning_rate_init, self.momentum], np.float32),
        )
        return self

    def decision_function(self, X: Any) -> Any:
        return _forward(self.layers_, np.ascontiguousarray(X, np.float32))[-1][:, 0]

    def predict(self, X: Any) -> Any:
        return (self.decision_function(X) > 0).astype(int)


@vector_kernel
def _forward(layers: Any, X: Any) -> Any:
    """What enters each layer, and then the logits. A layer's last row holds its biases."""
    activations = [X]
    for k, w in enumerate(layers):
        z = activations[k] @ w[:-1]
        floor = np.float32(0 if k < len(layers) - 1 else -np.inf)
        for i in range(z.shape[0]):
            for j in range(z.shape[1]):
                z[i, j] = max(z[i, j] + w[-1, j], floor)
        activations.append(z)
    return activations


@vector_kernel
def train(
    layers: Any,
    X: Any,
    y: Any,
    orders: Any,
    batch: int,
    alpha: Any,
    learning_rate: Any,
    momentum: Any,
) -> None:
    """Nesterov's descent on the log loss, in place, with an epoch for each row of ``orders``."""
    velocities = [np.zeros_like(w) for w in layers]
    for order in orders:
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            activations = _forward(layers, X[rows])
            size = np.float32(len(rows))
            error = activations[-1]
            for i, row in enumerate(rows):
                error[i, 0] = 1 / (1 + np.exp(-min(max(error[i, 0], -30), 30))) - y[row]
            for k in range(len(layers) - 1, -1, -1):
                w, velocity, inputs = layers[k], velocities[k], activations[k]
                weight_gradient = inputs.T @ error
                bias_gradient = np.ones(len(rows), np.float32) @ error
                if k:
                    error = error @ w[:-1].T
                    for i in range(error.shape[0]):
                        for j in range(error.shape[1]):
                            error[i, j] *= np.float32(inputs[i, j] > 0)
                for i in range(len(w)):
                    for j in range(w.shape[1]):
                        gradient = (
                            weight_gradient[i, j] + alpha * w[i, j]
                            if i < len(weight_gradient)
                            else bias_gradient[j]
                        )
                        velocity[i, j] = momentum * velocity[i, j] - learning_rate * gradient / size
                        w[i, j] += momentum * velocity[i, j] - learning_rate * gradient / size
