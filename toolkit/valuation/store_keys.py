"""Which of a store's scores belong to a utility.

A model's key has the data, the settings and the libraries' versions. None of those shows a change
in the user's own code, or in a variable or a file that it reads. So every run fits all the data and
a few fixed coalitions, the probes, anew, and their scores are in the key too. ``key=`` covers a
change that those fits miss.

The first release keyed scores without the probes. Those are read, never added to, and are used only
if the probes and a few of their own coalitions, fitted again, agree with them.
"""

import math
import os

import numpy as np
import scipy
import sklearn

from multiagentic import parallel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation.fingerprint import fingerprint, unversioned_code
from multiagentic.valuation.store import UtilityStore, coalition_keys, decoded_coalitions
from multiagentic.valuation.utilities import ModelUtility, Utility

PROBES = 6


def open_store(
    path: str | os.PathLike[str], utility: Utility
) -> tuple[UtilityStore, dict[bytes, float]]:
    """Where this utility's scores go, and those that are known already."""
    if not isinstance(utility, ModelUtility):
        if not utility.key:
            raise InputError(
                "a store needs key=, a text that you change whenever the utility or its data change"
            )
        store = UtilityStore(path, fingerprint("function", utility.key, utility.players))
        return store, store.load()
    settings_key = _settings_key(utility)
    probes = _probes(len(utility.players), utility.fitter.seed)
    probe_scores = _refit(utility, probes)
    weights = utility.data.sample_weight
    rounded = [f"{score:.9g}" for score in probe_scores]
    store = UtilityStore(path, fingerprint(settings_key, weights, utility.key, rounded))
    scores = store.load()
    if weights is None and not utility.key:
        unprobed = UtilityStore(path, settings_key).load()
        if _agrees(unprobed, probes, probe_scores) and _survives_refits(unprobed, utility):
            scores = unprobed | scores
    return store, scores


def own_code_notes(utility: Utility) -> tuple[str, ...]:
    """What to say when stored scores are used."""
    if not isinstance(utility, ModelUtility) or utility.key:
        return ()
    names = unversioned_code(utility.fitter.estimator, utility.scoring)
    if not names:
        return ()
    return (
        f"Scores came from the store, which knows your {', '.join(names)} only by name and by a "
        "few fits that were repeated and agreed. If you have edited that code, give a new key= "
        "(--key).",
    )


def _settings_key(utility: ModelUtility) -> str:
    data, fitter = utility.data, utility.fitter
    model = (
        fitter.estimator,
        utility.scoring,
        fitter.sklearn_config,
        (sklearn.__version__, np.__version__, scipy.__version__),
        f"{utility.full_score:.9g}",
    )
    rows = data.X, data.y, data.X_test, data.y_test
    return fingerprint("model", rows, utility.axis, utility.owner, model, fitter.seed)


def _probes(n: int, seed: int) -> Bools:
    """From one player to all but one. Small coalitions are quick, and the most sensitive."""
    sizes = np.geomspace(1, max(1, n - 1), PROBES).round()
    members = np.random.default_rng([seed, 5]).permuted(np.arange(n) < sizes[:, None], axis=1)
    return np.array(list(dict(zip(coalition_keys(members), members, strict=True)).values()))


def _refit(utility: Utility, coalitions: Bools) -> Floats:
    return np.asarray(parallel.perform(utility, (0, coalitions))[1].values)


def _survives_refits(stored: dict[bytes, float], utility: Utility) -> bool:
    spread = list(stored)[:: max(1, math.ceil(len(stored) / PROBES))]
    coalitions = decoded_coalitions(spread, len(utility.players))
    return not len(coalitions) or _agrees(stored, coalitions, _refit(utility, coalitions))


def _agrees(stored: dict[bytes, float], coalitions: Bools, scores: Floats) -> bool:
    return all(
        math.isclose(stored[key], score, rel_tol=1e-7, abs_tol=1e-9)
        for key, score in zip(coalition_keys(coalitions), scores, strict=True)
        if key in stored
    )
