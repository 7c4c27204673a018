"""Draws as ArviZ takes them: its own class before version 1, and a DataTree since."""

import warnings
from typing import TYPE_CHECKING

from multiagentic.solvers.aliases import InferenceData

if TYPE_CHECKING:
    import xarray


def arviz_data(**groups: "xarray.Dataset") -> InferenceData:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its daily notice
        import arviz
    import xarray

    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xarray.DataTree.from_dict(groups)
