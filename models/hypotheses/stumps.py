"""Decision stumps: yes above, or at and below, a threshold on one feature."""

from typing import Any

import numpy as np

from multiagentic.models.hypotheses.features import encode_features
from multiagentic.models.hypotheses.hypothesis_class import (
    ConflictError,
    Effort,
    Hypothesis,
    HypothesisClass,
)
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.solving import Clock

_MOST_LISTED = 10**8  # labels


class StumpClass(HypothesisClass):
    """Every decision stump on a column of ``X``, the two constant ones among them.

    Parameters
    ----------
    X : array-like or DataFrame
        The rows to label. Categories and missing numbers are encoded as in ``LinearClass``.

    Attributes
    ----------
    features : ndarray
        ``X`` in numbers.
    feature_names : list of str
        The name of each column of ``features``.

    Examples
    --------
    >>> StumpClass([[1.0], [2.0], [4.0]]).erm([0, 0, 1]).model
    {'column': 0, 'feature': '0', 'threshold': 2.0, 'yes': 'above'}
    """

    noun = "decision stump"

    @accepts_polars
    def __init__(self, X: TableLike) -> None:
        self.features, self.feature_names = encode_features(X)
        self.given_labels = np.zeros(len(self.features), dtype=np.int64)
        ranks = np.array([np.unique(column, return_inverse=True)[1] for column in self.features.T])
        # An ordering is a feature or its reverse. A stump says yes from some rank up, its cut.
        self._ranks = np.concatenate([ranks, ranks.max(axis=1, keepdims=True) - ranks])
        self._lowest_cut = np.zeros(len(self._ranks), np.int64)
        self._highest_cut = self._ranks.max(axis=1) + 1

    def predict(self, model: dict[str, Any]) -> Bools:
        is_above = self.features[:, model["column"]] > model["threshold"]
        return np.asarray(is_above == (model["yes"] == "above"))

    def vote_shares(self) -> Floats:
        counts = self._cut_counts
        orderings = np.flatnonzero(counts)
        cuts_passed = self._ranks[orderings] - self._lowest_cut[orderings, None] + 1
        votes = np.clip(cuts_passed, 0, counts[orderings, None])
        return np.asarray(votes.sum(axis=0) / counts.sum())

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        return self._labels_of(rng.integers(self._cut_counts.sum(), size=count))

    def log_size(self) -> float:
        return float(np.log(self._cut_counts.sum()))

    def label_matrix(self) -> Bools:
        count = int(self._cut_counts.sum())
        if count * self.n_rows > _MOST_LISTED:
            raise InputError(
                f"{count:,} stumps on {self.n_rows:,} rows are too many to list; the limit is "
                f"{_MOST_LISTED:,} labels"
            )
        return self._labels_of(np.arange(count))

    @property
    def _cut_counts(self) -> Ints:
        """The number of consistent stumps on each ordering."""
        return np.asarray(np.maximum(self._highest_cut - self._lowest_cut + 1, 0))

    def _restrict(self, positions: Ints, labels: Bools) -> None:
        lowest_yes = self._ranks[:, positions[labels]].min(axis=1, initial=self.n_rows)
        highest_no = self._ranks[:, positions[~labels]].max(axis=1, initial=-1)
        self._lowest_cut = np.maximum(self._lowest_cut, highest_no + 1)
        self._highest_cut = np.minimum(self._highest_cut, lowest_yes)
        if not self._cut_counts.any():
            yes_rows = np.flatnonzero(self.given_labels == 1)
            no_rows = np.flatnonzero(self.given_labels == -1)
            lowest = yes_rows[self._ranks[:, yes_rows].argmin(axis=1)]
            highest = no_rows[self._ranks[:, no_rows].argmax(axis=1)]
            raise ConflictError([*lowest, *highest], self.noun)

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        best_of_each = []
        for ordering in np.flatnonzero(self._cut_counts):
            by_rank = np.bincount(self._ranks[ordering], gains)
            totals = np.r_[by_rank[::-1].cumsum()[::-1], 0.0]
            low, high = self._lowest_cut[ordering], self._highest_cut[ordering]
            cut = low + totals[low : high + 1].argmax()
            best_of_each.append((totals[cut], ordering, cut))
        _, ordering, cut = max(best_of_each, key=lambda stump: stump[0])
        is_reversed, column = divmod(int(ordering), len(self.feature_names))
        values = self.features[:, column]
        below = values[(self._ranks[ordering] >= cut) == bool(is_reversed)]
        model = {
            "column": column,
            "feature": self.feature_names[column],
            "threshold": float(below.max(initial=np.nextafter(values.min(), -np.inf))),
            "yes": "at or below" if is_reversed else "above",
        }
        return self._optimum(model, gains)

    def _labels_of(self, indices: Ints) -> Bools:
        """The consistent stumps are numbered through each ordering's cuts in turn."""
        ends = self._cut_counts.cumsum()
        orderings = np.searchsorted(ends, indices, side="right")
        cuts = self._highest_cut[orderings] + 1 - (ends[orderings] - indices)
        return np.array([self._ranks[k] >= cut for k, cut in zip(orderings, cuts, strict=True)])
