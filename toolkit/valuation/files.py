"""From a data file to the arguments of a valuation: the model, the split and the matrices."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from multiagentic.own_code import load_model
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.tables.datasets import Dataset, Roles, encode, read_dataset, split_rows
from multiagentic.tables.names import name_keys
from multiagentic.tables.table import Format

MODELS = {
    "logistic": {"classification": LogisticRegression},
    "ridge": {"regression": Ridge},
    "naive-bayes": {"classification": GaussianNB},
    "neighbours": {"classification": KNeighborsClassifier, "regression": KNeighborsRegressor},
}
_TASKS = ("classification", "regression")


@dataclass(frozen=True, eq=False, kw_only=True)
class ValuationInput:
    """``parts`` has ``(X, y)`` for training, testing and any holdout; ``labels`` decodes ``y``.

    ``weights`` are those of all the file's rows, and ``train_rows`` are positions among them.
    """

    estimator: Any
    model: str
    parts: list[tuple[Any, Any]]
    groups: Any
    by_rows: bool
    data: Dataset
    labels: Any
    split: dict[str, Any]
    notes: list[str]
    weights: pd.Series | None
    train_rows: arrays.Ints
    raw: bool

    @property
    def by_single_rows(self) -> bool:
        return self.by_rows and self.data.groups is None

    @property
    def task(self) -> str:
        return _task_of(self.data)

    def whole_file(self) -> tuple[Any, Any, Any]:
        """``X``, ``y`` and ``labels`` for every row of the file, with none set aside."""
        data = self.data
        X = data.features if self.raw else encode(data.kinds, [data.features])[0][0]
        if not data.classifies:
            return X, data.target, None
        (y,), labels = _encode_labels([data.target], keep=self.labels is None)
        return X, y, labels


def read_input(
    path: os.PathLike[str],
    roles: Roles,
    format: Format,
    *,
    players: str,
    model: str | None,
    task: str | None,
    raw: bool,
    test: os.PathLike[str] | None,
    test_size: float | None,
    holdout: float,
    seed: int,
    weight: str | None = None,
) -> ValuationInput:
    by_rows = arrays.choice(players, "--players", ("features", "rows")) == "rows"
    if roles.group and not by_rows:
        raise InputError("--group names the owners of rows, so it needs --players rows")
    if test and test_size is not None:
        raise InputError("give --test or --test-size, not both")
    test_share = 0.0
    if not test:
        test_share = arrays.share(0.3 if test_size is None else test_size, "--test-size")
    if not 0 <= holdout < 1 - test_share:
        raise InputError("--holdout must be a share that leaves some rows to train on")
    user_model = load_model(model, plain=True) if model and ":" in model else None
    if raw and user_model is None:
        raise InputError("--raw is for a model of your own: --model module:attribute")

    data = read_dataset(path, roles, format, classifies=_classifies(task, model, user_model))
    data, weights = _without_weights(data, weight) if weight else (data, None)
    notes = list(data.notes)
    rows = split_rows(data.target, data.classifies, (test_share, holdout), seed)
    frames = [data.features.iloc[part] for part in rows]
    targets = [data.target.iloc[part] for part in rows]
    if test:
        test_data = read_dataset(test, roles, format, like=data)
        frames[1], targets[1] = test_data.features, test_data.target
        notes += [f"{test}: {note}" for note in test_data.notes]
    split = {
        "train": len(frames[0]),
        "test": len(frames[1]),
        "holdout": len(frames[2]),
        "seed": seed,
        "stratified": data.classifies,
        "test_file": str(test) if test else None,
    }
    if holdout == 0:
        frames, targets = frames[:2], targets[:2]

    groups: Any
    matrices, groups = (frames, None) if raw else encode(data.kinds, frames)
    ys, labels = targets, None
    if data.classifies:
        ys, labels = _encode_labels(targets, keep=user_model is not None)
        notes += _unseen_class_notes(ys[0], ys[1], targets[1])
    if by_rows:
        groups = frames[0].index if data.groups is None else data.groups.iloc[rows[0]]
    absent = [] if data.groups is None else sorted(set(data.groups) - set(groups))
    if absent:
        notes.append(f"With no training rows, these groups have no payoff: {', '.join(absent)}.")
    name, estimator = (
        (model, user_model) if model and user_model is not None else _built_in_model(model, data)
    )
    return ValuationInput(
        estimator=estimator,
        model=name,
        parts=list(zip(matrices, ys, strict=True)),
        groups=groups,
        by_rows=by_rows,
        data=data,
        labels=labels,
        split=split,
        notes=notes,
        weights=weights,
        train_rows=rows[0],
        raw=raw,
    )


def default_store() -> Path:
    import platformdirs

    try:
        return platformdirs.user_cache_path("multiagentic", ensure_exists=True) / "utilities.sqlite"
    except OSError as error:
        raise InputError(f"no cache folder ({error}); give --store or --no-store") from None


def _without_weights(data: Dataset, column: str) -> tuple[Dataset, pd.Series]:
    """The data with that column no longer a feature, and the column."""
    name = next((one for one in data.kinds if arrays.key(one) == arrays.key(column)), None)
    if name is None or data.kinds[name] != "number":
        raise InputError(
            f"--sample-weight needs a column of numbers with no other role, not {column!r}"
        )
    if len(data.kinds) == 1:
        raise InputError("no column is left to be a feature")
    weights = data.features[name]
    is_bad = ~(weights >= 0)
    if is_bad.any():
        row = data.file_rows[is_bad].iloc[0]
        raise InputError(f"row {row}, column {name!r}: the weight is missing or negative")
    kinds = {one: kind for one, kind in data.kinds.items() if one != name}
    return replace(data, features=data.features.drop(columns=name), kinds=kinds), weights


def _unseen_class_notes(y: Any, y_test: Any, test_labels: pd.Series) -> list[str]:
    is_unseen = ~np.isin(y_test, y)
    if not is_unseen.any():
        return []
    one = test_labels[is_unseen].iloc[0]
    fault = f"{is_unseen.sum():,} test rows have a class, such as {one}, that no training row has"
    if is_unseen.all():
        raise InputError(f"all {fault}")
    return [f"{fault}."]


def _task_of(data: Dataset) -> str:
    return "classification" if data.classifies else "regression"


def _classifies(task: str | None, model: str | None, user_model: Any) -> bool | None:
    """Whether to classify, or ``None`` if the target must decide."""
    if user_model is not None and not hasattr(user_model, "__sklearn_tags__"):
        supported = ["classification"] if hasattr(user_model, "predict_proba") else []
    elif user_model is not None:
        can = {"classification": is_classifier(user_model), "regression": is_regressor(user_model)}
        supported = [name for name in _TASKS if can[name]]
    elif model is None:
        supported = list(_TASKS)
    elif model in MODELS:
        supported = list(MODELS[model])
    else:
        raise InputError(f"--model must be {', '.join(MODELS)} or module:attribute; got {model!r}")
    if task is None:
        return supported == ["classification"] if len(supported) == 1 else None
    chosen = arrays.choice(task, "--task", _TASKS)
    if supported and chosen not in supported:
        raise InputError(f"the model {model} does not do {task}")
    return chosen == "classification"


def _built_in_model(model: str | None, data: Dataset) -> tuple[str, Any]:
    for column, kind in data.kinds.items():
        if kind == "number":
            magnitudes.require_scale(data.features[column].fillna(0), f"numbers in {column!r}")
    kinds = set(data.kinds.values())
    if model:
        name = model
    elif not data.classifies:
        name = "ridge"
    elif "text" in kinds and "number" not in kinds:
        name = "naive-bayes"
    else:
        name = "logistic"
    if name == "naive-bayes" and "text" in kinds:
        return name, MultinomialNB()
    scaler = MaxAbsScaler() if "text" in kinds else StandardScaler()
    return name, make_pipeline(scaler, MODELS[name][_task_of(data)]())


def _encode_labels(targets: list[pd.Series], *, keep: bool) -> tuple[list[Any], Any]:
    """Classes as 0, 1, … in sorted order, and their labels; with ``keep``, in one spelling."""
    labels = pd.concat(targets)
    is_numeric = pd.api.types.is_numeric_dtype(labels)
    keys = labels if is_numeric else name_keys(labels)
    _, first, codes = np.unique(keys.to_numpy(), return_index=True, return_inverse=True)
    names = (labels if is_numeric else labels.astype(str)).to_numpy()[first]
    ends = np.cumsum([len(part) for part in targets[:-1]])
    if keep:
        return np.split(names[codes], ends), None
    return np.split(codes, ends), names
