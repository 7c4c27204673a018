"""From a data file to a fitted model and its rows."""

import functools
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted

from multiagentic.models import EnsembleVersionSpace, VersionSpace
from multiagentic.own_code import load_model
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.tables.datasets import Dataset, Roles, read_dataset
from multiagentic.tables.table import Format

MODELS = ("logistic", "svm", "network", "boosted")
# What someone who knows the kind of network, but not its settings, might try.
NETWORK_SETTINGS = {
    "alpha": stats.uniform(0, 0.02),
    "learning_rate_init": stats.uniform(0.01, 0.18),
    "momentum": stats.uniform(0.5, 0.45),
    "batch_size": stats.randint(32, 369),
}


@dataclass(frozen=True, eq=False)
class DisclosureInput:
    """A fitted model and its rows. ``space`` is None where the default of ``disclose`` serves."""

    model: Any
    X: pd.DataFrame
    data: Dataset
    id_column: str | None
    space: Callable[..., VersionSpace] | None = None


def network(*layers: int, seed: int) -> Any:
    return MLPClassifier(
        layers, solver="sgd", alpha=0.01, learning_rate_init=0.1, random_state=seed
    )


def read_input(
    path: os.PathLike[str], roles: Roles, format: Format, name: str, seed: int
) -> DisclosureInput:
    """A built-in model is fitted on the file, as is the user's own unless it already is."""
    model = load_model(name) if ":" in name else None
    if model is None:
        arrays.choice(name, "--model", (*MODELS, "module:attribute"))
    is_fitted = model is not None and _is_fitted(model)
    if roles.target is None and not is_fitted:
        raise InputError(f"the model {name} must be fitted; name the labels' column with --target")
    data = read_dataset(path, roles, format, classifies=True)
    X = data.features.fillna(data.features.median(numeric_only=True).fillna(0))
    gaps = int(data.features.isna().sum(axis=None))
    if gaps:
        data.notes.append(f"{gaps:,} missing numbers were set to their column's median.")
    numeric = X.select_dtypes("number")
    magnitudes.require_column_scales(numeric.to_numpy(float), numeric.columns)
    if is_fitted:
        wanted = list(getattr(model, "feature_names_in_", X.columns))
        if absent := [column for column in wanted if column not in X.columns]:
            raise InputError(f"{path} has no feature {absent[0]!r}, which {name} was fitted on")
        return DisclosureInput(model, X[wanted], data, roles.name)
    if model is None:
        plain = {
            "logistic": LogisticRegression(max_iter=1000),
            "svm": LinearSVC(random_state=seed),
            "boosted": HistGradientBoostingClassifier(random_state=seed),
        }
        numbers = [column for column, kind in data.kinds.items() if kind == "number"]
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        preprocessor = ColumnTransformer(
            [("numbers", StandardScaler(), numbers)], remainder=encoder
        )
        model = make_pipeline(preprocessor, plain.get(name) or network(32, seed=seed))
    try:
        with warnings.catch_warnings(record=True) as caught:
            model.fit(X, data.target)
    except (ValueError, TypeError) as error:
        raise InputError(f"the model {name} cannot be fitted: {error}") from error
    data.notes.extend(f"Fitting the model warned: {one.message}" for one in caught[:1])
    space = None
    if name == "network":
        vary = {f"mlpclassifier__{setting}": values for setting, values in NETWORK_SETTINGS.items()}
        space = functools.partial(EnsembleVersionSpace, model, vary=vary)
    return DisclosureInput(model, X, data, roles.name, space)


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True
