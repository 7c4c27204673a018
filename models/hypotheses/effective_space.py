"""The version space under abstention, and its effective part: the hypotheses still identifiable.

A hypothesis is identifiable if no other agrees with it on every row that has not been skipped.
This is chapter 2 of Yan, *Machine Learning for Our Multi-agentic World*.
"""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from multiagentic.models.hypotheses import cones
from multiagentic.models.hypotheses.bitsets import (
    HypothesisSet,
    Projection,
    pack_bits,
    unpack_bits,
)
from multiagentic.models.hypotheses.finite import FiniteClass
from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass
from multiagentic.models.hypotheses.linear import LinearClass
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.threads import one_thread

DRAWS = 256
EFFORT = 1e8  # for one question's membership checks; each costs about rows × features²


class EffectiveVersionSpace(ABC):
    """It never changes. Hypotheses that agree on the whole ``pool`` of askable rows count as one.

    Where a method takes ``effective``, it speaks of the identifiable hypotheses if that is true,
    and else of all the consistent ones.
    """

    hypotheses: HypothesisClass
    pool: Bools

    @abstractmethod
    def given(self, rows: Ints, signs: Ints) -> Self:
        """After a yes (1), a no (-1) or a skip (0) of each row. It may raise ``ConflictError``."""

    @abstractmethod
    def committee(self, effective: bool, seed: Sequence[int] | None = None) -> HypothesisSet:
        """The hypotheses that vote on the next question: all of them, or a sample."""

    @abstractmethod
    def size(self, effective: bool) -> int | None:
        """The number of different hypotheses, if it is known."""

    @abstractmethod
    def decided(self, effective: bool) -> Ints:
        """What all say to each row, or 0 in the disagreement region."""

    @abstractmethod
    def is_identifiable(self, labels: Bools) -> bool:
        """Whether the consistent hypothesis with these labels is in the effective part."""

    @abstractmethod
    def model(self, effective: bool) -> dict[str, Any] | None:
        """One hypothesis in plain numbers, unless they go by name."""

    def candidates(self, effective: bool) -> list[Hashable] | None:
        """The hypotheses' names, if they have any."""
        return None


class ListedEffectiveSpace(EffectiveVersionSpace):
    """Exact, on bit sets. Of the hypotheses that agree on the pool, the first stands for all."""

    def __init__(self, hypotheses: HypothesisClass, pool: Bools) -> None:
        self.hypotheses = hypotheses
        self.pool = pool
        self._labels = hypotheses.label_matrix()
        self._signs = np.zeros(len(pool), dtype=np.int64)
        self._projection = Projection.from_labels(self._labels, pool)
        everyone = np.arange(len(self._labels))
        self._representative = self._projection.representatives(everyone)
        distinct = pack_bits(self._representative == everyone)
        self._consistent = HypothesisSet.from_labels(self._labels).intersection(distinct)
        self._effective = self._consistent

    def given(self, rows: Ints, signs: Ints) -> Self:
        new = copy.copy(self)
        new._signs = self._signs.copy()
        new._signs[rows] = signs
        for row, sign in zip(rows.tolist(), signs.tolist(), strict=True):
            if sign:
                new._consistent = new._consistent.given(row, sign > 0)
            else:
                new._projection = new._projection.without(row, new._consistent.says_yes[:, row])
        if not new._consistent.size:  # the class names the rows in conflict
            labelled = np.flatnonzero(new._signs)
            self.hypotheses.given(labelled, new._signs[labelled])
        if self._effective is self._consistent:  # nothing was skipped before
            new._effective = new._consistent
        else:
            new._effective = self._effective.intersection(new._consistent.mask)
        if not signs.all():
            new._effective = new._effective.intersection(pack_bits(new._has_no_twin()))
        return new

    def committee(self, effective: bool, seed: Sequence[int] | None = None) -> HypothesisSet:
        return self._effective if effective else self._consistent

    def label_matrix(self, effective: bool) -> Bools:
        """The labels of the different hypotheses, one a row."""
        return np.asarray(self._labels[self.committee(effective).members])

    def size(self, effective: bool) -> int | None:
        return self.committee(effective).size

    def decided(self, effective: bool) -> Ints:
        voters = self.committee(effective)
        if not self.pool.all():  # outside the pool, those that count as one may differ
            voters = HypothesisSet(voters.says_yes, pack_bits(self._represented(effective)))
        return voters.decided()

    def is_identifiable(self, labels: Bools) -> bool:
        return bool((self.label_matrix(True) == labels)[:, self.pool].all(axis=1).any())

    def candidates(self, effective: bool) -> list[Hashable] | None:
        if not isinstance(self.hypotheses, FiniteClass):
            return None
        names = self.hypotheses.names
        return [names[k] for k in np.flatnonzero(self._represented(effective)).tolist()]

    def model(self, effective: bool) -> dict[str, Any] | None:
        if isinstance(self.hypotheses, FiniteClass):
            return None
        return self.hypotheses.erm(self._labels[self.committee(effective).members[0]]).model

    def _has_no_twin(self) -> Bools:
        """False for each consistent hypothesis that another matches on the unskipped rows."""
        members = self._consistent.members
        representatives = self._projection.representatives(members)
        is_twin = representatives != members
        is_alone = np.ones(len(self._labels), dtype=bool)
        is_alone[members[is_twin]] = False
        is_alone[representatives[is_twin]] = False
        return is_alone

    def _represented(self, effective: bool) -> Bools:
        """The committee, with all the hypotheses that its members stand for."""
        return np.asarray(unpack_bits(self.committee(effective).mask)[self._representative])


class LinearEffectiveSpace(EffectiveVersionSpace):
    """Linear models. Samples choose the questions, but only proofs decide a row."""

    hypotheses: LinearClass

    def __init__(self, hypotheses: LinearClass, pool: Bools) -> None:
        self.hypotheses = hypotheses
        self.pool = pool
        self._skipped: Ints = np.empty(0, dtype=np.int64)

    def given(self, rows: Ints, signs: Ints) -> Self:
        new = copy.copy(self)
        new.hypotheses = self.hypotheses.given(rows[signs != 0], signs[signs != 0])
        new._skipped = np.r_[self._skipped, rows[signs == 0]]
        vars(new).pop("_decided", None)
        return new

    def committee(self, effective: bool, seed: Sequence[int] | None = None) -> HypothesisSet:
        with one_thread():
            drawn = self.hypotheses.sample_labels(DRAWS, np.random.default_rng(seed))
            voters = HypothesisSet.from_labels(drawn)
            if not effective:
                return voters
            return voters.intersection(pack_bits(self.membership_check(drawn, EFFORT)))

    def size(self, effective: bool) -> int | None:
        """Known only once the consistent models agree on every row that can still be asked."""
        is_disputed = self.pool & (self._decided == 0)
        if is_disputed.sum() > is_disputed[self._skipped].sum():
            return None
        if not is_disputed.any():
            return 1
        return 0 if effective else None

    def decided(self, effective: bool) -> Ints:
        return self._decided

    def is_identifiable(self, labels: Bools) -> bool:
        return bool(self.membership_check(labels[None])[0])

    def model(self, effective: bool) -> dict[str, Any]:
        with one_thread():
            return self.hypotheses._central_model()

    def membership_check(self, drawn: Bools, effort: float = np.inf) -> Bools:
        """For each consistent labelling, whether no model differs from it on skipped rows alone.

        That is a constrained ERM, of which only this much is needed. A row cannot be changed
        exactly if it is a nonnegative combination of the others, each signed by its label. Unusual
        labels are tried first, and those that ``effort`` does not reach pass.
        """
        constraints = self.hypotheses._constraints
        is_disputed = self._decided == 0
        is_askable = self.pool & is_disputed
        is_askable[self._skipped] = False
        askable = np.flatnonzero(is_askable)
        skipped = self._skipped[is_disputed[self._skipped]]
        if not len(skipped):
            return np.ones(len(drawn), dtype=bool)
        if not len(askable) and not len(constraints):
            return np.zeros(len(drawn), dtype=bool)
        points = self.hypotheses.unit_rows()
        signs = np.where(drawn, 1, -1)
        passes = np.ones(len(drawn), dtype=bool)
        is_proved = np.zeros((len(drawn), len(skipped)), dtype=bool)
        popularity = signs[:, skipped] * signs[:, skipped].sum(axis=0)
        for pair in np.argsort(popularity, axis=None, kind="stable"):
            k, j = divmod(int(pair), len(skipped))
            if not passes[k] or is_proved[k, j]:
                continue
            generators = np.vstack([points[askable] * signs[k, askable, None], constraints]).T
            effort = effort - generators.size * len(generators) - 2e4
            if effort < 0:
                break
            target = points[skipped[j]] * signs[k, skipped[j]]
            coefficients, residual = cones.project(generators, target)
            if residual @ residual > cones.MARGIN**2:
                passes &= (drawn[:, askable] != drawn[k, askable]).any(axis=1)
            else:  # the same combination serves all that agree on its rows
                used = np.r_[askable[coefficients[: len(askable)] > 0], skipped[j]]
                is_proved[:, j] |= (drawn[:, used] == drawn[k, used]).all(axis=1)
        return passes

    @functools.cached_property
    def _decided(self) -> Ints:
        return self.hypotheses.decided()


def effective_version_space(hypotheses: HypothesisClass, pool: Bools) -> EffectiveVersionSpace:
    """Before any answer."""
    if isinstance(hypotheses, LinearClass):
        return LinearEffectiveSpace(hypotheses, pool)
    return ListedEffectiveSpace(hypotheses, pool)
