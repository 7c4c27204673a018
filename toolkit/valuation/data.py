"""Training and test data as the user gave them, and who owns each row or column."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Ints


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """``X`` and ``X_test`` are arrays, CSR matrices or pandas objects."""

    X: Any
    y: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]

    @staticmethod
    def checked(X: Any, y: Any, X_test: Any, y_test: Any) -> "TrainTestSplit":
        arrays.require_same_order(X, y=y)
        arrays.require_same_order(X_test, y_test=y_test)
        data = TrainTestSplit(
            _as_feature_matrix(X),
            _as_targets(y, "y"),
            _as_feature_matrix(X_test),
            _as_targets(y_test, "y_test"),
        )
        for name, table, targets in (("", data.X, data.y), ("_test", data.X_test, data.y_test)):
            if table.shape[:1] != (len(targets),) or not len(targets):
                raise InputError(
                    f"X{name} has the shape {table.shape} and y{name} has {len(targets)} rows; "
                    "they need the same rows, and at least one"
                )
        if data.y.dtype.kind == "f":
            magnitudes.require_scale(data.y, "targets")
        if data.X.shape[1:] != data.X_test.shape[1:]:
            raise InputError(f"X has the shape {data.X.shape}, but X_test {data.X_test.shape}")
        both_named = isinstance(X, pd.DataFrame) and isinstance(X_test, pd.DataFrame)
        if both_named and list(X.columns) != list(X_test.columns):
            raise InputError("X and X_test must have the same columns, in the same order")
        return data


def take(X: Any, positions: Any, axis: int) -> Any:
    """Some rows or columns; ``positions`` may be a mask."""
    indexer = X.iloc if isinstance(X, pd.DataFrame | pd.Series) else X
    return indexer[:, positions] if axis else indexer[positions]


def assign_players(X: Any, groups: Any, axis: int) -> tuple[tuple[Hashable, ...], Ints]:
    """The players' names, and the player of each row or column.

    ``groups`` has a name for each row or column, or maps each name to its members.
    """
    axis_name = "columns" if axis else "rows"
    if X.ndim <= axis:
        raise InputError("X needs rows and columns for its features to be valued")
    labels = X.axes[axis] if isinstance(X, pd.DataFrame | pd.Series) else range(X.shape[axis])
    is_unique = len(set(labels)) == len(labels)
    if groups is None and (is_unique or not axis):  # rows with repeated labels go by position
        players = labels if is_unique else range(len(labels))
        return arrays.names(players, axis_name), np.arange(len(labels))
    if groups is None or isinstance(groups, Mapping):
        if not is_unique:
            raise InputError(f"two {axis_name} of X have the same label; give each its own")
        groups = _memberships(groups or {}, labels, axis_name)
    elif isinstance(groups, pd.Series) and is_unique and set(groups.index) == set(labels):
        groups = arrays.by_label(groups, labels, "groups")
    if isinstance(groups, str) or not isinstance(groups, Collection) or len(groups) != len(labels):
        raise InputError(f"groups needs a name for each of the {len(labels):,} {axis_name}")
    owner, names = pd.factorize(pd.Series(list(groups), dtype=object))
    if (owner < 0).any():
        raise InputError(f"groups has no name at position {int(owner.argmin())}")
    return arrays.names(names, "groups"), owner.astype(np.int64)


def _memberships(groups: Mapping[Hashable, Any], labels: Any, axis_name: str) -> list[Hashable]:
    """A row or column in no group plays alone."""
    owner = {label: label for label in labels}
    placed = set()
    for name, members in groups.items():
        for member in arrays.names(members, f"the group {name!r}"):
            if member not in owner or member in placed:
                raise InputError(
                    f"{member!r} is in two groups, or is not among the {axis_name} of X"
                )
            owner[member] = name
            placed.add(member)
    if clashes := groups.keys() & (owner.keys() - placed):
        raise InputError(
            f"the group {clashes.pop()!r} has the name of one of the other {axis_name}"
        )
    return list(owner.values())


def _as_feature_matrix(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr(copy=True)
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.copy()
    is_text = isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], str | dict)
    try:
        return np.array(X, dtype=object if is_text else None)
    except ValueError as error:
        raise InputError(f"the rows of X differ in length: {error}") from None


def _as_targets(y: Any, name: str) -> NDArray[Any]:
    targets = np.atleast_1d(y.toarray() if sparse.issparse(y) else np.array(y))
    if pd.isna(targets).any():
        raise InputError(f"{name} is missing at position {np.argwhere(pd.isna(targets))[0, 0]}")
    return targets[:, 0] if targets.shape[1:] == (1,) else targets
