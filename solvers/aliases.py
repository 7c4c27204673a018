"""Names for what public functions take and give, where another library owns the type.

None of those libraries is imported here, since each costs a second or more.
"""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import arviz
    import networkx as nx
    import pandas as pd
    import pymc as pm
    import xarray
    from scipy import sparse
    from sklearn.base import BaseEstimator

FilePath: TypeAlias = str | os.PathLike[str]
Name: TypeAlias = Hashable
# A row for each example and a column for each feature.
TableLike: TypeAlias = "ArrayLike | pd.DataFrame | sparse.sparray"
# A value for each row.
ColumnLike: TypeAlias = "ArrayLike | pd.Series | Sequence[object]"
# Numbers in the order of some names, or a mapping or Series by those names.
ByName: TypeAlias = "ArrayLike | Mapping[Name, float] | pd.Series"
Estimator: TypeAlias = "BaseEstimator"
DiGraph: TypeAlias = "nx.DiGraph"
PyMCModel: TypeAlias = "pm.Model"
# ArviZ 0.x has its own class, and ArviZ 1 uses a DataTree.
InferenceData: TypeAlias = "arviz.InferenceData | xarray.DataTree"
