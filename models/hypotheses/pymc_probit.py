"""Noisy labels as plain PyMC variables, which any of its samplers can move. This loads PyMC."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import special

from multiagentic.models.hypotheses.labelled_design import LabelledDesign, loadings
from multiagentic.models.hypotheses.pymc_step import add_dimensions, pm, pt
from multiagentic.models.hypotheses.weight_prior import WeightPrior
from multiagentic.solvers.arrays import Floats, Ints

_NODES, _WEIGHTS = special.roots_hermitenorm(32)


def probit_variables(
    labelled: LabelledDesign,
    prior: WeightPrior,
    coords: dict[str, list[Hashable]],
    name: str,
    prefix: str,
) -> Any:
    """Add the labels, any estimated noise and the weights, which it returns, to the model."""
    shape = tuple(len(names) for names in coords.values())
    w = _weights(prior, name, add_dimensions(coords, prefix), shape)
    noise = prior.noise or pm.LogNormal(f"{prefix}noise", 0, 1)
    if not len(labelled.codes):
        return w
    vectors = w.reshape((-1, shape[-1])) / noise
    is_binary = labelled.n_classes == 2
    margins = pt.dot(labelled.design, vectors[0] if is_binary else vectors.T)
    pm.CustomDist(
        f"{prefix}label",
        margins,
        logp=_binary_logp if is_binary else _multinomial_logp,
        random=_binary_labels if is_binary else _multinomial_labels,
        signature="()->()" if is_binary else "(k)->()",
        dtype="int64",
        observed=labelled.codes,
        dims=add_dimensions({"row": list(range(len(labelled.codes)))}, prefix),
    )
    return w


def _weights(prior: WeightPrior, name: str, dims: tuple[str, ...], shape: tuple[int, ...]) -> Any:
    location, scale = prior.location.reshape(shape), prior.scale.reshape(shape)
    if prior.kind == "gaussian":
        return pm.Normal(name, location, scale, dims=dims)
    if prior.kind == "box":
        return pm.Uniform(name, location - scale, location + scale, dims=dims)
    # A normal's direction is uniform on the sphere, and a sphere's shadow in two fewer dimensions
    # is uniform on the ball.
    size = prior.size + (2 if prior.kind == "ball" else 0)
    z = pm.Normal(f"{name}_direction", shape=size)
    u = z[: prior.size] / pt.sqrt(pt.sum(z**2) + 1e-300)
    return pm.Deterministic(name, location + scale * u.reshape(shape), dims=dims)


def _log_cdf(z: Any) -> Any:
    """Each branch sees only its own side, so that neither overflows in the gradient."""
    below, above = pt.switch(z < 0, z, 0.0), pt.switch(z < 0, 0.0, z)
    lower_tail = pt.log(pt.erfcx(-below / np.sqrt(2)) / 2) - below**2 / 2
    return pt.switch(z < 0, lower_tail, pt.log1p(-pt.erfc(above / np.sqrt(2)) / 2))


def _binary_logp(codes: Any, margins: Any) -> Any:
    return _log_cdf((2 * codes - 1) * margins)


def _multinomial_logp(codes: Any, margins: Any) -> Any:
    """The label's own noise is integrated out, about what it takes to catch the best rival."""
    is_own = pt.eq(codes[..., None], pt.arange(margins.shape[-1]))
    leads = pt.sum(margins * is_own, axis=-1, keepdims=True) - margins
    centre = pt.max(-leads, axis=-1, keepdims=True) / 2
    noise = centre + _NODES
    wins = pt.sum(_log_cdf(noise[..., None] + leads[..., None, :]) * ~is_own[..., None, :], axis=-1)
    log_weights = np.log(_WEIGHTS / _WEIGHTS.sum()) + (_NODES**2 - noise**2) / 2
    return pt.logsumexp(wins + log_weights, axis=-1)


def _binary_labels(margins: Floats, rng: Any = None, size: Any = None) -> Ints:
    return _multinomial_labels(np.asarray(margins)[..., None] * loadings(2)[:, 0], rng, size)


def _multinomial_labels(margins: Floats, rng: Any = None, size: Any = None) -> Ints:
    shape = margins.shape if size is None else (*size, margins.shape[-1])
    return np.asarray((margins + rng.standard_normal(shape)).argmax(axis=-1))
