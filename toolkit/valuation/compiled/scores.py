"""scikit-learn's scores for many fits at once: a row of predictions, or of class scores, a fit.

A score of probabilities is NaN wherever rounding could make scikit-learn's differ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from multiagentic.solvers.arrays import Bools, Floats

_EPSILON = float(np.finfo(np.float64).eps)
_LOG_LOSS_TOLERANCE = 1e-8
_SAFETY_FACTOR = 1e3  # by which a kernel overstates the error of a logit
_ROUNDS_TO_ONE = 40.0  # a lead in log odds past which a probability is exactly 1
_ROUNDS_TO_ZERO = 750.0  # and a lag past which it is exactly 0


@dataclass(frozen=True, eq=False)
class ClassScores:
    """``values`` is fits by test rows by classes, and ``errors`` bounds each test row's rounding.

    Their ``kind`` is ``votes`` (shares of the neighbours), ``logits`` (which are also the model's
    ``decision_function``) or ``log-joint``. An absent class has no votes, or a logit of -inf.
    """

    values: Floats
    errors: Floats
    kind: str

    def probabilities(self, error_scale: float = 1.0) -> tuple[Floats, Floats]:
        """``predict_proba``, and how far scikit-learn's can be from it."""
        if self.kind == "votes":
            return self.values, np.zeros_like(self.values)
        ordered = np.sort(self.values, axis=2)
        top, second = ordered[..., -1:], ordered[..., -2:-1]
        p = special.softmax(self.values, axis=2)
        errors = error_scale * self.errors[..., None]
        spread = p * (1 - p) * errors + p * _EPSILON * (2 + np.abs(top)) + 1e-320
        is_one = self.values - second > _ROUNDS_TO_ONE + errors
        is_zero = top - self.values > _ROUNDS_TO_ZERO + errors
        return p, np.where(is_one | is_zero, 0.0, spread)


def _accuracy(predicted: Floats, y: Floats) -> Any:
    return (predicted == y).mean(axis=1)


def _balanced_accuracy(predicted: Floats, y: Floats) -> Any:
    return np.mean([_accuracy(predicted[:, y == k], k) for k in np.unique(y)], axis=0)


def _squared_error(predicted: Floats, y: Floats) -> Any:
    return ((predicted - y) ** 2).mean(axis=1)


def _negative_log_loss(scores: ClassScores, y: Floats) -> Any:
    p, spread = scores.probabilities(1 / _SAFETY_FACTOR)
    if p.shape[2] == 2:  # the scorer keeps only the second column
        own, spread = np.where(y == 1, p[..., 1], 1 - p[..., 1]), spread[..., 1]
    else:
        rows, labels = np.arange(len(y)), y.astype(np.int64)
        own, spread = p[:, rows, labels], spread[:, rows, labels]
    low, score, high = (
        np.log(np.clip(one, _EPSILON, 1 - _EPSILON)).mean(axis=1)
        for one in (own - spread, own, own + spread)
    )
    return np.where(high - low <= _LOG_LOSS_TOLERANCE, score, np.nan)


def _area(values: Floats, spread: Floats, is_positive: Bools) -> Any:
    """The Mann–Whitney statistic, if no values within ``spread`` of these give another."""
    shift = np.where(is_positive, spread, -spread)
    low, high = (
        stats.rankdata(one, axis=1)[:, is_positive].mean(axis=1)
        for one in (values - shift, values + shift)
    )
    area = (low - (is_positive.sum() + 1) / 2) / (~is_positive).sum()
    return np.where(low == high, area, np.nan)


def _roc_auc(scores: ClassScores, y: Floats) -> Any:
    if scores.kind == "logits":  # the scorer prefers ``decision_function``
        return _area(scores.values[..., 1] - scores.values[..., 0], scores.errors, y == 1)
    return _one_vs_rest_roc_auc(scores, y)


def _one_vs_rest_roc_auc(scores: ClassScores, y: Floats) -> Any:
    p, spread = scores.probabilities()
    labels = [1] if p.shape[2] == 2 else range(p.shape[2])
    return np.mean([_area(p[..., k], spread[..., k], y == k) for k in labels], axis=0)


OF_LABELS: dict[str, Callable[[Floats, Floats], Any]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
}
OF_NUMBERS: dict[str, Callable[[Floats, Floats], Any]] = {
    "r2": lambda predicted, y: 1 - _squared_error(predicted, y) / y.var(),
    "neg_mean_squared_error": lambda predicted, y: -_squared_error(predicted, y),
    "neg_root_mean_squared_error": lambda predicted, y: -np.sqrt(_squared_error(predicted, y)),
    "neg_mean_absolute_error": lambda predicted, y: -np.abs(predicted - y).mean(axis=1),
}
OF_PROBABILITIES: dict[str, Callable[[ClassScores, Floats], Any]] = {
    "neg_log_loss": _negative_log_loss,
    "roc_auc": _roc_auc,
    "roc_auc_ovr": _one_vs_rest_roc_auc,
}
