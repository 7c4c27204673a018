"""A table of any columns as the numbers that a class of models is defined on."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Floats

MOST_COLUMNS = 500
MOST_CELLS = 5 * 10**7
_LEAST_SPAN = 1e10 / magnitudes.COMPARED  # of a column, so that its weight does not overflow


def encode_features(X: Any) -> tuple[Floats, list[str]]:
    """A matrix and its columns' names.

    Each category gets an indicator. A missing number becomes the median, beside an indicator, so
    that a linear model which fills gaps with any constant is still linear in the result.
    """
    if hasattr(X, "toarray"):
        _require_size(*X.shape)
        X = X.toarray()
    try:
        frame = pd.DataFrame(X).infer_objects()
    except (ValueError, TypeError) as error:
        raise InputError(f"X must have rows and columns: {error}") from None
    if frame.empty:
        raise InputError("X has no rows or no columns")
    frame = frame.apply(_as_numbers)
    is_number = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
    levels = frame.loc[:, np.logical_not(is_number)].astype(str).nunique()
    widest = f" ({levels.idxmax()!r} has {levels.max():,} categories)" if len(levels) else ""
    _require_size(len(frame), sum(is_number) + int(levels.sum()), widest)
    columns: list[tuple[str, Any]] = []
    for (name, column), numeric in zip(frame.items(), is_number, strict=True):
        if not numeric:
            codes, kinds = pd.factorize(column, use_na_sentinel=False)
            columns += [(f"{name}={kind}", codes == k) for k, kind in enumerate(kinds)]
            continue
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if np.isinf(values).any():
            raise InputError(f"the column {name!r} of X has an infinite value")
        is_missing = np.isnan(values)
        fill = 0.0 if is_missing.all() else np.median(values[~is_missing])
        columns.append((str(name), np.where(is_missing, fill, values)))
        if is_missing.any():
            columns.append((f"{name} is missing", is_missing))
    names, values = zip(*columns, strict=True)
    return np.column_stack(values).astype(np.float64), list(names)


def _as_numbers(column: pd.Series) -> pd.Series:
    """Times become seconds, and decimals floats."""
    kind = pd.api.types.infer_dtype(column)
    if kind in ("date", "datetime", "datetime64"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    return pd.to_numeric(column) if kind in ("decimal", "mixed-integer-float") else column


def require_resolved(X: Floats, names: list[str]) -> None:
    """Rows that share a huge value look alike to a linear model in floating point."""
    spans = pd.Series(np.ptp(X / 2, axis=0), names).loc[lambda span: span > 0]
    if spans.max() / magnitudes.COMPARED > spans.min():  # no one model could hold both weights
        raise InputError(
            f"the columns {spans.idxmax()!r} and {spans.idxmin()!r} differ in scale by over 1e300; "
            "change their units"
        )
    if spans.min() < _LEAST_SPAN:
        raise InputError(f"the column {spans.idxmin()!r} varies by under 1e-290; change its unit")
    for name, column in zip(names, X.T, strict=True):
        values = np.unique(column)
        steps = np.diff(values)[np.diff(values) > 1e-12 * np.abs(values[1:])]
        spread = np.quantile(steps, 0.25, method="lower") * len(values) if len(steps) else np.inf
        far = column[np.abs(column - values[(len(values) - 1) // 2]) / 1e7 > spread]
        if len(far) > 1:
            raise InputError(
                f"the column {name!r} has {far[0]:.12g}, which is over 10⁷ times the spread of its "
                "usual values away from them. If that is a code for a missing value, leave it empty"
            )


def _require_size(rows: int, columns: int, cause: str = "") -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"a class of models takes {MOST_COLUMNS} columns and {MOST_CELLS:,} cells, not "
            f"{rows:,} rows of {columns:,}{cause}"
        )
