"""Training and test data as the user gave them, and who owns each row or column."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """``X`` is an array, a CSR matrix or a pandas object."""

    X: Any
    y: NDArray[Any]
    sample_weight: Floats | None

    @staticmethod
    def checked(X: Any, y: Any, sample_weight: Any = None) -> "TrainingSet":
        arrays.require_same_order(X, y=y, sample_weight=sample_weight)
        X, y = _checked_rows(X, y, "")
        if y.dtype.kind == "f":
            magnitudes.require_scale(y, "targets")
        if sample_weight is not None:
            sample_weight = arrays.vector(sample_weight, "sample_weight", size=len(y))
            if (sample_weight < 0).any() or not sample_weight.any():
                raise InputError("sample_weight must have no negative weight, and a positive one")
        return TrainingSet(X, y, sample_weight)

    def with_test_rows(self, X_test: Any, y_test: Any) -> "TrainTestSplit":
        arrays.require_same_order(X_test, y_test=y_test)
        X_test, y_test = _checked_rows(X_test, y_test, "_test")
        if self.X.shape[1:] != X_test.shape[1:]:
            raise InputError(f"X has the shape {self.X.shape}, but X_test {X_test.shape}")
        both_named = isinstance(self.X, pd.DataFrame) and isinstance(X_test, pd.DataFrame)
        if both_named and list(self.X.columns) != list(X_test.columns):
            raise InputError("X and X_test must have the same columns, in the same order")
        return TrainTestSplit(self.X, self.y, self.sample_weight, X_test, y_test)


@dataclass(frozen=True, eq=False)
class TrainTestSplit(TrainingSet):
    """Training rows, and the test rows that score a fit."""

    X_test: Any
    y_test: NDArray[Any]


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


def _checked_rows(X: Any, y: Any, suffix: str) -> tuple[Any, NDArray[Any]]:
    X, y = as_feature_matrix(X), _as_targets(y, f"y{suffix}")
    if X.shape[:1] != (len(y),) or not len(y):
        raise InputError(
            f"X{suffix} has the shape {X.shape} and y{suffix} has {len(y)} rows; "
            "they need the same rows, and at least one"
        )
    return X, y


def as_feature_matrix(X: Any) -> Any:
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
