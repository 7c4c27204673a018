"""The user's own models and scorers, named as ``module:attribute``."""

import importlib
import os
import sys
from typing import Any

from multiagentic.solvers import InputError


def load(name: str) -> Any:
    """The object at ``module:attribute``, looked for in the current folder first."""
    module, _, attribute = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), attribute)
    except Exception as error:  # importing runs the user's code
        raise InputError(f"{name} did not load: {type(error).__name__}: {error}") from error


def load_model(name: str, *, plain: bool = False) -> Any:
    """An estimator, or a class or function that makes one with no arguments.

    With ``plain``, any object with ``fit`` and ``predict`` will do.
    """
    found = load(name)
    try:
        found = found() if isinstance(found, type) or not hasattr(found, "fit") else found
    except Exception as error:
        raise InputError(f"{name} is no estimator, and calling it failed: {error}") from error
    if hasattr(found, "__sklearn_tags__"):
        return found
    if not plain:
        raise InputError(f"{name} is not a scikit-learn estimator")
    if not (hasattr(found, "fit") and hasattr(found, "predict")):
        raise InputError(f"{name} is not a scikit-learn estimator, and lacks fit or predict")
    return found
