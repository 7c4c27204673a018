"""A long table of choices: a row for each option that a chooser was offered."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from multiagentic.models.answers import readings, spelling, yes_or_no
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints

KEY_COLUMNS = ("chooser", "situation", "option", "choice")
MOST_WEIGHTS = 200


@dataclass(frozen=True)
class ChoiceSets:
    """The table's rows, sorted by chooser and situation. ``order`` has their positions in it."""

    table: pd.DataFrame
    order: Ints
    chooser: Ints
    situation: Ints

    @classmethod
    def of(cls, table: pd.DataFrame, *columns: Hashable) -> Self:
        table = require_columns(
            table, "chooser", "option", *columns, optional=KEY_COLUMNS, what="choices"
        )
        keys = [name for name in ("chooser", "situation") if name in table]
        names = pd.DataFrame({name: require_filled(table, name) for name in (*keys, "option")})
        is_repeated = names.duplicated().to_numpy()
        if is_repeated.any():
            raise InputError(
                f"row {table.index[is_repeated.argmax()]}: this chooser has that option twice. If "
                "choosers chose more than once, tell the times apart in a column 'situation'"
            )
        names = names.reset_index(drop=True)
        chooser = pd.factorize(names["chooser"])[0]
        situation = names.groupby(keys, sort=False).ngroup().to_numpy()
        order = np.lexsort((situation, chooser))
        return cls(table.iloc[order], order, chooser[order], pd.factorize(situation[order])[0])

    def values(self, features: Sequence[Hashable], constants: Sequence[Hashable]) -> Floats:
        """The features' columns, then an indicator of each option in ``constants``."""
        if not 1 <= len(features) + len(constants) <= MOST_WEIGHTS:
            raise InputError(f"there must be 1 to {MOST_WEIGHTS} features and constants")
        columns = []
        for name in features:
            numbers = pd.to_numeric(self.table[name], errors="coerce").astype(float).to_numpy()
            is_wrong = ~np.isfinite(numbers)
            if is_wrong.any():
                raise InputError(
                    f"row {self.table.index[is_wrong.argmax()]}: {name!r} must be a number; if it "
                    "is no feature, name the columns that are"
                )
            magnitudes.require_scale(numbers, f"numbers in the column {name!r}")
            columns.append(numbers)
        columns += [self.table["option"].eq(option).to_numpy(dtype=float) for option in constants]
        return np.column_stack(columns)

    def free_shares(self, values: Floats) -> int:
        """The shares that single choices can show: all but one in each distinct set."""
        rows = pd.util.hash_pandas_object(pd.DataFrame(values), index=False)
        sets = rows.groupby(self.situation).agg(["sum", "nunique"]).drop_duplicates()
        return int((sets["nunique"] - 1).sum())

    def chosen(self) -> Bools:
        """``choice`` marks one row of each situation, or names the chosen option in all of them."""
        cells = require_filled(self.table, "choice")
        is_one_mark = cells.nunique() == 1 and readings(cells.iloc[0]) != 0  # such as all 0
        is_named = (cells.groupby(self.situation).nunique() == 1).all() and not is_one_mark
        if is_named and cells.map(spelling).isin(self.table["option"].map(spelling)).any():
            is_chosen = (
                cells.map(spelling).to_numpy() == self.table["option"].map(spelling).to_numpy()
            )
        else:
            advice = "Or it may name the chosen option in every row"
            is_chosen = yes_or_no(self.table["choice"].to_numpy(), "choice", advice=advice)
        counts = np.bincount(self.situation, is_chosen)[self.situation]
        if (counts != 1).any():
            place = (counts != 1).argmax()
            raise InputError(
                f"row {self.table.index[place]}: the chooser {self.table['chooser'].iloc[place]} "
                f"took {counts[place]:.0f} of these options, and must take one. If taking none is "
                "allowed, list that as an option"
            )
        return np.asarray(is_chosen, dtype=bool)
