"""The value functions and probability weighting functions of prospect theory."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from multiagentic.solvers import arrays, magnitudes
from multiagentic.solvers.arrays import Floats

# A function of an array, entry by entry, that keeps 0 and never decreases.
Distortion: TypeAlias = Callable[[Floats], Floats]
ROUNDING = 1e-9  # a computed probability this close to a bound, in proportion, is at that bound


def power_value(*, gains: float = 0.88, losses: float = 0.88, aversion: float = 2.25) -> Distortion:
    """The power value function, with the estimates of Tversky and Kahneman as defaults.

    Parameters
    ----------
    gains : float, default 0.88
        An amount x from 0 up has the value x ^ ``gains``.
    losses : float, default 0.88
        An amount x below 0 has the value -``aversion`` · (-x) ^ ``losses``.
    aversion : float, default 2.25
        The coefficient of loss aversion.

    Returns
    -------
    callable
        A function of an array of amounts, for a ``Person``'s ``value``.

    References
    ----------
    Tversky and Kahneman, *Advances in Prospect Theory*.
    """
    gain_power = arrays.number(gains, "a power", 1e-3, 1e3)
    loss_power = arrays.number(losses, "a power", 1e-3, 1e3)
    aversion = magnitudes.positive(aversion, "the aversion", limit=magnitudes.SUMMED)

    def value(amounts: Floats) -> Floats:
        powers = np.where(amounts < 0, loss_power, gain_power)
        values: Floats = np.abs(amounts) ** powers * np.where(amounts < 0, -aversion, 1)
        return values

    return _on_arrays(value)


def tversky_kahneman(curvature: float) -> Distortion:
    """The probability weighting function p^c / (p^c + (1 - p)^c)^(1/c).

    Parameters
    ----------
    curvature : float
        The c. Below 1 it overweights rare events. Below 0.28 the curve falls in places, and a
        ``Person`` refuses it.

    Returns
    -------
    callable
        A function of an array of probabilities, for a ``Person``'s ``gains`` or ``losses``.

    References
    ----------
    Tversky and Kahneman, *Advances in Prospect Theory*.
    """
    c = arrays.number(curvature, "the curvature", 0.01, 100)
    return _on_arrays(lambda p: p**c / (p**c + (1 - p) ** c) ** (1 / c))


def prelec(curvature: float, *, elevation: float = 1.0) -> Distortion:
    """The probability weighting function exp(-``elevation`` · (-log p) ^ ``curvature``).

    Parameters
    ----------
    curvature : float
        Below 1 it overweights rare events.
    elevation : float, default 1.0
        A larger one lowers the whole curve.

    Returns
    -------
    callable
        A function of an array of probabilities, for a ``Person``'s ``gains`` or ``losses``.

    References
    ----------
    Prelec, *The Probability Weighting Function*.
    """
    curvature = arrays.number(curvature, "a parameter", 0.01, 100)
    elevation = arrays.number(elevation, "a parameter", 0.01, 100)

    def weighting(probabilities: Floats) -> Floats:
        surprisal = np.abs(np.log(np.maximum(probabilities, 1e-320)))
        weights: Floats = np.exp(-elevation * surprisal**curvature)
        return weights * (probabilities > 0)

    return _on_arrays(weighting)


def underweighting(steepness: float) -> Distortion:
    """The probability weighting function p^c / (p^c + (1 - p)^c), an S through ½.

    It underweights rare events, as Lee and others assume of losses.

    Parameters
    ----------
    steepness : float
        The c, from 1 (no distortion) to 20.

    Returns
    -------
    callable
        A function of an array of probabilities, for a ``Person``'s ``gains`` or ``losses``.
    """
    c = arrays.number(steepness, "the steepness", 1, 20)
    return _on_arrays(lambda p: p**c / (p**c + (1 - p) ** c))


def blind_zone(below: float, *, beyond: Distortion | None = None) -> Distortion:
    """A probability weighting function that gives the rarest events no weight.

    Parameters
    ----------
    below : float
        A probability up to this counts as 0.
    beyond : callable, optional
        The weighting of larger ones, squeezed onto the rest of the range. By default it is Tversky
        and Kahneman's for losses.

    Returns
    -------
    callable
        A function of an array of probabilities, for a ``Person``'s ``gains`` or ``losses``.
    """
    edge = arrays.number(below, "a blind zone", 0, 0.99) * (1 + ROUNDING)
    rest = beyond or tversky_kahneman(0.69)
    return _on_arrays(lambda p: rest(np.clip((p - edge) / (1 - edge), 0, 1)))


def _on_arrays(distortion: Distortion) -> Callable[[ArrayLike], Floats]:
    return lambda points: distortion(np.asarray(points, dtype=np.float64))
