"""A model-extraction attack: fit a copy on what is published, and edit as the copy advises."""

import functools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.disclosure.action_set import Profiles, ProfileSet
from multiagentic.disclosure.best_response import best_edits, random_edits
from multiagentic.disclosure.decisions import ScoredRows, margins_of
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.threads import one_thread

MOST_SEARCHED = 300  # refused people, for a model that is not linear
MOST_LINEAR = 3000
_BLIND_TRIALS = 5


@dataclass(frozen=True, eq=False)
class Attack:
    """Only ``attackers`` try: every refused person or, if they are many, a random sample."""

    model: Any
    people: ScoredRows
    actions: ProfileSet
    seed: int

    @functools.cached_property
    def attackers(self) -> Ints:
        """Those who are too far from a linear boundary to cross it are the last to be drawn."""
        refused = np.flatnonzero(~self.people.favoured)
        drawn = np.random.default_rng([self.seed, 1]).permutation(refused)
        most = MOST_LINEAR if self.people.is_linear else MOST_SEARCHED
        return np.sort(drawn[np.argsort(~self._may_cross[drawn], kind="stable")][:most])

    @property
    def untried(self) -> int:
        """How many refused people who might get through are not among the attackers."""
        return int(self._may_cross.sum() - self._may_cross[self.attackers].sum())

    @functools.cached_property
    def informed_edits(self) -> Profiles:
        """The edits of people who know the model itself."""
        return self._edits_by(self.model)

    @functools.cached_property
    def can_pass(self) -> Bools:
        return self.passes(self.informed_edits)

    @functools.cached_property
    def blind_successes(self) -> float:
        """How many get through, on average, by editing in a random direction."""
        rng = np.random.default_rng([self.seed, 2])
        trials = [random_edits(self.actions, self._own, rng) for _ in range(_BLIND_TRIALS)]
        return float(np.mean([self.passes(edits).sum() for edits in trials]))

    def edits_from(self, published: Ints) -> Profiles | None:
        """What a copy advises. No copy can be fitted on one class, or on too few rows."""
        from sklearn.base import clone

        labels = self.people.classes[self.people.favoured[published].astype(int)]
        if len(set(labels)) < 2:
            return None
        try:
            copy = clone(self.model)
            seeds = [name for name in copy.get_params() if name.split("__")[-1] == "random_state"]
            copy.set_params(**dict.fromkeys(seeds, self.seed % 2**31))
            with one_thread(), warnings.catch_warnings(action="ignore"):
                copy.fit(self.people.rows(published), labels)
            return self._edits_by(copy)
        except (ValueError, TypeError):  # the user's estimator, on rows that do not suit it
            return None

    def successes(self, published: Ints) -> float:
        """How many get through; NaN if no copy can be fitted."""
        edits = self.edits_from(published)
        return np.nan if edits is None else float(self.passes(edits).sum())

    def passes(self, edits: Profiles) -> Bools:
        return np.asarray(self._ask(self.model.predict, edits) == self.people.classes[1])

    @property
    def _may_cross(self) -> Bools:
        is_far = self.people.is_linear & (np.abs(self.people.margins) >= self.actions.radius)
        return np.asarray(~self.people.favoured & ~is_far)

    @property
    def _own(self) -> Profiles:
        return self.actions.true.take(self.attackers)

    def _edits_by(self, model: Any) -> Profiles:
        margins = functools.partial(margins_of, model, self.people.classes[1])

        def score(profiles: Profiles) -> Floats:
            return np.asarray(self._ask(margins, profiles))

        return best_edits(self.actions, self._own, score, is_linear=self.people.is_linear)

    def _ask(self, function: Any, profiles: Profiles) -> Any:
        try:
            with one_thread():
                return function(self.actions.rows(profiles))
        except (ValueError, TypeError, KeyError, IndexError) as error:
            raise InputError(
                f"the model cannot score an edited profile ({error}); if a column of numbers "
                "holds categories, make it a column of categories, or hold it fixed"
            ) from error
