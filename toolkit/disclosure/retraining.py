"""The default version space of a model that is not linear: copies that differ from each other."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from multiagentic.disclosure.decisions import ScoredRows, margins_of
from multiagentic.models import EnsembleVersionSpace, VersionSpace
from multiagentic.solvers.threads import one_thread

_TRIAL_ROWS = 1000
_LEAST_VARIATION = 0.02  # of two copies' scores, as a share of the scores' own spread
_BOOTSTRAP_AGREEMENT = 0.7  # a bootstrap sample leaves out over a third of the examples


class Bootstrapped(BaseEstimator):  # type: ignore[misc]  # scikit-learn has no types
    """``estimator``, fitted on a bootstrap sample of each class."""

    def __init__(self, estimator: Any, random_state: int | None = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        rng = np.random.default_rng(self.random_state)
        classes = [np.flatnonzero(y == label) for label in np.unique(y)]
        drawn = np.concatenate([rng.choice(members, len(members)) for members in classes])
        self.fitted_ = clone(self.estimator).fit(getattr(X, "iloc", X)[drawn], y[drawn])
        return self

    def predict(self, X: Any) -> Any:
        return self.fitted_.predict(X)


def retrained_copies(
    model: Any, people: ScoredRows, seed: int
) -> tuple[Callable[..., VersionSpace], str]:
    """``space(rows, labels)``, and its description.

    The copies train on the model's own labels, which settings such as class weights may name.
    """
    ensemble = functools.partial(EnsembleVersionSpace, classes=people.classes)
    if _varies_by_seed(model, people, seed):
        return functools.partial(ensemble, model), "copies of the model retrained on the examples"
    space = functools.partial(ensemble, Bootstrapped(model), agreement=_BOOTSTRAP_AGREEMENT)
    return space, "copies of the model retrained on bootstrap samples of the examples"


def _varies_by_seed(model: Any, people: ScoredRows, seed: int) -> bool:
    """Boosted trees take a seed, but as a rule it changes next to nothing."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    names = [name for name in settings if name.split("__")[-1] == "random_state"]
    if not names:
        return False
    order = np.random.default_rng([seed, 3]).permutation(len(people.index))
    training, trial = order[::2][:_TRIAL_ROWS], order[1::2][:_TRIAL_ROWS]
    labels = people.classes[people.favoured[training].astype(int)]
    scores = []
    try:
        with one_thread(), warnings.catch_warnings(action="ignore"):
            for state in (0, 1):
                copy = clone(model).set_params(**dict.fromkeys(names, state))
                copy.fit(people.rows(training), labels)
                scores.append(margins_of(copy, people.classes[1], people.rows(trial)))
    except (ValueError, TypeError, IndexError):  # too few rows to tell
        return True
    return bool(np.abs(scores[0] - scores[1]).mean() > _LEAST_VARIATION * scores[0].std())
