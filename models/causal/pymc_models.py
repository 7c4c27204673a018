"""A structural causal model in PyMC. Importing this module loads PyMC.

Two models share priors and posterior. ``generative`` has a variable for each node, so that it
can be intervened on. ``collapsed`` has the same likelihood through sufficient statistics, so a
draw's cost does not grow with the rows, nor its compile time with the nodes.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep

from multiagentic.models.causal.regressions import DIMS, NodeRegressions
from multiagentic.models.causal.splines import BASIS_SIZE
from multiagentic.solvers import InputError

Priors: TypeAlias = Mapping[str, Callable[..., Any]]
_RESERVED = {
    *DIMS,
    *["node", "edge", "curve", "bend", "row", "chain", "draw", "node_shift", "node_held"],
}


def collapsed(regressions: NodeRegressions, priors: Priors) -> Any:
    with pm.Model(coords=_coords(regressions)) as model:
        draw = _parameters(regressions, priors)
        noise = draw.pop("noise_sd") / regressions.stds
        flat = pt.concatenate([*((draw[k] / regressions.scales[k]).ravel() for k in draw), [0.0]])
        rotated = (regressions.right_vectors * flat[regressions.slots][:, None]).sum(axis=2)
        squares = regressions.least_squared_error + (
            (regressions.projections - regressions.singular_values * rotated) ** 2
        ).sum(axis=1)
        pm.Potential("rows", (-regressions.counts * pt.log(noise) - squares / (2 * noise**2)).sum())
    return model


def generative(regressions: NodeRegressions, priors: Priors) -> Any:
    """The model with a variable for each node.

    ``node_shift`` is added to the equations. ``node_held`` keeps what the rows' experiments set,
    so that those cells add only a constant to the likelihood.
    """
    with pm.Model(
        coords=_coords(regressions) | {"row": range(regressions.values.shape[1])}
    ) as model:
        draw = _parameters(regressions, priors)
        names = variables(regressions)
        shift = pm.Data("node_shift", np.zeros(len(names)), dims="node")
        is_intervened = pm.Data(
            "node_held", regressions.is_intervened.astype(float), dims=("node", "row")
        )
        state: dict[Hashable, Any] = {}
        for node in nx.topological_sort(regressions.graph):
            j = regressions.position[node]
            mean = regressions.mean(node, draw, state) + shift[j]
            noise = draw["noise_sd"][j]
            if regressions.is_intervened[j].any():
                mean = pt.where(is_intervened[j] > 0, regressions.values[j], mean)
                noise = pt.where(is_intervened[j] > 0, 1e-9 * regressions.stds[j], noise)
            state[node] = pm.Normal(
                names[node], mean, noise, observed=regressions.values[j], dims="row"
            )
    return model


def variables(regressions: NodeRegressions) -> dict[Hashable, str]:
    """Each node's name in the model: its own, unless PyMC forbids that or it is taken."""
    names: dict[Hashable, str] = {}
    for node in regressions.nodes:
        name = str(node).replace("/", "_").replace(":", "_")
        while name in _RESERVED or name in names.values():
            name += "_"
        names[node] = name
    return names


class RegressionGibbsStep(BlockedStep):  # type: ignore[misc]
    """Updates every variable of either model, under the default priors."""

    name = "equations_gibbs"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(self, vars: Any, *, regressions: NodeRegressions, **_: Any) -> None:
        self.vars = vars
        self.regressions = regressions
        self.tune = False
        self.rng = np.random.default_rng(0)  # pm.sample gives each chain its own

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        draw = self.regressions.gibbs_sweep(np.exp(point["noise_sd_log__"]), self.rng)
        draw["noise_sd_log__"] = np.log(draw.pop("noise_sd"))
        return point | draw, []


def _coords(regressions: NodeRegressions) -> dict[str, Any]:
    return {
        "node": list(map(str, regressions.nodes)),
        "edge": [f"{cause} → {effect}" for cause, effect in regressions.edges],
        "curve": [f"{cause} → {effect}" for cause, effect in regressions.curves],
        "bend": range(BASIS_SIZE),
    }


def _parameters(regressions: NodeRegressions, priors: Priors) -> dict[str, Any]:
    draw = {}
    coords = _coords(regressions)
    for name, scale in regressions.scales.items():
        dims = DIMS[name]
        if name in priors:
            labelled = (pd.Series if scale.ndim == 1 else pd.DataFrame)(scale, coords[dims[0]])
            draw[name] = priors[name](name, labelled, dims)
            if pm.modelcontext(None).named_vars_to_dims.get(name) != dims:
                raise InputError(f"the prior must make a variable named {name!r} with dims={dims}")
        else:
            family = pm.HalfNormal if name == "noise_sd" else pm.Normal
            draw[name] = family(name, sigma=scale, dims=dims)
    return draw
