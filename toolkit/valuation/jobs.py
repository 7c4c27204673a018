"""From a data file to the arguments of a valuation: the model, the split and the matrices."""

import os
from dataclasses import dataclass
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
from multiagentic.tables.table import Format

# Each name's classifier and regressor.
MODELS = {
    "logistic": (LogisticRegression, None),
    "ridge": (None, Ridge),
    "naive-bayes": (GaussianNB, None),
    "neighbours": (KNeighborsClassifier, KNeighborsRegressor),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """``parts`` has ``(X, y)`` for training, testing and any holdout; ``labels`` decodes ``y``."""

    estimator: Any
    model: str
    parts: list[tuple[Any, Any]]
    groups: Any
    by_single_rows: bool
    data: Dataset
    labels: Any
    split: dict[str, Any]
    notes: list[str]


def prepare(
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
) -> Job:
    by_rows = arrays.choice(players, "--players", ("features", "rows")) == "rows"
    if roles.group and not by_rows:
        raise InputError("--group names the owners of rows, so it needs --players rows")
    if test and test_size is not None:
        raise InputError("give --test or --test-size, not both")
    shares = 0 if test else arrays.share(0.3 if test_size is None else test_size, "--test-size")
    if not 0 <= holdout < 1 - shares:
        raise InputError("--holdout must be a share that leaves some rows to train on")
    own = load_model(model) if model and ":" in model else None
    if raw and own is None:
        raise InputError("--raw is for a model of your own: --model module:attribute")
    data = read_dataset(path, roles, format, classifies=_task(task, model, own))
    rows = split_rows(data.target, data.classifies, (shares, holdout), seed)
    frames, targets = (
        [whole.iloc[part] for part in rows] for whole in (data.features, data.target)
    )
    if test:
        other = read_dataset(test, roles, format, like=data)
        frames[1], targets[1] = other.features, other.target
    sizes = dict(zip(("train", "test", "holdout"), map(len, frames), strict=True))
    frames, targets = frames[: 2 + (holdout > 0)], targets[: 2 + (holdout > 0)]
    matrices, owners = (frames, None) if raw else encode(data.kinds, frames)
    ys, labels = _coded(targets, keep=own is not None) if data.classifies else (targets, None)
    groups: Any = owners
    notes = list(data.notes)
    if data.classifies and (is_new := ~np.isin(ys[1], ys[0])).any():
        one = targets[1][is_new].iloc[0]
        fault = f"{is_new.sum():,} test rows have a class, such as {one}, that no training row has"
        if is_new.all():
            raise InputError(f"all {fault}")
        notes.append(f"{fault}.")
    if by_rows:
        groups = frames[0].index if data.groups is None else data.groups.iloc[rows[0]]
    if data.groups is not None and (absent := sorted(set(data.groups) - set(groups))):
        notes.append(f"With no training rows, these groups have no payoff: {', '.join(absent)}.")
    name, estimator = (model, own) if model and own is not None else _built_in(model, data)
    how = {"seed": seed, "stratified": data.classifies, "test_file": test and str(test)}
    return Job(
        estimator=estimator,
        model=name,
        parts=list(zip(matrices, ys, strict=True)),
        groups=groups,
        data=data,
        labels=labels,
        split=sizes | how,
        notes=notes,
        by_single_rows=by_rows and data.groups is None,
    )


def _task(task: str | None, model: str | None, own: Any) -> bool | None:
    """Whether to classify, or ``None`` if the target must decide."""
    if own is not None:
        can = is_classifier(own), is_regressor(own)
    elif model is None or model in MODELS:
        can = (True, True) if model is None else (bool(MODELS[model][0]), bool(MODELS[model][1]))
    else:
        raise InputError(f"--model must be {', '.join(MODELS)} or module:attribute; got {model!r}")
    if task is None:
        return None if can[0] == can[1] else can[0]
    classifies = arrays.choice(task, "--task", ("classification", "regression")) != "regression"
    if any(can) and not can[not classifies]:
        raise InputError(f"the model {model} does not do {task}")
    return classifies


def _built_in(model: str | None, data: Dataset) -> tuple[str, Any]:
    for column, kind in data.kinds.items():
        if kind == "number":
            magnitudes.require_scale(data.features[column].fillna(0), f"numbers in {column!r}")
    kinds = set(data.kinds.values())
    counts = "text" in kinds and "number" not in kinds
    name = model or ("ridge" if not data.classifies else "naive-bayes" if counts else "logistic")
    if name == "naive-bayes" and "text" in kinds:
        return name, MultinomialNB()
    make: Any = MODELS[name][not data.classifies]
    return name, make_pipeline(MaxAbsScaler() if "text" in kinds else StandardScaler(), make())


def _coded(targets: list[pd.Series], *, keep: bool) -> tuple[list[Any], Any]:
    """Classes as 0, 1, … in sorted order, and their labels; with ``keep``, in one spelling."""
    labels = pd.concat(targets)
    is_numeric = pd.api.types.is_numeric_dtype(labels)
    keys = labels if is_numeric else labels.astype(str).str.casefold()
    _, first, codes = np.unique(keys.to_numpy(), return_index=True, return_inverse=True)
    names = (labels if is_numeric else labels.astype(str)).to_numpy()[first]
    ends = np.cumsum([len(part) for part in targets[:-1]])
    return np.split(names[codes] if keep else codes, ends), None if keep else names
