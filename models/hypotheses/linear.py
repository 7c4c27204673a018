"""Linear classifiers with an intercept, that is, halfspaces.

Equal rows are merged into one *point* of unit length. The version space is the cone of weights
``w`` with ``constraints @ w > 0``, where each constraint is a labelled point times its sign.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from multiagentic.models.hypotheses import cones, halfspaces
from multiagentic.models.hypotheses.features import encode_features, require_resolved
from multiagentic.models.hypotheses.hypothesis_class import (
    ROUNDING,
    ConflictError,
    Effort,
    Hypothesis,
    HypothesisClass,
    total,
)
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.solving import Clock
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.billiard import BilliardWalk
from multiagentic.solvers.walk.geometry import EmptyInteriorError, cone_interior_point

EASY_PROGRAM = 40  # undecided points, up to which any effort runs the integer program
_EASY_ROUNDS = 30
_MOST_POLISHED = 1000  # undecided points, up to which a thorough search adds its heuristics
_BURN_IN = 30
_PROOFS_BEFORE_SCREENING = 200  # one by one, which shows that many points are decided


class LinearClass(HypothesisClass):
    """Every linear classifier: it says yes where ``X @ weights + intercept > 0``.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix
        The rows to label. A column of categories becomes an indicator for each, a time becomes
        seconds, and a missing number becomes the median beside an indicator.

    Attributes
    ----------
    features : ndarray
        ``X`` in numbers.
    feature_names : list of str
        The name of each column of ``features``.

    Examples
    --------
    >>> line = LinearClass([[0.0], [1.0], [2.0], [3.0], [4.0]])
    >>> line.given([1, 3], ["no", "yes"]).decided().tolist()
    [-1, -1, 0, 1, 1]
    >>> line.erm([0, 1, 0, 1, 1]).value
    1.0
    """

    noun = "linear model"

    @accepts_polars
    def __init__(self, X: TableLike) -> None:
        self.features, self.feature_names = encode_features(X)
        require_resolved(self.features, self.feature_names)
        self.given_labels = np.zeros(len(self.features), dtype=np.int64)
        distinct, self._first_row, point_of = np.unique(
            self.features + 0.0, axis=0, return_index=True, return_inverse=True
        )
        self._point_of = point_of.ravel()
        with one_thread():
            self._points, self._centre, self._basis = cones.radial_isotropic_position(distinct)
        self._constraints = self._points[:0]
        self._interior = self._points[0]
        # What has been proved of each point so far: its sign, or that the models disagree on it.
        self._signs = np.zeros(len(distinct), np.int64)
        self._is_disputed = np.ones(len(distinct), bool)

    def unit_rows(self) -> Floats:
        """Give the rows in coordinates that suit a perceptron.

        Returns
        -------
        ndarray
            Whitened rows of length 1. The class is the halfspaces through their origin.
        """
        return np.asarray(self._points[self._point_of])

    def decided(self) -> Ints:
        with one_thread():
            list(self._undecided(self._by_uncertainty))
        return np.asarray(self._signs[self._point_of])

    def disagreement_region(self, *, count: int | None = None) -> Ints:
        points = itertools.islice(self._undecided(self._by_uncertainty), count)
        return np.asarray(self._first_row[list(points)])

    def agreement_region(self, rows: Ints, *, count: int | None = None) -> Ints:
        wanted = len(rows) if count is None else count
        points = self._point_of[rows]
        end = 0
        while end < len(rows) and np.count_nonzero(self._signs[points[:end]]) < wanted:
            start, end = end, 2 * end + wanted
            list(self._undecided(points[start:end]))
        return np.asarray(rows[self._signs[points] != 0][:wanted])

    def gain_bounds(self, gains: Floats) -> tuple[float, float]:
        certain = total(gains, self.decided() > 0)
        disputed = self._point_gains(gains)[self._signs == 0]
        return certain + total(disputed, disputed < 0), certain + total(disputed, disputed > 0)

    def has_diameter_within(self, gains: Floats, limit: float) -> bool:
        sizes = np.abs(self._point_gains(gains))
        diameter = 0.0
        for point in self._undecided(self._by_uncertainty[sizes[self._by_uncertainty] > 0]):
            diameter += sizes[point]
            if diameter > limit + ROUNDING:
                return False
        return True

    def predict(self, model: dict[str, Any]) -> Bools:
        rows = self.features - np.array(model["origin"]) if "origin" in model else self.features
        return np.asarray(rows @ np.array(model["weights"]) + model["intercept"] > 0)

    def vote_shares(self) -> Floats:
        approximate = ndtr(self._z_scores)[self._point_of]
        return np.where(self.given_labels, self.given_labels > 0, approximate)

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        if len(self._constraints):
            zeros = np.zeros(len(self._constraints))
            walk = BilliardWalk(-self._constraints, zeros, norm="ball", interior=self._interior)
            chain, _ = walk.draw(_BURN_IN + count, rng, walk.centre)
            w = chain[_BURN_IN:]
        else:
            w = rng.standard_normal((count, self._points.shape[1]))
        return np.asarray((w @ self._points.T > 0)[:, self._point_of])

    def committee(self, count: int, rows: Ints, rng: np.random.Generator) -> Bools:
        mean, root = self._moments
        w = mean + rng.standard_normal((count, len(mean))) @ root.T
        return np.asarray(w @ self._points[self._point_of[rows]].T > 0)

    def log_size(self) -> float:
        n, d = self._points.shape  # by Sauer's lemma, since d is the VC dimension
        return float(min(n * np.log(2), d * np.log(np.e * n / d)))

    def _restrict(self, positions: Ints, labels: Bools) -> None:
        labelled = np.flatnonzero(self.given_labels)
        self._constraints = (
            self._points[self._point_of[labelled]] * self.given_labels[labelled, None]
        )
        conflict = cones.infeasible_subset(self._constraints)
        if len(conflict):
            raise ConflictError(labelled[conflict], self.noun)
        try:
            self._interior = cones.normalize(cone_interior_point(self._constraints))
        except EmptyInteriorError as error:
            raise ConflictError(labelled[error.rows], self.noun) from None
        self._signs = self._signs.copy()
        self._signs[self._point_of[labelled]] = self.given_labels[labelled]
        self._is_disputed = np.zeros_like(self._is_disputed)
        for cached in ("_moments", "_z_scores", "_by_uncertainty"):
            vars(self).pop(cached, None)

    @functools.cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return cones.expectation_propagation(self._constraints)

    @functools.cached_property
    def _z_scores(self) -> Floats:
        """How many standard deviations the typical model puts each point on the side of yes."""
        mean, root = self._moments
        spreads = self._points @ root
        return np.asarray(self._points @ mean / np.sqrt(np.einsum("ij,ij->i", spreads, spreads)))

    @functools.cached_property
    def _by_uncertainty(self) -> Ints:
        """The points not yet proved decided, the most uncertain first."""
        points = np.flatnonzero(self._signs == 0)
        return points[np.argsort(np.abs(self._z_scores[points]).round(9), kind="stable")]

    def _undecided(self, points: Ints, clock: Clock | None = None) -> Iterator[int]:
        """Those of ``points`` that are not proved decided. Each proof is made when it is due."""
        generators = np.ascontiguousarray(self._constraints.T)
        sides = np.sign(self._points @ self._interior)
        proofs = 0
        for point in points:
            if self._signs[point]:
                continue
            needs_proof = not self._is_disputed[point] and sides[point]
            if needs_proof and (clock is None or clock.left() != 0):
                _, residual = cones.project(generators, sides[point] * self._points[point])
                distance = np.sqrt(residual @ residual)
                if distance <= cones.MARGIN:
                    self._signs[point] = sides[point]
                    proofs += 1
                    if proofs == _PROOFS_BEFORE_SCREENING:
                        self._screen(points, sides)
                    continue
                self._is_disputed[point] = True
                if distance > 1e-5:  # -residual is a model on the cone's edge, which disputes more
                    self._is_disputed |= sides * (self._points @ residual) > 1e-4 * distance
            yield int(point)

    def _screen(self, points: Ints, sides: Floats) -> None:
        """Prove at once those of ``points`` that are far from every model's boundary."""
        unknown = points[(self._signs[points] == 0) & ~self._is_disputed[points]]
        mean, _ = self._moments
        centre = mean if (self._constraints @ mean > 0).all() else self._interior
        signed = self._points[unknown] * sides[unknown, None]
        proved = unknown[cones.surely_in_hull(self._constraints, centre, signed)]
        self._signs[proved] = sides[proved]

    def _point_gains(self, gains: Floats) -> Floats:
        """The sum over each point's rows, and 0 where they cancel to rounding."""
        sums = np.bincount(self._point_of, gains, len(self._points))
        sizes = np.bincount(self._point_of, np.abs(gains), len(self._points))
        return np.where(np.abs(sums) > 1e-15 * sizes, sums, 0.0)

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        point_gains = self._point_gains(gains)
        relevant = self._by_uncertainty[point_gains[self._by_uncertainty] != 0]
        free = np.sort(np.fromiter(self._undecided(relevant, clock), int))
        ideal = self._signs.copy()
        ideal[free] = np.sign(point_gains[free])
        bound = total(gains, ideal[self._point_of] > 0)
        w = self._interior
        if len(free):
            w, least_loss = self._least_loss(free, point_gains[free], effort, solver, clock)
            bound -= least_loss
        model = self._model(w)
        labels = self.predict(model)
        value = total(gains, labels)
        is_best = bound - value <= 1e-14 * np.abs(gains).sum()
        return Hypothesis(labels, model, value, value if is_best else bound)

    def _least_loss(
        self, free: Ints, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> tuple[Floats, float]:
        """A model that loses little of the ``free`` points' gains, and a bound on that loss."""
        cone = self._constraints
        weights, targets = np.abs(gains), np.sign(gains)
        rows = self._points[free] * targets[:, None]
        steps = min(400, 20 + 10 * len(free))
        root = self._moments[1]
        w = halfspaces.line_search(cone, rows, weights, self._interior, root, steps, clock)
        violated = rows @ w <= cones.MARGIN
        bound = 0.0
        if effort == "thorough" and len(free) <= _MOST_POLISHED:
            priorities = (rows @ w, self._z_scores[free] * targets)
            violated = halfspaces.greedy_subsystem(cone, rows, weights, violated, priorities, clock)
            bound = halfspaces.packing_bound(cone, rows, weights, clock)
        if effort == "exact" or len(free) <= EASY_PROGRAM:
            rounds = 10**9 if effort == "exact" else _EASY_ROUNDS
            violated, proved = halfspaces.minimum_hitting_set(
                cone, rows, weights, violated, solver, clock, rounds
            )
            # A bound that is not attained depends on the solver's path, so others might not
            # reach it again.
            if effort == "exact" or proved == weights @ violated:
                bound = proved
        satisfied = np.vstack([cone, rows[~violated]])
        if len(satisfied):
            w = _interior_point(satisfied, otherwise=w)
        return w, bound

    def _central_model(self) -> dict[str, Any]:
        """Roughly the Bayes point: the mean of the version space."""
        mean, _ = self._moments
        is_consistent = mean.any() and (self._constraints @ mean > 0).all()
        return self._model(mean if is_consistent else self._interior)

    def _model(self, w: Floats) -> dict[str, Any]:
        """In the user's units, and as far from every point as its labels allow."""
        nudged = w + 1e-12 * np.random.default_rng(0).standard_normal(len(w))
        signed = self._points * np.sign(self._points @ nudged)[:, None]
        w = self._basis @ _interior_point(signed, otherwise=w)
        w /= np.abs(w).max()
        model: dict[str, Any] = {"features": list(self.feature_names), "weights": w[:-1].tolist()}
        plain = model | {"intercept": float(w[-1] - self._centre @ w[:-1])}
        centred = model | {"intercept": float(w[-1]), "origin": self._centre.tolist()}
        # Far from 0, as with timestamps, an intercept has too few digits to stand for the origin.
        return plain if (self.predict(plain) == self.predict(centred)).all() else centred


def _interior_point(rows: Floats, *, otherwise: Floats) -> Floats:
    try:
        return cones.normalize(cone_interior_point(rows))
    except EmptyInteriorError:
        return otherwise
