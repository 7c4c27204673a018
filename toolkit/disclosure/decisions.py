"""People as points, and what a fitted model makes of them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.hypotheses.version_space import positives
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints

MAX_CELLS = 2 * 10**7


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """``X`` is as the model takes it, and ``points`` the coordinates in which distance is measured.

    ``margins`` are positive where the decision is favourable. If they are an affine function of the
    points, the model ``is_linear`` and they are distances from its boundary. ``strata`` is the same
    for two rows exactly when their fixed features are.
    """

    X: Any
    index: pd.Index
    points: Floats
    strata: Ints
    margins: Floats
    favoured: Bools
    is_linear: bool
    classes: Any  # the refused, then the favoured

    def rows(self, positions: Any) -> Any:
        return self.X.iloc[positions] if isinstance(self.X, pd.DataFrame) else self.X[positions]


def checked_rows(X: Any, fixed: Iterable[Hashable]) -> tuple[Any, list[Hashable]]:
    """``X`` as the model will get it, and the names of its fixed columns."""
    if not isinstance(X, pd.DataFrame):
        X = arrays.floats(X.toarray() if hasattr(X, "toarray") else X, "X")
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X must have rows and columns, but its shape is {X.shape}")
    frame = pd.DataFrame(X).infer_objects()
    if not frame.index.is_unique:
        raise InputError("two rows of X have the same label, so one could not be published alone")
    if frame.isna().any(axis=None):
        row, column = np.argwhere(frame.isna().to_numpy())[0]
        raise InputError(
            f"row {frame.index[row]} has no {frame.columns[column]!r}; fill the gaps first"
        )
    fixed_columns = list(arrays.names(fixed, "fixed"))
    if unknown := [name for name in fixed_columns if name not in frame.columns]:
        raise InputError(f"X has no column {unknown[0]!r} to hold fixed")
    _require_size(frame)
    return X, fixed_columns


def score_rows(
    model: Any, X: Any, points: Floats, fixed_columns: list[Hashable], favourable: Any
) -> ScoredRows:
    frame = pd.DataFrame(X).infer_objects()
    strata = (
        frame.groupby(fixed_columns).ngroup().to_numpy()
        if fixed_columns
        else np.zeros(len(frame), np.int64)
    )
    margins, favoured = _margins_and_decisions(model, X, favourable)
    # The model is linear if least squares fits its margins exactly.
    centred = points - points.mean(axis=0)
    scales = np.abs(centred).max(axis=0)
    weights = np.linalg.lstsq(centred / np.where(scales > 0, scales, 1), margins - margins.mean())[
        0
    ]
    weights /= np.where(scales > 0, scales, 1)
    error = np.abs(centred @ weights + margins.mean() - margins).max()
    is_linear = bool(error <= 1e-7 * np.ptp(margins))
    if len(np.unique(margins)) <= points.shape[1] + 1:  # so few would fit any margins
        is_linear = is_linear and hasattr(model[-1] if hasattr(model, "steps") else model, "coef_")
    margins = margins / np.linalg.norm(weights) if is_linear else margins
    classes = model.predict(X)[[favoured.argmin(), favoured.argmax()]]
    return ScoredRows(X, frame.index, points, strata, margins, favoured, is_linear, classes)


def _require_size(frame: pd.DataFrame) -> None:
    numeric = frame.select_dtypes("number")
    categorical = frame.drop(columns=numeric.columns)
    for name, count in categorical.nunique().items():
        if count > max(20, len(frame) / 2):
            raise InputError(
                f"{name!r} has {count:,} categories, so no two rows would be close; drop it"
            )
    cells = len(frame) * (numeric.shape[1] + int(categorical.nunique().sum()))
    if cells > MAX_CELLS:
        raise InputError(
            f"{cells:,} cells, with a column a category, are past the limit of {MAX_CELLS:,}"
        )
    magnitudes.require_column_scales(arrays.floats(numeric, "X"), numeric.columns)


def margins_of(model: Any, favourable: Any, X: Any) -> Floats:
    """Scores that rise with the prospect of the favourable decision."""
    if hasattr(model, "decision_function"):
        margins = np.ravel(model.decision_function(X))
    else:
        margins = model.predict_proba(X)[:, 1] - 0.5
    return np.asarray(margins, dtype=np.float64) * (1 if favourable == model.classes_[1] else -1)


def _margins_and_decisions(model: Any, X: Any, favourable: Any) -> tuple[Floats, Bools]:
    classes = list(getattr(model, "classes_", ()))
    if len(classes) != 2:
        has = f"has {len(classes)} classes" if classes else "is not a fitted classifier"
        raise InputError(f"disclosure needs a fitted classifier of two classes; this {has}")
    favourable = classes[positives(classes, 2).argmax()] if favourable is None else favourable
    if favourable not in classes:
        raise InputError(
            f"the favourable class must be {classes[0]} or {classes[1]}, not {favourable!r}"
        )
    try:
        favoured = np.asarray(model.predict(X) == favourable)
        margins = margins_of(model, favourable, X)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"the model cannot score these rows: {error}") from error
    if favoured.all() or not favoured.any():
        raise InputError("the model gives every row the same decision, so there is no boundary")
    if ((margins > 0) != favoured)[margins != 0].any():  # a tuned cut-off, which lies between them
        margins = margins - (margins[favoured].min() + margins[~favoured].max()) / 2
    return margins, favoured
