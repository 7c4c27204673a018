"""A structural causal model in PyMC. Importing this module loads PyMC.

Two models share priors and posterior. ``generative`` has a variable for each node, so that it
can be intervened on. ``collapsed`` has the likelihood of normal mechanisms through sufficient
statistics, so a draw's cost does not grow with the rows, nor its compile time with the nodes.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from multiagentic.models.causal.families import CountFamily
from multiagentic.models.causal.gibbs import NormalRegressions
from multiagentic.models.causal.mechanisms import DIMS, POSITIVE, Mechanism
from multiagentic.models.causal.regressions import NodeRegressions, variable_names
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

Priors: TypeAlias = Mapping[str, Callable[..., Any]]
_CERTAIN = 40.0  # log odds


def collapsed(regressions: NodeRegressions, priors: Priors) -> Any:
    reduced = NormalRegressions(regressions, regressions.nodes)
    with pm.Model(coords=regressions.parameters.coords) as model:
        flat = pt.concatenate([_parameters(regressions, priors) / regressions.scales, [0.0]])
        noise = flat[reduced.noise_slots]
        rotated = (reduced.right_vectors * flat[reduced.slots][:, None]).sum(axis=2)
        errors = reduced.projections - reduced.singular_values * rotated
        squares = reduced.least_squared_error + (errors**2).sum(axis=1)
        pm.Potential("rows", (-reduced.counts * pt.log(noise) - squares / (2 * noise**2)).sum())
    return model


def generative(regressions: NodeRegressions, priors: Priors) -> Any:
    """The model with a variable for each node. One with levels is coded 0, 1, ….

    ``node_shift`` is added to the predictors. ``node_held`` marks the cells that their mechanism
    does not use, such as those that experiments set, which add only a constant to the likelihood.
    """
    names = variable_names(regressions)
    axis = "node" if regressions.is_additive else "any_node"  # "node" has only the normal ones
    coords = {"row": range(regressions.row_count), axis: list(map(str, regressions.nodes))}
    with pm.Model(coords=regressions.parameters.coords | coords) as model:
        flat = _parameters(regressions, priors)
        shift = pm.Data("node_shift", np.zeros(len(names)), dims=axis)
        is_unused = np.array([~one.rows for one in regressions.mechanisms.values()])
        held = pm.Data("node_held", is_unused.astype(float), dims=(axis, "row"))
        state: dict[Hashable, Any] = {}
        standard_noise: dict[Hashable, Any] = {}
        for node in regressions.order:
            j = regressions.position[node]
            mechanism = regressions.mechanisms[node]
            values = regressions.state[node]
            y = mechanism.family.codes(np.where(np.isnan(values), np.nanmin(values), values))
            eta = [one + shift[j] for one in _predictors(regressions, mechanism, flat, state)]
            extra = flat[mechanism.extra_slots]
            is_held = held[j] > 0 if is_unused[j].any() else None
            for (first, second), slot in regressions.hidden.items():
                if second == node:
                    correlation = flat[slot] * (1 - held[regressions.position[first]])
                    eta = [eta[0] + extra[0] * correlation * standard_noise[first]]
                    extra = [extra[0] * pt.sqrt(1 - correlation**2)]
            observed = _observe(names[node], mechanism, eta, extra, y, is_held)
            if mechanism.is_normal:
                standard_noise[node] = (observed - eta[0]) / extra[0]
            levels = mechanism.family.levels
            is_coded = (levels != np.arange(len(levels))).any()
            state[node] = pt.as_tensor(levels)[observed] if is_coded else observed
    return model


def _predictors(
    regressions: NodeRegressions, mechanism: Mechanism, flat: Any, state: Mapping[Hashable, Any]
) -> list[Any]:
    found = []
    for k, slots in enumerate(mechanism.coefficient_slots):
        eta = mechanism.predictor(k, flat[slots], state)
        for column, by_group in zip(mechanism.varying, mechanism.deviation_slots[k], strict=True):
            term = mechanism.terms[column - 1](state) if column else 1
            eta = eta + flat[by_group[regressions.groups]] * term
        found.append(eta)
    return found


def _observe(
    name: str, mechanism: Mechanism, eta: list[Any], extra: Any, y: Floats, is_held: Any
) -> Any:
    def unless_held(value: Any, constant: Any) -> Any:
        return value if is_held is None else pt.where(is_held, constant, value)

    kind = mechanism.variable.kind
    given = {"observed": y, "dims": "row"}
    if kind == "normal":
        noise = unless_held(extra[0], 1e-9 * mechanism.unit)
        return pm.Normal(name, unless_held(eta[0], y), noise, **given)
    if kind == "binary":
        return pm.Bernoulli(name, logit_p=unless_held(eta[0], _CERTAIN * (2 * y - 1)), **given)
    if kind == "count":
        mean = pt.exp(eta[0])
        size = unless_held(CountFamily.size(extra[0]), 1e6)
        return pm.NegativeBinomial(name, mu=unless_held(mean, y + 1e-9), alpha=size, **given)
    count = len(mechanism.family.levels)
    if kind == "ordered":
        cutpoints = [0.0, *(extra[: k + 1].sum() for k in range(count - 2))]
        below = [0.0, *(pt.sigmoid(cutpoint - eta[0]) for cutpoint in cutpoints), 1.0]
        weights = [below[k + 1] - below[k] for k in range(count)]
    else:
        weights = [pt.ones_like(eta[0]), *map(pt.exp, eta)]
    weights = [unless_held(weight, 1.0 * (y == k)) for k, weight in enumerate(weights)]
    table = pt.stack(weights, axis=-1)
    return pm.Categorical(name, p=table / table.sum(axis=-1, keepdims=True), **given)


def _parameters(regressions: NodeRegressions, priors: Priors) -> Any:
    """Make each named variable, and give them all as one vector in the order of their slots."""
    coords = regressions.parameters.coords
    slots = regressions.parameters.slots
    variables: dict[str, Any] = {}
    for name, own in slots.items():
        scale = regressions.scales[own]
        dims = DIMS[name]
        if name in priors:
            labelled = (pd.Series if scale.ndim == 1 else pd.DataFrame)(scale, coords[dims[0]])
            variables[name] = priors[name](name, labelled, dims)
            if pm.modelcontext(None).named_vars_to_dims.get(name) != dims:
                raise InputError(f"the prior must make a variable named {name!r} with dims={dims}")
        elif name == "noise_correlation":
            variables[name] = pm.Uniform(name, -1, 1, dims=dims)
        elif name == "group_deviation":
            owners = np.arange(len(own)) // len(regressions.specification.group_names)
            variables[name] = pm.Normal(name, sigma=variables["group_sd"][owners], dims=dims)
        else:
            family = pm.HalfNormal if name in POSITIVE else pm.Normal
            variables[name] = family(name, sigma=scale, dims=dims)
    order = np.argsort(np.concatenate([own.ravel() for own in slots.values()]))
    return pt.concatenate([variable.ravel() for variable in variables.values()])[order]
