"""What every version space answers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.answers import WORDS
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats

BATCHES = 20


class VersionSpace(ABC):
    """A posterior over classifiers. Of two labels, the positive is 1, true, yes or the greater."""

    _draws = 2000  # by default

    def chance(self, X: Any, *, draws: int | None = None, rng: arrays.Seed = None) -> pd.DataFrame:
        """The ``chance`` that each row is classed as positive, and its Monte Carlo ``stderr``."""
        return _estimates(self._batches(X, self._count(draws), arrays.generator(rng)), "chance", X)

    def certainty(
        self, X: Any, X_new: Any, *, draws: int | None = None, rng: arrays.Seed = None
    ) -> pd.DataFrame:
        """How much that chance rises if each row of ``X`` is changed to its row of ``X_new``."""
        arrays.require_same_order(X, X_new=X_new)
        if np.shape(X) != np.shape(X_new):
            raise InputError(f"X has the shape {np.shape(X)}, but X_new {np.shape(X_new)}")
        if isinstance(X, pd.DataFrame):
            named = isinstance(X_new, pd.DataFrame)
            both = pd.concat([X, X_new if named else pd.DataFrame(X_new, columns=X.columns)])
        else:
            both = np.concatenate([X, X_new])
        batches = self._batches(both, self._count(draws), arrays.generator(rng))
        return _estimates(batches[:, len(X) :] - batches[:, : len(X)], "certainty", X)

    def batch_means(self, X: Any, *, draws: int | None = None, rng: arrays.Seed = None) -> Floats:
        """Nearly independent estimates of each row's probability; a single one is exact."""
        return self._batches(X, self._count(draws), arrays.generator(rng))

    @abstractmethod
    def _batches(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        """Nearly independent estimates of each row's chance; a single one is exact."""

    def _count(self, draws: int | None) -> int:
        return arrays.whole(self._draws if draws is None else draws, "draws", least=2)


def stderr(batches: Floats) -> Floats:
    if len(batches) == 1:
        return np.zeros(batches.shape[1:])
    return np.asarray(batches.std(axis=0, ddof=1) / np.sqrt(len(batches)))


def positives(y: Any, count: int, *, among: Any = ()) -> Bools:
    """``among`` are further labels that can occur, which may decide which is the positive one."""
    labels = pd.Series(np.ravel(y))
    if len(labels) != count or labels.isna().any():
        raise InputError(f"there must be one label for each of the {count:,} rows")
    if len(among):
        return positives(pd.Series([*among, *labels]), len(among) + count)[len(among) :]
    if labels.dtype == object:
        labels = labels.map(lambda one: int(one) if isinstance(one, bool | np.bool_) else one)
    if not pd.api.types.is_numeric_dtype(labels):
        words = labels.astype(str).str.strip().str.casefold().map(WORDS)
        labels = words.astype(bool) if words.notna().all() else labels.astype(str)
    kinds = sorted(set(labels))
    if set(kinds) <= {0, 1} or set(kinds) <= {-1, 1}:
        return np.asarray(labels == 1, dtype=bool)
    if len(kinds) != 2:
        raise InputError(f"y must be 0 and 1, -1 and 1, or two other labels; it has {kinds[:5]}")
    return np.asarray(labels == kinds[1], dtype=bool)


def row_names(X: Any, places: Any) -> str:
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else range(len(X))
    return ", ".join(str(index[place]) for place in places)


def _estimates(batches: Floats, name: str, X: Any) -> pd.DataFrame:
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    return pd.DataFrame({name: batches.mean(axis=0), "stderr": stderr(batches)}, index)
