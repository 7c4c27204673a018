"""Theorems 11 to 13 against sampling, and the counterexamples of Propositions 26 to 28."""

import itertools

import numpy as np
from scipy import optimize, special

from multiagentic import plots
from multiagentic.disclosure import sphere_certainty
from multiagentic.models import FiniteVersionSpace, LinearVersionSpace
from multiagentic.reproduce.claims import Run
from multiagentic.solvers.arrays import Floats


def reproduce(run: Run) -> None:
    _closed_form_against_sampling(run)
    _high_dimensional_limits(run)
    _non_spherical_population(run)
    _non_uniform_prior(run)
    _non_homogeneous_class(run)


def _sample_spherical_cap(threshold: float, d: int, count: int, rng: np.random.Generator) -> Floats:
    """Two coordinates of uniform points within ``arcsin(threshold)`` of the first axis."""
    shape = (d - 1) / 2, 0.5
    sines = special.betaincinv(*shape, rng.random(count) * special.betainc(*shape, threshold**2))
    across = rng.normal(size=count)
    across /= np.sqrt(across**2 + (rng.chisquare(d - 2, count) if d > 2 else 0))
    return np.column_stack([np.sqrt(1 - sines), np.sqrt(sines) * across])


def _separates_pair(w: Floats, radius: float) -> Floats:
    """Whether each classifier splits the pair astride the boundary as the true one does."""
    return np.asarray(
        np.abs(w[:, 1]) * np.sqrt(1 - radius**2 / 4) < w[:, 0] * radius / 2, dtype=np.float64
    )


def _closed_form_against_sampling(run: Run) -> None:
    rng = np.random.default_rng(run.seed)
    count = 10**6 if run.full else 10**5
    radius = 0.2
    drawing, (axes,) = plots.figure(size=(6.0, 4.0))
    fine, coarse = np.linspace(0, 1, 201), np.arange(2, 10) / 10
    z_scores, rises = [], []
    for d in (2, 5, 20, 200):
        curve = np.array([sphere_certainty(a, radius, d) for a in fine])
        exact = np.array([sphere_certainty(a, radius, d) for a in coarse])
        drawn = np.array(
            [
                _separates_pair(_sample_spherical_cap(a, d, count, rng), radius).mean()
                for a in coarse
            ]
        )
        z_scores += list(np.abs(drawn - exact) / np.sqrt((exact * (1 - exact) + 1 / count) / count))
        rises += list(np.diff(curve))
        axes.plot(coarse, drawn, "o", color=axes.plot(fine, curve, label=f"d = {d}")[0].get_color())
    axes.set(
        xlabel="threshold",
        ylabel="boundary certainty",
        title="Closed form (lines) and sampling (dots)",
    )
    axes.legend(frameon=False)
    run.save(drawing, "sphere")
    run.claim(
        max(z_scores) < 4,
        statement="Boundary certainty on the sphere has the closed form",
        source="Theorem 11",
        published="exactly",
        figure="sphere",
        measured=f"the largest of {len(z_scores)} differences is {max(z_scores):.1f} standard "
        "errors",
        note=f"{count:,} draws from the cap for each, at radius {radius}. Reproduced under four.",
    )
    run.claim(
        max(rises) <= 1e-9,
        source="Theorem 12",
        statement="On the sphere, certainty never rises with the threshold",
        published="always",
        figure="sphere",
        measured=f"the largest change over {len(rises)} steps is {max(rises):.1e}",
        note="Reproduced if none is over 1e-9.",
    )


def _high_dimensional_limits(run: Run) -> None:
    dimensions = [2, 10, 100, 10**4, 10**6]
    angles = np.geomspace(1e-4, 1, 9)
    ratio = max(
        sphere_certainty(1 - 1 / (8 * d), 2 * np.sin(a / 2), d) / a
        for d, a in itertools.product(dimensions, angles)
    )

    def needed(d: int) -> float:
        def short(angle: float) -> float:
            return sphere_certainty(1 - d**-0.5, 2 * np.sin(angle / 2), d) - 0.9

        return float(optimize.brentq(short, 1e-9, 3.1) * d**0.25)

    constants = [needed(d) for d in dimensions]
    run.claim(
        ratio <= 9 and constants[-1] < 1.1 * constants[-2],
        source="Theorem 13",
        statement="Certainty is small near the threshold 1, and stays large a little below it",
        published="at most 9ψ at 1 − 1/(8d); any level at 1 − 1/√d once ψ is a constant over d^¼",
        measured=f"at most {ratio:.2f}ψ; for 0.9 the constant is "
        f"{', '.join(f'{c:.2f}' for c in constants)}",
        note="For d from 2 to a million. Reproduced if the first holds and the constant levels "
        "off.",
    )


def _non_spherical_population(run: Run) -> None:
    gamma, mu, theta, nu = np.pi / np.array([16, 12, 8, 4])
    shown = np.array([[10, -10 / np.tan(mu)], [10, 10 / np.tan(nu)], [5, -5 / np.tan(gamma)]])
    favoured = np.array([[np.sin(theta), np.cos(theta)]]) / 2
    found = [
        LinearVersionSpace(shown[:count], np.ones(count), prior="sphere", intercept=False)
        .certainty(favoured * [-1, 1], favoured, draws=10**6 if run.full else 200_000, rng=run.seed)
        .iloc[0]
        for count in (3, 2)
    ]
    (low, one), (high, other) = found
    run.claim(
        high - low > 2 * np.hypot(one, other),
        source="Proposition 26",
        statement="Off the sphere, showing fewer examples can raise certainty",
        published=f"from {(gamma + theta) / (gamma + nu):.3f} to {(mu + theta) / (mu + nu):.3f}",
        measured=f"from {low:.3f} ± {one:.3f} to {high:.3f} ± {other:.3f}",
        note="The paper's five points, by the billiard walk. Reproduced if the rise is "
        "significant.",
    )


def _non_uniform_prior(run: Run) -> None:
    w = _sample_spherical_cap(0.8, 3, 10**6, np.random.default_rng(run.seed))
    radius = 0.2
    inner = np.sqrt(1 - 0.5**2)
    separates = _separates_pair(w, radius)
    low, high = (
        separates[w[:, 0] >= inner].mean(),
        separates[(w[:, 0] >= inner) | (separates > 0)].mean(),
    )
    run.claim(
        high > low + 0.01,
        source="Proposition 27",
        published="for some prior",
        statement="Under a prior that is not uniform, showing fewer examples can raise certainty",
        measured=f"from {low:.3f} at the threshold 0.5 to {high:.3f} or more at 0.8",
        note="The paper's prior in three dimensions, by sampling. Reproduced if it rises by 0.01.",
    )


def _non_homogeneous_class(run: Run) -> None:
    """Half the lines pass through the centre, and half through the top of the circle."""
    line_angles = (np.arange(4000) + 0.5) * np.pi / 2000
    point_angles = (np.arange(2000) + 0.5) * np.pi / 1000
    w, X = (
        np.column_stack([np.cos(angles), np.sin(angles)]) for angles in (line_angles, point_angles)
    )
    labels = np.vstack([w @ X.T, w @ (X - [0, 1]).T]) >= 0
    certainties = []
    for threshold in (0.2, 0.5, 0.8, 0.95, 0.999):
        shown = np.flatnonzero(np.abs(X[:, 0]) > threshold)
        space = FiniteVersionSpace(labels, shown, X[shown, 0] > 0)
        certainties.append(space.certainty([501], [498])["certainty"][0])
    run.claim(
        min(certainties) >= 1 / 3 - 0.005,
        source="Proposition 28",
        published="at least a third",
        statement="With lines that miss the centre, certainty can stay high however little is "
        "shown",
        measured=f"at thresholds from 0.2 to 0.999 it is "
        f"{', '.join(f'{c:.3f}' for c in certainties)}",
        note="8,000 lines, and a pair 0.01 apart. Reproduced at a third, to within that grid's "
        "0.005.",
    )
