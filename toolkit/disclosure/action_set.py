"""The profiles that a person can report: the action set of algorithmic recourse.

A profile keeps its fixed features, stays within each column's bounds, keeps whole numbers whole,
and takes a category that occurs. It lies less than the radius from the person's true profile.
"""

from collections.abc import Hashable, Iterable, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints


class Profiles(NamedTuple):
    """A row for each person: the numeric columns in their own units, and the categories' codes."""

    numbers: Floats
    codes: Ints

    def take(self, rows: Ints | Bools) -> "Profiles":
        return Profiles(self.numbers[rows], self.codes[rows])

    def where(self, is_replaced: Bools, other: "Profiles") -> "Profiles":
        chosen = is_replaced[:, None]
        return Profiles(
            np.where(chosen, other.numbers, self.numbers), np.where(chosen, other.codes, self.codes)
        )


def stack(parts: Iterable[Profiles]) -> Profiles:
    numbers, codes = zip(*parts, strict=True)
    return Profiles(np.concatenate(numbers), np.concatenate(codes))


class ProfileSet:
    """``units`` is each numeric column's unit of distance, and ``true`` everyone's own profile."""

    def __init__(
        self,
        X: Any,
        *,
        radius: float,
        standardize: bool,
        fixed: Iterable[Hashable],
        bounds: Mapping[Hashable, tuple[float | None, float | None]] | None,
        whole: Iterable[Hashable] | None,
    ) -> None:
        frame = pd.DataFrame(X).infer_objects()
        numeric = frame.select_dtypes("number")
        categorical = frame.drop(columns=numeric.columns)
        self._is_frame = isinstance(X, pd.DataFrame)
        self._dtypes = frame.dtypes
        self._numeric_names = numeric.columns
        self._categories = {name: pd.Categorical(column) for name, column in categorical.items()}
        self.radius = radius

        numbers = numeric.to_numpy(np.float64)
        codes = np.array([one.codes for one in self._categories.values()], dtype=np.int64)
        self.true = Profiles(numbers, codes.reshape(-1, len(frame)).T)
        self._centre = numbers.mean(axis=0) if standardize else np.zeros(numbers.shape[1])
        self.units = np.ones(numbers.shape[1])
        if standardize:
            self.units = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)

        held = list(fixed)
        self.is_movable = ~numeric.columns.isin(held) & np.isfinite(self.units)
        self.is_whole = (numbers % 1 == 0).all(axis=0)
        if whole is not None:
            self.is_whole = self._named_whole(whole)
        self.low, self.high = self._bounds(bounds or {})
        # For each column of categories, the codes to which a person may change.
        self.choices = [
            np.empty(0, dtype=np.int64) if name in held else np.unique(one.codes)
            for name, one in self._categories.items()
        ]

    def squared_distances(self, start: Profiles, end: Profiles) -> Floats:
        steps = (end.numbers - start.numbers) / self.units
        return np.asarray((steps**2).sum(axis=1) + (start.codes != end.codes).sum(axis=1))

    def allowed(self, start: Floats, wanted: Floats) -> Floats:
        """The nearest numbers that people may report. Anyone outside a bound may stay there."""
        low = np.where(self.is_whole, np.ceil(self.low), self.low)
        high = np.where(self.is_whole, np.floor(self.high), self.high)
        rounded = np.where(self.is_whole, np.round(wanted), wanted)
        bounded = np.clip(rounded, np.minimum(low, start), np.maximum(high, start))
        return np.where(self.is_movable, bounded, start)

    def frame(self, profiles: Profiles) -> pd.DataFrame:
        columns = {}
        for name, values, is_whole in zip(
            self._numeric_names, profiles.numbers.T, self.is_whole, strict=True
        ):
            column = pd.Series(values)
            keeps_type = is_whole or pd.api.types.is_float_dtype(self._dtypes[name])
            columns[name] = column.astype(self._dtypes[name]) if keeps_type else column
        for (name, one), codes in zip(self._categories.items(), profiles.codes.T, strict=True):
            columns[name] = pd.Series(one.categories[codes]).astype(self._dtypes[name])
        return pd.DataFrame(columns)[self._dtypes.index]

    def rows(self, profiles: Profiles) -> Any:
        """The profiles as the model takes them."""
        return self.frame(profiles) if self._is_frame else profiles.numbers

    def points(self, profiles: Profiles) -> Floats:
        """Coordinates in which distance is Euclidean: an indicator for each level of a category."""
        indicators = [
            (codes[:, None] == np.arange(len(one.categories))) / np.sqrt(2)
            for one, codes in zip(self._categories.values(), profiles.codes.T, strict=True)
        ]
        return np.hstack([(profiles.numbers - self._centre) / self.units, *indicators])

    def _position(self, name: Hashable, argument: str) -> int:
        if name not in self._numeric_names:
            raise InputError(f"{argument} names {name!r}, which is no column of numbers in X")
        return int(self._numeric_names.get_loc(name))

    def _named_whole(self, whole: Iterable[Hashable]) -> Bools:
        is_named = np.zeros(len(self.units), dtype=bool)
        for name in arrays.names(whole, "whole"):
            position = self._position(name, "whole")
            if not self.is_whole[position]:
                raise InputError(f"whole names {name!r}, which has numbers that are not whole")
            is_named[position] = True
        return is_named

    def _bounds(
        self, given: Mapping[Hashable, tuple[float | None, float | None]]
    ) -> tuple[Floats, Floats]:
        if not isinstance(given, Mapping):
            raise InputError("bounds must map a column's name to its least and greatest value")
        low, high = self.true.numbers.min(axis=0), self.true.numbers.max(axis=0)
        for name, ends in given.items():
            position = self._position(name, "bounds")
            if not isinstance(ends, Sized) or len(ends) != 2:
                raise InputError(f"the bounds of {name!r} must be a least and a greatest value")
            least = -np.inf if ends[0] is None else ends[0]
            most = np.inf if ends[1] is None else ends[1]
            low[position] = arrays.number(least, f"the least {name!r}", -np.inf, np.inf)
            high[position] = arrays.number(most, f"the greatest {name!r}", low[position], np.inf)
        for position, name in enumerate(self._numeric_names):
            dtype = getattr(self._dtypes[name], "numpy_dtype", self._dtypes[name])
            if self.is_whole[position] and dtype.kind in "iu":  # past its type, it would wrap round
                limits = np.iinfo(dtype)
                low[position] = max(low[position], limits.min)
                high[position] = min(high[position], limits.max)
        return low, high
