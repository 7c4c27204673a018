"""The version space of one task, and its effective part: the hypotheses still identifiable.

A hypothesis is identifiable if no other agrees with it on every row that has not been skipped.
Hypotheses that agree on the whole ``pool`` count as one. A space never changes.
"""

import copy
import functools
from typing import Any, Self

import numpy as np

from multiagentic.models.hypotheses import cones
from multiagentic.models.hypotheses.bitsets import Patterns, Subset, packed, unpacked
from multiagentic.models.hypotheses.finite import FiniteClass
from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass
from multiagentic.models.hypotheses.linear import LinearClass
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.threads import one_thread

DRAWS = 256
EFFORT = 1e8  # for one question's membership checks; each costs about rows × features²


class ListedSpace:
    """Exact, on bit sets. The first hypothesis of each kind stands for it."""

    def __init__(self, hypotheses: HypothesisClass, pool: Bools) -> None:
        self.hypotheses, self.labels = hypotheses, hypotheses.label_matrix()
        self.told = np.zeros(len(pool), dtype=np.int64)
        self._patterns = Patterns.of(self.labels, pool)
        self._kind = self._patterns.firsts(np.arange(len(self.labels)))
        leaders = packed(self._kind == np.arange(len(self._kind)))
        self._consistent = self._effective = Subset.of(self.labels).within(leaders)
        self.pool = pool

    def after(self, rows: Ints, signs: Ints) -> Self:
        new = copy.copy(self)
        new.told, has_skipped = self.told.copy(), new._effective is not new._consistent
        new.told[rows] = signs
        for row, sign in zip(rows.tolist(), signs.tolist(), strict=True):
            if sign:
                new._consistent = new._consistent.saying(row, sign > 0)
            else:
                new._patterns = new._patterns.hiding(row, new._consistent.words[:, row])
        if not new._consistent.size:  # the class names the rows in conflict
            self.hypotheses.given(asked := new.told.nonzero()[0], new.told[asked])
        new._effective = (
            self._effective.within(new._consistent.mask) if has_skipped else new._consistent
        )
        if not signs.all():
            is_alone = np.ones(len(self._kind), dtype=bool)
            firsts = new._patterns.firsts(members := new._consistent.members)
            is_twin = firsts != members
            is_alone[members[is_twin]] = is_alone[firsts[is_twin]] = False
            new._effective = new._effective.within(packed(is_alone))
        return new

    def voters(self, effective: bool, seed: Any = None) -> Subset:
        return self._effective if effective else self._consistent

    def size(self, effective: bool) -> int | None:
        return self.voters(effective).size

    def decided(self, effective: bool) -> Ints:
        """What all say to each row, or 0. Outside the pool, those of one kind may differ."""
        voters = self.voters(effective)
        if not self.pool.all():
            voters = Subset(voters.words, packed(self._with_twins(effective)))
        return voters.decided()

    def candidates(self, effective: bool) -> list[Any] | None:
        if not isinstance(self.hypotheses, FiniteClass):
            return None
        places = self.hypotheses._alive[self._with_twins(effective)]
        return [self.hypotheses._names[place] for place in places.tolist()]

    def model(self, effective: bool) -> dict[str, Any] | None:
        if isinstance(self.hypotheses, FiniteClass):
            return None
        return self.hypotheses.erm(self.labels[self.voters(effective).members[0]]).model

    def _with_twins(self, effective: bool) -> Bools:
        return np.asarray(unpacked(self.voters(effective).mask)[self._kind])


class SampledSpace:
    """Linear models. Samples choose the questions, but only proofs decide a row."""

    def __init__(self, hypotheses: LinearClass, pool: Bools) -> None:
        self.hypotheses, self._visible = hypotheses, pool
        self._skipped: Ints = np.empty(0, dtype=np.int64)

    def after(self, rows: Ints, signs: Ints) -> "SampledSpace":
        new = copy.copy(self)
        new.hypotheses = self.hypotheses.given(rows[signs != 0], signs[signs != 0])
        new._skipped = np.r_[self._skipped, rows[signs == 0]]
        vars(new).pop("_decided", None)
        return new

    @functools.cached_property
    def _decided(self) -> Ints:
        return self.hypotheses.decided()

    def voters(self, effective: bool, seed: Any = None) -> Subset:
        with one_thread():
            drawn = self.hypotheses.sample_labels(DRAWS, np.random.default_rng(seed))
            found = Subset.of(drawn)
            return found.within(packed(self.identifiable(drawn, EFFORT))) if effective else found

    def identifiable(self, drawn: Bools, effort: float = np.inf) -> Bools:
        """For each consistent labelling: can no model change a skipped row, and keep the rest?

        That is a constrained ERM, of which only this much is needed. A row cannot be changed
        exactly if it is a nonnegative combination of the others, each signed by its label. Unusual
        labels are tried first, and those that ``effort`` does not reach pass.
        """
        linear, is_open = self.hypotheses, self._decided == 0
        is_shown = self._visible & is_open
        is_shown[self._skipped] = False
        shown, hidden = is_shown.nonzero()[0], self._skipped[is_open[self._skipped]]
        if not len(hidden) or not len(shown) + len(linear._S):
            return np.full(len(drawn), not len(hidden))
        points, signs = linear._points[linear._point_of], np.where(drawn, 1, -1)
        passes, is_proved = np.ones(len(drawn), bool), np.zeros((len(drawn), len(hidden)), bool)
        for place in np.argsort(signs[:, hidden] * signs[:, hidden].sum(axis=0), None, "stable"):
            k, j = divmod(int(place), len(hidden))
            if not passes[k] or is_proved[k, j]:
                continue
            columns = np.vstack([points[shown] * signs[k, shown, None], linear._S]).T
            if (effort := effort - columns.size * len(columns) - 2e4) < 0:
                break
            shares, rest = cones.combination(columns, points[hidden[j]] * signs[k, hidden[j]])
            if rest @ rest > cones.MARGIN**2:
                passes &= (drawn[:, shown] != drawn[k, shown]).any(axis=1)
            else:  # the same combination serves all that agree on its rows
                used = np.r_[shown[shares[: len(shown)] > 0], hidden[j]]
                is_proved[:, j] |= (drawn[:, used] == drawn[k, used]).all(axis=1)
        return passes

    def size(self, effective: bool) -> int | None:
        """Known only once the consistent models agree on every row that can still be asked."""
        is_open = self._visible & (self._decided == 0)
        if is_open.sum() > is_open[self._skipped].sum():
            return None
        return 1 if not is_open.any() else 0 if effective else None

    def decided(self, effective: bool) -> Ints:
        return self._decided

    def candidates(self, effective: bool) -> None:
        return None

    def model(self, effective: bool) -> dict[str, Any]:
        """A central one of the consistent models."""
        linear = self.hypotheses
        with one_thread():
            mean = linear._moments[0]
            return linear._model(
                mean if mean.any() and (linear._S @ mean > 0).all() else linear._inside
            )


Space = ListedSpace | SampledSpace


def space_of(hypotheses: HypothesisClass, pool: Bools) -> Space:
    if isinstance(hypotheses, LinearClass):
        return SampledSpace(hypotheses, pool)
    return ListedSpace(hypotheses, pool)
