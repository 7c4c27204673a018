"""Yes, no and missing, however they are written. Anything else is refused, never taken as no."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Ints

# The one list of what counts as missing. "none" may be a label, such as a group, but is no number.
MISSING_LABELS = ("", "?", "na", "n/a", "#n/a", "nan", "null")
MISSING_NUMBERS = (*MISSING_LABELS, "none")
WORDS = dict.fromkeys(("yes", "y", "true", "approved", "accepted", "granted"), True)
WORDS |= dict.fromkeys(("no", "n", "false", "denied", "rejected", "refused", "declined"), False)
_NUMBERS = {"1": True, "+1": True, "0": False, "-1": False}


def spelling(value: Any) -> str:
    """One text for 1, 1.0 and " 1 ", and for Yes and YES."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    return text.removesuffix(".0") if text.removesuffix(".0").lstrip("+-").isdigit() else text


def readings(values: Any) -> Ints:
    """In the shape of ``values``: 1 for a yes, -1 for a no and 0 for anything else."""
    codes, kinds = pd.factorize(np.ravel(values), use_na_sentinel=False)
    known = [(WORDS | _NUMBERS).get(spelling(kind)) for kind in kinds]
    signs = np.array([0 if one is None else 2 * one - 1 for one in known], dtype=np.int64)
    return np.asarray(signs[codes]).reshape(np.shape(values))


def yes_or_no(values: Any, name: str, *, advice: str = "") -> Bools:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {name} must be equally long") from None
    if array.dtype == bool:
        return array.copy()
    if array.dtype.kind in "iuf":
        is_yes = np.asarray(array == 1)
        if (is_yes | (array == 0)).all() or (is_yes | (array == -1)).all():
            return is_yes
    signs = readings(array)
    if not signs.all():
        place = tuple(np.argwhere(np.atleast_1d(signs) == 0)[0].tolist())
        found = np.atleast_1d(array).astype(object)[place]
        fault = f"{name} must be 1 or 0, 1 or -1, yes or no, or true or false, not {found!r}"
        if array.size > 1:
            fault += f" (at {list(place)})"
        raise InputError(f"{fault}. {advice}" if advice else fault)
    if {"0", "-1"} <= set(map(spelling, pd.unique(array.ravel()))):
        raise InputError(f"{name} has both 0 and -1; use one of them for no")
    return np.asarray(signs > 0)
