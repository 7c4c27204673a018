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

from multiagentic.models.causal.equations import DIMS, Equations
from multiagentic.models.causal.splines import BENDS
from multiagentic.solvers import InputError

Priors: TypeAlias = Mapping[str, Callable[..., Any]]
_RESERVED = {
    *DIMS,
    *["node", "edge", "curve", "bend", "row", "chain", "draw", "node_shift", "node_held"],
}


def collapsed(data: Equations, priors: Priors) -> Any:
    with pm.Model(coords=_coords(data)) as model:
        draw = _parameters(data, priors)
        noise = draw.pop("noise_sd") / data.spreads
        flat = pt.concatenate([*((draw[k] / data.scales[k]).ravel() for k in draw), [0.0]])
        turned = (data.turns * flat[data.slots][:, None]).sum(axis=2)
        squares = data.rest + ((data.fitted - data.singular * turned) ** 2).sum(axis=1)
        pm.Potential("rows", (-data.counts * pt.log(noise) - squares / (2 * noise**2)).sum())
    return model


def generative(data: Equations, priors: Priors) -> Any:
    """``node_shift`` is added to the equations. ``node_held`` keeps what the rows' experiments
    set, so that those cells add only a constant to the likelihood.
    """
    with pm.Model(coords=_coords(data) | {"row": range(data.values.shape[1])}) as model:
        draw, names = _parameters(data, priors), variables(data)
        shift = pm.Data("node_shift", np.zeros(len(names)), dims="node")
        held = pm.Data("node_held", data.held.astype(float), dims=("node", "row"))
        state: dict[Hashable, Any] = {}
        for node in nx.topological_sort(data.graph):
            j = data.place[node]
            mean, noise = data.mean(node, draw, state) + shift[j], draw["noise_sd"][j]
            if data.held[j].any():
                mean = pt.where(held[j] > 0, data.values[j], mean)
                noise = pt.where(held[j] > 0, 1e-9 * data.spreads[j], noise)
            state[node] = pm.Normal(names[node], mean, noise, observed=data.values[j], dims="row")
    return model


def variables(data: Equations) -> dict[Hashable, str]:
    """Each node's name in the model: its own, unless PyMC forbids that or it is taken."""
    names: dict[Hashable, str] = {}
    for node in data.nodes:
        name = str(node).replace("/", "_").replace(":", "_")
        while name in _RESERVED or name in names.values():
            name += "_"
        names[node] = name
    return names


class GibbsStep(BlockedStep):  # type: ignore[misc]
    """Updates every variable of either model, under the default priors."""

    name = "equations_gibbs"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(self, vars: Any, *, equations: Equations, **_: Any) -> None:
        self.vars, self.equations, self.tune = vars, equations, False
        self.rng = np.random.default_rng(0)  # pm.sample gives each chain its own

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        draw = self.equations.sweep(np.exp(point["noise_sd_log__"]), self.rng)
        draw["noise_sd_log__"] = np.log(draw.pop("noise_sd"))
        return point | draw, []


def _coords(data: Equations) -> dict[str, Any]:
    return {
        "node": list(map(str, data.nodes)),
        "edge": [f"{cause} → {effect}" for cause, effect in data.edges],
        "curve": [f"{cause} → {effect}" for cause, effect in data.curves],
        "bend": range(BENDS),
    }


def _parameters(data: Equations, priors: Priors) -> dict[str, Any]:
    draw, coords = {}, _coords(data)
    for name, scale in data.scales.items():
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
