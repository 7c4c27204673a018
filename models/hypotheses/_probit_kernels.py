"""The compiled probit likelihoods, of margins in units of the noise."""

import numpy as np
from scipy import interpolate, special

from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.compiling import inner, vector_kernel

_LOW, _HIGH, _STEP = -32.0, 8.5, 1 / 64
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
_KNOTS = np.arange(_LOW, _HIGH + _STEP, _STEP)
# Cubic pieces of log Φ, which are within 1e-10 of it and many times quicker.
_PIECES = np.ascontiguousarray(
    interpolate.CubicHermiteSpline(
        _KNOTS, special.log_ndtr(_KNOTS), np.sqrt(2 / np.pi) / special.erfcx(-_KNOTS / np.sqrt(2))
    ).c.T
)
_NODES, _WEIGHTS = special.roots_hermitenorm(12)
_LOG_WEIGHTS = np.log(_WEIGHTS) + _NODES**2 / 2 - _LOG_ROOT_TWO_PI


@inner
def _log_cdf(z: float) -> tuple[float, float]:
    """Of the standard normal, and its slope."""
    if z >= _HIGH:
        return 0.0, 0.0
    if z > _LOW:
        k = int((z - _LOW) / _STEP)
        t = z - (_LOW + k * _STEP)
        a, b, c = _PIECES[k, 0], _PIECES[k, 1], _PIECES[k, 2]
        return ((a * t + b) * t + c) * t + _PIECES[k, 3], (3 * a * t + 2 * b) * t + c
    s = 1 / (z * z)
    hazard = -z / (1 - s * (1 - 3 * s * (1 - 5 * s)))
    return -z * z / 2 - _LOG_ROOT_TWO_PI - np.log(hazard), hazard


@vector_kernel
def binary_probit(margins: Floats, values: Floats, slopes: Floats) -> None:
    """Write ``log Φ`` of each margin, and its slope."""
    for i in range(len(margins)):
        values[i], slopes[i] = _log_cdf(margins[i])


@vector_kernel
def multinomial_probit(margins: Floats, codes: Ints, values: Floats, slopes: Floats) -> None:
    """Write the log-probability that each row's class wins, and its slope in each margin.

    The winner's own noise is integrated by Gauss and Hermite's rule, about the integrand's mode.
    """
    n_classes = margins.shape[1]
    hazards = np.zeros(n_classes)
    for i in range(len(margins)):
        own = codes[i]
        mode, peak, curvature = 0.0, 0.0, 1.0
        for _ in range(50):
            peak, slope, curvature = -mode * mode / 2, -mode, 1.0
            for j in range(n_classes):
                if j != own:
                    z = mode + margins[i, own] - margins[i, j]
                    value, hazard = _log_cdf(z)
                    peak += value
                    slope += hazard
                    curvature += hazard * (hazard + z) if z > _LOW else 1.0
            if abs(slope) < 0.01:
                break
            mode += slope / curvature
        width, total = 1 / np.sqrt(curvature), 0.0
        for j in range(n_classes):
            slopes[i, j] = 0.0
        for q in range(len(_NODES)):
            noise = mode + width * _NODES[q]
            term = _LOG_WEIGHTS[q] - noise * noise / 2 - peak
            for j in range(n_classes):
                if j != own:
                    value, hazards[j] = _log_cdf(noise + margins[i, own] - margins[i, j])
                    term += value
            weight = np.exp(term)
            total += weight
            for j in range(n_classes):
                if j != own:
                    slopes[i, j] -= weight * hazards[j]
                    slopes[i, own] += weight * hazards[j]
        for j in range(n_classes):
            slopes[i, j] /= total
        values[i] = peak + np.log(total * width)
