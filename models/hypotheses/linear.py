"""Linear classifiers with an intercept. Equal rows are merged into one point."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from multiagentic.models.hypotheses import cones, halfspaces
from multiagentic.models.hypotheses.features import encoded, require_resolved
from multiagentic.models.hypotheses.hypothesis_class import (
    ROUNDING,
    ConflictError,
    Effort,
    Hypothesis,
    HypothesisClass,
    total,
)
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.solving import Clock
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.geometry import NoRoomError, inside_cone

EASY_PROGRAM = (
    40  # undecided points, up to which the best model is sought without being insisted on
)
_EASY_ROUNDS = 30
_MOST_POLISHED = 1000  # undecided points


class LinearClass(HypothesisClass):
    """Every model that says yes where ``X @ weights + intercept > 0``.

    A column of categories counts as one indicator for each.

    Examples
    --------
    >>> line = LinearClass([[0.0], [1.0], [2.0], [3.0], [4.0]])
    >>> line.given([1, 3], ["no", "yes"]).decided().tolist()
    [-1, -1, 0, 1, 1]
    >>> line.erm([0, 1, 0, 1, 1]).value
    1.0
    """

    noun = "linear model"

    def __init__(self, X: Any) -> None:
        self.features, self.feature_names = encoded(X)
        require_resolved(self.features, self.feature_names)
        distinct, self._first, self._point_of = np.unique(
            self.features + 0.0, axis=0, return_index=True, return_inverse=True
        )
        self._point_of = self._point_of.ravel()
        with one_thread():
            self._points, self._centre, self._basis = cones.spread_out(distinct)
        self.given_labels = np.zeros(len(self.features), dtype=np.int64)
        self._S, self._inside = self._points[:0], self._points[0]
        # What is known of each point so far: its sign if it is decided, or that it is open.
        self._signs, self._open = np.zeros(len(distinct), np.int64), np.ones(len(distinct), bool)

    def decided(self) -> Ints:
        with one_thread():
            list(self._undecided(self._by_doubt))
        return np.asarray(self._signs[self._point_of])

    def unit_rows(self) -> Floats:
        return np.asarray(self._points[self._point_of])

    def _restrict(self, places: Ints, labels: Bools) -> None:
        asked = np.flatnonzero(self.given_labels)
        S = self._points[self._point_of[asked]] * self.given_labels[asked, None]
        if len(clash := cones.conflict(S)):
            raise ConflictError(asked[clash], self.noun)
        try:
            self._S, self._inside = S, cones.unit(inside_cone(S))
        except NoRoomError as error:
            raise ConflictError(asked[error.rows], self.noun) from None
        self._signs, self._open = self._signs.copy(), np.zeros_like(self._open)
        self._signs[self._point_of[asked]] = self.given_labels[asked]
        for cached in ("_moments", "_scores", "_by_doubt"):
            vars(self).pop(cached, None)

    @functools.cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return cones.moments(self._S)

    @functools.cached_property
    def _scores(self) -> Floats:
        """How many standard deviations the typical model puts each point on the side of yes."""
        mean, root = self._moments
        spreads = self._points @ root
        return np.asarray(self._points @ mean / np.sqrt(np.einsum("ij,ij->i", spreads, spreads)))

    @functools.cached_property
    def _by_doubt(self) -> Ints:
        places = np.flatnonzero(self._signs == 0)
        return places[np.argsort(np.abs(self._scores[places]).round(9), kind="stable")]

    def _undecided(self, points: Ints, clock: Clock | None = None) -> Iterator[int]:
        """Those of ``points`` that are not proved decided, found as they are asked for."""
        columns, sides = np.ascontiguousarray(self._S.T), np.sign(self._points @ self._inside)
        for point in points.tolist():
            if self._signs[point]:
                continue
            if not self._open[point] and sides[point] and (clock is None or clock.left() != 0):
                rest = cones.combination(columns, sides[point] * self._points[point])[1]
                if (distance := np.sqrt(rest @ rest)) <= cones.MARGIN:
                    self._signs[point] = sides[point]
                    continue
                self._open[point] = True
                if distance > 1e-5:  # -rest is a model on the cone's edge, which opens others too
                    self._open |= sides * (self._points @ rest) > 1e-4 * distance
            yield point

    def disagreement_region(self, *, count: int | None = None) -> Ints:
        points = itertools.islice(self._undecided(self._by_doubt), count)
        return np.asarray(self._first[list(points)])

    def agreement_region(self, rows: Ints, *, count: int | None = None) -> Ints:
        count = len(rows) if count is None else count
        points, end = self._point_of[rows], 0
        while end < len(rows) and np.count_nonzero(self._signs[points[:end]]) < count:
            list(self._undecided(points[end : (end := 2 * end + count)]))
        return np.asarray(rows[self._signs[points] != 0][:count])

    def gain_bounds(self, gains: Floats) -> tuple[float, float]:
        settled = total(gains, self.decided() > 0)
        rest = self._merged(gains)[self._signs == 0]
        return settled + total(rest, rest < 0), settled + total(rest, rest > 0)

    def _merged(self, gains: Floats) -> Floats:
        merged = np.bincount(self._point_of, gains, len(self._points))
        sizes = np.bincount(self._point_of, np.abs(gains), len(self._points))
        return np.where(np.abs(merged) > 1e-15 * sizes, merged, 0.0)

    def has_diameter_within(self, gains: Floats, limit: float) -> bool:
        sizes, spread = np.abs(self._merged(gains)), 0.0
        for point in self._undecided(self._by_doubt[sizes[self._by_doubt] > 0]):
            if (spread := spread + sizes[point]) > limit + ROUNDING:
                return False
        return True

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        insist = effort == "exact"
        most_polished = _MOST_POLISHED if effort == "thorough" else 0
        merged = self._merged(gains)
        free = np.fromiter(self._undecided(self._by_doubt[merged[self._by_doubt] != 0], clock), int)
        free.sort()
        weights, wishes = np.abs(merged[free]), np.sign(merged[free])
        ideal = self._signs.copy()
        ideal[free] = wishes
        bound, w = total(gains, ideal[self._point_of] > 0), self._inside
        if len(free):
            rows, steps = self._points[free] * wishes[:, None], min(400, 20 + 10 * len(free))
            w = halfspaces.line_search(self._S, rows, weights, w, self._moments[1], steps, clock)
            lost, least = rows @ w <= cones.MARGIN, 0.0
            if len(free) <= most_polished:
                likely = self._scores[free] * wishes
                lost = halfspaces.filled(self._S, rows, weights, lost, (rows @ w, likely), clock)
                least = halfspaces.packing_bound(self._S, rows, weights, clock)
            if insist or len(free) <= EASY_PROGRAM:
                rounds = 10**9 if insist else _EASY_ROUNDS
                lost, proved = halfspaces.fewest_losses(
                    self._S, rows, weights, lost, solver, clock, rounds
                )
                # A bound that is not attained depends on the solver's path, so others might not
                # reach it again.
                least = proved if insist or proved == weights @ lost else least
            if len(kept := np.vstack([self._S, rows[~lost]])):
                w = _room(kept, w)
            bound -= least
        model = self._model(w)
        value = total(gains, labels := self.predict(model))
        is_best = bound - value <= 1e-14 * np.abs(gains).sum()
        return Hypothesis(labels, model, value, value if is_best else bound)

    def _model(self, w: Floats) -> dict[str, Any]:
        """In the user's units, and as far from every point as its labels allow."""
        nudged = w + 1e-12 * np.random.default_rng(0).standard_normal(len(w))
        w = self._basis @ _room(self._points * np.sign(self._points @ nudged)[:, None], w)
        w /= np.abs(w).max()
        model: dict[str, Any] = {"features": list(self.feature_names), "weights": w[:-1].tolist()}
        plain = model | {"intercept": float(w[-1] - self._centre @ w[:-1])}
        moved = model | {"intercept": float(w[-1]), "origin": self._centre.tolist()}
        # Far from 0, as with timestamps, an intercept has too few digits to stand for the origin.
        return plain if (self.predict(plain) == self.predict(moved)).all() else moved

    def predict(self, model: dict[str, Any]) -> Bools:
        rows = self.features - np.array(model["origin"]) if "origin" in model else self.features
        return np.asarray(rows @ np.array(model["weights"]) + model["intercept"] > 0)

    def vote_shares(self) -> Floats:
        """Approximate, so it does not tell which rows are decided."""
        return np.where(
            self.given_labels, self.given_labels > 0, ndtr(self._scores)[self._point_of]
        )

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        """Uniform on the cone's directions, by the billiard walk."""
        from multiagentic.solvers.walk.walking import Walk

        if len(self._S):
            walk = Walk(-self._S, np.zeros(len(self._S)), norm="ball", inside=self._inside)
            w = walk.draw(30 + count, rng, walk.centre)[0][30:]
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


def _room(rows: Floats, otherwise: Floats) -> Floats:
    try:
        return cones.unit(inside_cone(rows))
    except NoRoomError:
        return otherwise
