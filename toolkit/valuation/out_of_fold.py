"""Score each row by the models that were fitted without it.

This is Kwon and Zou's *Data-OOB*, with repeated cross-validation in place of the bootstrap: every
row is then left out equally often, and no model sees a row twice.
"""

import functools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from multiagentic import parallel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.valuation import wrong_labels
from multiagentic.valuation.data import take
from multiagentic.valuation.fitting import (
    Fitter,
    describe_error,
    has_class_margins,
    has_fractions,
    warning_texts,
)
from multiagentic.valuation.progress import progress_bar

FOLDS = 5
REPEATS = 4


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """``predictions`` are means over the repeats: a column for each class, or for each target."""

    fitter: Fitter
    payoffs: Floats
    stderr: Floats | None
    predictions: Floats
    folds: int
    repeats: int
    notes: tuple[str, ...]

    @property
    def description(self) -> str:
        measure = "Minus the squared error of each row's target"
        if self.fitter.classifies:
            measure = "The probability of each row's own label"
        text = (
            f"{measure}, under models fitted without that row ({self.repeats} × {self.folds}-fold "
            "cross-validation). A low row disagrees with the rest: it is wrong, or merely unusual."
        )
        if self.stderr is not None:
            text += " The standard errors are those of the choice of folds."
        return text

    @functools.cached_property
    def predicted(self) -> NDArray[Any]:
        """The likeliest class, or the mean prediction."""
        if self.fitter.classifies:
            return np.asarray(self.fitter.classes[self.predictions.argmax(axis=1)])
        return self.predictions.reshape(self.fitter.data.y.shape)

    def suspects(self, payoffs: pd.Series) -> pd.DataFrame:
        """The rows that are likely wrong, the likeliest first, beside any method's ``payoffs``."""
        y = self.fitter.data.y
        if y.ndim != 1:
            raise InputError("the search for wrong labels needs one target a row")
        if self.fitter.classifies:
            rows = wrong_labels.likely_wrong(self.predictions, self.fitter.codes)
        else:
            rows = wrong_labels.outliers(y, self.predicted)
        table = payoffs.iloc[rows].to_frame().assign(label=y[rows], predicted=self.predicted[rows])
        return table.assign(probability=self.payoffs[rows]) if self.fitter.classifies else table


def cross_validate(
    fitter: Fitter,
    *,
    folds: int = FOLDS,
    repeats: int = REPEATS,
    time_limit: float | None = None,
    jobs: int | None,
    cluster: Any,
    progress: bool,
) -> OutOfFold:
    y = fitter.data.y
    if len(y) < 2:
        raise InputError("out-of-fold values need two rows or more")
    if fitter.classifies and y.ndim != 1:
        raise InputError("out-of-fold values need one label a row")
    if not fitter.classifies and y.dtype.kind not in "iufb":
        raise InputError("y does not hold numbers, so it needs a classifier")
    if fitter.classifies and has_fractions(y):
        raise InputError(
            "y holds fractions, so it needs a regressor; write classes as text or whole numbers"
        )
    folds = min(folds, len(y))
    deadline = math.inf if time_limit is None else time.monotonic() + time_limit
    targets = None if fitter.classifies else y.reshape(len(y), -1)
    total = np.zeros((len(y), len(fitter.classes)) if targets is None else targets.shape)
    scores: list[Floats] = []
    notes = small_class_notes(fitter.classes, fitter.codes)
    work = functools.partial(_predict_left_out, fitter)
    with (
        progress_bar(folds * repeats, "Out-of-fold values", is_wanted=progress) as advance,
        parallel.workers(work, jobs, cluster) as (run, _),
    ):
        tasks = enumerate(_left_out_masks(fitter, folds, repeats, deadline))
        for task, (rows, predictions, remarks) in enumerate(parallel.in_order(run(tasks))):
            if task % folds == 0:
                scores.append(np.empty(len(y)))
            total[rows] += predictions
            if targets is None:
                scores[-1][rows] = predictions[np.arange(len(rows)), fitter.codes[rows]]
            else:
                scores[-1][rows] = -((predictions - targets[rows]) ** 2).mean(axis=1)
            notes += remarks
            advance(1, 0)
    done = len(scores)
    if done < repeats:
        notes.append(f"The time limit ended the run after {done} of {repeats} repeats.")
    stderr = None
    if done > 1:
        unit = np.abs(scores).max() or 1.0  # so that the squares cannot overflow
        stderr = unit * np.std(np.divide(scores, unit), axis=0, ddof=1) / math.sqrt(done)
    notes += _no_signal_notes(fitter, total / done)
    payoffs = np.mean(scores, axis=0)
    return OutOfFold(fitter, payoffs, stderr, total / done, folds, done, (*dict.fromkeys(notes),))


def _left_out_masks(fitter: Fitter, folds: int, repeats: int, deadline: float) -> Iterator[Bools]:
    """Each class is spread evenly over the folds. No repeat begins after the deadline."""
    n = len(fitter.data.y)
    rng = np.random.default_rng([fitter.seed, 2])
    for _ in range(repeats):
        # Not StratifiedKFold, which refuses data whose classes all have fewer rows than folds.
        order = rng.permutation(n)
        if fitter.classifies:
            order = order[np.argsort(fitter.codes[order], kind="stable")]
        fold_of_row = np.empty(n, dtype=np.int64)
        fold_of_row[order] = np.arange(n) % folds
        yield from (fold_of_row == fold for fold in range(folds))
        if time.monotonic() > deadline:
            return


def _predict_left_out(fitter: Fitter, left_out: Bools) -> tuple[Ints, Floats, list[str]]:
    """The rows' positions, their predictions, and any notes."""
    rows = np.flatnonzero(left_out)
    notes = []
    with fitter.quiet_context() as caught:
        try:
            model = fitter.with_every_class(fitter.fit(~left_out, 0, ~left_out))
            X = take(fitter.data.X, rows, 0)
            if not fitter.classifies:
                predictions = model.predict(X)
            elif hasattr(model, "predict_proba"):
                predictions = model.predict_proba(X)
            else:
                predictions, note = _stand_in_probabilities(model, X, fitter.classes)
                notes.append(note)
            predictions = np.asarray(predictions, dtype=np.float64).reshape(len(rows), -1)
            if not np.isfinite(predictions).all():
                raise ValueError("a prediction is not finite")
        except MemoryError:
            raise
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"the model fails in cross-validation, fitted on {len(left_out) - len(rows):,} "
                f"rows: {describe_error(error)}"
            ) from error
    return rows, predictions, notes + [f"A fit warned: {text}" for text in warning_texts(caught)]


def _stand_in_probabilities(model: Any, X: Any, classes: NDArray[Any]) -> tuple[Floats, str]:
    """From a classifier's margins, if it has one for each class, and else from its votes."""
    if not has_class_margins(model):
        votes = np.asarray(model.predict(X)).reshape(-1, 1) == classes
        return votes, "The model gives no probabilities, so its share of votes stands in; many tie."
    margins = model.decision_function(X)
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    probabilities = np.zeros((len(margins), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = special.softmax(margins, axis=1)
    return probabilities, "The model gives no probabilities; the softmax of its margins stands in."


def small_class_notes(classes: NDArray[Any], codes: Ints) -> list[str]:
    few = wrong_labels.FEW_ROWS
    small = classes[np.bincount(codes) < few].tolist()
    if not small:
        return []
    return [
        f"{len(small):,} class(es), such as {small[0]!r}, have under {few} rows. A model can "
        "hardly learn those, so their rows get low values even if they are right."
    ]


def _no_signal_notes(fitter: Fitter, predictions: Floats) -> list[str]:
    y = fitter.data.y
    if fitter.classifies:
        counts = np.bincount(fitter.codes)
        is_useless = (predictions.argmax(axis=1) == fitter.codes).sum() <= counts.max()
        guess = "the commonest class"
    else:
        is_useless = ((predictions.reshape(y.shape) - y) ** 2).mean() >= y.var(axis=0).mean()
        guess = "the mean"
    if not is_useless:
        return []
    return [
        f"The model predicts left-out rows no better than {guess} does, so a low value is weak "
        "evidence against a row. Try a model that fits these data."
    ]
