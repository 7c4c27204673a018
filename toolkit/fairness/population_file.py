"""From a population's file and the roles of its columns to the arguments of an audit."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.fairness.auditor import Auditor
from multiagentic.fairness.gaussian import GaussianGap, gaussian_gap
from multiagentic.fairness.population import compared_groups
from multiagentic.fairness.resuming import resume
from multiagentic.fairness.state import RANDOM_METHODS
from multiagentic.models.answers import MISSING_LABELS, spelling
from multiagentic.models.hypotheses.serialization import kind_of
from multiagentic.own_code import load
from multiagentic.solvers import InputError
from multiagentic.tables import questions
from multiagentic.tables.datasets import Roles, read_dataset
from multiagentic.tables.names import fold_names
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table


@dataclass(frozen=True, kw_only=True)
class AuditColumns:
    groups: Sequence[str]  # a column's name, or several between commas
    decisions: str | None
    truth: str | None
    weight: str | None
    id: str | None
    features: Sequence[str]
    ignore: Sequence[str]
    categorical: Sequence[str]


class PopulationFile:
    """The features are those named, else those of a fitted model, else the columns with no role."""

    def __init__(
        self, path: os.PathLike[str], columns: AuditColumns, format: Format, model: Any
    ) -> None:
        self.columns, self.notes = columns, list[str]()
        whole = tuple(columns.groups)
        split = tuple(name.strip() for names in whole for name in names.split(",") if name.strip())
        self.table = table = read_table(path, list(dict.fromkeys([whole, split or whole])), format)
        try:
            self._protected = list(map(table.column, whole))
        except InputError:
            self._protected = list(map(table.column, split))
        self._own_names = list(getattr(model, "feature_names_in_", ()))
        roles = [columns.decisions, columns.truth, columns.weight, columns.id, *columns.ignore]
        taken = {table.column(name) for name in roles if name}
        chosen = list(dict.fromkeys(map(table.column, self._own_names or columns.features)))
        if columns.features and set(chosen) != set(map(table.column, columns.features)):
            raise InputError(f"the model was fitted on {', '.join(chosen)}; leave out --features")
        self.features = chosen or [name for name in table.frame.columns if name not in taken]
        self.id = table.column(columns.id) if columns.id else "row"
        numbers = pd.RangeIndex(1, len(table.frame) + 1)
        self.ids = pd.Index(table.distinct(columns.id)) if columns.id else numbers

    @functools.cached_property
    def rows(self) -> pd.DataFrame:
        """The features, typed."""
        table, categorical = self.table, self.columns.categorical
        others = [name for name in table.frame.columns if name not in self.features]
        roles = Roles(target=None, ignore=others, categorical=categorical)
        data = read_dataset(table, roles, table.format)
        self.notes += [note for note in data.notes if note not in self.notes]
        X = data.features[self.features].set_axis(self.ids)
        for name in X.select_dtypes(exclude="number"):
            if (texts := X[name].str.casefold()).isin(["true", "false"]).all():
                X[name] = texts == "true"
        return X.set_axis(self._own_names, axis=1) if self._own_names else X

    def groups(self, of: Sequence[str], against: Sequence[str]) -> dict[str, Any]:
        """With several protected columns, a group is a value of each, between commas."""
        table, columns = self.table, self.columns
        first, second = (
            [tuple(one.split(",")) if len(self._protected) > 1 else (one,) for one in chosen]
            for chosen in (of, against)
        )
        unknown = set(MISSING_LABELS) - {spelling(name) for one in first + second for name in one}
        group = {}
        for name in self._protected:
            values, notes = fold_names(table.text(name), f"the column {name!r}")
            self.notes += notes
            if (is_missing := values.str.casefold().isin(unknown)).any():
                raise table.error(is_missing.idxmax(), name, "the group is missing")
            group[name] = values.to_numpy()
        weights = table.numbers(columns.weight) if columns.weight else None
        if columns.weight and weights is not None and (weights < 0).any():
            row = table.frame.index[np.argmax(weights < 0)]
            raise table.error(row, columns.weight, "a weight cannot be negative")
        truth = questions.yes_or_no_column(table, columns.truth) if columns.truth else None
        found = {"group": pd.DataFrame(group, self.ids), "truth": truth, "weights": weights}
        return found | {"of": first or None, "against": second or None}

    def auditor(
        self,
        groups: dict[str, Any],
        kind: str | None,
        candidates: os.PathLike[str] | None,
        settings: dict[str, Any],
        seed: int | None,
        record: os.PathLike[str] | None,
        source: str,
    ) -> Auditor:
        """A new audit, or that of ``record`` if it is of the same rows, groups and class."""
        saved = Auditor.load(record) if record else None
        method = settings.get("method", saved._state.settings.method if saved else "auto")
        if saved and saved._state.every_group and not (groups["of"] or groups["against"]):
            groups = groups | {"every_group": True}
        if groups["every_group"] and method == "auto":
            method = "active"
        hypotheses: Any = kind
        if candidates:
            hypotheses = questions.read_predictions(
                candidates, self.id, self.ids, self.table.format
            )
        elif kind is None and saved and settings.get("method") != "sampling":
            old = kind_of(saved._state.hypothesis_class)
            hypotheses = "linear" if old == "finite" else old
        elif kind is None:
            hypotheses = "any" if method in RANDOM_METHODS else "linear"
        if candidates:
            needs_rows = bool(self.columns.features)
        else:
            needs_rows = hypotheses != "any" or method == "active"
        X = self.rows if needs_rows else pd.DataFrame(index=self.ids)
        settings = settings | {"method": method}
        fresh = Auditor(X, hypotheses=hypotheses, rng=seed, **groups, **settings)
        fresh._state.source = source
        if saved is None:
            return fresh
        return resume(saved, fresh, settings, str(record))

    def features_note(self, auditor: Auditor) -> list[str]:
        if not hasattr(auditor._state.hypothesis_class, "feature_names"):
            return []
        return [f"Its features are taken to be {', '.join(self.features)}."]

    def gaussian_gap(
        self, model: Any, groups: dict[str, Any], epsilon: float, positive: str | None
    ) -> GaussianGap:
        side = compared_groups(**groups).side
        if texts := list(self.rows.select_dtypes(exclude="number")):
            raise InputError(f"the method gaussian needs numbers, which {texts[0]!r} does not hold")
        first, second = self.rows[side > 0], self.rows[side < 0]
        return gaussian_gap(model, first, second, epsilon=epsilon, positive=positive)


def recorded_decisions(
    table: Table, column: str, positive: str | None, at_least: float | None
) -> Any:
    if at_least is not None:
        return table.numbers(column) >= at_least
    if positive is not None:
        return table.text(column).to_numpy()
    advice = "Say what counts as yes with --positive LABEL or --at-least NUMBER"
    return questions.yes_or_no_column(table, column, advice=advice)


class OwnModel:
    """A fitted estimator or a function at ``module:attribute``. Its faults name it."""

    def __init__(self, name: str, at_least: float | None) -> None:
        self._name, self._model, self._at_least = name, load(name), at_least
        # A score that is compared with a threshold has no classes.
        shared = ["feature_names_in_", "classes_"] if at_least is None else ["feature_names_in_"]
        for shown in shared:
            if hasattr(self._model, shown):
                setattr(self, shown, getattr(self._model, shown))

    def predict(self, rows: pd.DataFrame) -> Any:
        model = self._model
        is_plain = hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")
        try:
            said = getattr(model, "predict", model)(rows.to_numpy() if is_plain else rows)
            if self._at_least is None:
                return said
            return np.asarray_chkfinite(said, dtype=np.float64) >= self._at_least
        except Exception as error:  # this runs the user's code
            raise InputError(f"{self._name} failed: {type(error).__name__}: {error}") from error
