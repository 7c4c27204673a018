"""A causal fit's draws and log-likelihoods as ArviZ data, in ArviZ 0.x and 1."""

import functools
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from multiagentic import posteriors
from multiagentic.models.causal.mechanisms import DIMS
from multiagentic.models.causal.regressions import NodeRegressions, variable_names
from multiagentic.solvers.arrays import Floats, Ints


def posterior_group(regressions: NodeRegressions, draws: Floats) -> xarray.Dataset:
    """``draws`` has the axes (chain, draw, slot)."""
    variables = {
        name: (("chain", "draw", *DIMS[name]), draws.take(slots, axis=2))
        for name, slots in regressions.parameters.slots.items()
    }
    return xarray.Dataset(variables, sample_coords(draws.shape) | regressions.parameters.coords)


def slot_draws(regressions: NodeRegressions, posterior: Any) -> Floats:
    """A row for each draw of each chain, and a column for each parameter's slot."""
    draws = np.empty((posterior.sizes["chain"], posterior.sizes["draw"], len(regressions.scales)))
    for name, slots in regressions.parameters.slots.items():
        draws[:, :, slots] = posterior[name].values
    return draws.reshape(-1, draws.shape[2])


def sample_coords(shape: tuple[int, ...]) -> dict[str, Any]:
    return {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}


def log_likelihood_group(
    regressions: NodeRegressions, posterior: Any, by_node: bool
) -> xarray.Dataset:
    """One variable, ``all_nodes``, so that ``az.loo`` needs no name. It is computed on first use.

    It has the rows with no gap, which are the same for every graph on these nodes. Each node's own
    log-likelihood is a coordinate, which ArviZ finds by name and does not count as a variable.
    """
    posterior = xarray.Dataset(dict(posterior.data_vars))
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    is_complete = ~np.isnan(regressions.values).any(axis=0)
    rows = np.flatnonzero(is_complete & regressions.is_usable.any(axis=0))
    total = indexing.LazilyIndexedArray(_RowLogLikelihoods(regressions, posterior, rows))
    coords = sample_coords(shape) | {"row": rows}
    draws = slot_draws(regressions, posterior) if by_node else np.empty(0)
    for node, name in variable_names(regressions).items() if by_node else ():
        own = np.flatnonzero(regressions.mechanisms[node].rows)
        cells = regressions.log_likelihood(node, draws, own)
        axis = "row" if np.array_equal(own, rows) else f"row of {name}"
        coords[axis] = own
        coords[name] = ("chain", "draw", axis), cells.reshape(*shape, -1)
    return xarray.Dataset({"all_nodes": xarray.Variable(("chain", "draw", "row"), total)}, coords)


class _RowLogLikelihoods(BackendArray):
    """Of each row's cells given their parents, without the cells that an experiment set."""

    def __init__(self, regressions: NodeRegressions, posterior: Any, rows: Ints) -> None:
        self._regressions = regressions
        self._posterior = posterior
        self._rows = rows
        self._shape = (posterior.sizes["chain"], posterior.sizes["draw"], len(rows))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[np.float64]:
        return np.dtype(np.float64)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, lambda basic: self._total[basic]
        )

    @functools.cached_property
    def _total(self) -> Floats:
        posteriors.require_room(int(np.prod(self.shape)))
        regressions = self._regressions
        draws = slot_draws(regressions, self._posterior)
        total = np.zeros((len(draws), len(self._rows)))
        for node, is_usable in zip(regressions.nodes, regressions.is_usable, strict=True):
            is_counted = is_usable[self._rows]
            if is_counted.any():
                own = self._rows[is_counted]
                total[:, is_counted] += regressions.log_likelihood(node, draws, own)
        return total.reshape(self.shape)
