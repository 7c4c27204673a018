"""The uncertainty of a mean over independent runs."""

from typing import Any

import numpy as np
from scipy import special


def interval(runs: Any) -> tuple[Any, Any, Any]:
    """The mean over the first axis, and the ends of its 95% interval, which are NaN for one run."""
    runs = np.asarray(runs, dtype=np.float64)
    count, mean, margin = len(runs), runs.mean(axis=0), np.nan
    if count > 1:
        margin = special.stdtrit(count - 1, 0.975) * runs.std(axis=0, ddof=1) / np.sqrt(count)
    return mean, mean - margin, mean + margin
