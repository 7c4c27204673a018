"""Decision stumps: yes above, or at and below, a threshold on one feature."""

from typing import Any

import numpy as np

from multiagentic.models.hypotheses.features import encoded
from multiagentic.models.hypotheses.hypothesis_class import (
    ConflictError,
    Effort,
    Hypothesis,
    HypothesisClass,
)
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.solving import Clock

_MOST_LISTED = 10**8  # labels


class StumpClass(HypothesisClass):
    """Every stump on a column of ``X``, the two constant ones among them.

    Examples
    --------
    >>> StumpClass([[1.0], [2.0], [4.0]]).erm([0, 0, 1]).model
    {'column': 0, 'feature': '0', 'threshold': 2.0, 'yes': 'above'}
    """

    noun = "decision stump"

    def __init__(self, X: Any) -> None:
        self.features, self.feature_names = encoded(X)
        ranks = np.array([np.unique(column, return_inverse=True)[1] for column in self.features.T])
        # A stump says yes from some rank up. Each feature stands twice, the second time reversed.
        self._ranks = np.concatenate([ranks, ranks.max(axis=1, keepdims=True) - ranks])
        self._low, self._high = np.zeros(len(self._ranks), np.int64), self._ranks.max(axis=1) + 1
        self.given_labels = np.zeros(len(self.features), dtype=np.int64)

    def _restrict(self, places: Ints, labels: Bools) -> None:
        yes, no = self._ranks[:, places[labels]], self._ranks[:, places[~labels]]
        self._low = np.maximum(self._low, no.max(axis=1, initial=-1) + 1)
        self._high = np.minimum(self._high, yes.min(axis=1, initial=len(self.features)))
        if not self._counts.any():
            ayes, noes = (np.flatnonzero(self.given_labels == sign) for sign in (1, -1))
            lowest, highest = self._ranks[:, ayes].argmin(1), self._ranks[:, noes].argmax(1)
            raise ConflictError([*ayes[lowest], *noes[highest]], self.noun)

    @property
    def _counts(self) -> Ints:
        return np.asarray(np.maximum(self._high - self._low + 1, 0))

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        found = []
        for k in np.flatnonzero(self._counts):
            totals = np.r_[np.bincount(self._ranks[k], gains)[::-1].cumsum()[::-1], 0.0]
            cut = self._low[k] + totals[self._low[k] : self._high[k] + 1].argmax()
            found.append((totals[cut], k, cut))
        _, k, cut = max(found, key=lambda one: one[0])
        is_reversed, column = divmod(int(k), len(self.feature_names))
        below = self.features[(self._ranks[k] >= cut) == bool(is_reversed), column]
        threshold = below.max(initial=np.nextafter(self.features[:, column].min(), -np.inf))
        model = {
            "column": column,
            "feature": self.feature_names[column],
            "threshold": float(threshold),
        }
        return self._optimum(model | {"yes": "at or below" if is_reversed else "above"}, gains)

    def predict(self, model: dict[str, Any]) -> Bools:
        is_above = self.features[:, model["column"]] > model["threshold"]
        return np.asarray(is_above == (model["yes"] == "above"))

    def vote_shares(self) -> Floats:
        live = np.flatnonzero(counts := self._counts)
        votes = np.clip(self._ranks[live] - self._low[live, None] + 1, 0, counts[live, None])
        return np.asarray(votes.sum(axis=0) / counts.sum())

    def _numbered(self, numbers: Ints) -> Bools:
        ends = self._counts.cumsum()
        k = np.searchsorted(ends, numbers, side="right")
        cuts = self._high[k] + 1 - (ends[k] - numbers)
        return np.array([self._ranks[one] >= cut for one, cut in zip(k, cuts, strict=True)])

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        return self._numbered(rng.integers(self._counts.sum(), size=count))

    def log_size(self) -> float:
        return float(np.log(self._counts.sum()))

    def label_matrix(self) -> Bools:
        if (count := int(self._counts.sum())) * len(self.features) > _MOST_LISTED:
            raise InputError(
                f"{count:,} stumps on {len(self.features):,} rows are too many to list; the limit is "
                f"{_MOST_LISTED:,} labels"
            )
        return self._numbered(np.arange(count))
