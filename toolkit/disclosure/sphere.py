"""Boundary certainty when people fill the unit sphere and classifiers pass through its centre.

Theorems 11 and 12 in Yan, *Machine Learning for Our Multi-agentic World*.
"""

import math

from scipy import integrate, optimize

from multiagentic.solvers import arrays, magnitudes


def sphere_certainty(threshold: float, radius: float, dimension: int) -> float:
    """The largest boundary certainty once every point with a margin over ``threshold`` is shown.

    People fill the unit sphere, and believe in linear classifiers through its centre under a
    uniform prior.

    Parameters
    ----------
    threshold : float
        The margin up to which examples are omitted, from 0 to 1.
    radius : float
        How far a person can misreport, up to 2.
    dimension : int
        The number of features, 2 or more.

    Returns
    -------
    float
        The largest rise in the probability of a favourable decision.

    References
    ----------
    Yan, *Machine Learning for Our Multi-agentic World*, Theorem 11.

    Examples
    --------
    >>> round(sphere_certainty(0.5, 0.2, 5), 6)
    0.305239
    """
    d = arrays.whole(dimension, "dimension", least=2)
    threshold = arrays.number(threshold, "on the unit sphere, a threshold", 0, 1)
    radius = arrays.number(radius, "on the unit sphere, a radius", 1 / magnitudes.USUAL, 2)
    cap_angle = math.asin(threshold)
    half_pair_angle = math.asin(radius / 2)
    if half_pair_angle >= cap_angle:
        return 1.0
    slope = math.tan(cap_angle)

    def density(angle: float) -> float:
        """Relative to that at 0, which itself would underflow in high dimension."""
        share = min((math.tan(angle) / slope) ** 2, 1 - 1e-16)
        return math.exp((d / 2 - 1) * math.log1p(-share))

    end = math.atan(slope * min(1.0, 12 / math.sqrt(d)))  # nothing measurable lies beyond
    near, far = (
        integrate.quad(density, *ends, epsabs=1e-12 * end, epsrel=1e-10, limit=200)[0]
        for ends in ((0, min(half_pair_angle, end)), (min(half_pair_angle, end), end))
    )
    return float(near / (near + far))


def sphere_threshold(kappa: float, radius: float, dimension: int) -> float | None:
    """The least threshold whose certainty is at most ``kappa``, or ``None`` if there is none.

    Certainty is proved to fall as the threshold rises, so this is a bisection.

    Parameters
    ----------
    kappa : float
        The most boundary certainty to allow, from 0 to 1.
    radius : float
        How far a person can misreport, up to 2.
    dimension : int
        The number of features, 2 or more.

    Returns
    -------
    float or None
        The margin up to which examples must be omitted, in the setting of ``sphere_certainty``.

    References
    ----------
    Yan, *Machine Learning for Our Multi-agentic World*, Theorem 12.

    Examples
    --------
    >>> round(sphere_threshold(0.305239, 0.2, 5), 4), sphere_threshold(0.01, 0.2, 5)
    (0.5, None)
    """
    kappa = arrays.number(kappa, "kappa", 0, 1)
    if sphere_certainty(1, radius, dimension) > kappa:
        return None
    if kappa == 1:
        return 0.0
    root = optimize.bisect(
        lambda a: sphere_certainty(a, radius, dimension) - kappa, 0, 1, xtol=1e-12
    )
    return min(1.0, float(root) + 2e-12)
