"""What people could infer at one level of margin distancing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.disclosure.pairs import METRICS, Pairs
from multiagentic.disclosure.population import Population
from multiagentic.models import LinearVersionSpace, VersionSpace
from multiagentic.solvers import InputError, ResultWarning
from multiagentic.solvers.arrays import Ints


@dataclass(frozen=True, eq=False)
class Scan:
    """``space`` builds a version space from rows and labels; ``None`` is the linear one, on points.

    A level is a share of each class's examples to omit or, with ``by_threshold``, a margin.
    """

    people: Population
    pairs: Pairs
    examples: Ints
    by_threshold: bool
    space: Callable[[Any, Any], VersionSpace] | None
    prior: str
    draws: int | None
    seed: int

    def kept(self, level: float) -> Ints:
        """No more than the share is omitted, so equal margins stay together. Margins of 0 go."""
        margins = np.abs(self.people.margins[self.examples])
        stays = margins > max(level * self.by_threshold, 1e-12 * margins.max())
        sides = self.people.favoured[self.examples]
        for side in () if self.by_threshold else (sides, ~sides):
            ranked = np.r_[np.sort(margins[side]), np.inf]
            stays[side] &= margins[side] >= ranked[int(level * side.sum() + 1e-9)]
        return self.examples[stays]

    def measure(self, level: float) -> tuple[dict[str, float], list[str]]:
        """A row of the curve, and any warnings."""
        people, kept = self.people, self.kept(level)
        margins, labels = np.abs(people.margins[kept]), people.favoured[kept]
        row = {
            "level": level,
            "kept": len(kept),
            "transparency": len(kept) / len(self.examples),
            "least_margin": margins.min() if len(kept) else np.nan,
        }
        blank = [name + end for name in METRICS for end in ("", "_stderr")]
        if len(self.pairs.rows) == 0:
            return row | dict.fromkeys(blank, 0.0), []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ResultWarning)
            if self.space is None:
                space: VersionSpace = LinearVersionSpace(
                    people.points[kept], labels, prior=self.prior
                )
                asked = people.points[self.pairs.rows]
            elif len(set(labels)) < 2:
                return row | dict.fromkeys(blank, np.nan), ["one class has no examples left"]
            else:
                space, asked = self.space(people.rows(kept), labels), people.rows(self.pairs.rows)
            if not isinstance(space, VersionSpace):
                raise InputError(f"space must return a version space, not {type(space).__name__}")
            batches = space.batch_means(asked, draws=self.draws, rng=self.seed)
        said = [str(one.message) for one in caught if one.category is ResultWarning]
        return row | self.pairs.certainties(batches), said
