"""What people could infer at one level of margin distancing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from multiagentic.disclosure.action_set import stack
from multiagentic.disclosure.attack import Attack
from multiagentic.disclosure.decisions import ScoredRows
from multiagentic.disclosure.pairs import METRICS, BoundaryPairs
from multiagentic.models import LinearVersionSpace, VersionSpace
from multiagentic.solvers import InputError, ResultWarning
from multiagentic.solvers.arrays import Floats, Ints


class Measurement(NamedTuple):
    """A row of the curve, and what the version space warned of."""

    row: dict[str, float]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class MarginDistancing:
    """``space`` builds a version space from rows and labels; ``None`` is the linear one, on points.

    A level is a share of each class's examples to omit or, with ``by_threshold``, a margin.
    """

    people: ScoredRows
    pairs: BoundaryPairs
    attack: Attack
    pairs_are_edits: bool
    examples: Ints
    by_threshold: bool
    space: Callable[[Any, Any], VersionSpace] | None
    prior: str
    draws: int | None
    seed: int

    def kept(self, level: float) -> Ints:
        """No more than the share is omitted, so equal margins stay together. Margins of 0 go."""
        margins = np.abs(self.people.margins[self.examples])
        negligible = 1e-12 * margins.max()
        if self.by_threshold:
            return np.asarray(self.examples[margins > max(level, negligible)])
        is_kept = margins > negligible
        is_favoured = self.people.favoured[self.examples]
        for side in (is_favoured, ~is_favoured):
            ranked = np.r_[np.sort(margins[side]), np.inf]
            is_kept[side] &= margins[side] >= ranked[int(level * side.sum() + 1e-9)]
        return np.asarray(self.examples[is_kept])

    def measure(self, level: float) -> Measurement:
        people = self.people
        kept = self.kept(level)
        margins = np.abs(people.margins[kept])
        labels = people.favoured[kept]
        row = {
            "level": level,
            "kept": len(kept),
            "transparency": len(kept) / len(self.examples),
            "least_margin": margins.min() if len(kept) else np.nan,
        }
        certainty_columns = [name + end for name in METRICS for end in ("", "_stderr")]
        if len(self.pairs.rows) == 0:
            return Measurement(row | dict.fromkeys(certainty_columns, 0.0), [])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ResultWarning)
            if self.space is None:
                space: VersionSpace = LinearVersionSpace(
                    people.points[kept], labels, prior=self.prior
                )
            elif len(set(labels)) < 2:
                return Measurement(
                    row | dict.fromkeys(certainty_columns, np.nan),
                    ["one class has no examples left"],
                )
            else:
                space = self.space(people.rows(kept), labels)
            if not isinstance(space, VersionSpace):
                raise InputError(f"space must return a version space, not {type(space).__name__}")
            if self.pairs_are_edits:
                batch_means = self._beliefs_on_edits(space, kept)
            else:
                rows = self.pairs.rows
                queries = people.points[rows] if self.space is None else people.rows(rows)
                batch_means = space.batch_means(queries, draws=self.draws, rng=self.seed)
        messages = [str(one.message) for one in caught if one.category is ResultWarning]
        return Measurement(row | self.pairs.certainties(batch_means), messages)

    def _beliefs_on_edits(self, space: VersionSpace, kept: Ints) -> Floats:
        """For each person, and then for the more convincing of two edits that the model approves.

        One is the best by the model itself, and the other by a copy fitted on these examples.
        """
        attack, actions = self.attack, self.attack.actions
        informed = attack.informed_edits
        advised = attack.edits_from(kept)
        advised = informed if advised is None else informed.where(attack.passes(advised), advised)
        own = actions.true.take(attack.attackers)
        profiles = stack(one.take(attack.can_pass) for one in (own, informed, advised))
        queries = actions.points(profiles) if self.space is None else actions.rows(profiles)
        beliefs = space.batch_means(queries, draws=self.draws, rng=self.seed)
        before, first, second = np.split(beliefs, 3, axis=1)
        return np.hstack(
            [before, np.where(second.mean(axis=0) > first.mean(axis=0), second, first)]
        )
